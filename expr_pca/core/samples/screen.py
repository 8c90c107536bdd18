"""Run the checks of single samples in an order that keeps one fault from hiding another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.covariate import Covariate, additive_design
from expr_pca.core.groups import indicators
from expr_pca.core.samples import matching, swaps
from expr_pca.core.samples.duplicates import Duplicate, find_duplicates, linked
from expr_pca.core.samples.extremes import Extremes, at_far_end, find_extremes
from expr_pca.core.samples.leaning import genes_following_labels
from expr_pca.core.samples.mixtures import Mixture, find_mixtures
from expr_pca.core.samples.neighbours import Geometry, Neighbours, on_shared_genes
from expr_pca.core.samples.outliers import Outliers, find_outliers, median_of_others
from expr_pca.core.samples.panel import Panel
from expr_pca.core.samples.placement import Grouping
from expr_pca.core.samples.sex import SexCalls, call_sex
from expr_pca.core.samples.space import GramSpace
from expr_pca.core.samples.views import component_views, marker_view
from expr_pca.core.types import Floats, Ints, Mask, Matrix

#: With more design columns than this, a model of every sample is too slow to refit.
MOST_COLUMNS = 200
#: Past this many samples, one faulty sample no longer shifts a batch's mean enough to call for a second look.
_REFIT_SAMPLES = 500
#: The distance ratio from which a sample may be an outlier that its own batch half hides.
_SUSPECT = 1.3
#: A sample with many extreme genes is an outlier only if its near neighbours are this much further off than usual.
_LONELY = 1.25
#: Under this distance ratio, and with under this share of extreme genes, a sample is only the last of a gradient.
_FAR, _FEW_EXTREMES = 2.0, 0.005


@dataclass(frozen=True, eq=False)
class Recorded:
    """What is recorded of the samples. Any column may have missing values."""

    phenotypes: Sequence[Covariate]
    batches: Sequence[Covariate]
    covariates: Sequence[Covariate]
    #: A code for each sample's subject; all different without a paired design.
    subjects: Ints
    #: For each sample, the first whose counts are of the same RNA.
    same_rna: Ints
    #: By column, each sample's place on a designed range, such as a dose; NaN if it has none.
    ranges: Mapping[str, Floats]
    #: The library sizes, if the values are log2-CPM.
    reads: Floats | None

    def design(self, columns: Sequence[Covariate]) -> Floats:
        """An intercept and these columns."""
        return additive_design(map(Covariate.completed, columns), len(self.subjects))

    def groups(self) -> Ints:
        """A code for each combination of the phenotypes' levels; −1 where unknown."""
        levels = [column.values for column in self.phenotypes if column.is_factor]
        if not levels:
            return np.full(len(self.subjects), -1)
        codes = np.unique(np.column_stack(levels), axis=0, return_inverse=True)[1].ravel()
        return np.where(np.min(levels, axis=0) < 0, -1, codes)

    def strata(self) -> list[Ints]:
        """Sets of samples that may be noisier than the rest, or more alike."""
        return [column.values for column in (*self.phenotypes, *self.batches) if column.is_factor]

    def units(self, pairs: Sequence[tuple[int, int]] = ()) -> Ints:
        """A code for each set of samples that are not independent: a subject's, lanes, and these further pairs."""
        return linked(self.subjects, [*enumerate(self.same_rna.tolist()), *pairs])


@dataclass(frozen=True, eq=False)
class Leaning:
    """Samples that lie among another group, as an unrecorded batch would put them."""

    column: str
    moved: list[swaps.Swap]
    #: Per sample: the level among which it lies.
    cluster: Ints
    #: The genes in which they all still follow their labels.
    n_genes: int


@dataclass(frozen=True, eq=False)
class Screen:
    near: Neighbours
    duplicates: list[Duplicate]
    outliers: Outliers
    extremes: Extremes
    #: The outliers of either kind that nothing below explains.
    faulty: Mask
    #: By range, the samples that stand out as its far end.
    far_ends: dict[str, Mask]
    mixtures: list[Mixture]
    sex: SexCalls | None
    #: None if not sought.
    related: list[matching.Related] | None
    leaning: list[Leaning]
    #: By phenotype, for each that could be checked.
    swaps: dict[str, list[swaps.Swap]]
    #: Samples that match another subject, each with its match.
    strays: list[tuple[int, int]]


def components_needed(x: Matrix) -> int:
    """With fewer stored, new ones are computed. That takes several passes over a lazy matrix, so there fewer do."""
    return min(10 if blocks.is_lazy(x) else 30, x.shape[0] - 1, x.shape[1])


