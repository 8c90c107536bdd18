"""The samples as points: on all genes, or on leading components."""

import numpy as np
from anndata import AnnData

from expr_pca.core import blocks
from expr_pca.core.cluster import DISTANCES, distances_from
from expr_pca.core.svd.decompose import centre
from expr_pca.core.svd.solvers import GRAM_LIMIT
from expr_pca.core.svd.survey import survey
from expr_pca.core.types import Floats, Mask
from expr_pca.messages import InputError, listing
from expr_pca.study.matrix import expression, matrix
from expr_pca.study.options import one_of
from expr_pca.study.pca import DEFAULT_COMPONENTS, current_pca, sample_gram


def sample_distances(adata: AnnData, distance: str = "euclidean", layer: str | None = None) -> Floats:
    """Samples × samples: Euclidean, or 1 − Pearson's r. For a lazy matrix they come from the leading components."""
    x, distance = matrix(adata, layer), one_of("distance", distance, DISTANCES)
    if adata.n_obs > GRAM_LIMIT:
        raise InputError(f"Distances between all pairs take at most {GRAM_LIMIT:,} samples, not {adata.n_obs:,}.")
    if not blocks.is_lazy(x):
        return distances_from(gene_products(adata, distance, layer), distance)
    points = component_points(adata, distance, layer, DEFAULT_COMPONENTS)
    return distances_from(points @ points.T, distance)


def gene_products(adata: AnnData, distance: str, layer: str | None) -> Floats:
    """The samples' inner products over all genes, as `distances_from` takes them. The matrix must be in memory."""
    if distance == "euclidean" and (gram := sample_gram(adata, layer)) is not None:
        return gram
    across = expression(adata, layer).T  # centring the columns of this centres the samples
    samples = survey(across)
    _check_spread(adata, np.isfinite(samples.squares) & (samples.squares > 0))
    gram = centre(across, samples, samples.squares > 0).gram("genes")
    length = np.sqrt(np.diag(gram))
    return gram / np.outer(length, length)


def component_points(adata: AnnData, distance: str, layer: str | None, n_pcs: int) -> Floats:
    """Coordinates that give the distances between the samples as their first `n_pcs` components describe them."""
    pca = current_pca(adata, layer, n_pcs)
    scores = pca.scores[:, :n_pcs]
    if distance == "euclidean":
        return scores
    profiles = np.column_stack([pca.mean, pca.loadings[:, :n_pcs] * pca.scale[:, None]])
    triangle = np.asarray(np.linalg.qr(profiles - profiles.mean(axis=0), mode="r"))
    points = np.column_stack([np.ones(len(scores)), scores]) @ triangle.T
    length = np.linalg.norm(points, axis=1)
    _check_spread(adata, length > 1e-12 * length.max())
    return points / length[:, None]


def _check_spread(adata: AnnData, sound: Mask) -> None:
    if not sound.all():
        raise InputError(
            f"The values of {listing(adata.obs_names[~sound])} are all the same, missing or infinite, so they have no "
            'correlation. Leave those samples out, or use distance="euclidean".'
        )
