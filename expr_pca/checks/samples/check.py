"""Outliers, duplicates, swaps, mixtures and small libraries, and what can be mistaken for them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.checks.check import Check, Checks
from expr_pca.checks.findings import SAMPLE_FAULTS, Finding
from expr_pca.checks.samples import wording
from expr_pca.checks.samples.markers import on_y, sex_markers, sex_names, to_log2
from expr_pca.checks.samples.replicates import Replicates, find_replicates
from expr_pca.checks.samples.sheet import recorded, sex_columns, subject_column
from expr_pca.checks.suspects.check import unnamed_conditions
from expr_pca.core import blocks
from expr_pca.core.covariate import Covariate
from expr_pca.core.groups import crossed
from expr_pca.core.samples import matching, sex
from expr_pca.core.samples.neighbours import Geometry, known_share
from expr_pca.core.samples.panel import MOST_GROUPS, Panel, contrasting, well_expressed
from expr_pca.core.samples.screen import MOST_COLUMNS, Recorded, Screen, components_needed, screen
from expr_pca.core.samples.space import GramSpace, sketch
from expr_pca.core.types import Floats
from expr_pca.messages import InputError, counted, joined
from expr_pca.study import slots
from expr_pca.study.pca import StudyPca, sample_gram
from expr_pca.study.sharing import sharing
from expr_pca.study.units import unit
from expr_pca.study.unpacked import Study

#: A library with this many times fewer reads than the median one is small.
_SMALL_LIBRARY = 10
_SCREENED_FOR = {"outlier": "outliers", "duplicate": "duplicates", "possible_swap": "swapped labels"}
#: By key of `SampleCheck.skipped`.
_TITLES = {kind: f"Check for {words}" for kind, words in _SCREENED_FOR.items()} | {
    "mixture": "Check for mixed samples",
    "related_samples": "Check for related samples",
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
    return run(study)


def run(study: Study) -> SampleCheck:
    adata, x, subject = study.adata, study.x, subject_column(study)
    if adata.obs_names.has_duplicates:
        raise InputError(f"Sample {adata.obs_names[adata.obs_names.duplicated()][0]!r} occurs twice. Rename one.")
    replicates = find_replicates(adata, study.roles)
    sheet, too_many = recorded(study, np.arange(adata.n_obs) if replicates is None else replicates.same_rna)
    markers, sizes = sex_markers(adata), _reads(adata)
    small = np.zeros(adata.n_obs, bool) if sizes is None else sizes * _SMALL_LIBRARY < np.median(sizes)
    with sharing(adata):
        pca = study.pca(components_needed(x))
        geometry, panel = _measure(study, pca, sheet, markers)
    found = screen(x, geometry, pca.scores[:, :50], panel, sheet, ~small)

    names, units = adata.obs_names.tolist(), unit(adata).units
    wrong_sex, skipped = _check_sex(names, sex_columns(study), markers, found.sex)
    swaps = [f for c in sheet.phenotypes for f in wording.swaps(names, c, found.swaps.get(c.name, []))]
    swaps += wording.wrong_subject(names, subject, found.strays) if subject else []
    swaps = list({(f.samples, f.evidence["column"]): f for f in (*swaps, *wrong_sex)}.values())
    mixtures = _mixtures(names, sheet, found)
    clashes = _clashing_lanes(names, replicates, [*sheet.phenotypes, *([subject] if subject else [])])
    phenotypes = {column.name: column for column in sheet.phenotypes}
    related = _unexpected(found.related or [], study, sheet)
    findings = [
        *([replicates.finding()] if replicates and replicates.sets else []),
        *wording.duplicates(names, found.duplicates, sheet.phenotypes, units),
        *wording.bounded(clashes, "are of one RNA with others that are labelled otherwise"),
        *wording.bounded(swaps, "may be mislabelled"),
        *wording.bounded(mixtures, "seem to be mixtures"),
        *wording.outliers(names, found, small, units),
        *(wording.small_libraries(names, sizes, small) if sizes is not None else []),
        *(wording.leaning(names, phenotypes[batch.column], batch) for batch in found.leaning),
        *wording.related(names, related, subject, has_phenotype=bool(sheet.phenotypes)),
        *(wording.far_end(names, name, far) for name, far in found.far_ends.items() if far.any()),
    ]

    table = _table(adata.obs_names, found, swaps, mixtures, clashes)
    if replicates is not None:
        table["library"] = replicates.library
    if sizes is not None:
        table["library_size"], table["small_library"] = sizes, small
    flags = table.filter(SAMPLE_FAULTS)
    kinds = flags.columns.to_numpy()
    table["flags"] = [", ".join(kinds[row]) for row in flags.to_numpy()]
    skipped |= {f"Sample checks allowing for {name}": f"it has more than {MOST_COLUMNS} levels" for name in too_many}
    skipped |= _not_run(study, sheet, found, pca.n_missing > 0)
    return SampleCheck(table, tuple(findings), skipped, found.outliers.threshold)


def _measure(study: Study, pca: StudyPca, sheet: Recorded, markers: dict[int, str]) -> tuple[Geometry, Panel]:
    """The distances between samples, and the genes that are read one by one."""
    x, gram, factor = study.x, sample_gram(study.adata, study.layer), to_log2(study.adata)
    parts = [well_expressed(pca), contrasting(pca, sheet.groups(), factor or 0), np.array(list(markers), np.intp)]
    wanted = np.concatenate(parts)
    if gram is None:
        space, known, values = sketch(x, np.nan_to_num(pca.mean), pca.loadings[:, :50], wanted)
        geometry = Geometry(space, known)
    else:
        known = known_share(x) if pca.n_missing else np.ones(len(gram))
        geometry, values = Geometry(GramSpace(gram, x.shape[1]), known), blocks.dense(blocks.take_genes(x, wanted))
    values[np.isinf(values)] = np.nan
    expressed, on_or_off, of_sex = np.split(values, np.cumsum([len(part) for part in parts[:2]]), axis=1)
    return geometry, Panel(expressed, on_or_off * (factor or 1), of_sex * (factor or 1), on_y(markers))


def _unexpected(pairs: list[matching.Related], study: Study, sheet: Recorded) -> list[matching.Related]:
    """Not the two replicates of a group at one level of another factor, such as a tissue."""
    if not pairs:
        return pairs
    conditions = [*(column for column in sheet.covariates if column.is_factor), *unnamed_conditions(study)]
    for column in conditions:
        cells = crossed(sheet.groups() + 1, column.values + 1)
        sizes = np.bincount(cells)
        pairs = [p for p in pairs if p.stray or cells[p.first] != cells[p.second] or sizes[cells[p.first]] > 2]
    return pairs


def _reads(adata: AnnData) -> Floats | None:
    return pd.DataFrame(adata.obsm[slots.LIBRARY])["size"].to_numpy(float) if slots.LIBRARY in adata.obsm else None


def _mixtures(names: list[str], sheet: Recorded, found: Screen) -> list[Finding]:
    """The largest first. Where the groups show one, the sex markers add nothing."""
    groups = sheet.groups()
    cases = {m.sample: (m, f"sex = {('female', 'male')[m.source]}") for m in (found.sex.mixtures if found.sex else ())}
    for mixture in found.mixtures:
        member = np.argmax(groups == mixture.source)
        source = ", ".join(f"{c.name} = {c.levels[c.values[member]]}" for c in sheet.phenotypes if c.levels)
        cases[mixture.sample] = mixture, source
    ranked = sorted(cases.values(), key=lambda case: -case[0].fraction)
    return [wording.mixture(names[mixture.sample], mixture, source) for mixture, source in ranked]


def _clashing_lanes(names: list[str], replicates: Replicates | None, labels: list[Covariate]) -> list[Finding]:
    if replicates is None:
        return []
    libraries = replicates.library.groupby(replicates.same_rna).nunique()
    sets = [np.flatnonzero(replicates.same_rna == first) for first in libraries.index[libraries > 1]]
    return [wording.clashing_lanes(names, members, labels) for members in sets]


def _table(
    names: pd.Index, found: Screen, swaps: list[Finding], mixtures: list[Finding], clashes: list[Finding]
) -> pd.DataFrame:
    def by_sample(values: Mapping[str, object], default: object) -> list:
        return [values.get(name, default) for name in names.tolist()]

    copy_of = {name: f.samples[name == f.samples[0]] for f in clashes for name in f.samples}
    for pair in sorted(found.duplicates, key=lambda pair: -pair.distance):
        copy_of |= {names[pair.first]: names[pair.second], names[pair.second]: names[pair.first]}
    resembles = {f.samples[0]: f"{f.evidence['column']} = {f.evidence['resembles']}" for f in reversed(swaps)}
    sources, fractions = ({f.samples[0]: f.evidence[key] for f in mixtures} for key in ("source", "fraction"))
    nearest = found.near.distance[:, 0]
    table = {
        "distance": found.outliers.distance,
        "distance_ratio": found.outliers.ratio,
        "extreme_share": found.extremes.share,
        "outlier": found.faulty,
        "nearest": np.where(np.isfinite(nearest), names[found.near.index[:, 0]], ""),
        "nearest_distance": np.where(np.isfinite(nearest), nearest, np.nan),
        "duplicate": names.isin(copy_of),
        "duplicate_of": by_sample(copy_of, ""),
        **({"marker_sex": sex_names(found.sex)} if found.sex else {}),
        "possible_swap": names.isin(resembles),
        "resembles": by_sample(resembles, ""),
        "mixture": names.isin(sources),
        "mixed_with": by_sample(sources, ""),
        "mixture_fraction": by_sample(fractions, np.nan),
    }
    return pd.DataFrame(table, index=names.copy())


def _check_sex(
    names: list[str], columns: list[Covariate], markers: dict[int, str], calls: sex.SexCalls | None
) -> tuple[list[Finding], dict[str, str]]:
    """The samples whose markers contradict a column, and why the check could not be made."""
    genes = ", ".join(dict.fromkeys(markers.values()))
    if not columns:
        return [], {}
    if not markers:
        return [], {"sex": "neither XIST nor a Y-chromosome marker is among the genes, by symbol or a known id"}
    if calls is None:
        return [], {"sex": f"the markers ({genes}) do not divide the samples into two clear groups"}
    findings, skipped = [], {}
    for column in columns:
        if (wrong := sex.contradicted(column, calls)) is None:
            skipped["sex"] = f"the codes in {column.name!r} follow the markers ({genes}) in neither direction"
        else:
            findings += wording.wrong_sex(names, column, calls, wrong, genes)
    return findings, skipped


def _not_run(study: Study, sheet: Recorded, found: Screen, incomplete: bool) -> dict[str, str]:
    skipped, lazy = {}, blocks.is_lazy(study.x)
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
    if to_log2(study.adata) is None:
        skipped["mixture"] = "the values are not logarithms"
    elif len(np.unique(sheet.groups())) > MOST_GROUPS:
        skipped["mixture"] = f"there are more than {MOST_GROUPS} groups"
    if found.related is None and len(sheet.subjects) >= matching.LEAST_SAMPLES:
        skipped["related_samples"] = f"it takes a matrix in memory, of at most {matching.MOST_SAMPLES:,} samples"
    if lazy and incomplete:
        skipped["inexact duplicates"] = "on a lazy matrix, copies that lack different genes may be missed"
    if lazy and found.swaps:
        skipped["possible_swap by single genes"] = "a lazy matrix is checked on its leading components only"
    return skipped
