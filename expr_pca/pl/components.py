"""The components that a plot shows."""

from collections.abc import Callable, Sequence

from anndata import AnnData

from expr_pca.messages import InputError, counted
from expr_pca.study import slots
from expr_pca.study.matrix import check_anndata
from expr_pca.study.options import whole_number
from expr_pca.study.pca import StudyPca, current_pca, stored_pca
from expr_pca.study.sharing import sharing


def shown_pca(adata: AnnData, layer: str | None, n_comps: int) -> StudyPca:
    """The PCA of the layer asked for, or else of the one that the stored PCA is of."""
    check_anndata(adata)
    with sharing(adata):
        shown = stored_pca(adata).layer if layer is None and slots.PCA in adata.uns else layer
        return current_pca(adata, shown, n_comps)


def components(pca_with: Callable[[int], StudyPca], pcs: Sequence[int], most: int = 2) -> tuple[StudyPca, list[int]]:
    """A PCA with enough components, and the positions in it of those numbered `pcs` (from 1)."""
    if not isinstance(pcs, list | tuple | range) or not min(2, most) <= len(pcs) <= most:
        wanted = "two component numbers" if most == 2 else f"2 to {most} component numbers"
        raise InputError(f"pcs must be {wanted}, such as (1, 2), not {pcs!r}.")
    numbers = [whole_number("A component's number", pc, 1, why="PC1 is 1") for pc in pcs]
    pca = pca_with(max(numbers))
    if max(numbers) > pca.n_comps:
        raise InputError(f"There is no PC{max(numbers)}: the data has {counted(pca.n_comps, 'component')}.")
    return pca, [number - 1 for number in numbers]


def axis_label(pca: StudyPca, position: int) -> str:
    return f"PC{position + 1} ({pca.ratio[position]:.1%})"
