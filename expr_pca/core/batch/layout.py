"""What a design allows a test of batch to do: which units carry the evidence, and which of them may trade places."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy import special

from expr_pca.core.batch.anova import Term
from expr_pca.core.covariate import Covariate, additive_design
from expr_pca.core.groups import Groups, crossed, indicators
from expr_pca.core.linear.basis import orthonormal
from expr_pca.core.types import Floats, Ints

#: Samples move within subjects if at least this much of the batch contrast lies there; else whole subjects move.
_WITHIN_SUBJECTS = 0.25
#: A column refines the strata if this much of the batch contrast can still move. Ties in a quantity are mostly
#: accidents, so it has to cost next to nothing.
MOVABLE = 0.5
_MOVABLE_BY_QUANTITY = 0.9
#: Relative to 1, a squared length under this is rounding error.
TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Units:
    """The rows that a test compares: samples, subjects' means, or samples' departures from those means."""

    kind: Literal["samples", "subjects", "within"] = "samples"
    subjects: Groups | None = None
    #: Multiplies subjects' means (subjects × 1).
    scale: Floats | float = 1.0

    def of(self, values: Floats) -> Floats:
        """Units × k from samples × k; missing for all of a subject if for one of its samples."""
        if self.subjects is None:
            return values
        result = (
            self.subjects.means(values) * self.scale if self.kind == "subjects" else self.subjects.less_means(values)
        )
        return np.where(np.abs(result) < 1e-11 * np.fmax.reduce(np.abs(values)), 0.0, result)

    def labels(self, column: Covariate) -> Ints:
        """Equal for the units that a column does not tell apart."""
        values = column.values
        if self.kind == "subjects":  # a random number a level makes the mean a fingerprint of the subject's levels
            distinct, codes = np.unique(values, return_inverse=True)
            values = (
                replace(self, scale=1.0).of(np.random.default_rng(0).random(len(distinct))[codes, None])[:, 0].round(11)
            )
        return np.unique(values, return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class Layout:
    """Some tested columns against the rest of a model."""

    units: Units
    tested: tuple[Covariate, ...]
    given: tuple[Covariate, ...]
    #: Units × columns: the tested columns, with an indicator for every level.
    batch: Floats
    #: Units × rank, orthonormal: the rest of the model, and what the tested columns add to it.
    rest: Floats
    contrast: Floats

    @classmethod
    def of(cls, tested: Sequence[Covariate], given: Sequence[Covariate], block: Covariate | None = None) -> Self:
        plain = cls._among(Units(), tested, given)
        if block is None or block.n_levels == len(block.values):
            return plain
        within = cls._among(Units("within", Groups(block.values)), tested, given)
        if within.error_df > 0 and np.sum((within.contrast.T @ plain.contrast) ** 2) > _WITHIN_SUBJECTS * plain.df:
            return within
        return cls._among(Units("subjects", within.units.subjects), tested, given)

    @classmethod
    def _among(cls, units: Units, tested: Sequence[Covariate], given: Sequence[Covariate]) -> Self:
        columns = tested_columns(tested)
        batch, rest = units.of(columns), orthonormal(units.of(additive_design(given, len(columns))))
        added = batch - rest @ (rest.T @ batch)
        contrast = added @ whitener(added.T @ added, np.sum(columns**2, axis=0).max())
        return cls(units, tuple(tested), tuple(given), batch, rest, contrast)

    def weighted(self, factor: Floats) -> Self:
        """The layout with subjects' means scaled to one variance, as estimated from samples × k residuals.

        A mean of more samples varies less, so unweighted means could not trade places.
        """
        subjects = self.units.subjects
        if self.units.kind != "subjects" or subjects is None or np.ptp(sizes := np.bincount(subjects.codes)) == 0:
            return self
        within = np.sum(Units("within", subjects).of(factor) ** 2) / (len(factor) - len(sizes))
        among = np.sum(self.residuals(factor) ** 2) / self.residual_df
        variances = max(among - within * np.mean(1 / sizes), 0) + within / sizes
        scale = np.sqrt(variances.min() / variances)[:, None]
        layout = self._among(replace(self.units, scale=scale), self.tested, self.given)
        return replace(layout, batch=layout.contrast)  # weighted indicators would gain a df by being permuted

    @property
    def given_columns(self) -> list[Covariate]:
        """`given`, with one entry for the several columns of a curve."""
        return list({column.name: column for column in self.given}.values())

    @property
    def df(self) -> int:
        return self.contrast.shape[1]

    @cached_property
    def spent_on_means(self) -> Floats:
        """Per unit: its part of the degree of freedom that goes with taking out its subject's mean."""
        return self._within / np.bincount(self._outer)[self._outer]

    @property
    def residual_df(self) -> int:
        """The degrees of freedom that the rest of the model leaves."""
        return len(self.rest) - self.rest.shape[1] - round(self.spent_on_means.sum())

    @property
    def error_df(self) -> int:
        return self.residual_df - self.df

    def residuals(self, values: Floats) -> Floats:
        """Units × k: samples × k values less the rest of the model."""
        return self.project(self.units.of(values))

    def project(self, values: Floats) -> Floats:
        """Units × k values less the rest of the model."""
        values = self.units.of(values) if self._within else values
        return values - self.rest @ (self.rest.T @ values)

    def term(self, values: Floats) -> Term:
        """The tested columns' part in each column of samples × k values, on the scale of samples."""
        residuals, ones = self.residuals(values), np.ones(values.shape[1])
        weight = len(values) / len(residuals)
        left = weight * np.sum(residuals**2, axis=0)
        added = weight * np.sum((self.contrast.T @ residuals) ** 2, axis=0)
        return Term(added, self.df * ones, np.maximum(left - added, 0), self.error_df * ones, left)

    @property
    def rests_on_single_units(self) -> bool:
        """Whether every batch contrast sets one unit against others, as an outlier would."""
        room = 1 - np.sum(self.rest**2, axis=1) - self.spent_on_means
        lone = self.contrast[np.sum(self.contrast**2, axis=1) > room - TOLERANCE]
        return whitener(lone.T @ lone, 1).shape[1] == self.df

    @cached_property
    def strata(self) -> Ints:
        """Sets of units that are alike in the rest of the model, as far as that leaves batch free to move."""
        strata = crossed(self._outer)
        for column in self.given:
            finer = crossed(strata, self.units.labels(column))
            fixed = np.sum(Groups(finer).sums(self.contrast) ** 2 / np.bincount(finer)[:, None])
            if 1 - fixed / self.df > (MOVABLE if column.is_factor else _MOVABLE_BY_QUANTITY) - TOLERANCE:
                strata = finer
        return strata

    @property
    def log_arrangements(self) -> float:
        """The log of the number of different tests that permutation within the strata gives."""
        labels = crossed(*(self.units.labels(column) for column in self.tested))
        cells = crossed(self.strata, labels)
        count = _log_orders(np.bincount(self.strata)) - _log_orders(np.bincount(cells))
        if not all(column.is_factor for column in self.tested):
            return count
        # Batches with the same number of units in every stratum can trade names without changing the test.
        profiles = np.bincount(labels, np.random.default_rng(0).integers(2**30, size=len(labels))[self.strata])
        return count - _log_orders(np.unique(profiles, return_counts=True)[1])

    @property
    def _within(self) -> bool:
        return self.units.kind == "within"

    @property
    def _outer(self) -> Ints:
        """The sets that no unit may leave."""
        subjects = self.units.subjects
        return subjects.codes if self._within and subjects else np.zeros(len(self.rest), dtype=np.intp)


def tested_columns(columns: Sequence[Covariate]) -> Floats:
    """Samples × columns: an indicator for every level, so that none is special, or the standardised number."""
    return np.hstack(
        [indicators(c.values, c.n_levels) if c.is_factor else c.columns() / (c.values.std() or 1) for c in columns]
    )


def whitener(gram: Floats, scale: float) -> Floats:
    """W with Wᵀ gram W = I, leaving out the directions that are rounding error beside `scale`."""
    values, vectors = np.linalg.eigh(gram)
    real = values > TOLERANCE * scale
    return vectors[:, real] / np.sqrt(values[real])


def _log_orders(counts: Ints) -> float:
    return float(special.gammaln(counts + 1).sum())
