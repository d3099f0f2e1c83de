"""A small picture of one cell, the same size whatever the camera."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image, Points

PITCH = 48
"""Pixels of a view to a pot pitch."""
SIZE = 67
"""Pixels a side: the cell, and room for its centre being a fifth of a pitch out."""

MIDDLE = slice(SIZE // 2 - PITCH // 3, SIZE // 2 + PITCH // 3 + 1)
_PALE_SHARE = 0.75
"""Of the white level: above a label's blue holder, and below a code blurred to grey."""


def cell_view(plane: Image, centre: Points, axes: Points) -> Image:
    """The cell, square on. The rows of `axes` are the steps to the next column and the next row."""
    samples = 2 if np.linalg.norm(axes[0]) > 1.5 * PITCH else 1
    step = axes.T / (PITCH * samples)
    to_plane = np.column_stack([step, centre - step.sum(axis=1) * (SIZE * samples - 1) / 2])
    large = cv2.warpAffine(
        plane, to_plane, (SIZE * samples,) * 2, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    )
    view: Image = cv2.resize(large, (SIZE, SIZE), interpolation=cv2.INTER_AREA)
    return view


@dataclass(frozen=True, eq=False)
class PaleShape:
    """The palest thing in the middle of a view: paper, a fogged lid, or just the lighter soil."""

    view: Image
    white: float
    """Its paleness, 0..255."""
    hull: NDArray[np.int32]

    @cached_property
    def _inside(self) -> NDArray[np.uint8]:
        inside: NDArray[np.uint8] = cv2.fillConvexPoly(np.zeros((SIZE, SIZE), np.uint8), self.hull, 1)
        return inside

    @property
    def surround(self) -> float:
        """The paleness just outside it, as a share of `white`."""
        around = cv2.dilate(self._inside, np.ones((9, 9), np.uint8)) > cv2.dilate(self._inside, None)
        return float(_level(paleness(self.view)[around], 0.5)) / self.white if around.any() else 1

    @property
    def body(self) -> float:
        """Its mean paleness, as a share of `white`. Low for a white pot round dark soil."""
        return float(cv2.mean(paleness(self.view), self._inside)[0]) / self.white

    @property
    def grain(self) -> float:
        """How far its palest pixels stand out: paper has one flat white, soil has specks."""
        pale = paleness(self.view)[self._inside > 0]
        return float(_level(pale, 0.97) - _level(pale, 0.75)) / self.white

    @cached_property
    def colours(self) -> NDArray[np.float64]:
        """Its pixels as shares of its palest parts' colour, which takes the light's cast out: 3 x n."""
        pixels = self.view[self._inside > 0]
        return np.ascontiguousarray((pixels / _level(pixels, 0.9).clip(min=1)).T)

    @property
    def tint(self) -> float:
        """How far its median pixel is from grey."""
        return float(_level(np.ptp(self.colours, axis=0), 0.5))

    @property
    def area(self) -> float:
        """Of the hull, in pitches squared."""
        return float(cv2.contourArea(self.hull)) / PITCH**2

    @property
    def radius(self) -> float:
        """Of the smallest circle round it, in pitches."""
        return float(cv2.minEnclosingCircle(self.hull)[1]) / PITCH

    @property
    def roundness(self) -> float:
        """The share of that circle that it fills: 0.64 for a square, over 0.9 for a disc."""
        return self.area / (np.pi * self.radius**2)


def paleness(view: Image) -> NDArray[np.uint8]:
    """The darkest channel: high for white and grey, low for leaves, soil and coloured plastic."""
    red, green, blue = cv2.split(view)
    darkest: NDArray[np.uint8] = cv2.min(cv2.min(red, green), blue)
    return darkest


def white_level(view: Image) -> float:
    """The paleness that a tenth of the middle of the cell exceeds."""
    return max(1.0, float(_level(paleness(view[MIDDLE, MIDDLE]).ravel(), 0.9)))


def pale_shape(view: Image) -> PaleShape | None:
    pale, white = paleness(view), white_level(view)
    # Closing bridges print and droplets; opening, after the holes are filled, cuts off stalks and rims.
    mask = cv2.morphologyEx(np.uint8(pale > _PALE_SHARE * white), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    cv2.drawContours(mask, _outlines(mask), -1, 1, cv2.FILLED)
    outlines = _outlines(cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8), borderValue=0))
    if not outlines:
        return None
    hull = cv2.convexHull(max(outlines, key=lambda one: cv2.pointPolygonTest(one, (SIZE // 2,) * 2, True)))
    return PaleShape(view, white, hull)


def _level(values: NDArray[np.generic], share: float) -> NDArray[np.float64]:
    """A quantile along the first axis, ten times quicker than numpy's on so few values."""
    level: NDArray[np.float64] = np.sort(values.astype(np.float64), axis=0)[int(share * len(values))]
    return level


def _outlines(mask: NDArray[np.uint8]) -> list[NDArray[np.int32]]:
    return list(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
