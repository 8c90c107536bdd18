"""Outliers, duplicates, possible swaps and small libraries."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.checks.findings import SAMPLE_FAULTS, Finding
from expr_pca.checks.samples import wording
from expr_pca.checks.samples.markers import sex_markers
from expr_pca.core import blocks
from expr_pca.core.covariate import Covariate
from expr_pca.core.samples import sex
from expr_pca.core.samples.neighbours import Geometry, known_share
from expr_pca.core.samples.screen import MOST_COLUMNS, Recorded, Screen, components_needed, screen
from expr_pca.core.samples.space import GramSpace, sketch
from expr_pca.core.types import Floats, Ints, Mask, Matrix
from expr_pca.display import Shown
from expr_pca.messages import InputError, counted
from expr_pca.study import columns, slots
from expr_pca.study.columns import Columns
from expr_pca.study.matrix import check_orientation, expression
from expr_pca.study.pca import StudyPca, current_pca, sample_gram
from expr_pca.study.sharing import sharing

#: A library with this many times fewer reads than the median one is small.
_SMALL_LIBRARY = 10


@dataclass(frozen=True, eq=False, repr=False)
class SampleCheck(Shown):
    """What `check_samples` found."""

    #: A row for each sample.
    table: pd.DataFrame
    findings: tuple[Finding, ...]
    #: The reason for each check that was not run, or not in full.
    skipped: Mapping[str, str]
    #: The `distance_ratio` from which a sample of this study is an outlier.
    outlier_ratio: float

    @property
    def flagged(self) -> tuple[str, ...]:
        return tuple(self.table.index[self.table["flags"] != ""])

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        title = f"Checked {counted(len(self.table), 'sample')}: {len(self.flagged) or 'none'} flagged."
        skipped = [f"Not checked ({check}): {reason}." for check, reason in self.skipped.items()]
        shown = self.table.loc[list(self.flagged), ["flags", "distance_ratio", "duplicate_of", "resembles"]]
        return [title, *map(str, self.findings), *skipped], shown


def check_samples(
    adata: AnnData,
    *,
    phenotype: Columns = None,
    batch: Columns = None,
    covariates: Columns = None,
    block: str | None = None,
    layer: str | None = None,
) -> SampleCheck:
    """Flag outliers, duplicates, possible swaps and small libraries. Nothing is dropped, relabelled or written.

    Parameters
    ----------
    adata
        Log-scale values. A lazy matrix is read once, given a stored PCA.
    phenotype
        The column(s) whose labels are checked. Each sample is compared with others of its group.
    batch
        The column(s) whose effects are taken out first, so that they hide nothing.
    covariates
        Other effects to allow for when labels are checked.
    block
        The subject column of a paired or repeated design. One subject's samples may be alike, and should be.
    layer
        The layer to check in place of `X`.

    Returns
    -------
    `findings`, `flagged` (sample ids), `skipped`, and a `table` with a row for each sample:

    - `distance`: the RMS log2 difference from its near neighbours; `distance_ratio`: that over its peers'; `outlier`
    - `nearest`, `nearest_distance`; `duplicate`, `duplicate_of`
    - `possible_swap`, `resembles`; `marker_sex` where the markers tell
    - `library_size`, `small_library` for counts
    - `flags`: the names of all that apply
    """
    check_orientation(adata)
    x, skipped = expression(adata, layer), dict[str, str]()
    subject = None if block is None else columns.covariate(adata, block, factor=True, complete=False)
    sheet = _sheet(adata, phenotype, batch, covariates, subject, skipped)
    if adata.obs_names.has_duplicates:
        raise InputError(f"Sample {adata.obs_names[adata.obs_names.duplicated()][0]!r} occurs twice. Rename one.")
    sex_columns = [column for column in _factors(adata) if sex.is_sex(column)]
    markers = sex_markers(adata) if sex_columns else {}
    with sharing(adata):
        pca = current_pca(adata, layer, components_needed(x))
        geometry, marker_values = _measure(x, pca, sample_gram(adata, layer), np.array(list(markers), np.intp))

    names, sizes = adata.obs_names.tolist(), _reads(adata)
    small = np.zeros(adata.n_obs, bool) if sizes is None else sizes * _SMALL_LIBRARY < np.median(sizes)
    found = screen(x, geometry, pca.scores[:, :50], sheet, ~small)
    table = _table(adata.obs_names, found)
    swaps = [f for c in sheet.phenotypes for f in wording.swaps(names, c, found.swaps.get(c.name, []))]
    swaps += wording.wrong_subject(names, subject, found.strays) if subject else []
    swaps += _check_sex(table, sex_columns, markers, marker_values, ~small & ~found.outliers.flagged, skipped)
    swaps = list({(f.samples, f.evidence["column"]): f for f in swaps}.values())

    findings = [
        *wording.duplicates(names, found.duplicates, sheet.phenotypes),
        *wording.bounded(swaps, "may be mislabelled"),
        *wording.outliers(names, found.outliers, small),
    ]
    resembles = {f.samples[0]: f"{f.evidence['column']} = {f.evidence['resembles']}" for f in reversed(swaps)}
    table["possible_swap"] = table.index.isin(resembles)
    table["resembles"] = [resembles.get(name, "") for name in names]
    if sizes is not None:
        table["library_size"], table["small_library"] = sizes, small
        findings += wording.small_libraries(names, sizes, small)
    flags = table.filter(SAMPLE_FAULTS)
    kinds = flags.columns.to_numpy()
    table["flags"] = [", ".join(kinds[row]) for row in flags.to_numpy()]
    return SampleCheck(
        table,
        tuple(findings),
        skipped | _not_run(sheet, found, blocks.is_lazy(x), pca.n_missing > 0),
        found.outliers.threshold,
    )


def _sheet(
    adata: AnnData,
    phenotype: Columns,
    batch: Columns,
    covariates: Columns,
    subject: Covariate | None,
    skipped: dict[str, str],
) -> Recorded:
    roles = []
    for names, factor in ((phenotype, False), (batch, True), (covariates, False)):
        given = [c for c in columns.covariates(adata, names, factor=factor, complete=False) if c.known.any()]
        for column in given:
            if column.n_levels > MOST_COLUMNS:
                skipped[f"allowing for {column.name}"] = f"it has more than {MOST_COLUMNS} levels"
        roles.append([column for column in given if column.n_levels <= MOST_COLUMNS])
    alone = np.arange(adata.n_obs)
    subjects = alone if subject is None else np.where(subject.known, subject.values, adata.n_obs + alone)
    return Recorded(roles[0], roles[1], roles[2], np.unique(subjects, return_inverse=True)[1])


def _factors(adata: AnnData) -> list[Covariate]:
    """The usable columns, and those with one value for all: a study of one sex can hold a sample of the other."""
    usable, unusable = columns.usable(adata)
    constant = [name for name, reason in unusable.items() if "same value" in reason]
    return usable + columns.covariates(adata, constant, factor=True, complete=False)


def _measure(x: Matrix, pca: StudyPca, gram: Floats | None, wanted: Ints) -> tuple[Geometry, Floats]:
    """The distances between samples, and the values of the genes `wanted`."""
    if gram is None:
        space, known, values = sketch(x, np.nan_to_num(pca.mean), pca.loadings[:, :50], wanted)
        return Geometry(space, known), values
    known = known_share(x) if pca.n_missing else np.ones(len(gram))
    return Geometry(GramSpace(gram, x.shape[1]), known), blocks.dense(x[:, wanted])


def _reads(adata: AnnData) -> Floats | None:
    return pd.DataFrame(adata.obsm[slots.LIBRARY])["size"].to_numpy(float) if slots.LIBRARY in adata.obsm else None


def _table(names: pd.Index, found: Screen) -> pd.DataFrame:
    copy_of = np.full(len(names), "", dtype=object)
    for pair in sorted(found.duplicates, key=lambda pair: -pair.distance):
        copy_of[pair.first], copy_of[pair.second] = names[pair.second], names[pair.first]
    nearest = found.near.distance[:, 0]
    table = {
        "distance": found.outliers.distance,
        "distance_ratio": found.outliers.ratio,
        "outlier": found.outliers.flagged,
        "nearest": np.where(np.isfinite(nearest), names[found.near.index[:, 0]], ""),
        "nearest_distance": np.where(np.isfinite(nearest), nearest, np.nan),
        "duplicate": copy_of != "",
        "duplicate_of": copy_of,
    }
    return pd.DataFrame(table, index=names.copy())


def _check_sex(
    table: pd.DataFrame,
    sex_columns: list[Covariate],
    markers: dict[int, str],
    values: Floats,
    trusted: Mask,
    skipped: dict[str, str],
) -> list[Finding]:
    if not sex_columns:
        return []
    if not markers:
        skipped["sex"] = "neither XIST nor a Y-chromosome marker is among the genes, by symbol or a known id"
        return []
    genes = ", ".join(dict.fromkeys(markers.values()))
    calls = sex.call_sex(values, np.array([symbol != "XIST" for symbol in markers.values()]), trusted)
    if calls is None:
        skipped["sex"] = f"the markers ({genes}) do not divide the samples into two clear groups"
        return []
    table["marker_sex"] = np.select([calls.male, calls.female], ["male", "female"], "")
    findings = []
    for column in sex_columns:
        if (wrong := sex.contradicted(column, calls)) is None:
            skipped["sex"] = f"the codes in {column.name!r} follow the markers ({genes}) in neither direction"
        else:
            findings += wording.wrong_sex(table.index.tolist(), column, calls, wrong, genes)
    return findings


def _not_run(sheet: Recorded, found: Screen, lazy: bool, incomplete: bool) -> dict[str, str]:
    skipped = {}
    if len(sheet.subjects) < 4:
        skipped["outlier"] = "it takes at least 4 samples"
    elif alone := int(np.isnan(found.outliers.ratio).sum()):
        skipped["outlier"] = f"{counted(alone, 'sample')} had no other of the same group to be compared with"
    reasons = [] if sheet.phenotypes else ["no phenotype was named"]
    for column in sheet.phenotypes:
        if column.name not in found.swaps:
            why = "needs a group of 3 samples and another of 2" if column.is_factor else "is a quantity, not groups"
            reasons.append(f"{column.name!r} {why}")
    if reasons:
        skipped["possible_swap"] = "; ".join(reasons)
    if lazy and incomplete:
        skipped["inexact duplicates"] = "on a lazy matrix, copies that lack different genes may be missed"
    if lazy and found.swaps:
        skipped["possible_swap by single genes"] = "a lazy matrix is checked on its leading components only"
    return skipped
