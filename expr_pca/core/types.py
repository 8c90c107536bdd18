"""Array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.intp]
type Mask = NDArray[np.bool_]
#: Samples × genes, of any real dtype and memory order: a NumPy array, a SciPy sparse matrix or a Dask array.
type Matrix = Any
