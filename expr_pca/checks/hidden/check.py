"""Components that no recorded column explains."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, compress
from typing import ClassVar

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.checks.check import Check, Checks
from expr_pca.checks.consequence import INSEPARABLE
from expr_pca.checks.findings import Finding
from expr_pca.checks.hidden import wording
from expr_pca.checks.hidden.residuals import named_columns
from expr_pca.checks.model.check import Model
from expr_pca.checks.samples.check import SampleCheck
from expr_pca.checks.suspects.check import unnamed_conditions
from expr_pca.core.covariate import Covariate
from expr_pca.core.groups import crossed
from expr_pca.core.hidden.factors import Factor, factors
from expr_pca.core.hidden.patterns import STRICT_LEVEL
from expr_pca.core.hidden.residuals import Residuals, Spectrum, unexplained
from expr_pca.core.hidden.splits import Split, find_splits
from expr_pca.core.types import Mask
from expr_pca.formula.parsing import parse
from expr_pca.messages import InputError, counted, listing, option
from expr_pca.study.unpacked import Study

#: A factor is reported if it exceeds the average component by this share of the total variance, or by the second
#: if it splits the samples or clearly follows a phenotype.
_LARGE, _VISIBLE = 0.10, 0.02
#: A factor is taken for a split of the samples from this correlation with it.
_SAME = 0.8
#: The most factors in a finding, and the most findings on single samples.
_MOST_FACTORS, _MOST_SAMPLES = 3, 2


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
    #: The pairs of named columns whose interaction explains a component.
    interactions: tuple[tuple[str, str], ...] = ()

    def methods(self, study: Study) -> Iterator[str]:
        yield "The components left unexplained by the sample sheet were examined for hidden factors"

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        after = f" after {listing(self.explained_by)}" if self.explained_by else ""
        count = f"{counted(len(self.table), 'component')} above the noise floor{after}"
        return [f"{count}; {self.table['reported'].sum() or 'none'} reported.", *map(str, self.findings)], self.table


def for_qc(study: Study, earlier: Checks) -> HiddenFactors:
    samples = earlier.get(SampleCheck)
    flagged = samples.flagged if samples else ()
    found = run(study, flagged)
    # A component of one flagged sample is that sample's fault, which has been told.
    is_new = [f.kind != "single_sample_component" or f.samples[0] not in flagged for f in found.findings]
    # Only a refit can make a warning of a factor here.
    findings = [replace(finding, severity="note") for finding in compress(found.findings, is_new)]
    if model := earlier.get(Model):
        if found.interactions and all(len(term) == 1 for term in parse(model.formula, study.adata.obs.columns).terms):
            findings.append(wording.interaction(*found.interactions[0]))
        findings = [_with_design(finding, model, study) for finding in findings]
    return replace(found, findings=tuple(findings))


def _with_design(finding: Finding, model: Model, study: Study) -> Finding:
    """With the design that adds its terms, unless that has columns that another run would not know."""
    terms = finding.evidence.get("terms")
    if not terms or model.is_estimated or any(term in study.adata.obs for term in terms):
        return finding
    return replace(finding, how=option("design", " + ".join([model.formula, *terms])))


def run(study: Study, exclude: Sequence[str] = ()) -> HiddenFactors:
    adata = study.adata
    named, phenotypes = named_columns(study)
    left_out = _positions(adata, [exclude] if isinstance(exclude, str) else list(exclude))
    unnamed = [column for column in study.sheet[0] if column.name not in study.roles.columns]
    has_sheet = bool(study.roles.columns or unnamed)
    if phenotypes:  # a part of the ids that expression tracks is told as a suspect
        unnamed += [column for column in unnamed_conditions(study) if column.name not in adata.obs]
    if (sizes := study.library_sizes) is not None:
        unnamed.append(Covariate("library size", np.log(np.maximum(sizes, 1))))

    interactions = _interactions(phenotypes, named.columns, study.roles.covariates)
    unnamed += interactions
    model = unexplained(replace(named, columns=(*phenotypes, *named.columns), left_out=left_out), unnamed)
    found = factors(model, phenotypes)
    others = replace(model, columns=model.columns[len(phenotypes) :])
    splits = find_splits(others, phenotypes) if found else []
    apart = [_set_apart(factor, splits, others) for factor in found]
    table = _table(found, apart, model.spectrum)
    scores = pd.DataFrame(dict(zip(table.index, (f.scores for f in found), strict=True)), index=adata.obs_names.copy())

    names, findings = adata.obs_names.to_numpy(object), []
    if len(reported := np.flatnonzero(table["reported"])):
        # The factor that follows the phenotypes most is the one that can bias them.
        first = sorted(reported, key=lambda j: found[j].overlap.p_value if found[j].overlap.leans else 1)
        told = {table.index[j]: found[j] for j in first[:_MOST_FACTORS]}
        samples = () if apart[first[0]] is None else tuple(names[apart[first[0]]])
        findings.append(wording.hidden_factor(study, told, table["closest_pc"].iloc[first[0]], samples, has_sheet))
    findings += list(wording.single_sample_components(names, model.spectrum))[:_MOST_SAMPLES]
    explained_by = tuple(dict.fromkeys(column.name for column in model.columns))
    crossings = tuple(interactions[column] for column in model.columns if column in interactions)
    return HiddenFactors(table, scores, tuple(findings), explained_by, crossings)


def _interactions(
    phenotypes: Sequence[Covariate], others: Sequence[Covariate], covariates: Sequence[str]
) -> dict[Covariate, tuple[str, str]]:
    """Each phenotype crossed with another or with a covariate. An effect that differs by group is not hidden."""
    biology = [column for column in (*phenotypes, *(c for c in others if c.name in covariates)) if column.is_factor]
    found = {}
    for first, second in combinations(biology, 2):
        if first in phenotypes:
            cells = crossed(first.values + 1, second.values + 1)
            column = Covariate(f"{first.name} × {second.name}", cells, tuple(map(str, range(cells.max() + 1))))
            found[column] = first.name, second.name
    return found


def _set_apart(factor: Factor, splits: Sequence[Split], others: Residuals) -> Mask | None:
    """The smaller cluster of the split that a factor stands for, if there is one."""
    for split in splits:
        left = others.of(np.column_stack([factor.scores, split.members]))
        if abs(np.asarray(np.corrcoef(left.T))[0, 1]) >= _SAME:
            return split.members
    return None


def _positions(adata: AnnData, samples: list[str]) -> tuple[int, ...]:
    if unknown := [name for name in samples if name not in adata.obs_names]:
        raise InputError(f"exclude= names samples that the data does not have: {listing(unknown)}.")
    return tuple(np.flatnonzero(adata.obs_names.isin(samples)).tolist())


def _table(found: Sequence[Factor], apart: Sequence[Mask | None], spectrum: Spectrum) -> pd.DataFrame:
    lengths = np.maximum(np.linalg.norm(spectrum.scores, axis=0), 1e-9 * np.sqrt(spectrum.total))
    rows = []
    for factor, members in zip(found, apart, strict=True):
        r = factor.scores @ spectrum.scores / lengths / np.linalg.norm(factor.scores)
        closest, smaller = int(np.abs(r).argmax()), 0 if members is None else int(members.sum())
        is_marked = smaller or (factor.overlap.p_value < STRICT_LEVEL and factor.overlap.inflation <= INSEPARABLE)
        reported = factor.share - factor.average_share >= (_VISIBLE if is_marked else _LARGE)
        shares = factor.share, factor.noise_share
        rows.append((*shares, f"PC{closest + 1}", r[closest], smaller > 0, smaller, reported, factor.overlap.inflation))
    types = {"variance_share": float, "noise_share": float, "closest_pc": str, "pc_correlation": float}
    types |= {"splits": bool, "smaller_group": int, "reported": bool, "variance_inflation": float}
    return pd.DataFrame(rows, columns=list(types), index=[f"HF{j + 1}" for j in range(len(rows))]).astype(types)
