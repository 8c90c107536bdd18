"""Use an existing PCA: place new samples on it, or rebuild the data from its leading components."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.svd import project as core
from expr_pca.core.types import Ints, Matrix
from expr_pca.messages import InputError, StudyWarning, counted, listing, log
from expr_pca.study import slots
from expr_pca.study.matrix import expression, matrix
from expr_pca.study.options import whole_number
from expr_pca.study.pca import current_pca, stored_pca
from expr_pca.tl._display import Shown

#: The share of the PCA's genes that a new sample must have.
_ENOUGH = 0.5
_SCALES = {"counts": "counts (log-CPM)", "linear": "TPM, FPKM or intensities"}


def project(new: AnnData, reference: AnnData, *, layer: str | None = None) -> pd.DataFrame:
    """The scores of new samples on the PCA stored in `reference`, with its centring and scaling.

    Genes are matched by id. Those that `new` lacks, and its missing values, are predicted from the rest.
    A batch effect between the two studies moves the scores: normalise both in the same way.

    Parameters
    ----------
    new
        Log-scale values of one or more samples. It is not changed.
    reference
        The data that `tl.pca` was run on.
    layer
        Take the new values from this layer.

    Returns
    -------
    Samples × ``PC1``, ``PC2``, ...
    """
    x, pca = expression(new, layer), stored_pca(reference)
    genes = _positions(new.var_names, reference.var_names)
    found, wanted = int(pca.used[genes[genes >= 0]].sum()), int(pca.used.sum())
    if found < _ENOUGH * wanted:
        raise InputError(
            f"The new data has only {found:,} of the PCA's {counted(wanted, 'gene')}: its ids look like "
            f"{listing(new.var_names[:3])} and the reference's like {listing(reference.var_names[:3])}. "
            "Give both the same kind of ids, or run ep.tl.pca on the genes that they share."
        )
    scores, known = core.project(pca, x, genes)
    if (sparse := known < _ENOUGH).any():
        raise InputError(
            f"Over half of the PCA's genes have no value in {listing(new.obs_names[sparse])}. Leave those samples out."
        )
    if found < wanted:
        log.info(
            "The new data lacks %s of the PCA's %s: predicted from the rest.", wanted - found, counted(wanted, "gene")
        )
    ours, theirs = ((slots.record(data, "normalize") or {}).get("values", "") for data in (new, reference))
    if {ours, theirs} == set(_SCALES):
        message = f"The new data came from {_SCALES[ours]} and the reference from {_SCALES[theirs]}"
        warnings.warn(f"{message}: their scores are not comparable.", StudyWarning, stacklevel=2)
    return pd.DataFrame(scores, index=new.obs_names, columns=pca.names)


def _positions(new: pd.Index, reference: pd.Index) -> Ints:
    if new.equals(reference):
        return np.arange(len(new))
    for which, ids in (("new", new), ("reference", reference)):
        if not ids.is_unique:
            raise InputError(
                f"Genes cannot be matched by id: the {which} data repeats {listing(ids[ids.duplicated()].unique())}. "
                "Keep one row for each."
            )
    return reference.get_indexer(new)


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction(Shown):
    """The data as its leading components give it back."""

    #: Samples × genes, in the data's own units; lazy if the data is.
    values: Matrix
    n_comps: int
    #: The root mean square difference from the known values, overall and for each sample.
    rmse: float
    sample_rmse: pd.Series
    #: The share of the PCA's variance that the components hold.
    variance_kept: float
    #: The numbers in the matrix, over those in the scores, loadings and means.
    compression: float

    @property
    def relative_error(self) -> float:
        """‖X − X̂‖ / ‖X‖ for the centred (and perhaps scaled) matrix that was decomposed."""
        return float(np.sqrt(max(1 - self.variance_kept, 0)))

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        title = (
            f"Reconstruction from {counted(self.n_comps, 'component')}: {self.variance_kept:.1%} of the variance, "
            f"RMSE {self.rmse:.3g}, {self.compression:.1f}× smaller"
        )
        return [title, "The samples that fit worst:"], self.sample_rmse.nlargest(5).to_frame()


def reconstruct(adata: AnnData, n_comps: int, *, layer: str | None = None) -> Reconstruction:
    """The rank-`n_comps` approximation of the data, for denoising or compression, with its error.

    It uses the stored PCA if that is of the same matrix, and computes one otherwise. Missing values are filled in,
    and genes outside the PCA become their mean. Nothing is written; to keep the result,
    ``adata.layers["denoised"] = result.values``. It is for looking at: tests on it find far too much.
    """
    x = matrix(adata, layer)
    n, n_genes = x.shape
    n_comps = whole_number("n_comps", n_comps, 1, max(min(n - 1, n_genes), 1), "all that the data has")
    pca = current_pca(adata, layer, n_comps, spare=False)
    k = min(n_comps, pca.n_comps)
    values, squares, known = core.reconstruct(pca, x, k)
    return Reconstruction(
        values=values,
        n_comps=k,
        rmse=float(np.sqrt(squares.sum() / known.sum())),
        sample_rmse=pd.Series(np.sqrt(squares / known), index=adata.obs_names, name="rmse"),
        variance_kept=float(pca.ratio[:k].sum()),
        compression=n * n_genes / (k * (n + n_genes) + n_genes),
    )
