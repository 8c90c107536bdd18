"""Where each sample lies between the groups, when they are fitted without it and the rest of its subject."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from expr_pca.core.groups import Groups, indicators
from expr_pca.core.linear.basis import Basis
from expr_pca.core.types import Floats, Ints

#: Of a subject with more samples than this, such as a site, each is left out alone.
_LARGEST_SUBJECT = 40


@dataclass(frozen=True, eq=False)
class Grouping:
    """The labels to be checked (−1: takes no part), and design columns for the other effects."""

    labels: Ints
    nuisance: Floats
    #: A code for each sample's subject. A sample is drawn to a group that holds others of its subject.
    subjects: Ints

    def design(self) -> Floats:
        """An indicator for each level, then the other effects; zero for samples that take no part."""
        groups = indicators(self.labels, int(self.labels.max()) + 1)
        return np.hstack([groups, self.nuisance]) * (self.labels >= 0)[:, None]

    def plain(self) -> Grouping:
        return replace(self, nuisance=self.nuisance[:, :0])

    def exchanged(self, pair: Ints) -> Grouping:
        """As if two samples had each other's batch and subject, as they do when tubes are swapped."""
        order = np.arange(len(self.labels))
        order[pair] = pair[::-1]
        return replace(self, nuisance=self.nuisance[order], subjects=self.subjects[order])

    def relabelled(self, labels: Ints) -> Grouping:
        return replace(self, labels=labels)

    def is_paired(self) -> bool:
        """Whether most subjects have samples in more than one group."""
        used = self.labels >= 0
        cells = np.unique(self.subjects[used] * (self.labels.max() + 1) + self.labels[used]) // (self.labels.max() + 1)
        return bool(2 * len(cells) > 3 * len(np.unique(cells)))

    def noise(self, points: Floats) -> float:
        """The variance that the design leaves, summed over features; in a paired design, that within subjects."""
        used = self.labels >= 0
        design, points, df = self.design()[used], points[used], np.count_nonzero(used)
        if self.is_paired():
            subjects = Groups(np.unique(self.subjects[used], return_inverse=True)[1])
            design, points, df = subjects.less_means(design), subjects.less_means(points), df - subjects.size
            design[np.abs(design) < 1e-9] = 0
        q = Basis.of(design).q
        return float(np.sum(points**2) - np.sum((q.T @ points) ** 2)) / max(df - q.shape[1], 1e-6)

    def inflation(self) -> Floats:
        """Levels × levels: the factor by which the other effects raise the variance of a comparison; inf if hidden."""
        basis, sizes = Basis.of(self.design()), np.bincount(self.labels[self.labels >= 0])
        lost = basis.inestimable_part(np.eye(len(basis.lengths), len(sizes))).T
        inverse = 1 / np.maximum(sizes, 1)
        ratio = _squared_distances(basis.to_coefficients[: len(sizes)]) / (inverse[:, None] + inverse)
        return np.where((_squared_distances(lost) > 1e-10) & np.outer(sizes, sizes).astype(bool), np.inf, ratio)


@dataclass(frozen=True, eq=False)
class Placement:
    """Samples × levels: each sample on the line from its group's centre to each other, fitted without its subject."""

    #: 0 at its own centre and 1 at the other.
    position: Floats
    squared_length: Floats
    #: The share of that which is not noise; 0 if, allowing for the noise, the sample is past the middle. (It always
    #: looks like the group that fills its batch, since the other group's centre there is poorly known.)
    reliability: Floats


def place(points: Floats, grouping: Grouping) -> Placement:
    labels, basis = grouping.labels, Basis.of(grouping.design())
    effects, to_centres = basis.q.T @ points, basis.to_coefficients[: labels.max() + 1]
    residuals, centres = points - basis.q @ effects, to_centres @ effects
    noise = np.sum(residuals[labels >= 0] ** 2) / max(np.count_nonzero(labels >= 0) - basis.rank, 1e-6)
    if grouping.is_paired():
        noise = min(noise, grouping.noise(points))
    between, uncertainty = _squared_distances(centres), _squared_distances(to_centres)
    influence = basis.q @ to_centres.T
    position, squared_length, reliability = np.full((3, len(labels), len(centres)), np.nan)

    # Indices: s for a subject; i, j and k for its samples; l for a level.
    for members, inverse in _left_out(basis.q, grouping):
        errors = inverse @ residuals[members]
        products, own = errors @ errors.mT, labels[members]
        # Without the subject, the line from i's centre to centre l is what it was, less Σ pull[i, j, l] × errors[j].
        pull, along = (_from_own_level(each, own) for each in (influence[members], errors @ centres.T))
        pulled = products[:, None] @ pull
        lengths = between[own] + np.sum(pull * (pulled - 2 * along), axis=2)
        lengths[~(lengths > 1e-12 * between.max())] = np.nan
        travelled = np.einsum("siil->sil", along - pulled)

        shared_noise = inverse[:, None] @ pull
        signal = lengths - noise * (uncertainty[own] + np.sum(pull * shared_noise, axis=2))
        at_home = travelled + noise * np.einsum("siil->sil", shared_noise) < signal / 2
        position[members], squared_length[members] = travelled / lengths, lengths
        reliability[members] = np.where(at_home, signal / lengths, 0)
    return Placement(position, squared_length, np.nan_to_num(reliability))


def _left_out(q: Floats, grouping: Grouping) -> Iterator[tuple[Ints, Floats]]:
    """For subjects of each size: their samples (subjects × size), and (I − H)⁻¹ among each subject's.

    If an effect cannot be fitted without a subject, its samples are left out one at a time.
    """
    used = np.flatnonzero(grouping.labels >= 0)
    used = used[np.argsort(grouping.subjects[used], kind="stable")]
    sizes = np.bincount(grouping.subjects[used])[grouping.subjects[used]]
    alone = [used[(sizes == 1) | (sizes > _LARGEST_SUBJECT)]]
    for size in np.unique(sizes[(sizes > 1) & (sizes <= _LARGEST_SUBJECT)]):
        members = used[sizes == size].reshape(-1, size)
        rest = np.eye(size) - q[members] @ q[members].mT
        needed = np.linalg.eigvalsh(rest)[:, 0] < 1e-6
        alone.append(members[needed].ravel())
        yield members[~needed], np.linalg.inv(rest[~needed])
    single = np.concatenate(alone)
    free = 1 - np.vecdot(q[single], q[single])
    yield single[free > 1e-6, None], 1 / free[free > 1e-6, None, None]


def _from_own_level(values: Floats, own: Ints) -> Floats:
    """[s, i, j, l] = values[s, j, l] − values[s, j, own[s, i]]."""
    return values[:, None] - np.take_along_axis(values[:, None], own[:, :, None, None], axis=3)


def _squared_distances(points: Floats) -> Floats:
    products = points @ points.T
    return np.diagonal(products)[:, None] + np.diagonal(products) - 2 * products
