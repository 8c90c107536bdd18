"""What a correction does to samples that it has not seen, and to a phenotype that means nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from expr_pca.core.batch.anova import Anova, Term
from expr_pca.core.correction import combat, combat_seq, linear_correction, ruv
from expr_pca.core.correction.removal import Removal, has_residuals
from expr_pca.core.covariate import Covariate
from expr_pca.core.linear.fit import least_squares
from expr_pca.core.normalize import log_cpm, tmm
from expr_pca.core.svd import Pca, decompose
from expr_pca.core.types import Floats, Ints, Mask, Matrix

_FOLDS = 3
_ALPHA = 0.05
_COMPONENTS = 5


@dataclass(frozen=True, eq=False)
class RuvInputs:
    k: int
    controls: Ints | None
    #: Each sample's set of replicates, if there are any.
    sets: Ints | None
    #: Whether the sets are only the phenotype's groups, and so are shuffled with it.
    are_groups: bool = False

    def by_specimen(self, fold: Ints, rng: np.random.Generator) -> Ints:
        """The folds, with the replicates of a specimen in the same one: one that is held out is then wholly unseen."""
        if self.sets is None or self.are_groups:
            return fold
        replicated = np.bincount(self.sets)[self.sets] > 1
        specimens, codes = np.unique(self.sets[replicated], return_inverse=True)
        together = fold.copy()
        together[replicated] = rng.permutation(len(specimens))[codes] % _FOLDS
        return together


@dataclass(frozen=True, eq=False)
class Refit:
    """Some genes of a study, and a correction that can be learned on them again."""

    #: Samples × genes, uncorrected: log values, or counts for ComBat-seq.
    x: Floats
    #: What the correction removes, and the columns to judge it by; the first `n_protected` are the ones it protects.
    model: Removal
    n_protected: int
    method: str
    reference: int | None = None
    mean_only: bool = False
    #: Library sizes, for counts.
    sizes: Floats | None = None
    ruv: RuvInputs | None = None

    def logged(self, x: Floats, samples: Mask | slice = slice(None)) -> Floats:
        return x if self.sizes is None else log_cpm(x, self.sizes[samples] * tmm(x, self.sizes[samples]))

    def can_learn(self, model: Removal) -> bool:
        """Whether the model leaves a reference batch some variance to give the others."""
        if self.reference is None:
            return True
        return has_residuals(replace(model, keep=model.keep[: self.n_protected]), self.reference)

    def corrected(self, train: Mask, test: Mask) -> Floats:
        """Log values of the `test` samples, corrected by what the others teach. `train` holds every level."""
        whole = replace(self.model, keep=self.model.keep[: self.n_protected])
        part = whole.take(train)
        rows = whole.design[test] - (whole.design[train][0] - part.design[0])  # numbers centred as in `part`
        protected, unwanted = np.split(rows, [part.protected.shape[1]], axis=1)
        seen, unseen = self.x[train], self.x[test]
        if self.sizes is not None:
            model = combat_seq.learn(seen, part, self.sizes[train])
            if not train.all():
                # A batch's own dispersion fits its few samples so tightly that any other lands far in a tail.
                pooled = model.dispersion.mean(axis=1, keepdims=True)
                model = replace(model, dispersion=np.broadcast_to(pooled, model.dispersion.shape))
            return self.logged(model.apply(unseen, rows, self.sizes[test])[0], test)
        if self.ruv:
            sets = None if self.ruv.sets is None else self.ruv.sets[train]
            found = ruv.learn(seen, self.ruv.k, self.ruv.controls, sets)
            effects = found.effects(seen, found.factors(seen), part.protected)
            return linear_correction.apply(unseen, found.factors(unseen), effects)
        if self.method == "combat":
            try:
                fitted = combat.learn(seen, part, reference=self.reference, mean_only=self.mean_only)
            except combat.TooFewGenesError:
                return unseen
            return fitted.apply(unseen, unwanted, protected)
        return linear_correction.apply(unseen, unwanted, linear_correction.learn(seen, part))


def terms(x: Floats, tested: Sequence[Covariate], others: Sequence[Covariate] = ()) -> list[Term]:
    """What each tested column adds to the rest of them and the others."""
    model = [*tested, *others]
    anova = Anova(x, model)
    return [anova.term([column], [other for other in model if other is not column]) for column in tested]


def held_out(trial: Refit, repeats: int, rng: np.random.Generator) -> Floats:
    """The model's columns × 2: each one's share of the variance in held-out samples, before and after correction.

    Batches are compared within one held-out set at a time. Pooled over folds, their errors would cancel.
    Both shares are of the uncorrected variance; they are NaN if the study is too small to split.
    """
    model, everyone = trial.model, np.ones(len(trial.x), dtype=bool)
    before = trial.logged(trial.x)
    # A held-out set is too small to say what chance gives, so each gene's error variance comes from all samples.
    noise = [terms(x, model.columns)[0].error_variance for x in (before, trial.corrected(everyone, everyone))]
    excess, total = np.zeros((len(model.columns), 2)), np.zeros((len(model.columns), 1))
    for test in _splits(trial, repeats, rng):
        if not trial.can_learn(model.take(~test)):
            continue
        part = model.take(test)
        raw, left = (terms(x, part.columns) for x in (before[test], trial.corrected(~test, test)))
        for i, pair in enumerate(zip(raw, left, strict=True)):
            excess[i] += [np.nansum(term.ss - term.df * variance) for term, variance in zip(pair, noise, strict=True)]
            total[i] += raw[i].total[(raw[i].df > 0) & ~np.isnan(noise[0])].sum()
    return np.maximum(excess, 0) / np.where(total > 0, total, np.nan)


def _splits(trial: Refit, repeats: int, rng: np.random.Generator) -> Iterator[Mask]:
    """Thirds of the samples, spread over batches and groups, that leave enough of each level to learn from."""
    model, least = trial.model, 2 if trial.method in ("combat", "combat-seq") else 1
    needs = [(column.values, least) for column in model.remove if column.is_factor]
    needs += [(column.values, 1) for column in model.keep if column.is_factor]
    n = model.n_samples
    for _ in range(repeats):
        # Levels go in a new order each time, so that the thirds differ in their make-up.
        keys = [rng.permutation(n)[codes] for codes, _ in reversed(needs)]
        fold = np.argsort(np.lexsort([rng.random(n), *keys])) % _FOLDS
        fold = trial.ruv.by_specimen(fold, rng) if trial.ruv else fold
        for test in fold == np.arange(_FOLDS)[:, None]:
            for codes, needed in needs:
                test &= np.bincount(codes, ~test)[codes] >= needed
            if trial.ruv and trial.ruv.sets is not None and ruv.replicate_df(trial.ruv.sets[~test]) == 0:
                continue
            rest = model.take(~test)
            if test.sum() > 1 and rest.basis.rank == model.basis.rank and rest.residual_df > 0:
                yield test


def shuffled(trial: Refit, repeats: int, rng: np.random.Generator) -> Floats:
    """Judged columns × (one-step fit, fit of corrected data) × (partial R², share of genes at p < 0.05).

    The judged columns are shuffled within batches, which keeps the design's imbalance, and the correction is then
    learned again. NaN if no shuffle is possible.
    """
    everyone, before, results = np.ones(len(trial.x), dtype=bool), trial.logged(trial.x), []
    strata = _strata(trial.model)
    for _ in range(repeats):
        order = np.empty(len(strata), dtype=np.intp)
        order[np.argsort(strata, kind="stable")] = np.lexsort([rng.random(len(strata)), strata])
        model = replace(trial.model, keep=tuple(column.take(order) for column in trial.model.keep))
        if model.is_confounded or not trial.can_learn(model):
            continue
        refit = replace(trial, model=model)
        if trial.ruv and trial.ruv.sets is not None and trial.ruv.are_groups:
            refit = replace(refit, ruv=replace(trial.ruv, sets=trial.ruv.sets[order]))
        after = refit.corrected(everyone, everyone)
        pairs = zip(terms(before, model.keep, model.remove), terms(after, model.keep), strict=True)
        results.append([[_separation(term) for term in pair] for pair in pairs])
    return np.mean(results, axis=0) if results else np.full((len(trial.model.keep), 2, 2), np.nan)


def _strata(model: Removal) -> Ints:
    """The combinations of as many batch factors as leave two samples to each, on average."""
    strata = np.zeros(model.n_samples, dtype=np.intp)
    for column in model.remove:
        if column.levels:
            finer = np.unique(strata * len(column.levels) + column.values, return_inverse=True)[1]
            strata = finer if 2 * (finer.max() + 1) <= len(finer) else strata
    return strata


def _separation(term: Term) -> tuple[float, float]:
    _, p = term.f_test()
    tested = ~np.isnan(p)
    if not tested.any():
        return np.nan, np.nan
    return float(term.ss[tested].sum() / (term.ss + term.error_ss)[tested].sum()), float(np.mean(p[tested] < _ALPHA))


@dataclass(frozen=True, eq=False)
class MatrixSummary:
    """The data before a correction, or after it."""

    #: For each judged column, genes × df of its effects.
    effects: list[Floats]
    #: For each of the model's columns, its share of the variance.
    shares: list[float]
    #: Samples × leading components, and each one's share of the variance.
    scores: Floats
    ratio: Floats

    @classmethod
    def of(cls, x: Matrix, model: Removal, design: Floats, pca: Pca | None = None) -> Self:
        """The effects are those in `design`, which starts with the protected columns. `pca` is that of x, if known."""
        effects, n = [], model.protected.shape[1]
        if model.keep:
            edges = np.cumsum([column.columns().shape[1] for column in model.keep])[:-1]
            estimates, _ = least_squares(x, design).contrasts(np.eye(design.shape[1], n)[:, 1:])
            effects = np.split(estimates, edges, axis=1)
        shares = [term.share for term in terms(x, model.columns)]
        if pca is None or pca.n_accurate < _COMPONENTS:
            pca, _ = decompose(x, _COMPONENTS)
        return cls(effects, shares, pca.scores[:, :_COMPONENTS].copy(), pca.ratio[:_COMPONENTS])


def agreement(one_step: Floats, corrected: Floats) -> tuple[float, float]:
    """The slope and the correlation of two sets of effects, both through zero."""
    known = np.isfinite(one_step + corrected)
    a, b = one_step[known], corrected[known]
    if not (a.any() and b.any()):
        return np.nan, np.nan
    return float(a @ b / (a @ a)), float(a @ b / np.sqrt((a @ a) * (b @ b)))
