"""The plane of the trays: the photo with lens distortion and camera tilt taken out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image, Points
from chamberctl.calibration.lens import Lens
from chamberctl.models.errors import ChamberError

MAP_STEP = 16
"""The map from plane to photo is kept at every 16th pixel; between those it is straight to 0.05 px."""

STRIP_STEPS = 8
"""Map rows expanded at a time: a strip of 128 plane rows needs 6 MB where the whole map needs 150."""

FAR_OUTSIDE = 30_000
"""Pixels. OpenCV's remap can crash on positions beyond 16 bits."""

HORIZON = 1e-6
"""Points at or behind the horizon are sent far outside the picture."""


def project(homography: NDArray[np.float64], points: Points) -> Points:
    mapped = np.asarray(points, dtype=np.float64) @ homography[:, :2].T + homography[:, 2]
    return np.asarray(mapped[..., :2] / np.maximum(mapped[..., 2:], HORIZON))


def densify(nodes: NDArray[np.float32], step: int) -> NDArray[np.float32]:
    """Interpolate one of `Geometry.map_nodes` to `step` values a block, from the plane's corner on."""
    return np.asarray(cv2.resize(nodes, None, fx=step, fy=step, interpolation=cv2.INTER_LINEAR)[step:, step:])


@dataclass(frozen=True)
class Geometry:
    """How a photo maps to the plane, where a millimetre is the same number of pixels everywhere.

    `pitch_px` is the mean of two distances in the plane, from a pot's centre to the next in its row and
    to the next in its column. `aspect` is the first over the second: pots are not forced to be square.
    `homography` holds the nine numbers, row by row, that take the lens's rays to plane pixels.
    """

    photo_size: tuple[int, int]
    lens: Lens
    plane_size: tuple[int, int]
    pitch_px: float
    homography: tuple[float, ...]
    aspect: float = 1.0

    def to_plane(self, points: Points) -> Points:
        return project(self._matrix, self.lens.to_rays(points))

    def to_photo(self, points: Points) -> Points:
        return self.lens.to_pixels(project(np.asarray(np.linalg.inv(self._matrix)), points))

    def in_photo(self, points: Points) -> NDArray[np.bool_]:
        """Which points of the plane the photo shows."""
        pixels = self.to_photo(points) + 0.5
        return np.asarray(((pixels >= 0) & (pixels <= self.photo_size)).all(axis=-1))

    def rectify(self, photo: Image) -> Image:
        """The plane image; black where the photo does not reach."""
        if photo.shape[1::-1] != self.photo_size:
            raise ChamberError(
                f"The photo is {photo.shape[1]}x{photo.shape[0]}, but the calibration is for "
                f"{self.photo_size[0]}x{self.photo_size[1]}. Set the camera back, or calibrate again."
            )
        width, height = self.plane_size
        plane = np.empty((height, width, *photo.shape[2:]), np.uint8)
        for top in range(0, height, MAP_STEP * STRIP_STEPS):
            strip = plane[top : top + MAP_STEP * STRIP_STEPS]
            x, y = (
                densify(nodes[top // MAP_STEP :][: STRIP_STEPS + 2], MAP_STEP)[: len(strip), :width]
                for nodes in self._nodes
            )
            # Maps in thirty-seconds of a pixel take half the time of floats, converting included.
            cv2.remap(photo, *cv2.convertMaps(x, y, cv2.CV_16SC2), cv2.INTER_LINEAR, strip)
        return plane

    def map_nodes(self, step: int) -> NDArray[np.float32]:
        """Photo x and y (the first axis) of the middles of the plane's blocks, and one more all round."""
        x, y = ((np.arange(-1, side // step + 2) + 0.5) * step - 0.5 for side in self.plane_size)
        pixels = np.moveaxis(self.to_photo(np.stack(np.meshgrid(x, y), axis=-1)), -1, 0)
        return np.ascontiguousarray(np.clip(pixels, -FAR_OUTSIDE, FAR_OUTSIDE), np.float32)

    def to_dict(self) -> dict[str, Any]:
        return {
            "photo_size": list(self.photo_size),
            "lens": self.lens.to_dict(),
            "plane_size": list(self.plane_size),
            "pitch_px": self.pitch_px,
            "homography": list(self.homography),
            "aspect": self.aspect,
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(
            tuple(data["photo_size"]),
            Lens.from_dict(data["lens"]),
            tuple(data["plane_size"]),
            data["pitch_px"],
            tuple(data["homography"]),
            data["aspect"],
        )

    @property
    def _matrix(self) -> NDArray[np.float64]:
        return np.reshape(self.homography, (3, 3))

    @cached_property
    def _nodes(self) -> NDArray[np.float32]:
        return self.map_nodes(MAP_STEP)
