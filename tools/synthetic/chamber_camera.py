"""The camera above the shelf, and the lamps."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.tools.synthetic.texture import Field

Points = NDArray[np.float64]

FOCAL_SHARE = 0.8
"""Focal length over the photo's long side: 18 mm on an APS-C sensor."""
_MAP_STEP = 8
_FARTHEST = 5
"""Camera heights. A view that reaches farther would need a canvas too large to draw."""
_GAMMA = 2.2
_GRAIN_SHEET = 211
"""Noise repeats after this many pixels, which is ten times quicker than drawing it all."""
_CROSSTALK = 0.06
"""Share of each colour that the sensor's other two channels pick up."""
_VIGNETTE = 0.25
"""Light lost in the corners."""


@dataclass(frozen=True)
class Camera:
    """Looks at the shelf, whose points are in millimetres from its middle, y towards the door."""

    size: tuple[int, int]
    focal_px: float
    height_mm: float
    k1: float
    rotation_deg: tuple[float, float, float]
    aim_mm: tuple[float, float]
    """The point of the shelf in the middle of the photo."""

    @property
    def centre(self) -> tuple[float, float]:
        return (self.size[0] - 1) / 2, (self.size[1] - 1) / 2

    @property
    def shelf_to_rays(self) -> Points:
        """The homography from the shelf to undistorted (x/z, y/z)."""
        axes = cv2.Rodrigues(np.radians(self.rotation_deg))[0][:, :2]
        return np.column_stack([axes, np.array([0, 0, self.height_mm]) - axes @ self.aim_mm])

    def to_photo(self, shelf_mm: Points) -> Points:
        rays = cv2.perspectiveTransform(shelf_mm.reshape(1, -1, 2), self.shelf_to_rays).reshape(
            shelf_mm.shape
        )
        bent = rays * self._gain(rays)
        return np.asarray(bent * self.focal_px + self.centre)

    def shelf_map(self) -> Field:
        """For each pixel of the photo, the point of the shelf that it shows."""
        x, y = ((np.arange(-1, side // _MAP_STEP + 2) + 0.5) * _MAP_STEP - 0.5 for side in self.size)
        rays = bent = (np.stack(np.meshgrid(x, y), axis=-1) - self.centre) / self.focal_px
        for _ in range(12):  # Each round gains most of a digit at any usual distortion.
            rays = bent / self._gain(rays)
        nodes = cv2.perspectiveTransform(rays, np.linalg.inv(self.shelf_to_rays)).astype(np.float32)
        if np.abs(nodes).max() > _FARTHEST * self.height_mm:
            raise ValueError("the camera is tilted so far that it sees the horizon")
        dense = cv2.resize(nodes, None, fx=_MAP_STEP, fy=_MAP_STEP, interpolation=cv2.INTER_LINEAR)
        return np.ascontiguousarray(dense[_MAP_STEP:, _MAP_STEP:][: self.size[1], : self.size[0]])

    def _gain(self, rays: Points) -> Points:
        """Barrel distortion would fold the picture back where this falls to two thirds, so it stops there."""
        return np.asarray(np.maximum(1 + self.k1 * (rays**2).sum(axis=-1, keepdims=True), 2 / 3))


def expose(
    view: NDArray[np.uint8], cast: tuple[float, float, float], noise_sd: float, rng: np.random.Generator
) -> NDArray[np.uint8]:
    """The view under coloured lamps that vary a little between frames, through a lens and a sensor."""
    linear = cv2.LUT(view, (np.arange(256, dtype=np.float32) / 255) ** _GAMMA)
    gains = np.array(cast) * np.exp(rng.normal(-0.15, 0.05) + rng.normal(0, 0.015, 3))
    sensor = np.eye(3) * (1 - 3 * _CROSSTALK) + _CROSSTALK
    linear = cv2.GaussianBlur(cv2.transform(linear, gains[:, None] * sensor), (3, 3), 0.4)
    height, width = view.shape[:2]
    x, y = (np.arange(side, dtype=np.float32) - side / 2 for side in (width, height))
    light = 1 - _VIGNETTE * (x**2 + y[:, None] ** 2) / (math.hypot(width, height) / 2) ** 2
    linear *= cv2.merge([light] * 3)
    encoded = cv2.pow(linear, 1 / _GAMMA)
    sheet = rng.standard_normal((_GRAIN_SHEET, _GRAIN_SHEET, 3), np.float32)
    grain = cv2.copyMakeBorder(sheet, 0, height, 0, width, cv2.BORDER_WRAP)[:height, :width]
    photo: NDArray[np.uint8] = cv2.addWeighted(encoded, 255, grain, noise_sd, 0, dtype=cv2.CV_8U)
    return photo
