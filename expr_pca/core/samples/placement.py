"""Where each sample lies between the groups, when they are fitted without it."""

from dataclasses import dataclass

import numpy as np

from expr_pca.core.groups import indicators
from expr_pca.core.linear.basis import Basis
from expr_pca.core.types import Floats, Ints


@dataclass(frozen=True, eq=False)
class Grouping:
    """The labels to be checked (−1: takes no part), and design columns for the other effects."""

    labels: Ints
    nuisance: Floats

    def design(self) -> Floats:
        """An indicator for each level, then the other effects; zero for samples that take no part."""
        groups = indicators(self.labels, int(self.labels.max()) + 1)
        return np.hstack([groups, self.nuisance]) * (self.labels >= 0)[:, None]

    def plain(self) -> Grouping:
        return Grouping(self.labels, self.nuisance[:, :0])

    def inflation(self) -> Floats:
        """Levels × levels: the factor by which the other effects raise the variance of a comparison; inf if hidden."""
        basis, sizes = Basis.of(self.design()), np.bincount(self.labels[self.labels >= 0])
        lost = basis.inestimable_part(np.eye(len(basis.lengths), len(sizes))).T
        inverse = 1 / np.maximum(sizes, 1)
        ratio = _squared_distances(basis.to_coefficients[: len(sizes)]) / (inverse[:, None] + inverse)
        return np.where((_squared_distances(lost) > 1e-10) & np.outer(sizes, sizes).astype(bool), np.inf, ratio)


@dataclass(frozen=True, eq=False)
class Placement:
    """Samples × levels: each sample on the line from its group's centre to each other, fitted without the sample."""

    #: 0 at its own centre and 1 at the other.
    position: Floats
    squared_length: Floats
    #: The share of that which is not noise; 0 if, allowing for the noise, the sample is past the middle. (It always
    #: looks like the group that fills its batch, since the other group's centre there is poorly known.)
    reliability: Floats


def place(points: Floats, grouping: Grouping) -> Placement:
    labels, basis, rows = grouping.labels, Basis.of(grouping.design()), np.arange(len(points))
    effects, leverage = basis.q.T @ points, np.einsum("ij,ij->i", basis.q, basis.q)
    free = np.where((leverage < 1 - 1e-6) & (labels >= 0), 1 - leverage, np.nan)[:, None]
    errors = (points - basis.q @ effects) / free
    to_centres = basis.to_coefficients[: labels.max() + 1]
    centres, own = to_centres @ effects, np.einsum("ij,ij->i", errors, errors)[:, None]
    # Without sample i, the line from its centre a to centre b is (b − a) − pull × errors[i].
    pull, along = (each - each[rows, labels, None] for each in (basis.q @ to_centres.T, errors @ centres.T))
    between = _squared_distances(centres)
    lengths = between[labels] - 2 * pull * along + pull**2 * own
    lengths[~(lengths > 1e-12 * between.max())] = np.nan
    travelled = along - pull * own

    noise = np.nansum(own * free**2) / max(np.nansum(free), 1e-6)
    signal = lengths - noise * (_squared_distances(to_centres)[labels] + pull**2 / free)
    at_home = travelled + noise * pull / free < signal / 2
    return Placement(travelled / lengths, lengths, np.where(at_home, signal / lengths, 0))


def _squared_distances(points: Floats) -> Floats:
    products = points @ points.T
    return np.diagonal(products)[:, None] + np.diagonal(products) - 2 * products
