"""Fit a colour correction to the card in an image, and apply it."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image
from chamberctl.calibration.card import Card
from chamberctl.calibration.card_align import cut_out, patch_pixels
from chamberctl.calibration.card_chart import REFERENCE_SRGB
from chamberctl.calibration.colour_model import fit_models, undo_tone
from chamberctl.calibration.colour_space import Colours, delta_e, to_srgb

CLIPPED = 247
"""JPEG's colour subsampling pulls a channel that was 255 down to about here."""
LEAST_PATCHES = 4
"""An overexposed card keeps foliage, dark skin and two greys longest: the colours of a pot."""
WORST_USABLE_ERROR = 12.0
"""CIEDE2000. A card that is fitted no better is unevenly lit, dirty or mostly hidden."""

_UNEVEN = 0.12
"""A patch is partly covered when a quarter of its pixels are off by this share of the card's brightness."""
_STRAY_ERROR, _STRAY_MEDIANS = 9.0, 3.0
"""A patch is shaded or covered when its error exceeds both this CIEDE2000 and this many median errors."""
_REWEIGHTINGS = 6
_STRIP_PIXELS = 60_000
"""Corrected at a time: the steps between stay in the processor's cache."""
_TO_SRGB = np.rint(to_srgb(np.arange(2**16) / (2**16 - 1))).astype(np.uint8)


@dataclass(frozen=True)
class ColourFit:
    power: float
    shoulder: float
    matrix: tuple[tuple[float, ...], ...] | None
    """None when no fit beat the photo as it is; `apply` then changes nothing."""
    delta_e_before: float
    """Mean CIEDE2000 of the used patches as photographed."""
    delta_e_after: float
    """The same, with each patch corrected by a fit that it was left out of."""
    used_patches: tuple[int, ...]
    """0..23, row by row from dark skin. The others were clipped, shaded, covered or out of the frame."""

    @property
    def is_identity(self) -> bool:
        return self.matrix is None

    def apply(self, image: Image, *, in_place: bool = False) -> Image:
        """The image in sRGB. With `in_place` it is overwritten, and so may be any view of an image."""
        if self.matrix is None:
            return image if in_place else image.copy()
        corrected = image if in_place else np.empty_like(image)
        light = undo_tone(np.arange(256.0), self.power, self.shoulder)
        matrix = np.array(self.matrix) * light[-1]
        to_light = np.rint(light / light[-1] * (2**16 - 1)).astype(np.uint16)
        # The brightest grey that the camera records. Held to it, a blown highlight comes out neutral.
        grey = np.linalg.solve(matrix, np.ones(3))
        white = np.searchsorted(light, grey / grey.max() * light[-1]).clip(max=255).astype(np.uint8)
        highest_unblown = tuple(np.where(grey == grey.max(), CLIPPED - 1, 255).tolist())
        rows = max(1, _STRIP_PIXELS // max(1, image.shape[1]))
        whites = np.tile(white, (rows, image.shape[1], 1))
        for top in range(0, len(image), rows):
            strip = image[top : top + rows]
            if strip.max() >= CLIPPED:
                unblown = cv2.inRange(strip, (0, 0, 0), highest_unblown)
                strip = cv2.copyTo(strip, unblown, cv2.min(strip, whites[: len(strip)]))
            corrected[top : top + rows] = cv2.LUT(cv2.transform(cv2.LUT(strip, to_light), matrix), _TO_SRGB)
        return corrected

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        matrix = stored["matrix"] and tuple(map(tuple, stored["matrix"]))
        return replace(cls(**stored), matrix=matrix, used_patches=tuple(stored["used_patches"]))


def fit_colour(image: Image, card: Card) -> ColourFit | None:
    """The correction that the card calls for, or None if the card is not usable in this image."""
    pixels = patch_pixels(cut_out(image, card.corners)).astype(np.float64)
    colours = np.median(pixels, axis=1)
    scatter = np.quantile(np.abs(pixels - colours[:, None]).mean(axis=2), 0.75, axis=1)
    in_frame = pixels.max(axis=2).min(axis=1) > 0
    used = np.flatnonzero(in_frame & (colours.max(axis=1) < CLIPPED) & (scatter < _UNEVEN * colours.mean()))
    if len(used) < LEAST_PATCHES or not colours[used].any(axis=0).all():
        return None
    used = used[_consistent(colours[used], REFERENCE_SRGB[used])]
    if len(used) < LEAST_PATCHES:
        return None

    seen, wanted, each = colours[used], REFERENCE_SRGB[used], np.arange(len(used))
    # A fit without each patch in turn, and a last one with them all.
    curves, matrices, light = fit_models(seen, wanted, 1 - np.eye(len(used) + 1, len(used)))
    before = float(delta_e(seen, wanted).mean())
    after = float(delta_e(to_srgb(light[each, each]), wanted).mean())
    if min(before, after) > WORST_USABLE_ERROR:
        return None
    if after >= before:
        return ColourFit(1.0, 0.0, None, before, before, tuple(used.tolist()))
    power, shoulder = curves[-1].tolist()
    matrix = tuple(map(tuple, matrices[-1].tolist()))
    return ColourFit(power, shoulder, matrix, before, after, tuple(used.tolist()))


def _consistent(seen: Colours, wanted: Colours) -> NDArray[np.bool_]:
    """Which patches agree with the rest, by a fit that weighs down those that stray."""
    # Begin with the patches whose gain is most typical, so that a large leaf cannot take the fit over.
    gains = np.log((seen + 10) / (wanted + 10))
    errors = np.linalg.norm(gains - np.median(gains, axis=0), axis=1)
    for _ in range(_REWEIGHTINGS):
        weights = 1 / (1 + (errors / (2 * np.median(errors) + 1e-3)) ** 2) ** 2
        errors = delta_e(to_srgb(fit_models(seen, wanted, weights[None])[2][0]), wanted)
    return np.asarray(errors <= max(_STRAY_ERROR, _STRAY_MEDIANS * float(np.median(errors))))
