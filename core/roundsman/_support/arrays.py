"""Array types. Shapes are given as N stops, K territories, D features and L limits."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
TextArray = NDArray[np.object_]
Point = tuple[float, float]
