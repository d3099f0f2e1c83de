"""A photo or a plane resampled so that its pots are PITCH pixels apart, in straight rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chamberctl.calibration.arrays import Image, Points
from chamberctl.calibration.geometry import Geometry, densify
from chamberctl.calibration.lattice_cues import FINE, PITCH, Cues, read_cues

MASK_STEP = 4
"""Cue pixels between the points at which the photo's outline is worked out."""


@dataclass(frozen=True)
class Level:
    """The cues of a picture whose own geometry, at FINE * PITCH pixels a pot, is `geometry`."""

    geometry: Geometry
    cues: Cues

    @classmethod
    def of_photo(cls, small: Image, geometry: Geometry) -> Self:
        """`small` is the photo at any resolution."""
        size = (small.shape[1], small.shape[0])
        return cls.of_plane(
            replace(geometry, photo_size=size, lens=geometry.lens.resized(size)).rectify(small), geometry
        )

    @classmethod
    def of_plane(cls, fine: Image, geometry: Geometry) -> Self:
        height, width = (side // FINE for side in fine.shape[:2])
        x, y = (
            densify(nodes, MASK_STEP)[:height, :width] + 0.5 for nodes in geometry.map_nodes(MASK_STEP * FINE)
        )
        seen = (x >= 0) & (y >= 0) & (x <= geometry.photo_size[0]) & (y <= geometry.photo_size[1])
        return cls(geometry, read_cues(fine, seen))

    def to_photo(self, points: Points) -> Points:
        return self.geometry.to_photo((points + 0.5) * FINE - 0.5)

    def from_photo(self, pixels: Points) -> Points:
        return (self.geometry.to_plane(pixels) + 0.5) / FINE - 0.5


def carried(geometry: Geometry, affine: Points, size: tuple[int, int]) -> Geometry:
    """The geometry of a picture with FINE * PITCH pixels a pot, made from this plane by a 2x3 matrix."""
    homography = np.vstack([affine, [0, 0, 1]]) @ np.reshape(geometry.homography, (3, 3))
    return replace(
        geometry, plane_size=size, pitch_px=FINE * PITCH, homography=tuple(homography.ravel().tolist())
    )
