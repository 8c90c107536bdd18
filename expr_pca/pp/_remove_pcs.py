"""Take principal components out of the data."""

import re
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from anndata import AnnData

from expr_pca.core.batch.association import associate
from expr_pca.core.correction import linear_correction
from expr_pca.core.correction.removal import Removal
from expr_pca.core.covariate import Covariate, additive_design
from expr_pca.core.linear.fit import least_squares
from expr_pca.core.types import Floats, Matrix
from expr_pca.messages import InputError, StudyWarning
from expr_pca.study import columns, correcting
from expr_pca.study.columns import Columns
from expr_pca.study.matrix import check_anndata, expression
from expr_pca.study.options import whole_number
from expr_pca.study.pca import stored_or_new

#: A column that explains this much of a component beyond chance is on it, even in a study too small to prove that.
_LARGE_SHARE = 0.3


def remove_pcs(
    adata: AnnData,
    pcs: int | str | Sequence[int | str],
    *,
    phenotype: Columns = None,
    key_added: str = "corrected",
    copy: bool = False,
) -> AnnData | None:
    """Regress components out of every gene, keeping its mean and its scale.

    Nothing is protected: a component that carries a phenotype takes it along, and a warning says how much. Where the
    batches are recorded, `remove_batch_effect` is safer.

    Parameters
    ----------
    pcs
        The components to remove, counted from 1: ``2`` or ``"PC2"`` is the second alone, ``[1, 2]`` the first two.
        They are those of the stored PCA, and are removed from its layer; with none stored, those of `X`.
    phenotype
        The column(s) to warn about. By default, every column of the sample sheet.
    key_added
        The name of the new layer.
    copy
        Return a changed copy and leave `adata` alone.

    Notes
    -----
    Writes `layers[key_added]` and its origin, and `var[key_added + "_unadjusted"]`.
    """
    check_anndata(adata)
    numbers = _numbers(pcs)
    pca = stored_or_new(adata, numbers[-1])
    whole_number("pcs", numbers[-1], 1, pca.n_comps, "the components that the PCA has")
    x = expression(adata, pca.layer)
    correcting.check_layers(adata, pca.layer, key_added)
    watched = columns.usable(adata)[0] if phenotype is None else columns.covariates(adata, phenotype, complete=False)
    scores = pca.scores[:, np.array(numbers) - 1]
    removal = Removal(tuple(Covariate(f"PC{k}", score) for k, score in zip(numbers, scores.T, strict=True)), ())
    effects = linear_correction.learn(x, removal)
    corrected = linear_correction.apply(x, removal.unwanted, effects)
    losses = [_loss(column, scores, numbers, x, corrected, 1 if phenotype else len(watched)) for column in watched]
    notes = [loss for loss in losses if loss]
    for note in notes:
        warnings.warn(note, StudyWarning, stacklevel=2)
    return correcting.store(
        adata,
        key_added,
        corrected,
        correcting.origin_of(adata, "remove-pcs", removal, None, pca.layer),
        np.isnan(effects).all(axis=1),
        "with too few values to fit the components",
        notes=notes,
        copy=copy,
    )


def _numbers(pcs: object) -> list[int]:
    given = list(pcs) if isinstance(pcs, Iterable) and not isinstance(pcs, str) else [pcs]
    if not given:
        raise InputError("Name at least one component to remove, such as pcs=[1].")
    named = [int(pc[2:]) if isinstance(pc, str) and re.fullmatch(r"PC\d+", pc) else pc for pc in given]
    return sorted({whole_number("pcs", pc, 1, why="components are counted from 1") for pc in named})


def _loss(column: Covariate, scores: Floats, numbers: list[int], x: Matrix, corrected: Matrix, tried: int) -> str:
    """What removing the components does to a column that lies on them; empty if it does not."""
    found = associate(scores, column)
    carried = (found.p_value < 0.05 / (tried * len(numbers))) | (found.adj_r2 >= _LARGE_SHARE)
    if not carried.any():
        return ""
    rows = slice(None) if column.known.all() else np.flatnonzero(column.known)
    design = additive_design([column.take(column.known)], found.n)
    before, after = (least_squares(values[rows], design).extra_ss(slice(1, None))[0].sum() for values in (x, corrected))
    shares = " and ".join(
        f"{found.r2[i]:.0%} of PC{numbers[i]} (p = {found.p_value[i]:.2g})" for i in np.flatnonzero(carried)
    )
    return (
        f"{column.name!r} explains {shares}, and removing the components takes away {max(1 - after / before, 0):.0%} "
        f"of the variance that it explains. If it is what you study, use ep.pp.remove_batch_effect or ep.tl.sva, which "
        "protect it."
    )
