"""Whether a phenotype's effects are the same in every batch, and whether the batches are equally noisy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from expr_pca.core.covariate import Covariate, additive_design
from expr_pca.core.groups import crossed, indicators
from expr_pca.core.linear.basis import Basis, complement
from expr_pca.core.linear.moderation import moderate
from expr_pca.core.linear.pvalues import f_upper
from expr_pca.core.typed_roles import cross_table, determines
from expr_pca.core.types import Floats, Ints, Mask

#: Two levels of a factor, the baseline second; None for the slope of a number.
type Pair = tuple[int, int] | None

_DRAWS = 1999
#: A gene's weight grows with its common effect up to this quantile, so that no handful of genes decides.
_WEIGHT_CAP = 0.98
#: Added to the samples' cross-products, as a share of their mean, so that they can be inverted with few genes too.
_RIDGE = 0.05
#: Of a phenotype's pairs of levels, those that most samples inform are described. The test covers them all.
_MOST_PAIRS = 10
#: A leverage above this leaves a sample no residual.
_FITTED_EXACTLY = 1 - 1e-8
#: The fewest residual df with which a batch's noise is measured.
_LEAST_NOISE_DF = 3


@dataclass(frozen=True, eq=False)
class Crossing:
    """A phenotype and a batch factor, and the rest of the model."""

    phenotype: Covariate
    batch: Covariate
    #: The other phenotypes and the covariates, with which the phenotype may interact; and the other batch columns.
    biology: tuple[Covariate, ...] = ()
    others: tuple[Covariate, ...] = ()
    block: Covariate | None = None

    @property
    def n_samples(self) -> int:
        return len(self.batch.values)

    @cached_property
    def cells(self) -> Ints:
        """Each sample's combination of batch and group."""
        return crossed(self.batch.values, *([self.phenotype.values] if self.phenotype.is_factor else []))

    @cached_property
    def separate(self) -> Floats:
        """Columns that give each batch an effect of its own: the cells, or each batch's intercept and then slope."""
        if self.phenotype.is_factor:
            return indicators(self.cells, int(self.cells.max()) + 1)
        batches = indicators(self.batch.values, self.batch.n_levels)
        return np.hstack([batches, batches * self.phenotype.columns()])

    @cached_property
    def is_paired(self) -> bool:
        """Whether the phenotype varies within subjects, who can then be in the model."""
        return self.block is not None and not determines(self.block, self.phenotype)

    @cached_property
    def nuisance(self) -> Floats:
        subjects = [self.block] if self.block and self.is_paired else []
        return additive_design([*self.biology, *self.others, *subjects], self.n_samples)

    @cached_property
    def full(self) -> Basis:
        return Basis.of(np.hstack([self.separate, self.nuisance]))

    @cached_property
    def null(self) -> Floats:
        """One effect for all batches. It may differ with the biology, so that batch is not blamed for that."""
        common = np.hstack([self.nuisance, self.phenotype.columns(), self.batch.columns()])
        for column in self.biology:
            products = (self.phenotype.columns()[:, :, None] * column.columns()[:, None, :]).reshape(self.n_samples, -1)
            wider = np.hstack([common, products])
            if products.shape[1] < self.n_samples and Basis.of(np.hstack([wider, self.separate])).rank < self.n_samples:
                common = wider
        return common

    def pairs(self) -> list[Pair]:
        """The comparisons that several batches hold."""
        if not self.phenotype.is_factor:
            return [None]
        counts = cross_table(self.phenotype, self.batch)
        held = (counts > 0).astype(float)
        shared = np.flatnonzero(held.sum(axis=1) > 1)
        shared = np.sort(shared[np.argsort(-counts[shared].sum(axis=1), kind="stable")][: 3 * _MOST_PAIRS])
        found = [(int(b), int(a)) for a, b in combinations(shared, 2) if held[a] @ held[b] > 1]
        found.sort(key=lambda pair: -np.minimum(counts[pair[0]], counts[pair[1]]).sum())
        return list(found[:_MOST_PAIRS])

    def estimators(self, pair: Pair) -> tuple[Ints, Floats]:
        """The batches that can make a comparison, and samples × batches of the weights that estimate it in each."""
        contrasts = np.zeros((self.full.coordinates.shape[1], self.batch.n_levels))
        batches = np.arange(self.batch.n_levels)
        if pair is None:
            contrasts[len(batches) + batches, batches] = 1
        else:
            for level, sign in zip(pair, (1, -1), strict=True):
                members = self.phenotype.values == level
                contrasts[self.cells[members], self.batch.values[members]] = sign
        able = batches[(np.count_nonzero(contrasts, axis=0) == (2 if pair else 1)) & self.full.estimable(contrasts)]
        return able, self.full.q @ self.full.directions(contrasts[:, able])


