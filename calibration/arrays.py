"""Names for the arrays that pass between stages."""

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
"""RGB pixels as stored, height x width x 3. EXIF rotation is never applied."""

Points = NDArray[np.float64]
"""(x, y) along the last axis. A pixel's centre has whole-number coordinates."""
