"""Tell a QR code from its reflection. Both readers decode either, and neither says which it was.

A mirror image is the code transposed, which turns its two copies of the format word back to front
(ISO/IEC 18004, format information).
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Points

_SIZES = range(21, 61, 4)
"""Modules a side of versions 1 to 10, which hold any label."""
_FINDER = np.where(np.abs(np.mgrid[-3:4, -3:4]).max(axis=0) == 2, -1.0, 1.0)
_FINDER -= _FINDER.mean()

# (row, column) of bits 0 to 14, in each copy. Negative indices count from the far side.
_FORMAT_ROWS, _FORMAT_COLUMNS = np.array(
    [(row, 8) for row in (0, 1, 2, 3, 4, 5, 7, 8)]
    + [(8, column) for column in (7, 5, 4, 3, 2, 1, 0)]
    + [(8, column) for column in range(-1, -9, -1)]
    + [(row, 8) for row in range(-7, 0)]
).T


def _format_word(data: int) -> list[int]:
    """The BCH(15, 5) word, masked, as -1 for a light module and 1 for a dark one."""
    remainder = data
    for _ in range(10):
        remainder = (remainder << 1) ^ (0x537 if remainder >> 9 else 0)
    word = (data << 10 | remainder) ^ 0x5412
    return [1 if word >> bit & 1 else -1 for bit in range(15)]


_FORMAT_WORDS = np.array([_format_word(data) * 2 for data in range(32)])


def is_mirrored(grey: NDArray[np.uint8], corners: Points) -> bool:
    """Whether the code with these four corners, in order round it, is a mirror image."""
    clockwise = corners if cv2.contourArea(np.float32(corners), oriented=True) > 0 else corners[::-1]
    grids = (_darkness(grey, clockwise, size) for size in _SIZES)
    upright = max((np.rot90(grid, turns) for grid in grids for turns in range(4)), key=_finder_match)
    straight, mirrored = (
        (_FORMAT_WORDS @ (bits - bits.mean())).max()
        for bits in (upright[_FORMAT_ROWS, _FORMAT_COLUMNS], upright[_FORMAT_COLUMNS, _FORMAT_ROWS])
    )
    return bool(mirrored > straight)


def _darkness(grey: NDArray[np.uint8], corners: Points, size: int) -> NDArray[np.float64]:
    square = np.array([(0, 0), (size, 0), (size, size), (0, size)], np.float32) - 0.5
    grid = cv2.warpPerspective(grey, cv2.getPerspectiveTransform(np.float32(corners), square), (size, size))
    darkness: NDArray[np.float64] = grid.mean() - grid
    return darkness


def _finder_match(grid: NDArray[np.float64]) -> float:
    return float(((grid[:7, :7] + grid[:7, -7:] + grid[-7:, :7]) * _FINDER).sum())