@dataclass(frozen=True, eq=False)
class Replication:
    """One comparison in one batch, against the same in the other batches."""

    pair: Pair
    batch: int
    others: Ints
    #: Per sample: its weight in the difference between the two.
    contrast: Floats
    #: Per gene.
    effects: Floats
    other_effects: Floats
    correlation: float
    #: What their noise would allow if the true effects were the same.
    expected_correlation: float
    #: Lin's concordance of the true effects, 1 if they are the same: with genes weighted by precision, and as in the
    #: test. The second is far less noisy, but errs towards 1.
    concordance: float
    strong_concordance: float
    #: How many times larger their difference is than noise, outside the patterns that the residuals show too.
    excess: float
    #: The size of its true effects over the others'; NaN if those show none.
    relative_size: float


@dataclass(frozen=True, eq=False)
class Interaction:
    p_value: float
    #: The clearest disagreement first.
    replications: list[Replication]


def interaction(x: Floats, crossing: Crossing, rng: np.random.Generator) -> Interaction | None:
    """Test all genes of a complete matrix together; None if the design cannot compare the batches' effects.

    Genes are correlated, so any split of real samples differs along the patterns of variation that all samples show.
    The statistic is therefore what the interaction holds outside those patterns: its length under the inverse of the
    residuals' cross-products. The whole interaction is tested, and so is the one batch that stands out most.
    """
    if crossing.full.rank == crossing.n_samples:
        return None
    scale = _sample_scales(x, crossing)
    null = crossing.null * scale[:, None]
    residual_space, tested = complement(null), _added(null, crossing.separate * scale[:, None])
    if not 0 < tested.shape[1] < residual_space.shape[1]:
        return None
    residuals = (residual_space.T * scale) @ x
    common = _added(np.hstack([crossing.nuisance, crossing.batch.columns()]) * scale[:, None], null)
    precision, weights = _gene_weights(residuals, (common.T * scale) @ x)
    if not weights.any():
        return None
    residuals *= np.sqrt(weights)
    test = _Test(residuals @ residuals.T, residual_space, crossing.block, rng)
    p_value, typical = test.run(tested)
    comparer = _Comparer(x, crossing, (precision, weights), lambda gap: typical / test.statistic(gap / scale))
    found = [one for pair in crossing.pairs() for one in comparer.replications(pair)]
    found.sort(key=lambda one: -one.excess)
    if len(found) > 1 and found[0].excess > 0:
        clearest, _ = test.run((found[0].contrast / scale)[:, None])
        p_value = min(2 * p_value, 2 * len(found) * clearest, 1)
    return Interaction(p_value, found)


def _gene_weights(residuals: Floats, common_effects: Floats) -> tuple[Floats, Floats]:
    """Each gene's precision, and a weight that also grows with its effect. Neither depends on a chance interaction."""
    df = float(len(residuals))
    variance = np.einsum("ig,ig->g", residuals, residuals) / df
    precision = np.nan_to_num(1 / moderate(variance, np.full(len(variance), df)).variance)
    strength = np.sum(common_effects**2, axis=0) / max(len(common_effects), 1) * precision
    return precision, precision * (1 + np.minimum(strength, np.quantile(strength, _WEIGHT_CAP)))


