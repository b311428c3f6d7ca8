"""Names for the array types that pass between layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
# `adjacency[i, j]` always means i → j.
Adjacency = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