def screen(x: Matrix, geometry: Geometry, scores: Floats, panel: Panel, sheet: Recorded, sound: Mask) -> Screen:
    """Check every sample of x. `scores` are its leading components, and `sound` the samples with no known fault."""
    n, groups, near = len(sound), sheet.groups(), geometry.neighbours()
    measured = on_shared_genes(x, near) if geometry.known.min() < 1 and not blocks.is_lazy(x) else near
    search = _Search(geometry, near, measured, sound)
    duplicates, outliers = search.run(sheet, sound)
    copies = [(pair.first, pair.second) for pair in duplicates]
    related = _related(geometry, scores, sheet, sheet.units(copies))

    # A mixture lies between two groups, where it would pass for a swap or an outlier.
    mixtures = find_mixtures(panel.contrasting, np.where(sound, groups, -1))
    sex = call_sex(panel.sex, panel.on_y, sound & ~outliers.flagged) if panel.on_y.size else None
    mixed = _mask([*mixtures, *(sex.mixtures if sex else ())], n)
    trusted = sound & ~outliers.flagged & ~mixed

    # Relatives with one label would vouch for each other, or leave their group together.
    units = sheet.units([*copies, *((p.first, p.second) for p in related or () if groups[p.first] == groups[p.second])])
    found, leaning, phenotypes = {}, [], []
    for column in sheet.phenotypes:
        moved = []
        if grouping := _grouping(column, sheet, units, trusted):
            markers = None if blocks.is_lazy(x) else marker_view(x, grouping)
            moved = swaps.find_swaps(list(component_views(scores, grouping)), markers, grouping)
            found[column.name], batches = _swapped_or_leaning(column, moved, grouping, panel.expressed)
            leaning += batches
        phenotypes.append(_corrected(column, moved))
    corrected, swapped = replace(sheet, phenotypes=phenotypes), _mask([s for each in found.values() for s in each], n)
    strays = _strays(geometry, corrected, trusted & ~np.isin(np.arange(n), copies))
    # A swapped sample leaves its partner without a match, which is no fault of the partner's.
    strays = [(i, match) for i, match in strays if sheet.subjects[i] not in sheet.subjects[swapped]]
    explained = mixed | swapped | _mask([swap for batch in leaning for swap in batch.moved], n)

    if explained.any() and n <= _REFIT_SAMPLES:
        duplicates, outliers = search.run(corrected, trusted)
    extremes = _extremes(panel.expressed, corrected, sound & ~explained, outliers)
    in_range = (outliers.ratio < _FAR) & (extremes.share < _FEW_EXTREMES)
    faulty = ((outliers.flagged & ~in_range) | extremes.flagged) & ~mixed
    odd = sound & (faulty | _mask(mixtures, n))
    far_ends = {name: _far_end(panel.expressed, name, sheet, odd) for name in sheet.ranges}
    for far in far_ends.values():
        faulty &= ~far
        mixtures = [mixture for mixture in mixtures if not far[mixture.sample]]

    explained |= np.isin(np.arange(n), [i for i, _ in strays]) | faulty | ~sound
    related = related and [pair for pair in related if not explained[[pair.first, pair.second]].any()]
    return Screen(
        measured, duplicates, outliers, extremes, faulty, far_ends, mixtures, sex, related, leaning, found, strays
    )


def _mask(cases: Sequence[swaps.Swap | Mixture], n: int) -> Mask:
    return np.isin(np.arange(n), [case.sample for case in cases])


def _related(geometry: Geometry, scores: Floats, sheet: Recorded, units: Ints) -> list[matching.Related] | None:
    space = geometry.space
    if not isinstance(space, GramSpace) or not matching.LEAST_SAMPLES <= len(units) <= matching.MOST_SAMPLES:
        return None
    if space.n_genes < matching.LEAST_GENES:
        return []
    strata = [sheet.groups(), *sheet.strata()]

    def expected(i: int, j: int) -> bool:
        """Whether the two are all that a group or a batch holds."""
        both = np.isin(units, units[[i, j]])
        return any(s[i] == s[j] >= 0 and both[s == s[i]].all() for s in strata)

    pairs = matching.find_related(matching.similarity(space.gram, scores), units)
    return [pair for pair in pairs if not expected(pair.first, pair.second)]


def _swapped_or_leaning(
    column: Covariate, moved: list[swaps.Swap], grouping: Grouping, values: Floats
) -> tuple[list[swaps.Swap], list[Leaning]]:
    given, cluster = grouping.labels, _corrected(column, moved).values
    swapped, leaning = [], []
    for a, b in sorted({tuple(sorted((int(given[swap.sample]), swap.level))) for swap in moved}):
        between = [swap for swap in moved if {given[swap.sample], swap.level} == {a, b}]
        if n_genes := genes_following_labels(values, grouping, cluster, (a, b)):
            leaning.append(Leaning(column.name, between, _corrected(column, between).values, n_genes))
        else:
            swapped += between
    return swapped, leaning


