"""The shelf, and the flat things that lie on it: labels and the colour card."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
import segno
from numpy.typing import NDArray

from chamberctl.tools.synthetic.chamber_camera import Points
from chamberctl.tools.synthetic.texture import Field, blend, noise

Picture = NDArray[np.uint8]

CARD_SRGB = np.array(
    [
        [(115, 82, 68), (194, 150, 130), (98, 122, 157), (87, 108, 67), (133, 128, 177), (103, 189, 170)],
        [(214, 126, 44), (80, 91, 166), (193, 90, 99), (94, 60, 108), (157, 188, 64), (224, 163, 46)],
        [(56, 61, 150), (70, 148, 73), (175, 54, 60), (231, 199, 31), (187, 86, 149), (8, 133, 161)],
        [(243, 243, 242), (200, 200, 200), (160, 160, 160), (122, 122, 121), (85, 85, 85), (52, 52, 52)],
    ],
    np.uint8,
)
"""X-Rite's nominal values. Like any real card's, they differ a little from the measured averages."""
CARD_PATCH_MM = 11.2
"""A CameraTrax 2 x 3 inch card, which has no gaps between its patches."""
_CARD_BORDER = 0.25
CARD_PATCHES_WIDE = 6 + 2 * _CARD_BORDER
_HOLDER_BLUE = (45, 115, 200)
_WALL, _REFLECTED = (205, 207, 205), 0.16


@dataclass(frozen=True)
class Canvas:
    """The shelf seen squarely from above."""

    rgb: Field
    corner_mm: Points
    """Where the top left pixel's centre lies."""
    px_per_mm: float

    def at(self, shelf_mm: Points) -> tuple[float, float]:
        x, y = (shelf_mm - self.corner_mm) * self.px_per_mm
        return float(x), float(y)

    def lay(self, picture: Picture, centre_mm: Points, width_mm: float, angle_deg: float) -> None:
        """Put a flat picture down, turned clockwise about its middle."""
        scale = width_mm * self.px_per_mm / picture.shape[1]
        if scale < 0.9:
            picture = cv2.GaussianBlur(picture, (0, 0), 0.3 / scale)
        middle = (np.array(picture.shape[1::-1]) - 1) / 2
        matrix = cv2.getRotationMatrix2D(middle, -angle_deg, scale)
        reach = np.abs(matrix[:, :2]) @ middle + 2
        centre, limit = np.array(self.at(centre_mm)), self.rgb.shape[1::-1]
        low, high = (np.clip(centre + sign * reach, 0, limit).astype(int) for sign in (-1, 1))
        if (high > low).all():
            matrix[:, 2] += centre - middle - low
            paint = cv2.warpAffine(picture, matrix, high - low, borderMode=cv2.BORDER_REPLICATE)
            alpha = cv2.warpAffine(np.ones(picture.shape[:2], np.float32), matrix, high - low)
            blend(self.rgb[low[1] : high[1], low[0] : high[0]], paint, alpha)


def draw_room(canvas: Canvas, half_mm: Points, rng: np.random.Generator) -> None:
    """White walls round a wire shelf that reaches `half_mm` either way from the middle."""
    shape = canvas.rgb.shape
    canvas.rgb[:] = cv2.merge([(1 + 0.03 * noise(rng, shape, 300 * canvas.px_per_mm)) * c for c in _WALL])
    (left, top), (right, bottom) = (np.maximum(canvas.at(sign * half_mm), 0).astype(int) for sign in (-1, 1))
    shelf = canvas.rgb[top:bottom, left:right]
    x_mm = (np.arange(shelf.shape[1]) + left) / canvas.px_per_mm + canvas.corner_mm[0]
    wires = np.clip(6 * np.cos(x_mm * (2 * math.pi / 22)) - 4.6, 0, 1).astype(np.float32)
    shelf[:] = (34 + 85 * wires)[:, None]


def reflect_in_back_wall(canvas: Canvas, half_mm: Points) -> None:
    """The glossy wall shows the back row faintly, labels included."""
    foot = int(canvas.at(-half_mm)[1])
    depth = min(foot, len(canvas.rgb) - foot)
    if depth > 0:
        mirrored = cv2.GaussianBlur(canvas.rgb[foot : foot + depth][::-1], (0, 0), 0.4 * canvas.px_per_mm)
        wall = canvas.rgb[foot - depth : foot]
        wall += _REFLECTED * (mirrored - wall)


@lru_cache(maxsize=32)
def label_picture(text: str) -> Picture:
    """A QR code and its text on white paper, on a blue holder."""
    side, paper, code_side = 400, 24, 264
    picture = np.full((side, side, 3), _HOLDER_BLUE, np.uint8)
    picture[paper:-paper, paper:-paper] = 240
    modules = np.array(segno.make_qr(text, error="m", encoding="utf-8").matrix, np.uint8)
    code = cv2.resize(240 - 215 * modules, (code_side, code_side), interpolation=cv2.INTER_NEAREST_EXACT)
    left, top = (side - code_side) // 2, 52
    picture[top : top + code_side, left : left + code_side] = code[..., None]
    size = min(1.1, 17 / len(text))
    cv2.putText(picture, text, (left - 20, 368), cv2.FONT_HERSHEY_SIMPLEX, size, (25, 25, 25), 2, cv2.LINE_AA)
    return picture


def card_picture() -> Picture:
    patch = 48
    border = round(_CARD_BORDER * patch)
    grid = CARD_SRGB.repeat(patch, axis=0).repeat(patch, axis=1)
    return np.pad(grid, ((border, border), (border, border), (0, 0)), constant_values=45)
