"""Place new samples on an existing PCA."""

import warnings

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.svd import project as core
from expr_pca.core.types import Ints
from expr_pca.messages import InputError, StudyWarning, counted, listing, log
from expr_pca.study import slots
from expr_pca.study.matrix import expression
from expr_pca.study.pca import stored_pca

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
