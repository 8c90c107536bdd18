"""Components that a gene had no part in making, so that it can be tested against them."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.linear.basis import orthonormal
from expr_pca.core.svd import Pca
from expr_pca.core.svd.eigen import leading_eigen
from expr_pca.core.types import Floats, Ints, Matrix

N_FOLDS = 10
#: The folds' loadings are found from at most this many samples; all samples are then projected on them.
_MAX_SAMPLES = 300
#: Components kept past the last one wanted, among which to find its match.
_SPARE = 10
#: A component this many times larger than all that were not stored is found among this many stored ones past it.
_CLEAR, _BEYOND = 10, 50
#: Neighbouring variances in this ratio or closer are tied, and a run of more than a few ties is noise.
_TIED, _MAX_TIES = 0.75, 4
#: Samples with this many times the usual variance can make a component of their noise.
_NOISIER = 1.25


@dataclass(frozen=True, eq=False, repr=False)
class Folds:
    #: Folds × samples × components: the scores that the genes outside each fold give, scaled like the reported ones.
    scores: Floats
    #: Per component, the median over folds of their correlation with the reported scores.
    agreement: Floats


def fold(number: int) -> slice:
    return slice(number, None, N_FOLDS)


def cross_fit(x: Matrix, pca: Pca, components: list[int]) -> Folds:
    """For each tenth of the genes, these components (numbered from 0) as the other nine tenths see them."""
    reported = pca.scores[:, components]
    lengths = np.linalg.norm(reported, axis=0)
    last = max(components)
    k = min(pca.n_comps, last + _BEYOND)
    if k >= last + _SPARE and _CLEAR * pca.spectrum[min(k, len(pca.spectrum) - 1)] < pca.variance[last]:
        matched = _from_stored(x, pca, components, k)
    else:
        found = _fold_components(x, pca, last + 1 + _SPARE)
        matched = np.array([np.column_stack([_match(target, *one) for target in reported.T]) for one in found])
    matched *= lengths
    return Folds(matched, np.median(np.einsum("fik,ik->fk", matched, reported), axis=0) / lengths**2)


def noisy_samples(scores: Floats, component: int) -> Ints:
    """The samples whose own noise makes a component (numbered from 0), the furthest out first. Usually none.

    Either one sample has over a quarter of it and twice the score of any other; or it lies on samples that vary much
    more than the rest in the later components, and is little larger than that variation.
    """
    size = np.sum(scores[:, component] ** 2)
    share = scores[:, component] ** 2 / size
    order = np.argsort(-share)
    if share[order[0]] > max(1 / 4, 4 * share[order[1]]):
        return order[:1]
    leverage = 1 / len(share) + np.sum(orthonormal(scores[:, : component + 1]) ** 2, axis=1)
    noise = np.sum(scores[:, component + 1 :] ** 2, axis=1) / np.maximum(1 - leverage, 0.05)
    if share @ noise > max(_NOISIER * np.median(noise), size / 2):
        return order[: np.searchsorted(np.cumsum(share[order]), 0.8) + 1]
    return order[:0]


def _from_stored(x: Matrix, pca: Pca, components: list[int], k: int) -> Floats:
    """Folds × samples × components unit scores, with no Gram matrix, for components that stand clear of the noise.

    Each is found within the first `k` stored components, and one product with the other genes adds what lies outside.
    """
    loadings, sd = pca.loadings[:, :k], np.sqrt(pca.variance[:k])
    parts = (np.ascontiguousarray(loadings[fold(f)]) for f in range(N_FOLDS))
    grams = np.array([part.T @ part for part in parts]) * np.outer(sd, sd)
    values, vectors = (part[..., ::-1] for part in np.linalg.eigh(grams.sum(axis=0) - grams))
    mixes = []
    for variances, axes in zip(values, vectors, strict=True):
        wanted = np.column_stack([_match(target, variances, axes) for target in np.eye(k)[components]])
        # The product multiplies each axis by its variance, which would tilt a mix of tied ones.
        mixes.append(axes @ (axes.T @ wanted / np.maximum(variances, 1e-8 * pca.variance[max(components)])[:, None]))
    scores = _projected(x, pca, (loadings @ (sd[:, None] * np.hstack(mixes))).reshape(-1, N_FOLDS, len(components)))
    return scores / np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-300)


def _projected(x: Matrix, pca: Pca, loadings: Floats) -> Floats:
    """Folds × samples × k scores, from genes × folds × k loadings, which are changed: each fold's own genes get 0."""
    for f in range(N_FOLDS):
        loadings[fold(f), f] = 0
    loadings /= np.maximum(np.sqrt(np.einsum("gfk,gfk->fk", loadings, loadings)), 1e-300)
    flat = loadings.reshape(len(loadings), -1)
    inverse = pca.used / pca.scale

    def kernel(tile: blocks.Tile) -> Floats:
        if not pca.n_missing:  # centring the product spares a copy of the tile
            weights = flat[tile.cols] * inverse[tile.cols, None]
            if not np.isnan(scores := tile.values @ weights - pca.mean[tile.cols] @ weights).any():
                return scores
        return pca.standardise(tile) @ flat[tile.cols]

    is_plain = blocks.is_plain(x) and pca.used.all()
    cells = x.size if is_plain and not pca.n_missing else 2**19 if flat.shape[1] <= 32 else 2**21
    return np.array(np.hsplit(blocks.per_sample(kernel, x, cells=cells), N_FOLDS))


def _fold_components(x: Matrix, pca: Pca, n_comps: int) -> list[tuple[Floats, Floats]]:
    """Each fold's leading eigenvalues and unit score vectors, by taking its genes out of the Gram matrix."""
    n = x.shape[0]
    rows = np.sort(np.random.default_rng(0).permutation(n)[:_MAX_SAMPLES])
    subset = x if len(rows) == n else blocks.dense(x[rows])

    def standardised(tile: blocks.Tile) -> Floats:
        return pca.standardise(tile if len(rows) == n else tile._replace(rows=cast(slice, rows)))

    def fold_grams(tile: blocks.Tile) -> Floats:
        z = standardised(tile)
        parts = (np.ascontiguousarray(z[:, fold((f - tile.cols.start) % N_FOLDS)]) for f in range(N_FOLDS))
        return np.array([part @ part.T for part in parts])

    grams = blocks.total(fold_grams, subset, split="genes", whole=True, cells=2**20)
    k = min(n_comps, len(rows) - 1)
    found = [leading_eigen(gram, k) for gram in grams.sum(axis=0) - grams]
    if len(rows) == n:
        return [(values[:k], vectors) for values, vectors in found]
    sides = np.hstack([vectors for _, vectors in found])
    loadings = blocks.per_gene(lambda tile: standardised(tile).T @ sides, subset).reshape(-1, N_FOLDS, k)
    decompositions = (np.linalg.svd(part, full_matrices=False) for part in _projected(x, pca, loadings))
    return [(s**2, u) for u, s, _ in decompositions]


def _match(target: Floats, variances: Floats, axes: Floats) -> Floats:
    """The unit vector that stands for a reported component: the nearest axis, or a mix of a few that are tied."""
    overlap = target @ axes
    best = int(np.abs(overlap).argmax())
    gaps = np.flatnonzero(variances[1:] < _TIED * variances[:-1]) + 1
    start, stop = max(gaps[gaps <= best], default=0), min(gaps[gaps > best], default=None)
    tied = slice(start, stop) if stop and stop - start <= _MAX_TIES else slice(best, best + 1)
    return axes[:, tied] @ overlap[tied] / (np.linalg.norm(overlap[tied]) or 1)
