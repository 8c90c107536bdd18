"""Whether samples come in sets from one subject: by a column that may name them, or from the data alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from expr_pca.core import cluster
from expr_pca.core.covariate import Covariate
from expr_pca.core.groups import Groups, crossed
from expr_pca.core.hidden.patterns import Patterns
from expr_pca.core.hidden.residuals import Residuals
from expr_pca.core.types import Floats, Ints

#: The largest quarter of the patterns are taken for processing and the state of the tissue, which subjects share.
_BROAD = 4
#: Genotype shows in the genes that vary most apart from those: this share of all, and at least this many.
_PERSONAL, _LEAST_GENES = 0.04, 150
#: The fewest sets in which the data alone can show subjects, and the cuts of the tree that are tried.
LEAST_SUBJECTS, _CUTS = 4, 5
#: The mean silhouette that sets need: this over √df, and at least the second. Among unrelated people, trees and
#: yeast cultures, the best sets reached 0.38 at 6 df, 0.27 at 10, and 0.22 at 22.
_CLEAR, _LEAST_CLEAR = 1.3, 0.22
#: The same over all genes, where those reached 0.46.
_CLEAR_IN_ALL_GENES = 0.6
_AS_CLEAR = 0.9
#: Sets lie within the groups, but for errors, if this share of the samples are in their set's main group.
_NESTED = 0.85


@dataclass(frozen=True, eq=False)
class Likeness:
    """How alike the samples are, once the columns of a model are fitted."""

    model: Residuals

    @cached_property
    def _broad(self) -> Patterns:
        return Patterns.of(self.model)

    @cached_property
    def overall(self) -> Floats:
        """Samples × k coordinates by all genes. They show a few subjects with many samples each."""
        return self._broad.vectors * np.sqrt(self._broad.sizes)

    @cached_property
    def personal(self) -> Floats:
        """Coordinates by the genes that mark individuals, in which no pattern stands out. They show many subjects."""
        spectrum, broad = self.model.spectrum, self._broad.vectors[:, : max(len(self._broad.sizes) // _BROAD, 1)]
        left = self.model.of(spectrum.scores)
        left -= broad @ (broad.T @ left)
        own = np.einsum("gk,gk->g", spectrum.loadings @ (left.T @ left), spectrum.loadings)
        patterns = Patterns.of(self.model, np.argsort(-own)[: max(int(_PERSONAL * len(own)), _LEAST_GENES)])
        largest = patterns.sizes[len(patterns.sizes) // _BROAD] if len(patterns.sizes) else 0
        return patterns.vectors * np.sqrt(np.minimum(patterns.sizes, largest))

    def p_value(self, column: Covariate) -> float:
        """The chance that a column's levels hold as much of the patterns, if those point in random directions."""
        wider = self.model.given(column)
        if not 0 < wider.df < self.model.df or not self.overall.size:
            return 1.0
        return min(2 * min(_share_p_value(view, self.model, wider) for view in (self.overall, self.personal)), 1.0)

    def within(self, codes: Ints) -> tuple[float, int]:
        """The sum of the correlations over the pairs of samples that share a code, and the number of those pairs."""
        unit, sizes = _unit_rows(self.personal), np.bincount(codes)
        return float(np.sum(Groups(codes).sums(unit) ** 2) - np.sum(unit**2)) / 2, int(sizes @ (sizes - 1)) // 2

    def personal_sets(self) -> Ints | None:
        """Each sample's set, if the genes that mark individuals put the samples in clear sets."""
        return _clear_sets(self.personal, max(_CLEAR / np.sqrt(self.model.df), _LEAST_CLEAR))

    def within_groups(self, codes: Ints, groups: Ints) -> Ints:
        """Sets that lie within the groups but for a few errors, with each stray moved to the nearest set of its group.

        One set that spans two groups would make a comparison within a subject, and a very precise one. Samples in a
        set of under half the usual size are strays too.
        """
        table = np.zeros((codes.max() + 1, groups.max() + 1), int)
        np.add.at(table, (codes, groups), 1)
        own, sizes = table.argmax(axis=1), table.max(axis=1)
        if sizes.sum() < _NESTED * len(codes):
            return codes
        is_whole = sizes >= np.median(sizes[codes]) / 2
        strays = (own[codes] != groups) | ~is_whole[codes]
        unit = _unit_rows(self.personal)
        centres = _unit_rows(Groups(codes).sums(unit * ~strays[:, None]))
        closeness = np.where(is_whole & (own == groups[:, None]), unit @ centres.T, -np.inf)
        moved = np.where(np.isfinite(closeness.max(axis=1)), closeness.argmax(axis=1), len(own) + groups)
        return crossed(np.where(strays, moved, codes))

    def overall_sets(self) -> Ints | None:
        """The same by all genes, which batches and kinds of sample do too."""
        return _clear_sets(self.overall, _CLEAR_IN_ALL_GENES)


def _share_p_value(view: Floats, model: Residuals, wider: Residuals) -> float:
    """From a beta distribution with the share's exact mean and variance under random rotations."""
    df, sizes = model.df, np.sum(view**2, axis=0)
    share, mean = 1 - np.sum(wider.of(view) ** 2) / sizes.sum(), 1 - wider.df / df
    variance = 2 * mean * (1 - mean) / ((df - 1) * (df + 2)) * (df * (sizes @ sizes) / sizes.sum() ** 2 - 1)
    if variance < 1e-12:
        return 1.0
    precision = mean * (1 - mean) / variance - 1
    return float(special.betaincc(mean * precision, (1 - mean) * precision, np.clip(share, 0, 1)))


def _unit_rows(view: Floats) -> Floats:
    lengths = np.linalg.norm(view, axis=1, keepdims=True)
    return view / np.where(lengths > 1e-6 * lengths.max(initial=0), lengths, np.inf)


def _clear_sets(view: Floats, least_silhouette: float) -> Ints | None:
    n, unit = len(view), _unit_rows(view)
    numbers = np.arange(LEAST_SUBJECTS, 3 * n // 4 + 1)
    if n < 2 * LEAST_SUBJECTS or not view.size:
        return None
    distances = np.maximum(1 - unit @ unit.T, 0)
    np.fill_diagonal(distances, 0)
    merges = cluster.tree(distances, "average")
    gaps = merges[n - numbers, 2] - merges[n - numbers - 1, 2]
    cuts = [cluster.cut(merges, number) for number in numbers[np.argsort(-gaps)[:_CUTS]]]
    cuts = [codes for codes in cuts if np.count_nonzero(np.bincount(codes) > 1) >= LEAST_SUBJECTS]
    widths = [cluster.mean_silhouette(distances, codes) for codes in cuts]
    if not cuts or max(widths) < least_silhouette:
        return None
    # A subject that is cut in two counts twice, so of cuts that are about as clear the coarsest is the safest.
    return min(
        (codes for codes, width in zip(cuts, widths, strict=True) if width >= _AS_CLEAR * max(widths)), key=np.max
    )