class _Test:
    """The null distribution comes from giving each sample, or subject, a random multiplier in the contrasts."""

    def __init__(self, gram: Floats, space: Floats, block: Covariate | None, rng: np.random.Generator) -> None:
        ridge = _RIDGE * np.trace(gram) / len(gram) * np.eye(len(gram))
        self.inverse, self.projector = space @ np.linalg.inv(gram + ridge) @ space.T, space @ space.T
        units = block.values if block else np.arange(len(space))
        # Single precision is ample for ranking, and twice as fast.
        self.multipliers = rng.standard_normal((_DRAWS + 1, units.max() + 1), dtype=np.float32)[:, units]
        self.multipliers[0] = 1

    def statistic(self, contrast: Floats) -> float:
        """Small if the samples differ along the contrast. Infinite if the null model accounts for it."""
        room = contrast @ self.projector @ contrast
        return float(contrast @ self.inverse @ contrast / room) if room > 1e-6 * (contrast @ contrast) else np.inf

    def run(self, contrasts: Floats) -> tuple[float, float]:
        """The p-value of samples × k contrasts together, and their statistic's median by chance."""
        hat = contrasts @ contrasts.T
        lengths, squares = (
            np.vecdot(self.multipliers @ (hat * metric / np.trace(metric)).astype(np.float32), self.multipliers)
            for metric in (self.inverse, self.projector)
        )
        statistic = lengths / squares * (np.trace(self.inverse) / np.trace(self.projector))
        return float(np.mean(statistic <= statistic[0] * (1 + 1e-4))), float(np.median(statistic))


def _added(design: Floats, columns: Floats) -> Floats:
    """Samples × df orthonormal directions that the columns add to the design."""
    whole = Basis.of(np.hstack([design, columns]))
    return whole.q @ whole.added_by(slice(design.shape[1], None))


