"""What segmentation finds in one pot."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Plant:
    """The foliage that belongs to one pot, at the resolution of the image it was found in."""

    origin: tuple[int, int]
    """(x, y) of the top left pixel of `leaves` in that image."""
    leaves: NDArray[np.uint8]
    """0 for background, 1..n for leaves; cut to the plant's bounding box."""
    leaf_count: int
    leaf_count_sd: float
    plant_count: int = 1
    flags: tuple[str, ...] = ()

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and columns of the image that `leaves` covers."""
        (x, y), (height, width) = self.origin, self.leaves.shape
        return slice(y, y + height), slice(x, x + width)

    @property
    def hull(self) -> NDArray[np.int32]:
        """The (x, y) corners of the foliage's convex hull, in that image."""
        outlines, _ = cv2.findContours(
            self.leaves, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=self.origin
        )
        corners: NDArray[np.int32] = cv2.convexHull(np.concatenate(outlines)).reshape(-1, 2)
        return corners
