"""Run the checks of single samples in an order that keeps one fault from hiding another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.covariate import Covariate, additive_design
from expr_pca.core.samples import swaps
from expr_pca.core.samples.duplicates import Duplicate, find_duplicates, linked
from expr_pca.core.samples.neighbours import Geometry, Neighbours, on_shared_genes
from expr_pca.core.samples.outliers import Outliers, find_outliers
from expr_pca.core.samples.placement import Grouping
from expr_pca.core.samples.views import component_views, marker_view
from expr_pca.core.types import Floats, Ints, Mask, Matrix

#: With more design columns than this, a model of every sample is too slow to refit.
MOST_COLUMNS = 200
#: Past this many samples, one faulty sample no longer shifts a batch's mean enough to call for a second look.
_REFIT_SAMPLES = 500
#: The distance ratio from which a sample may be an outlier that its own batch half hides.
_SUSPECT = 1.3


@dataclass(frozen=True, eq=False)
class Recorded:
    """What is recorded of the samples. Any column may have missing values."""

    phenotypes: Sequence[Covariate]
    batches: Sequence[Covariate]
    covariates: Sequence[Covariate]
    #: A code for each sample's subject; all different without a paired design.
    subjects: Ints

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


@dataclass(frozen=True, eq=False)
class Screen:
    near: Neighbours
    duplicates: list[Duplicate]
    outliers: Outliers
    #: By phenotype, for each that could be checked.
    swaps: dict[str, list[swaps.Swap]]
    #: Samples that match another subject, each with its match.
    strays: list[tuple[int, int]]


def components_needed(x: Matrix) -> int:
    """With fewer stored, new ones are computed. That takes several passes over a lazy matrix, so there fewer do."""
    return min(10 if blocks.is_lazy(x) else 30, x.shape[0] - 1, x.shape[1])


def screen(x: Matrix, geometry: Geometry, scores: Floats, sheet: Recorded, sound: Mask) -> Screen:
    """Check every sample of x. `scores` are its leading components, and `sound` the samples with no known fault."""
    n = len(sound)
    near = geometry.neighbours()
    measured = on_shared_genes(x, near) if geometry.known.min() < 1 and not blocks.is_lazy(x) else near
    search = _Search(geometry, near, measured, sound)
    duplicates, outliers = search.run(sheet, sound)
    trusted = sound & ~outliers.flagged

    groupings = {column.name: _grouping(column, sheet, trusted) for column in sheet.phenotypes}
    found = {name: _swaps(x, scores, grouping, sheet.subjects) for name, grouping in groupings.items() if grouping}

    if any(found.values()) and n <= _REFIT_SAMPLES:
        sheet = replace(sheet, phenotypes=[_corrected(c, found.get(c.name, [])) for c in sheet.phenotypes])
        duplicates, outliers = search.run(sheet, trusted)
        trusted = sound & ~outliers.flagged

    strays = []
    if len(np.unique(sheet.subjects)) < n:
        effects = sheet.design([*sheet.phenotypes, *sheet.batches])
        within = geometry.adjusted(effects[:, :1], effects[:, 1:], trusted).neighbours()
        trusted[[i for pair in duplicates for i in (pair.first, pair.second)]] = False
        strays = swaps.find_strays(within, sheet.subjects, trusted)
    return Screen(measured, duplicates, outliers, found, strays)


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
        }
        # A copy, or another sample of the same subject, says nothing about whether a sample is like the rest.
        subjects = linked(sheet.subjects, list(pairs))
        apart = [_of_other_subjects(geometry, near, subjects) for geometry, near, _ in views]
        strata = [column.values for column in (*sheet.phenotypes, *sheet.batches) if column.is_factor]
        outliers = find_outliers(apart, views[0][0].space.squares(), groups, strata, subjects)
        return [pairs[key] for key in sorted(pairs)], outliers


def _of_other_subjects(geometry: Geometry, near: Neighbours, subjects: Ints) -> Neighbours:
    together = subjects[near.index] == subjects[:, None]
    return near.without(together) if together.sum(axis=1).max() <= 3 else geometry.neighbours(subjects)


def _grouping(column: Covariate, sheet: Recorded, trusted: Mask) -> Grouping | None:
    if column.levels is None:
        return None
    labels = np.where(trusted, column.values, -1)
    sizes = np.sort(np.bincount(labels[labels >= 0], minlength=2))
    if sizes[-1] < 3 or sizes[-2] < 2:
        return None
    others = [other for other in (*sheet.phenotypes, *sheet.batches, *sheet.covariates) if other.name != column.name]
    grouping = Grouping(labels, sheet.design(others)[:, 1:])
    return grouping if np.isfinite(grouping.inflation()).all() else grouping.plain()


def _swaps(x: Matrix, scores: Floats, grouping: Grouping, subjects: Ints) -> list[swaps.Swap]:
    views = list(component_views(scores, grouping))
    markers = None if blocks.is_lazy(x) else marker_view(x, grouping)
    found = swaps.find_swaps(views, markers, grouping)
    suspects = [swap.sample for swap in found]
    relatives = np.isin(subjects, subjects[suspects])
    relatives[suspects] = False
    if not relatives.any():
        return found
    # A sample is drawn to a group that holds others of its subject, so it must belong there without them too.
    without = Grouping(np.where(relatives, -1, grouping.labels), grouping.nuisance)
    return [swap for swap in swaps.find_swaps(views, markers, without) if swap.sample in suspects]


def _corrected(column: Covariate, found: list[swaps.Swap]) -> Covariate:
    values = column.values.copy()
    for swap in found:
        values[swap.sample] = swap.level
    return replace(column, values=values)