def _sample_scales(x: Floats, crossing: Crossing) -> Floats:
    """One over the noise SD that each sample's batch and group predict."""
    residuals, free = _studentised(x[:, :: max(x.shape[1] // 500, 1)], crossing.full)
    noise = np.mean(np.abs(residuals), axis=1)
    used = free & (noise > 1e-6 * noise.max())
    if not used.any():
        return np.ones(len(x))
    groups = [crossing.batch, *([crossing.phenotype] if crossing.phenotype.is_factor else [])]
    design = np.hstack([indicators(column.values, column.n_levels) for column in groups])
    logs = np.log(noise[used])
    return np.exp(-design @ np.linalg.lstsq(design[used], logs - logs.mean())[0])


class _Comparer:
    """Sets each batch's effects against the others'."""

    def __init__(
        self, x: Floats, crossing: Crossing, weights: tuple[Floats, Floats], excess: Callable[[Floats], float]
    ) -> None:
        self.x, self.crossing, self.weights, self.excess = x, crossing, weights, excess
        residuals, free = _studentised(x, crossing.full)
        self.noise = self._covariance(residuals, free, np.ones(x.shape[1]))
        self.weighted_noise = [self._covariance(residuals, free, each) for each in weights]

    def _covariance(self, residuals: Floats, free: Mask, weights: Floats) -> Floats:
        """Samples × samples, summed over genes. Only samples of one subject covary, unless the model holds subjects."""
        variances, batches = residuals**2 @ weights, self.crossing.batch.values
        for lone in np.flatnonzero(~free):
            alike = free & (batches == batches[lone])
            variances[lone] = variances[alike if alike.any() else free].mean()
        block = self.crossing.block
        if block is None or self.crossing.is_paired:
            return np.diag(variances)
        covariance = ((residuals * weights) @ residuals.T) * (block.values[:, None] == block.values)
        np.fill_diagonal(covariance, variances)
        return covariance

    def replications(self, pair: Pair) -> Iterator[Replication]:
        batches, estimators = self.crossing.estimators(pair)
        if len(batches) < 2:
            return
        variances = np.sum(estimators * (self.weighted_noise[0] @ estimators), axis=0)
        shares = 1 / np.maximum(variances, 1e-6 * variances.max()) if variances.any() else np.ones(len(batches))
        # Of two batches, each is all that the other is compared with.
        for i in range(1 if len(batches) == 2 else len(batches)):
            rest = np.delete(np.arange(len(batches)), i)
            own, others = estimators[:, i], estimators[:, rest] @ shares[rest] / shares[rest].sum()
            a, b = own @ self.x, others @ self.x
            concordance, strong_concordance = (
                _concordance(a, b, own, others, *metric)
                for metric in zip(self.weights, self.weighted_noise, strict=True)
            )
            yield Replication(
                pair=pair,
                batch=int(batches[i]),
                others=batches[rest],
                contrast=own - others,
                effects=a,
                other_effects=b,
                correlation=_cosine(a @ b, a @ a, b @ b),
                expected_correlation=self._expected_correlation(a, b, own, others),
                concordance=concordance,
                strong_concordance=strong_concordance,
                relative_size=self._relative_size(a, b, own, others),
                excess=self.excess(own - others),
            )

    def _relative_size(self, a: Floats, b: Floats, own: Floats, others: Floats) -> float:
        weights, noise = self.weights[0], self.weighted_noise[0]
        mine, theirs = a**2 @ weights - own @ noise @ own, b**2 @ weights - others @ noise @ others
        return float(np.sqrt(max(mine, 0) / theirs)) if theirs > 0 else np.nan

    def _expected_correlation(self, a: Floats, b: Floats, own: Floats, others: Floats) -> float:
        noise_a, noise_b = own @ self.noise @ own, others @ self.noise @ others
        signal = max((a @ a - noise_a + b @ b - noise_b) / 2, 0)
        return _cosine(signal + own @ self.noise @ others, signal + noise_a, signal + noise_b)


def _concordance(a: Floats, b: Floats, own: Floats, others: Floats, weights: Floats, noise: Floats) -> float:
    gap = own - others
    signal = (a**2 + b**2) @ weights - own @ noise @ own - others @ noise @ others
    difference = (a - b) ** 2 @ weights - gap @ noise @ gap
    return float(1 - difference / max(signal, difference / 2)) if difference > 0 else 1.0


def _cosine(product: float, first: float, second: float) -> float:
    return float(product / np.sqrt(first * second)) if first * second > 0 else 0.0


def _studentised(x: Floats, basis: Basis) -> tuple[Floats, Mask]:
    """Residuals that each have their sample's variance, and which samples have any."""
    leverage = np.vecdot(basis.q, basis.q)
    free = leverage < _FITTED_EXACTLY
    scale = np.where(free, 1 / np.sqrt(np.where(free, 1 - leverage, 1)), 0)
    return (x - basis.q @ (basis.q.T @ x)) * scale[:, None], free


@dataclass(frozen=True, eq=False)
class Noise:
    #: Per batch: its residual variance over the typical batch's, given the biology. NaN if it has too few samples.
    ratios: Floats
    p_value: float


def batch_noise(
    x: Floats, batch: Covariate, biology: Sequence[Covariate], others: Sequence[Covariate], weights: Floats | None
) -> Noise | None:
    """Compare the batches' noise, beyond any precision `weights`, with samples as the units.

    A sample's noise is its median squared residual. Its logarithm is regressed on the biology and the batch, so a
    variable group does not pass for a noisy batch, and one bad sample counts for little.
    """
    n = len(x)
    cells = crossed(batch.values, *(column.values for column in biology[:1] if column.is_factor))
    basis = Basis.of(np.hstack([indicators(cells, int(cells.max()) + 1), additive_design([*biology, *others], n)]))
    residuals, free = _studentised(x, basis)
    squares = residuals**2 if weights is None else residuals**2 * weights
    noise, df = np.median(squares, axis=1), 1 - np.vecdot(basis.q, basis.q)
    measured = np.bincount(batch.values, df) > _LEAST_NOISE_DF - 1e-6
    used = free & measured[batch.values] & (noise > 0)
    if len(np.unique(batch.values[used])) < 2:
        return None
    y, given = np.log(noise[used]), additive_design([column.take(used) for column in biology], int(used.sum()))
    design = np.hstack([given, indicators(batch.values[used], batch.n_levels)])
    fit = Basis.of(design, df[used])
    added = fit.added_by(slice(given.shape[1], None))
    effects, error_df = fit.q.T @ (df[used] * y), df[used].sum() - added.shape[1] - 1
    if not added.size or error_df < 1:
        return None
    errors = y - fit.q @ effects
    # Residuals of one cell depend on one another, so the samples count for their residual df only.
    f = np.mean((added.T @ effects) ** 2) / max(df[used] @ errors**2 / error_df, 1e-12)
    within = y - given[:, 1:] @ (fit.to_coefficients @ effects)[1 : given.shape[1]]
    levels = np.full(batch.n_levels, np.nan)
    for level in np.unique(batch.values[used]):
        levels[level] = np.median(within[batch.values[used] == level])
    ratios = np.exp(levels - np.nanquantile(levels, 0.5, method="lower"))
    return Noise(ratios, float(f_upper(np.array([f]), float(added.shape[1]), float(error_df))[0]))
