"""What the steps of one job work out from a matrix, kept so that each is worked out once."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from anndata import AnnData

from expr_pca.core.types import Floats, Matrix
from expr_pca.study.matrix import matrix


@dataclass
class Known:
    """What has been worked out from one matrix."""

    x: Matrix
    gram: Floats | None = None
    #: A PCA that was needed, and not stored.
    unstored: Any = None
    #: The uns["pca"] last found to belong to the matrix, and the PCA read from it.
    checked: tuple[Any, Any] | None = None


@dataclass
class _Shared:
    adata: AnnData
    layers: dict[str | None, Known] = field(default_factory=dict)


_shared: ContextVar[_Shared | None] = ContextVar("shared", default=None)


@contextmanager
def sharing(adata: AnnData) -> Iterator[None]:
    """Inside, no matrix of `adata` is edited in place, so each is checked, decomposed and squared only once."""
    current = _shared.get()
    token = _shared.set(current if current and current.adata is adata else _Shared(adata))
    try:
        yield
    finally:
        _shared.reset(token)


def known_of(adata: AnnData, layer: str | None) -> Known:
    """The shared notes on a matrix; outside `sharing`, blank ones that nobody keeps."""
    x, shared = matrix(adata, layer), _shared.get()
    if shared is None or shared.adata is not adata:
        return Known(x)
    if layer not in shared.layers or shared.layers[layer].x is not x:
        shared.layers[layer] = Known(x)
    return shared.layers[layer]
