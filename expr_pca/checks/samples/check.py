"""Outliers, duplicates, possible swaps and small libraries."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.checks.check import Check, Checks
from expr_pca.checks.findings import SAMPLE_FAULTS, Finding
from expr_pca.checks.samples import wording
from expr_pca.checks.samples.markers import sex_markers
from expr_pca.checks.suspects.check import Suspects
from expr_pca.core import blocks
from expr_pca.core.covariate import Covariate
from expr_pca.core.samples import sex
from expr_pca.core.samples.neighbours import Geometry, known_share
from expr_pca.core.samples.screen import MOST_COLUMNS, Recorded, Screen, components_needed, screen
from expr_pca.core.samples.space import GramSpace, sketch
from expr_pca.core.types import Floats, Ints, Mask, Matrix
from expr_pca.messages import InputError, counted, joined
from expr_pca.study import columns, slots
from expr_pca.study.pca import StudyPca, sample_gram
from expr_pca.study.sharing import sharing
from expr_pca.study.unpacked import Study

#: A library with this many times fewer reads than the median one is small.
_SMALL_LIBRARY = 10
_SCREENED_FOR = {"outlier": "outliers", "duplicate": "duplicates", "possible_swap": "swapped labels"}
#: By key of `SampleCheck.skipped`.
_TITLES = {kind: f"Check for {words}" for kind, words in _SCREENED_FOR.items()} | {
    "sex": "Check of the samples' sex",
    "inexact duplicates": "Check for inexact duplicates",
    "possible_swap by single genes": "Check for swapped labels by single genes",
}


@dataclass(frozen=True, eq=False, repr=False)
class SampleCheck(Check):
    """What `check_samples` found."""

    name: ClassVar[str] = "samples"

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

    def not_checked(self) -> Mapping[str, str]:
        return {_TITLES.get(part, part): reason for part, reason in self.skipped.items()}

    def tables(self) -> Mapping[str, pd.DataFrame]:
        return {"sample_checks.tsv": self.table}

    def methods(self, study: Study) -> Iterator[str]:
        # A check that was made for only some samples or columns is not claimed, unless it found something.
        done = [words for kind, words in _SCREENED_FOR.items() if kind not in self.skipped or self.table[kind].any()]
        if done:
            yield f"Samples were screened for {joined(done)}; the screen removed none"

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        title = f"Checked {counted(len(self.table), 'sample')}: {len(self.flagged) or 'none'} flagged."
        skipped = [f"Not checked ({check}): {reason}." for check, reason in self.skipped.items()]
        shown = self.table.loc[list(self.flagged), ["flags", "distance_ratio", "duplicate_of", "resembles"]]
        return [title, *map(str, self.findings), *skipped], shown


def for_qc(study: Study, earlier: Checks) -> SampleCheck:
    """A column that is plainly a batch is allowed for: it would make outliers of samples alone in their batch."""
    suspects = earlier.get(Suspects)
    likely = [name for name in suspects.likely_batches if name in study.adata.obs] if suspects else []
    return run(study.with_roles(replace(study.roles, batch=(*study.roles.batch, *likely))))


def run(study: Study) -> SampleCheck:
    adata, x, block = study.adata, study.x, study.roles.block
    skipped: dict[str, str] = {}
    subject = None if block is None else columns.covariate(adata, block, factor=True, complete=False)
    sheet = _sheet(study, subject, skipped)
    if adata.obs_names.has_duplicates:
        raise InputError(f"Sample {adata.obs_names[adata.obs_names.duplicated()][0]!r} occurs twice. Rename one.")
    sex_columns = [column for column in _factors(study) if sex.is_sex(column)]
    markers = sex_markers(adata) if sex_columns else {}
    with sharing(adata):
        pca = study.pca(components_needed(x))
        geometry, marker_values = _measure(x, pca, sample_gram(adata, study.layer), np.array(list(markers), np.intp))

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


def _sheet(study: Study, subject: Covariate | None, skipped: dict[str, str]) -> Recorded:
    adata, named = study.adata, study.roles
    roles = []
    for names, factor in ((named.phenotype, False), (named.batch, True), (named.covariates, False)):
        given = [c for c in columns.covariates(adata, names, factor=factor, complete=False) if c.known.any()]
        for column in given:
            if column.n_levels > MOST_COLUMNS:
                skipped[f"Sample checks allowing for {column.name}"] = f"it has more than {MOST_COLUMNS} levels"
        roles.append([column for column in given if column.n_levels <= MOST_COLUMNS])
    alone = np.arange(adata.n_obs)
    subjects = alone if subject is None else np.where(subject.known, subject.values, adata.n_obs + alone)
    return Recorded(roles[0], roles[1], roles[2], np.unique(subjects, return_inverse=True)[1])


def _factors(study: Study) -> list[Covariate]:
    """The usable columns, and those with one value for all: a study of one sex can hold a sample of the other."""
    usable, unusable = study.sheet
    others = []
    for name in unusable:
        with suppress(InputError):
            others.append(columns.covariate(study.adata, name, factor=True, complete=False))
    return usable + [column for column in others if column.n_levels == 1]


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
