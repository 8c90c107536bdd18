"""The PCA of an AnnData: made, stored, and handed back only while it still belongs to the data."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from anndata import AnnData

from expr_pca.core import blocks
from expr_pca.core.svd import Pca, centred_gram, decompose
from expr_pca.core.svd.decompose import DEFAULT_PASSES, spectrum
from expr_pca.core.svd.solvers import GRAM_LIMIT
from expr_pca.core.svd.survey import Survey, matches, probe, survey
from expr_pca.core.svd.verify import Mismatch, verified
from expr_pca.core.types import Floats, Matrix
from expr_pca.messages import InputError, listing, option
from expr_pca.study import slots
from expr_pca.study.matrix import check_anndata, check_orientation, expression, matrix
from expr_pca.study.sharing import known_of

DEFAULT_COMPONENTS = 50
#: The fields of a `Pca` that are kept under their own names in uns["pca"].
_IN_UNS = [f.name for f in fields(Pca) if f.name not in ("scores", "loadings")]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StudyPca(Pca):
    """A PCA, and what it was asked to be."""

    layer: str | None
    #: `scale`, and `n_top_genes` if given.
    params: dict[str, Any]
    #: Of the values it was made from; None for a PCA that another program stored.
    fingerprint: Floats | None = None


def make_pca(
    adata: AnnData,
    layer: str | None,
    n_comps: int,
    *,
    scale: bool = False,
    n_top_genes: int | None = None,
    solver: str = "auto",
    max_passes: int = DEFAULT_PASSES,
) -> StudyPca:
    """Decompose X or a layer into at most `n_comps` components, and store nothing."""
    x = expression(adata, layer)
    if adata.n_obs < 2:
        raise InputError(f"A PCA needs at least 2 samples, and the data has {adata.n_obs}.")
    x = blocks.sliceable(x, blocks.long_side(x))
    genes = survey(x)
    check_values(adata, x, genes)
    pca, gram = decompose(
        x, n_comps, scale=scale, n_top_genes=n_top_genes, solver=solver, max_passes=max_passes, genes=genes
    )
    if not scale and not genes.squares[~pca.used].any() and gram is not None:
        known_of(adata, layer).gram = gram
    params = {"scale": scale} | ({} if n_top_genes is None else {"n_top_genes": n_top_genes})
    return StudyPca(**vars(pca), layer=layer, params=params, fingerprint=genes.fingerprint)


def store(adata: AnnData, pca: StudyPca) -> None:
    """Write a PCA to scanpy's slots."""
    adata.obsm[slots.SCORES], adata.varm[slots.LOADINGS] = pca.scores, pca.loadings
    params = {"zero_center": True, **pca.params} | ({} if pca.layer is None else {"layer": pca.layer})
    adata.uns[slots.PCA] = {
        **{name: getattr(pca, name) for name in _IN_UNS},
        **({} if (count := pca.n_reaching()) is None else {"n_comps_85": count}),
        "variance_ratio": pca.ratio,
        "params": params,
        "fingerprint": pca.fingerprint,
        "seal": _seal(pca.scores, pca.loadings),
    }
    known_of(adata, pca.layer).checked = (adata.uns[slots.PCA], pca)


def stored_pca(adata: AnnData) -> StudyPca:
    """The PCA in scanpy's slots, refused if there is none or if the data has changed since."""
    found = _read(adata)
    if isinstance(found, str):
        raise InputError(f"{found} Run ep.tl.pca(adata){' again' if slots.PCA in adata.uns else ' first'}.")
    return found


def stored_or_new(adata: AnnData, n_comps: int) -> StudyPca:
    """The stored PCA, of whichever layer, refused if it is stale. With none stored, a new one of X."""
    return stored_pca(adata) if slots.PCA in adata.uns else current_pca(adata, None, n_comps)


def plain_pca(adata: AnnData, layer: str | None) -> StudyPca | None:
    """The stored PCA, if it still holds and is of all the genes of this layer, unscaled."""
    stored = _read(adata) if _stored_layer(adata) == layer else None
    if not isinstance(stored, StudyPca) or stored.fingerprint is None:  # another program's may be of some genes only
        return None
    return stored if stored.params == {"scale": False} else None


def copied_component(adata: AnnData, values: Floats) -> int | None:
    """The number of the stored component whose scores these are, if the PCA still belongs to the data."""
    if slots.SCORES not in adata.obsm:
        return None
    same = np.abs(blocks.dense(adata.obsm[slots.SCORES]).T - values).max(axis=1) < 1e-5 * np.abs(values).max()
    return int(same.argmax()) + 1 if same.any() and isinstance(_read(adata), StudyPca) else None


def current_pca(
    adata: AnnData, layer: str | None = None, n_comps: int | None = None, *, spare: bool = True
) -> StudyPca:
    """The stored PCA if it is of this layer, still valid and has `n_comps` components; else a new one, not stored.

    It may have more components than asked for, and has fewer only if the data has no more. Without `spare`, a new
    one is given no more, which is quicker.
    """
    known = known_of(adata, layer)
    stored = _read(adata) if _stored_layer(adata) == layer else None
    for pca in (stored, known.unstored):
        if isinstance(pca, StudyPca) and (pca.n_comps >= (n_comps or 1) or pca.ratio.sum() > 1 - 1e-12):
            return pca
    check_orientation(adata)
    options = stored.params if isinstance(stored, StudyPca) else {}  # so that PC1 stays the same PC1
    known.unstored = make_pca(adata, layer, max(n_comps or 1, DEFAULT_COMPONENTS if spare else 1), **options)
    return known.unstored


