"""Load the libraries as cheaply as a command can: that is most of a small run."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_NEVER_LAZY = (".tsv", ".csv", ".txt", ".gz", ".gct", ".xlsx", ".rds", ".rda")


@contextmanager
def quick_imports(matrix: Path) -> Iterator[None]:
    """Import without the garbage collector scanning what is built, and without anndata's optional extras.

    anndata imports xarray and Dask wherever they are installed. No command gives it an xarray, and only an .h5ad or
    .zarr becomes a Dask array. Both can still be imported afterwards, as the reader of R files does with xarray.
    """
    unused = ["xarray", "dask"] if matrix.suffix.lower() in _NEVER_LAZY else ["xarray"]
    hidden = [name for name in unused if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None means "not installed"
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        for name in hidden:
            del sys.modules[name]
