"""Sample quality weights (Ritchie and others 2006): the inverse of how noisy each sample is, over all genes."""

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.linear.basis import Basis
from expr_pca.core.linear.normal import cross_products
from expr_pca.core.linear.stacks import Factors
from expr_pca.core.types import Floats, Matrix

#: The weights are drawn towards 1 as if by this many genes.
_PRIOR_GENES = 10
_NO_VARIANCE = 1e-15
_MAX_STEPS, _LONGEST_STEP = 50, 20
#: limma's tolerance on the gain in likelihood for each gene and sample.
_CONVERGED = 1e-5


def quality_weights(y: Matrix, design: Floats, weights: Matrix | None = None) -> Floats:
    """Each sample's weight, for an in-memory matrix. They multiply to 1.

    As in limma: by REML for complete, unweighted data, and otherwise by the gene-by-gene update.
    """
    if weights is None and np.isfinite([y.min(), y.max()]).all():
        return np.exp(-_reml(y, design))
    return np.exp(-_gene_by_gene(y, Basis.of(design).q, weights))


def _reml(y: Matrix, design: Floats) -> Floats:
    """The samples' log variances, by Fisher scoring (Smyth 2002)."""
    n = len(design)
    log_variance = np.zeros(n)
    for _ in range(_MAX_STEPS):
        w = np.exp(-log_variance)
        q = Basis.of(design, w).q
        df = n - q.shape[1]
        squares, n_genes = _standardised_squares(y, q, w)
        keep = np.eye(n) - (q * np.sqrt(w)[:, None]) @ (q * np.sqrt(w)[:, None]).T
        share = np.diag(keep)  # of each sample's variance that its residual shows
        score = df * w * squares - n_genes * share + _PRIOR_GENES * (w - 1)
        information = n_genes * (keep**2 - np.outer(share, share) / df) + _PRIOR_GENES * np.eye(n)
        step = np.linalg.solve(information, score - score.mean())
        log_variance += step / max(np.abs(step).max() / _LONGEST_STEP, 1)
        if score @ step < _CONVERGED * (n - 1) * (n_genes + _PRIOR_GENES):
            break
    return log_variance


def _standardised_squares(y: Matrix, q: Floats, w: Floats) -> tuple[Floats, float]:
    """Each sample's sum over genes of its squared residual over the gene's RSS, and how many genes vary."""

    def kernel(tile: blocks.Tile) -> tuple[Floats, Floats]:
        e = q @ ((q.T * w) @ tile.values)
        e -= tile.values
        e *= e
        rss = w @ e
        varies = rss > _NO_VARIANCE * len(e)
        return e @ (1 / np.where(varies, rss, np.inf)), np.array(varies.sum())

    return blocks.total(kernel, y, split="genes")


def _gene_by_gene(y: Matrix, q: Floats, weights: Matrix | None) -> Floats:
    """The log variances after each gene in turn has taken one scoring step from where the last left them.

    A run of genes is done at once: all are fitted at a guess of the path, their steps are summed into a better guess,
    and that is repeated until it stands. Steps shrink as genes accumulate, so later runs are longer and settle sooner.
    """
    n, rank = q.shape
    y = blocks.sliceable(y)
    longest = max(blocks.TILE_CELLS // n // rank * 2, 1)
    log_variance, seen, coupled, start = np.zeros(n), np.zeros(n), np.zeros((n, n)), 0
    while start < y.shape[1]:
        genes = slice(start, start + min(start // 4 + 1, longest))
        values = blocks.dense(y[:, genes])
        known = np.isfinite(values)
        values, prior = (
            np.where(known, values, 0),
            known * (1.0 if weights is None else blocks.dense(weights[:, genes])),
        )
        path = np.repeat(log_variance[:, None], values.shape[1], axis=1)  # before each gene
        for _ in range(_MAX_STEPS):
            score, share = _scores(values, q, prior * np.exp(-path))
            shares = seen[:, None] + np.cumsum(share, axis=1)
            coupling = coupled + share / np.maximum(share.sum(axis=0), 1) @ share.T
            after = log_variance[:, None] + np.cumsum(_steps(score, shares, coupling), axis=1)
            change = after[:, :-1] - path[:, 1:]
            moved = np.abs(change).max(initial=0)
            path[:, 1:] = after[:, :-1]
            if moved * values.shape[1] < 2e-4 * start + 1e-12:  # an error counts by the run's share of the genes
                break
        log_variance, seen, coupled, start = after[:, -1], shares[:, -1], coupling, genes.stop
    return log_variance


def _scores(y: Floats, q: Floats, w: Floats) -> tuple[Floats, Floats]:
    """Samples × genes: each standardised squared residual less its expectation, and that expectation (1 − leverage)."""
    n, rank = q.shape
    factors = Factors.of(cross_products(q, w))
    squares = w * (y - q @ factors.solve(q.T @ (w * y))) ** 2
    rows = (q @ factors.whiten(np.eye(rank)[:, :, None])).reshape(rank, n, -1)
    share = (w > 0) - w * np.einsum("kig,kig->ig", rows, rows)
    df = np.count_nonzero(w, axis=0) - factors.rank
    variance = squares.sum(axis=0) / np.maximum(df, 1)
    counts = (df >= 2) & (variance >= _NO_VARIANCE)
    share *= counts
    return squares / np.where(counts, variance, np.inf) - share, share


def _steps(score: Floats, shares: Floats, coupling: Floats) -> Floats:
    """Each gene's score over the information so far: diag(prior + s) − Σ h hᵀ / Σ h, for shares h that sum to s.

    The second term is `coupling` by the last gene. It is nearly s sᵀ / Σ s, which is quick to invert, so the step is
    taken with that and then corrected once for the difference.
    """
    inverse, total = 1 / (_PRIOR_GENES + shares), np.maximum(shares.sum(axis=0), 1)
    pull = shares * inverse
    scale = np.maximum(_PRIOR_GENES * pull.sum(axis=0), 1e-300)

    def solve(b: Floats) -> Floats:
        return b * inverse + pull * (np.einsum("ig,ig->g", pull, b) / scale)

    difference = coupling - np.outer(shares[:, -1], shares[:, -1]) / total[-1]
    return solve(score + difference @ solve(score) * (total / total[-1]))