def whole_spectrum(adata: AnnData, pca: StudyPca) -> Floats:
    """The variance of every component, or of those that the solver saw if the matrix is lazy or very large."""
    if pca.spectrum.sum() > pca.total_variance * (1 - 1e-9):
        return pca.spectrum
    x = matrix(adata, pca.layer)
    if blocks.is_lazy(x) or min(adata.n_obs, int(pca.used.sum())) > GRAM_LIMIT:
        return pca.spectrum
    return spectrum(x, pca)


def sample_gram(adata: AnnData, layer: str | None = None) -> Floats | None:
    """Samples × samples inner products of all genes, centred, unscaled, missing values filled. Do not write to it.

    None for a lazy matrix or many thousands of samples: work from the leading components then.
    """
    known = known_of(adata, layer)
    if blocks.is_lazy(known.x) or adata.n_obs > GRAM_LIMIT:
        return None
    if known.gram is None:
        genes = survey(expression(adata, layer))
        check_values(adata, known.x, genes)
        known.gram = centred_gram(known.x, genes)
    return known.gram


def _stored_layer(adata: AnnData) -> str | None:
    return adata.uns.get(slots.PCA, {}).get("params", {}).get("layer")


def _read(adata: AnnData) -> StudyPca | str:
    """The stored PCA, or why it cannot be used."""
    check_anndata(adata)
    if slots.PCA not in adata.uns or slots.SCORES not in adata.obsm or slots.LOADINGS not in adata.varm:
        return "The data has no PCA."
    stored, layer = adata.uns[slots.PCA], _stored_layer(adata)
    if layer is not None and layer not in adata.layers:
        return f"The stored PCA is of the layer {layer!r}, which is gone."
    known = known_of(adata, layer)
    if known.checked and known.checked[0] is stored:
        return known.checked[1]
    scores, loadings = blocks.dense(adata.obsm[slots.SCORES]), blocks.dense(adata.varm[slots.LOADINGS])
    if "fingerprint" not in stored:
        foreign = verified(expression(adata, layer), scores, loadings)
        if foreign is Mismatch.APPROXIMATE:
            return "The stored PCA was made by another program, and is only approximate, as a randomized solver's is."
        if foreign is Mismatch.OTHER_DATA:
            return "The stored PCA was made by another program, and is not a centred PCA of the data as it is now."
        pca = StudyPca(**vars(foreign), layer=layer, params={"scale": False})
    elif len(stored["mean"]) != adata.n_vars or not matches(known.x, stored["fingerprint"]):
        return "The stored PCA no longer belongs to the data: its values, samples or genes have changed since."
    elif not _is_sealed(scores, loadings, stored["seal"]):
        return f"obsm[{slots.SCORES!r}] or varm[{slots.LOADINGS!r}] has been changed since the PCA was made."
    else:
        options = {name: stored["params"][name] for name in ("scale", "n_top_genes") if name in stored["params"]}
        pca = StudyPca(
            **{name: _plain(stored[name]) for name in _IN_UNS},
            scores=scores,
            loadings=loadings,
            layer=layer,
            params={name: _plain(value) for name, value in options.items()},
            fingerprint=stored["fingerprint"],
        )
    known.checked = (stored, pca)
    return pca


def _plain(value: Any) -> Any:
    """Python's scalar for NumPy's, which .h5ad gives back."""
    return value.item() if isinstance(value, np.generic) else value


def _seal(scores: Floats, loadings: Floats) -> Floats:
    """A number for each component that any edit changes, but for flipping its scores and loadings together."""
    return (probe(len(scores)) @ scores) * (probe(len(loadings)) @ loadings)


def _is_sealed(scores: Floats, loadings: Floats, seal: Floats) -> bool:
    if not scores.shape[1] == loadings.shape[1] == len(seal):
        return False
    return bool((np.abs(_seal(scores, loadings) - seal) <= 1e-5 * np.linalg.norm(scores, axis=0)).all())


def check_values(adata: AnnData, x: Matrix, genes: Survey) -> None:
    """Refuse infinite values and samples with no values."""
    if (infinite := ~np.isfinite(genes.squares)).any():
        raise InputError(
            f"These genes have infinite values: {listing(adata.var_names[infinite])}. "
            "Make those values missing (NaN), as ep.read does for a file."
        )
    if (genes.count[genes.count > 0] < adata.n_obs).all():  # only then can a sample be empty
        empty = blocks.per_sample(lambda tile: (~np.isnan(tile.values)).sum(axis=1), x) == 0
        if empty.any():
            raise InputError(
                f"Every value is missing for {listing(adata.obs_names[empty])}. "
                f"Leave such samples out ({option('exclude')})."
            )
