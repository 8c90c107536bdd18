"""What a correction removes and what it protects, and the joint fit of both that it starts from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.covariate import Covariate, additive_design
from expr_pca.core.groups import indicators
from expr_pca.core.linear.basis import Basis, complement
from expr_pca.core.linear.fit import LinearFit, least_squares
from expr_pca.core.types import Floats, Ints, Mask, Matrix


@dataclass(frozen=True, eq=False)
class Removal:
    """The columns to take out (at least one; factors first) and the columns to protect. None has missing values."""

    remove: tuple[Covariate, ...]
    keep: tuple[Covariate, ...]

    @property
    def n_samples(self) -> int:
        return len(self.remove[0].values)

    @property
    def columns(self) -> tuple[Covariate, ...]:
        return (*self.keep, *self.remove)

    @cached_property
    def unwanted(self) -> Floats:
        """Samples × columns: an indicator for every level of each factor, and each number less its mean."""
        return np.hstack([indicators(c.values, len(c.levels)) if c.levels else c.columns() for c in self.remove])

    @cached_property
    def neutral(self) -> Floats:
        """The row of `unwanted` to which all samples are moved: equal parts of each level, and the mean number."""
        return np.hstack([np.full(len(c.levels), 1 / len(c.levels)) if c.levels else 0.0 for c in self.remove])

    @cached_property
    def protected(self) -> Floats:
        """Samples × columns: the intercept and the protected columns."""
        return additive_design(self.keep, self.n_samples)

    @cached_property
    def design(self) -> Floats:
        return np.hstack([self.protected, self.unwanted])

    @cached_property
    def basis(self) -> Basis:
        return Basis.of(self.design)

    @cached_property
    def is_confounded(self) -> bool:
        """Whether some protected comparison cannot be told from what is removed."""
        alone = Basis.of(self.protected).rank + Basis.of(additive_design(self.remove, self.n_samples)).rank - 1
        return self.basis.rank < alone

    @property
    def residual_df(self) -> int:
        return self.n_samples - self.basis.rank

    def blind_spots(self) -> Floats:
        """Unwanted columns × k: a row of `unwanted` has an estimable effect only if it is orthogonal to these."""
        return complement(self.unwanted.T)

    def take(self, samples: Mask | Ints) -> Self:
        return type(self)(tuple(c.take(samples) for c in self.remove), tuple(c.take(samples) for c in self.keep))


@dataclass(frozen=True, eq=False)
class JointFit:
    """Each gene's fit of the protected and unwanted columns together."""

    fit: LinearFit
    #: Genes × columns of `Removal.protected`, and of `Removal.unwanted`: one solution of many.
    protected: Floats
    unwanted: Floats
    #: The genes whose neutral point is not estimable, as when a batch has none of their values.
    adrift: Ints
    #: Those genes × unwanted columns: the column's mean over the samples that have a value.
    observed: Floats
    #: The genes whose missing values confound them, or that have no value at all.
    confounded: Mask


def lone_levels(column: Covariate) -> list[str]:
    """The levels that hold one sample."""
    return [column.levels[i] for i in np.flatnonzero(np.bincount(column.values) == 1)] if column.levels else []


def has_residuals(removal: Removal, batch: int) -> bool:
    """Whether the model falls short of fitting every sample of one batch (of the first column) exactly."""
    q = removal.basis.q[removal.remove[0].values == batch]
    return bool((np.vecdot(q, q) < 1 - 1e-9).any())


def fit_jointly(x: Matrix, removal: Removal) -> JointFit:
    """Fit an unconfounded design to every gene, and find the genes for which missing values spoil it."""
    fit = least_squares(x, removal.design)
    n_protected = removal.protected.shape[1]
    # If an arbitrary mixture of the samples' distances from the neutral point is estimable, so is each of them.
    mixture = np.random.default_rng(0).normal(size=removal.n_samples) @ (removal.unwanted - removal.neutral)
    estimate, _ = fit.contrasts(np.concatenate([np.zeros(n_protected), mixture])[:, None])
    adrift = np.flatnonzero(np.isnan(estimate[:, 0]))
    observed, confounded = np.empty((0, len(mixture))), np.zeros(x.shape[1], dtype=bool)
    if len(adrift):
        sums, known = blocks.per_gene(lambda tile: _known_sums(tile, removal.unwanted), x[:, adrift])
        observed = sums / np.maximum(known, 1)[:, None]
        gaps = known < removal.n_samples
        if gaps.any():
            patchy = x[:, adrift[gaps]]
            apart = (removal.protected, additive_design(removal.remove, removal.n_samples))
            ranks = sum(known[gaps] - least_squares(patchy, design).df for design in apart) - 1
            confounded[adrift[gaps]] = (known[gaps] - fit.df[adrift[gaps]] < ranks) | (known[gaps] == 0)
    protected, unwanted = np.split(fit.coefficients, [n_protected], axis=1)
    return JointFit(fit, protected, unwanted, adrift, observed, confounded)


def _known_sums(tile: blocks.Tile, columns: Floats) -> tuple[Floats, Floats]:
    known = np.isfinite(tile.values).astype(np.float64)
    return known.T @ columns[tile.rows], known.sum(axis=0)


def tile_product(tile: blocks.Tile, design: Floats, table: Floats) -> Floats:
    """A tile of design (samples × k) @ table (genes × k)ᵀ, in the tile's memory order so that sums with it are fast."""
    rows, columns = design[tile.rows], table[tile.cols]
    return (columns @ rows.T).T if tile.values.strides[0] < tile.values.strides[1] else rows @ columns.T
