"""Surrogate variable analysis (Leek and Storey 2007, 2008), and how many variables to look for."""

import numpy as np

from expr_pca.core import blocks, parallel
from expr_pca.core.correction.local_fdr import local_fdr
from expr_pca.core.linear.basis import orthonormal
from expr_pca.core.linear.fit import least_squares
from expr_pca.core.linear.pvalues import f_upper
from expr_pca.core.svd.eigen import leading_eigen, signs
from expr_pca.core.types import Floats, Matrix

_PERMUTATIONS = 20
#: A component counts unless more than this share of permutations match its share of the variance.
_LEVEL = 0.1
_ITERATIONS = 5


def completed(x: Matrix, design: Floats) -> Matrix:
    """x with each missing value replaced by the model's, which adds nothing to the residuals."""
    if blocks.total(lambda tile: np.count_nonzero(~np.isfinite(tile.values)), x, split="genes") == 0:
        return x
    fit = least_squares(x, design)
    return blocks.transform(lambda t: np.where(np.isfinite(t.values), t.values, fit.fitted(t.rows, t.cols)), x)


def count(x: Matrix, design: Floats, seed: int) -> int:
    """How many components of the residuals outweigh those of shuffled residuals (Buja and Eyuboglu 1992)."""
    fit = least_squares(x, design)
    n, n_genes = x.shape
    # Genes × samples, in single precision: ample for comparing shares of variance, and twice as fast.
    residuals = blocks.per_gene(lambda tile: np.ascontiguousarray(fit.residuals(tile).T, dtype=np.float32), x)
    if not fit.rss.any():
        return 0
    # Drawing permutations costs more than using them. In round r gene g takes permutation g + r of one pool,
    # so no two genes share one within a round, and no gene has the same one twice.
    pool = np.tile(np.arange(n, dtype=np.min_scalar_type(n)), (n_genes + _PERMUTATIONS, 1))
    np.random.default_rng(seed).permuted(pool, axis=1, out=pool)
    step = max(blocks.TILE_CELLS // n, 512)
    starts = np.arange(step)[:, None] * n

    def shares(round_: int) -> Floats:
        """Of the residuals as they are in round 0, and of shuffled ones after."""
        gram = np.zeros((n, n))
        for first in range(0, n_genes, step):
            slab = residuals[first : first + step]
            if round_:
                slab = slab.take(pool[first + round_ :][: len(slab)] + starts[: len(slab)])
            gram += slab.T @ slab
        q = fit.basis.q  # shuffled residuals are fitted again
        gram -= q @ (q.T @ gram)
        gram -= (gram @ q) @ q.T
        values = np.linalg.eigvalsh(gram)[::-1][: min(n - fit.basis.rank, n_genes)]
        return values / values.sum()

    with parallel.threads(_PERMUTATIONS + 1) as ordered_map:
        observed, *shuffled = ordered_map(shares, range(_PERMUTATIONS + 1))
    p = np.mean(np.array(shuffled) >= observed, axis=0)
    return int(np.count_nonzero(np.maximum.accumulate(p) <= _LEVEL))


def estimate(x: Matrix, design: Floats, null: Floats, k: int) -> tuple[Floats, bool]:
    """Samples × k unit vectors: the leading components of the genes that they affect and the model does not.

    `null` holds the columns that are only adjusted for, and lies within `design`. Where no such genes can be found
    the vectors are the residuals' own components, and the flag returned with them is False.
    """
    fit = least_squares(x, design)
    gram = blocks.total(lambda tile: _gram(fit.residuals(tile)), x, split="genes")
    vectors = leading_eigen(gram, k)[1]
    varies, reweighted = fit.rss > 0, False
    for _ in range(_ITERATIONS):
        # Orthonormal axes in three runs: the null model, what the surrogates add, and what the rest then adds.
        axes = [orthonormal(null)]
        for more in (vectors, fit.basis.q):
            so_far = np.hstack(axes)
            left, size, _ = np.linalg.svd(more - so_far @ (so_far.T @ more), full_matrices=False)
            axes.append(left[:, size > 1e-7])
        nested = least_squares(x, np.hstack(axes))
        first, second = np.cumsum([part.shape[1] for part in axes[:2]])
        by_surrogates, by_model = nested.extra_ss(slice(first, second)), nested.extra_ss(slice(second, None))
        hidden = _chance_of_no_effect(*by_surrogates, nested.rss + by_model[0], nested.df + by_model[1], varies)
        weights = (1 - hidden) * _chance_of_no_effect(*by_model, nested.rss, nested.df, varies)
        if np.count_nonzero(weights) < k:  # too few such genes to improve on what there is
            break
        vectors, reweighted = leading_eigen(_weighted_gram(x, fit.mean, weights), k)[1], True
    return vectors * signs(vectors), reweighted


def _chance_of_no_effect(ss: Floats, df: Floats, rss: Floats, residual_df: Floats, varies: np.ndarray) -> Floats:
    chance, tested = np.ones(len(ss)), varies & (rss > 0) & (df > 0)
    if np.count_nonzero(tested) > 1:
        ss, df, rss, residual_df = (values[tested] for values in (ss, df, rss, residual_df))
        chance[tested] = local_fdr(f_upper(ss / df / (rss / residual_df), df, residual_df))
    return chance


def _weighted_gram(x: Matrix, mean: Floats, weights: Floats) -> Floats:
    return blocks.total(lambda tile: _gram((tile.values - mean[tile.cols]) * weights[tile.cols]), x, split="genes")


def _gram(values: Floats) -> Floats:
    return values @ values.T
