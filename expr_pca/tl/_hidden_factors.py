"""Components that no recorded column explains."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.covariate import Covariate
from expr_pca.core.findings import Finding
from expr_pca.core.samples.gaps import separated
from expr_pca.core.samples.hidden import Factor, Residuals, Spectrum, factors, unexplained
from expr_pca.core.samples.screen import components_needed
from expr_pca.messages import InputError, counted, listing
from expr_pca.study import columns
from expr_pca.study.columns import Columns
from expr_pca.study.matrix import check_orientation, expression, library_sizes
from expr_pca.study.options import whole_number
from expr_pca.study.pca import current_pca
from expr_pca.tl._display import Shown

#: A factor is reported if it exceeds the average component by this share of the total variance, or by the second
#: if it splits the samples.
_LARGE, _VISIBLE = 0.10, 0.02
#: The components that people plot, and the most findings of a kind.
_PLOTTED, _MOST = 3, 2


@dataclass(frozen=True, eq=False, repr=False)
class HiddenFactors(Shown):
    """What `hidden_factors` found."""

    #: A row for each factor above the noise floor, and a column of scores.
    table: pd.DataFrame
    scores: pd.DataFrame
    findings: tuple[Finding, ...]
    #: The columns that were taken out first.
    explained_by: tuple[str, ...]

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        after = f" after {listing(self.explained_by)}" if self.explained_by else ""
        count = f"{counted(len(self.table), 'component')} above the noise floor{after}"
        return [f"{count}; {self.table['reported'].sum() or 'none'} reported.", *map(str, self.findings)], self.table


def hidden_factors(
    adata: AnnData,
    *,
    phenotype: Columns = None,
    batch: Columns = None,
    covariates: Columns = None,
    block: str | None = None,
    layer: str | None = None,
    exclude: Sequence[str] = (),
    seed: int = 0,
) -> HiddenFactors:
    """Find structure that the sample sheet does not explain, such as an unrecorded batch. Nothing is written.

    It works from the leading components: the stored ones if there are any.

    Parameters
    ----------
    adata
        Log-scale values.
    phenotype, batch, covariates, block
        Columns whose effects are taken out. So are those of any other column, and of library size, if it explains a
        component.
    layer
        The layer to examine in place of `X`.
    exclude
        Samples with known faults (`check_samples(...).flagged`). They get scores but do not shape the factors.
    seed
        For the simulation that says how wide a gap between scores arises by chance.

    Returns
    -------
    `findings` (`hidden_factor`, `single_sample_component`, `clean_separation`), `explained_by`, the factors' `scores`
    (samples × HF1, HF2, ...) and a `table` of them: `variance_share` and `noise_share` of the total variance,
    `closest_pc` and `pc_correlation`, `splits`, `smaller_group` (its size) and `reported`.
    """
    check_orientation(adata)
    x, seed = expression(adata, layer), whole_number("seed", seed, 0)
    phenotypes = columns.covariates(adata, phenotype, complete=False)
    named = [
        *phenotypes,
        *columns.covariates(adata, [*columns.names(batch), *columns.names(block)], factor=True, complete=False),
        *columns.covariates(adata, covariates, complete=False),
    ]
    left_out = _positions(adata, [exclude] if isinstance(exclude, str) else list(exclude))
    others = [c for c in columns.usable(adata)[0] if c.name not in {column.name for column in named}]
    has_sheet = bool(named or others)
    if (sizes := library_sizes(adata)) is not None:
        others.append(Covariate("library size", np.log(np.maximum(sizes, 1))))

    pca = current_pca(adata, layer, components_needed(x))
    spectrum = Spectrum(pca.scores[:, :50], pca.total_variance * (adata.n_obs - 1), int(pca.used.sum()))
    model = unexplained(Residuals(spectrum, tuple(c for c in named if c.known.any()), left_out), others)
    found = factors(model, seed)
    table = _table(found, spectrum)
    scores = pd.DataFrame(dict(zip(table.index, (f.scores for f in found), strict=True)), index=adata.obs_names.copy())

    reported = np.flatnonzero(table["reported"])[:_MOST]
    findings = [_hidden(adata.obs_names, found[j], table.iloc[j], has_sheet) for j in reported]
    findings += list(_driven(adata.obs_names, spectrum))[:_MOST]
    if not columns.names(batch):
        findings += list(_separations(phenotypes, spectrum, left_out))[:1]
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


def _hidden(names: pd.Index, factor: Factor, row: pd.Series, has_sheet: bool) -> Finding:
    source = "that no column of the sample sheet explains " if has_sheet else ""
    message = (
        f"A pattern {source}holds {factor.share:.0%} of the variance, where noise would give at most "
        f"{factor.noise_share:.1%}. It shows best on {row['closest_pc']}."
    )
    samples = () if factor.split is None else tuple(names[factor.split])
    if samples:
        message += f" It sets {len(samples):,} samples apart from the rest: {listing(samples, 4)}."
    if has_sheet:
        next_step = (
            "Look for its cause in the lab's records (processing date, operator, kit, RNA quality) and add that "
            "column as a batch. If none turns up, allow for it with surrogate variables (ep.tl.sva)."
        )
    else:
        next_step = "It may be biology or a batch: give a sample sheet (samples= / --samples) to tell which."
    evidence = {"factor": row.name, "variance_share": factor.share, "noise_share": factor.noise_share}
    evidence |= {"closest_pc": row["closest_pc"], "splits": bool(samples)}
    return Finding("hidden_factor", "warning" if has_sheet else "note", message, next_step, samples, evidence)


def _driven(names: pd.Index, spectrum: Spectrum) -> Iterator[Finding]:
    plain = Residuals(spectrum)
    for j in range(min(_PLOTTED, spectrum.scores.shape[1])):
        if driver := plain.driver(j):
            name, held, share = names[driver[0]], driver[1], spectrum.share(j)
            yield Finding(
                "single_sample_component",
                "note",
                f"PC{j + 1} ({share:.0%} of the variance) is mostly one sample: {name!r} accounts for {held:.0%} of "
                "it. It is not a pattern across the study.",
                f"Read the genes of PC{j + 1} as describing that sample, or look again without it "
                "(exclude= / --exclude).",
                (name,),
                {"pc": f"PC{j + 1}", "variance_share": share, "sample_share": held},
            )


def _separations(phenotypes: list[Covariate], spectrum: Spectrum, left_out: tuple[int, ...]) -> Iterator[Finding]:
    sound = np.delete(np.arange(len(spectrum.scores)), left_out)
    groupings = [column.take(sound) for column in phenotypes if column.is_factor]
    above_noise = len(Residuals(spectrum, (), left_out).noise_floors()) if groupings else 0
    # Each faulty sample may have taken a component for itself.
    for j in range(min(_PLOTTED, spectrum.scores.shape[1], above_noise and above_noise + len(left_out))):
        for column in groupings:
            if (level := separated(spectrum.scores[sound, j], column)) is None:
                continue
            levels, share = column.levels or (), spectrum.share(j)
            aside = ", flagged samples aside" if left_out else ""
            rest = repr(levels[1 - level]) if len(levels) == 2 else "the other groups"
            yield Finding(
                "clean_separation",
                "note",
                f"In {column.name!r}, {levels[level]!r} separates completely from {rest} on PC{j + 1} ({share:.0%} of "
                f"the variance){aside}, and no batch was named. That may be biology, but groups that were collected or "
                "processed apart look exactly the same.",
                "Check that the groups were processed together. If dates, plates or lanes were recorded, add them to "
                "the sample sheet and name them (batch= / --batch).",
                evidence={"column": column.name, "level": levels[level], "pc": f"PC{j + 1}", "variance_share": share},
            )
