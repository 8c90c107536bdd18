"""Components that no recorded column explains."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.checks.check import Check, Checks
from expr_pca.checks.findings import Finding
from expr_pca.checks.hidden import wording
from expr_pca.checks.samples.check import SampleCheck
from expr_pca.core.covariate import Covariate
from expr_pca.core.samples.hidden import Factor, Residuals, Spectrum, factors, unexplained
from expr_pca.core.samples.screen import components_needed
from expr_pca.messages import InputError, counted, listing
from expr_pca.study import columns
from expr_pca.study.unpacked import Study

#: A factor is reported if it exceeds the average component by this share of the total variance, or by the second
#: if it splits the samples.
_LARGE, _VISIBLE = 0.10, 0.02
#: The most findings of a kind.
_MOST = 2


@dataclass(frozen=True, eq=False, repr=False)
class HiddenFactors(Check):
    """What `hidden_factors` found."""

    name: ClassVar[str] = "hidden"

    #: A row for each factor above the noise floor, and a column of scores.
    table: pd.DataFrame
    scores: pd.DataFrame
    findings: tuple[Finding, ...]
    #: The columns that were taken out first.
    explained_by: tuple[str, ...]

    def methods(self, study: Study) -> Iterator[str]:
        yield "The components left unexplained by the sample sheet were examined for hidden factors"

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        after = f" after {listing(self.explained_by)}" if self.explained_by else ""
        count = f"{counted(len(self.table), 'component')} above the noise floor{after}"
        return [f"{count}; {self.table['reported'].sum() or 'none'} reported.", *map(str, self.findings)], self.table


def for_qc(study: Study, earlier: Checks) -> HiddenFactors:
    samples = earlier.get(SampleCheck)
    return run(study, samples.flagged if samples else ())


def run(study: Study, exclude: Sequence[str] = ()) -> HiddenFactors:
    adata, roles = study.adata, study.roles
    phenotypes = columns.covariates(adata, roles.phenotype, complete=False)
    named = [
        *phenotypes,
        *columns.covariates(adata, [*roles.batch, *columns.names(roles.block)], factor=True, complete=False),
        *columns.covariates(adata, roles.covariates, complete=False),
    ]
    left_out = _positions(adata, [exclude] if isinstance(exclude, str) else list(exclude))
    others = [c for c in study.sheet[0] if c.name not in {column.name for column in named}]
    has_sheet = bool(named or others)
    if (sizes := study.library_sizes) is not None:
        others.append(Covariate("library size", np.log(np.maximum(sizes, 1))))

    pca = study.pca(components_needed(study.x))
    spectrum = Spectrum(pca.scores[:, :50], pca.total_variance * (adata.n_obs - 1), int(pca.used.sum()))
    model = unexplained(Residuals(spectrum, tuple(c for c in named if c.known.any()), left_out), others)
    found = factors(model, study.seed)
    table = _table(found, spectrum)
    scores = pd.DataFrame(dict(zip(table.index, (f.scores for f in found), strict=True)), index=adata.obs_names.copy())

    reported = np.flatnonzero(table["reported"])[:_MOST]
    names, closest = adata.obs_names.to_numpy(object), table["closest_pc"].tolist()
    findings = [wording.hidden_factor(names, found[j], table.index[j], closest[j], has_sheet) for j in reported]
    findings += list(wording.single_sample_components(names, spectrum))[:_MOST]
    if not roles.batch:
        findings += list(wording.clean_separations(phenotypes, spectrum, left_out))[:1]
    return HiddenFactors(table, scores, tuple(findings), tuple(column.name for column in model.columns))


def _positions(adata: AnnData, samples: list[str]) -> tuple[int, ...]:
    if unknown := [name for name in samples if name not in adata.obs_names]:
        raise InputError(f"exclude= names samples that the data does not have: {listing(unknown)}.")
    return tuple(np.flatnonzero(adata.obs_names.isin(samples)).tolist())


def _table(found: list[Factor], spectrum: Spectrum) -> pd.DataFrame:
    lengths = np.maximum(np.linalg.norm(spectrum.scores, axis=0), 1e-9 * np.sqrt(spectrum.total))
    rows = []
    for factor in found:
        r = factor.scores @ spectrum.scores / lengths / np.linalg.norm(factor.scores)
        closest, splits = int(np.abs(r).argmax()), factor.split is not None
        reported = factor.share - factor.average_share >= (_VISIBLE if splits else _LARGE)
        smaller = 0 if factor.split is None else int(factor.split.sum())
        rows.append((factor.share, factor.noise_share, f"PC{closest + 1}", r[closest], splits, smaller, reported))
    types = {"variance_share": float, "noise_share": float, "closest_pc": str, "pc_correlation": float}
    types |= {"splits": bool, "smaller_group": int, "reported": bool}
    return pd.DataFrame(rows, columns=list(types), index=[f"HF{j + 1}" for j in range(len(rows))]).astype(types)
