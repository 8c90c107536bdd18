"""ComBat-seq."""

import numpy as np
from anndata import AnnData

from expr_pca.core import blocks
from expr_pca.core.correction import combat_seq as model
from expr_pca.core.correction.removal import lone_levels
from expr_pca.core.types import Ints, Matrix
from expr_pca.core.values import recognise
from expr_pca.messages import InputError, for_reader, listing, option
from expr_pca.study import correcting, slots
from expr_pca.study.columns import Columns
from expr_pca.study.matrix import check_anndata, in_memory, matrix

#: No gene has this many reads, and whole numbers far beyond it are not exact in floating point.
_MAX_COUNT = 1e11


def combat_seq(
    adata: AnnData,
    batch: Columns,
    *,
    keep: Columns,
    layer: str | None = None,
    key_added: str = "corrected",
    copy: bool = False,
) -> AnnData | None:
    """Adjust counts for batch by ComBat-seq, giving whole counts.

    A gene is left as it is, and listed, if a batch has no reads of it or if its few reads leave the batch effect
    undetermined. Go on with ``ep.pp.normalize(adata, layer=key_added)``. The result is for plots and clustering: to
    test genes, put the batch in the model of the uncorrected data.

    Parameters
    ----------
    batch
        The batch column. Each batch needs at least 2 samples.
    keep
        The column(s) whose effects are protected. With None, whatever biology differs between batches goes too.
    layer
        Where the counts are. By default `layers["counts"]` if `normalize` has left it, and otherwise `X`.
    key_added
        The name of the new layer.
    copy
        Return a changed copy and leave `adata` alone.

    Notes
    -----
    Writes `layers[key_added]` and its origin, and `var[key_added + "_unadjusted"]`.
    """
    check_anndata(adata)
    layer = slots.COUNTS if layer is None and slots.COUNTS in adata.layers else layer
    counts = in_memory(matrix(adata, layer), "ComBat-seq")
    correcting.check_layers(adata, layer, key_added)
    rounded = _check_counts(adata, counts, layer)
    removal = correcting.removal_of_one(adata, batch, keep, "ComBat-seq")
    if lone := lone_levels(removal.remove[0]):
        raise InputError(
            f"ComBat-seq needs 2 samples in each batch, and {listing(lone)} of {removal.remove[0].name!r} holds one. "
            f"Leave such samples out ({option('exclude')}), or use {correcting.linear_method()}."
        )
    counts = blocks.sliceable(counts)
    sizes = model.library_sizes(counts, removal)
    if (empty := sizes == 0).any():
        raise InputError(
            f"There are no reads for {listing(adata.obs_names[empty])} in any gene that all batches have seen. "
            f"Leave such samples out ({option('exclude')})."
        )
    adjusted, left = model.learn(counts, removal, sizes).apply(counts, removal.design, sizes)
    notes = correcting.imbalance(removal)
    if rounded:
        notes.append("Estimated counts were rounded to whole numbers.")
    return correcting.store(
        adata,
        key_added,
        adjusted,
        correcting.origin_of(adata, "combat-seq", removal, batch, layer, values="counts"),
        left,
        "with too few reads in some batch to estimate its effect",
        notes=notes,
        copy=copy,
    )


def _check_counts(adata: AnnData, x: Matrix, layer: str | None) -> bool:
    """Refuse what is not counts, and say whether any is fractional."""

    def faults(tile: blocks.Tile) -> tuple[Ints, Ints]:
        y = tile.values
        return (~((y >= 0) & (y < _MAX_COUNT))).sum(axis=1), (y != np.rint(y)).sum(axis=1)

    invalid, fractional = blocks.per_sample(faults, x)
    declared = layer == slots.COUNTS or (layer is None and _read_as_counts(adata))
    combat = for_reader(python="ep.pp.combat", terminal="--method combat")
    if fractional.sum() > invalid.sum() and not declared and recognise(x) != "counts":
        raise InputError(
            f"ComBat-seq needs counts, and {'the matrix' if layer is None else f'layer {layer!r}'} does not look like "
            f"them. For other values use {combat}. If they are estimated counts, say so first: "
            + for_reader(python='ep.pp.normalize(adata, values="counts").', terminal="--values counts.")
        )
    if invalid.any():
        raise InputError(
            f"ComBat-seq needs counts, but some values in {listing(adata.obs_names[invalid > 0])} are negative, "
            f"missing or impossibly large. Remove those genes, or use {combat} on log values."
        )
    return bool(fractional.any())


def _read_as_counts(adata: AnnData) -> bool:
    return (slots.record(adata, "read") or {}).get("values") == "counts" and not slots.record(adata, "normalize")
