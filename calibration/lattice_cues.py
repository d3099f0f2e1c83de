"""What a picture shows at the scale of a pot, in terms that do not depend on the light."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image

Map = NDArray[np.float32]

PITCH = 20
"""Pixels from pot to pot in a cue map. The narrowest gaps between trays are then three pixels."""

FINE = 2
"""Edges are found on a picture this many times finer, where a pot's rim is two pixels wide."""

BLACK_LEVEL = 0.15
"""Share of the mean brightness added before logarithms, so that noise in shadows is not an edge."""

FAINTEST_EDGE = 3e-5
"""Squared slope of log brightness at which an edge counts by half: that of noise on a plain wall."""

FAINTEST_LIGHT, FAINTEST_GREEN, FAINTEST_TEXTURE = 0.05, 0.02, 0.3
"""Local contrasts, in log units, below which a cue fades instead of being stretched."""

_LIGHT_AND_GREEN = np.array([[1 / 3, 1 / 3, 1 / 3], [-0.5, 1, -0.5]], np.float32)


@dataclass(frozen=True)
class Cues:
    """Maps from -1 to 1, and 0 where `seen` is not set.

    `upright` and `slanted` are the structure tensor's double-angle terms (Bigun and Granlund 1987): 1 on a
    vertical line and -1 on a horizontal one; 1 on a line like / and -1 on its mirror image. `colour` is
    the picture itself, as the logarithms of red, green and blue.
    """

    light: Map
    green: Map
    texture: Map
    upright: Map
    slanted: Map
    seen: NDArray[np.bool_]
    colour: Map

    @property
    def maps(self) -> tuple[Map, ...]:
        return self.light, self.green, self.texture, self.upright, self.slanted


def shrink(image: Image, size: tuple[int, int]) -> Image:
    """Resize by sampling at twice the size and averaging, which reads few of a large photo's pixels."""
    if image.shape[1] > 2 * size[0]:
        image = cv2.resize(image, (2 * size[0], 2 * size[1]), interpolation=cv2.INTER_LINEAR)
    method = cv2.INTER_AREA if image.shape[1] > size[0] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, size, interpolation=method))


def read_cues(fine: Image, seen: NDArray[np.bool_] | None = None) -> Cues:
    """`fine` has FINE * PITCH pixels a pot; `seen`, at the cues' size, is where it shows the photo."""
    height, width = (side // FINE for side in fine.shape[:2])
    fine = fine[: height * FINE, : width * FINE]
    seen = np.ones((height, width), bool) if seen is None else seen
    usual = fine[::FINE, ::FINE][::4, ::4][seen[::4, ::4]].mean(axis=0)
    logarithm = np.log(np.arange(256) + BLACK_LEVEL * usual.mean() + 1).astype(np.float32)
    colour = cv2.LUT(cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA), logarithm)
    light, green = cv2.split(cv2.transform(cv2.LUT(fine, logarithm), _LIGHT_AND_GREEN))

    def pooled(values: Map) -> Map:
        return np.asarray(cv2.resize(values, (width, height), interpolation=cv2.INTER_AREA))

    dx, dy = (cv2.Scharr(light, -1, x, 1 - x, scale=1 / 32) for x in (1, 0))
    xx, yy, xy = (cv2.GaussianBlur(pooled(term), (3, 3), 0.6) for term in (dx * dx, dy * dy, dx * dy))
    inner = cv2.erode(seen.astype(np.float32), np.ones((5, 5), np.uint8))
    energy = (xx + yy) * inner
    weight = inner / (energy + 0.1 * cv2.blur(energy, (PITCH, PITCH)) + FAINTEST_EDGE)
    return Cues(
        light=_contrast(pooled(light), inner, FAINTEST_LIGHT),
        green=_contrast(pooled(green), inner, FAINTEST_GREEN),
        texture=_contrast(np.log(energy + 3 * FAINTEST_EDGE), inner, FAINTEST_TEXTURE),
        upright=(xx - yy) * weight,
        slanted=2 * xy * weight,
        seen=seen,
        colour=colour,
    )


def _contrast(values: Map, mask: Map, faintest: float) -> Map:
    """Departure from the mean of a pot's area round about, in units of the local spread, saturating."""
    around = cv2.blur(values * mask, (PITCH + 1, PITCH + 1)) / (cv2.blur(mask, (PITCH + 1, PITCH + 1)) + 1e-6)
    detail = (values - around) * mask
    spread = cv2.blur(detail * detail, (2 * PITCH + 1, 2 * PITCH + 1))
    return np.asarray(np.tanh(detail / np.sqrt(spread + faintest**2)))