def _extremes(values: Floats, sheet: Recorded, trusted: Mask, outliers: Outliers) -> Extremes:
    groups = sheet.groups()
    effects = sheet.design([*sheet.phenotypes, *sheet.batches, *sheet.covariates])
    design = np.hstack([effects, indicators(groups, min(int(groups.max()) + 1, MOST_COLUMNS))])
    found = find_extremes(values, design, [groups, *sheet.strata()], trusted, sheet.reads)
    # What all the samples of a subject share is the subject's, and what close neighbours share is a subgroup's.
    sizes, flags = np.bincount(sheet.subjects), np.bincount(sheet.subjects, found.flagged)
    its_own = ((flags < sizes) | (sizes == 1))[sheet.subjects]
    usual = median_of_others(outliers.distance, np.zeros_like(groups))
    return replace(found, flagged=found.flagged & its_own & ~(outliers.distance < _LONELY * usual))


def _far_end(values: Floats, name: str, sheet: Recorded, flagged: Mask) -> Mask:
    others = [column for column in sheet.phenotypes if column.name != name]
    return at_far_end(values, sheet.ranges[name], replace(sheet, phenotypes=others).groups(), flagged)


def _strays(geometry: Geometry, sheet: Recorded, trusted: Mask) -> list[tuple[int, int]]:
    if len(np.unique(sheet.subjects)) == len(trusted):
        return []
    effects = sheet.design([*sheet.phenotypes, *sheet.batches])
    within = geometry.adjusted(effects[:, :1], effects[:, 1:], trusted).neighbours()
    return swaps.find_strays(within, sheet.subjects, trusted)


@dataclass(frozen=True, eq=False)
class _Search:
    """The search for duplicates and outliers, among the samples as they are and with the batches taken out."""

    geometry: Geometry
    near: Neighbours
    measured: Neighbours
    sound: Mask

    def run(self, sheet: Recorded, trusted: Mask) -> tuple[list[Duplicate], Outliers]:
        duplicates, outliers = self._once(sheet, trusted)
        if sheet.batches and len(trusted) <= _REFIT_SAMPLES:
            # An outlier drags its batch along, which hides it and blames others. So refit without the worst suspects,
            # then without those that stand out.
            for first in (True, False):
                ratio = np.nan_to_num(outliers.ratio)
                worst = ratio >= max(_SUSPECT, 0.8 * ratio.max()) if first else outliers.flagged
                if not np.array_equal(self.sound & ~worst, trusted):
                    trusted = self.sound & ~worst
                    duplicates, outliers = self._once(sheet, trusted)
        return duplicates, outliers

    def _once(self, sheet: Recorded, trusted: Mask) -> tuple[list[Duplicate], Outliers]:
        groups, views = sheet.groups(), [(self.geometry, self.near, self.measured)]
        if sheet.batches:
            removed = sheet.design(sheet.batches)[:, 1:]
            adjusted = self.geometry.adjusted(sheet.design(sheet.phenotypes), removed, trusted)
            near = adjusted.neighbours()
            views.insert(0, (adjusted, near, near))

        spread = float(np.sqrt(max(np.median(self.geometry.space.squares()), 0)))
        pairs = {
            (pair.first, pair.second): pair
            for adjusted, _, near in views
            for pair in find_duplicates(near, spread, groups, sheet.subjects, self.sound & (adjusted.known > 0.3))
            if pair.identical or sheet.same_rna[pair.first] != sheet.same_rna[pair.second]
        }
        # A copy, or another sample of the same subject, says nothing about whether a sample is like the rest.
        subjects = sheet.units(list(pairs))
        apart = [_of_other_subjects(geometry, near, subjects) for geometry, near, _ in views]
        outliers = find_outliers(apart, views[0][0].space.squares(), groups, sheet.strata(), subjects)
        return [pairs[key] for key in sorted(pairs)], outliers


def _of_other_subjects(geometry: Geometry, near: Neighbours, subjects: Ints) -> Neighbours:
    together = subjects[near.index] == subjects[:, None]
    return near.without(together) if together.sum(axis=1).max() <= 3 else geometry.neighbours(subjects)


def _grouping(column: Covariate, sheet: Recorded, units: Ints, trusted: Mask) -> Grouping | None:
    if column.levels is None:
        return None
    labels = np.where(trusted, column.values, -1)
    sizes = np.sort(np.bincount(labels[labels >= 0], minlength=2))
    if sizes[-1] < 3 or sizes[-2] < 2:
        return None
    others = [other for other in (*sheet.phenotypes, *sheet.batches, *sheet.covariates) if other.name != column.name]
    grouping = Grouping(labels, sheet.design(others)[:, 1:], units)
    return grouping if np.isfinite(grouping.inflation()).all() else grouping.plain()


def _corrected(column: Covariate, found: list[swaps.Swap]) -> Covariate:
    values = column.values.copy()
    for swap in found:
        values[swap.sample] = swap.level
    return replace(column, values=values)
