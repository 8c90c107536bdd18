"""Array types."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
#: Samples × genes, of any real dtype and memory order: a NumPy array, a SciPy sparse matrix or a Dask array.
Matrix: TypeAlias = Any
