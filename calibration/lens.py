"""A camera's lens: OpenCV's pinhole model with radial and tangential distortion (Brown 1966)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from chamberctl.calibration.arrays import Points
from chamberctl.models.errors import ChamberError

COEFFICIENTS = 8
"""k1, k2, p1, p2, k3, k4, k5, k6: OpenCV's order, up to its rational model."""

USUAL_FOCAL = 0.8
"""Focal length over the photo's long side where none is known: 18 mm on APS-C, or a Raspberry Pi camera."""

WIDEST_RAY = 4.0
"""Tangent of the widest angle modelled (76 degrees off the axis)."""

FLATTEST_SLOPE = 0.15
"""A fitted polynomial folds back somewhere. It is trusted until it squeezes the picture this much."""

TANGENTIAL_ROUNDS = 5
"""Tangential terms are small, so each round of undoing them gains about two digits."""

FURTHEST_CENTRE = 0.12
"""Share of a side by which the optical centre may miss the middle; further, it was for another resolution."""

SHAPE_TOLERANCE = 0.005
"""A resized photo's sides are rounded to whole pixels; a greater change of shape is a crop."""


@dataclass(frozen=True)
class Lens:
    """Maps rays, as (x/z, y/z), to pixels of a photo of `size` (width, height) and back."""

    size: tuple[int, int]
    focal_px: tuple[float, float]
    centre: tuple[float, float]
    distortion: tuple[float, ...] = ()
    source: str = "none"

    @classmethod
    def ideal(cls, size: tuple[int, int]) -> Self:
        """A lens with no distortion and a usual focal length."""
        focal = USUAL_FOCAL * max(size)
        return cls(size, (focal, focal), ((size[0] - 1) / 2, (size[1] - 1) / 2))

    @classmethod
    def from_opencv(cls, size: tuple[int, int], matrix: Points, distortion: Points, source: str) -> Self:
        """From a camera matrix and distortion coefficients, refusing what cannot be this photo's lens."""
        (fx, _, cx), (_, fy, cy), _ = matrix.tolist()
        terms = distortion.ravel().tolist()
        if not (np.isfinite([fx, fy, cx, cy, *terms]).all() and min(fx, fy, *size) > 0):
            raise ChamberError(
                "The lens's numbers must be finite, and its focal length above zero. Check them."
            )
        if any(terms[COEFFICIENTS:]):
            raise ChamberError(
                f"The lens has over {COEFFICIENTS} distortion coefficients. "
                "Calibrate it without the thin-prism and tilted-sensor models."
            )
        off_centre = max(abs(cx / size[0] - 0.5), abs(cy / size[1] - 0.5))
        if (
            off_centre > FURTHEST_CENTRE
            or min(fx, fy) < max(size) / 2 / WIDEST_RAY
            or not 0.9 < fx / fy < 1.1
        ):
            raise ChamberError(
                f"A lens with focal lengths {fx:g}, {fy:g} and centre {cx:g}, {cy:g} does not suit a "
                f"{size[0]}x{size[1]} photo. Give all four in pixels of a photo of that size."
            )
        return cls(size, (fx, fy), (cx, cy), tuple(terms[:COEFFICIENTS]), source)

    def resized(self, size: tuple[int, int]) -> Self:
        """The same lens for the same view stored at another resolution."""
        x, y = size[0] / self.size[0], size[1] / self.size[1]
        if abs(x / y - 1) > SHAPE_TOLERANCE + 1 / min(size):
            raise ChamberError(
                f"The lens was measured on {self.size[0]}x{self.size[1]} photos, but this photo is "
                f"{size[0]}x{size[1]}, another shape. Measure the lens with the camera set as it is now."
            )
        return replace(
            self,
            size=size,
            focal_px=(self.focal_px[0] * x, self.focal_px[1] * y),
            centre=((self.centre[0] + 0.5) * x - 0.5, (self.centre[1] + 0.5) * y - 0.5),
        )

    def to_pixels(self, rays: Points) -> Points:
        radius = np.minimum(np.hypot(rays[..., 0], rays[..., 1]), self._profile[0][-1])
        bent = rays * self._gain(radius)[..., None] + self._tangential(rays)
        return np.asarray(bent * self.focal_px + self.centre)

    def to_rays(self, pixels: Points) -> Points:
        bent = (np.asarray(pixels, dtype=np.float64) - self.centre) / self.focal_px
        rays = self._unbend(bent)
        for _ in range(TANGENTIAL_ROUNDS if any(self.distortion[2:4]) else 0):
            rays = self._unbend(bent - self._tangential(rays))
        return rays

    def to_dict(self) -> dict[str, Any]:
        return {
            "size": list(self.size),
            "focal_px": list(self.focal_px),
            "centre": list(self.centre),
            "distortion": list(self.distortion),
            "source": self.source,
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(
            tuple(data["size"]),
            tuple(data["focal_px"]),
            tuple(data["centre"]),
            tuple(data["distortion"]),
            data["source"],
        )

    @property
    def _coefficients(self) -> tuple[float, ...]:
        return self.distortion + (0.0,) * (COEFFICIENTS - len(self.distortion))

    def _gain(self, radius: Points) -> Points:
        k1, k2, _, _, k3, k4, k5, k6 = self._coefficients
        r2 = radius * radius
        return (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))

    def _tangential(self, rays: Points) -> Points:
        p1, p2 = self._coefficients[2:4]
        x, y = rays[..., 0], rays[..., 1]
        r2 = x * x + y * y
        return np.stack([2 * p1 * x * y + p2 * (r2 + 2 * x * x), p1 * (r2 + 2 * y * y) + 2 * p2 * x * y], -1)

    @cached_property
    def _profile(self) -> tuple[Points, Points]:
        """Ray radii and their bent radii, as far out as the model is trusted; the gain is held beyond."""
        radii = np.linspace(0, WIDEST_RAY, 4001)
        bent = radii * self._gain(radii)
        folded = np.flatnonzero(np.diff(bent) < FLATTEST_SLOPE * radii[1])
        end = folded[0] + 1 if len(folded) else len(radii)
        return radii[:end], bent[:end]

    def _unbend(self, bent: Points) -> Points:
        radii, bent_radii = self._profile
        radius = np.interp(np.hypot(bent[..., 0], bent[..., 1]), bent_radii, radii)
        return bent / self._gain(radius)[..., None]
