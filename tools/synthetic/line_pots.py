"""Daily pictures of one pot of a made-up line, as a chamber with corrected colours would give them."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.tools.synthetic.lines import GERMINATION_DAYS, LINES, individual
from chamberctl.tools.synthetic.pot import Pot, Soil, draw_pot
from chamberctl.tools.synthetic.rosette import Rosette, overlap, paste, render

PITCH_MM = 66.0
PX_PER_MM = 3.0
PITCH_PX = round(PITCH_MM * PX_PER_MM)
FIRST_AGE_DAYS = 13
"""Days after sowing of the first picture, when the first true leaves have spread."""
TRAY_GREY = 35.0


@dataclass(frozen=True)
class PotPicture:
    age_days: int
    """Since sowing."""
    image: NDArray[np.uint8]
    leaves: NDArray[np.uint8]


def pot_pictures(line: str, rng: np.random.Generator, days: int) -> Iterator[PotPicture]:
    """One plant on successive days. Its pot, soil and light say nothing about its line."""
    plant = Rosette(individual(LINES[line], rng), int(rng.integers(1 << 31)))
    germinated = rng.normal(*GERMINATION_DAYS)
    x, y = PITCH_PX * (0.5 + rng.normal(0, 0.03, 2))
    pot = np.full((PITCH_PX, PITCH_PX, 3), TRAY_GREY, np.float32)
    draw_pot(pot, rng, (PITCH_PX / 2, PITCH_PX / 2), 0.95 * PITCH_PX, Pot(), Soil())
    for age in range(FIRST_AGE_DAYS, FIRST_AGE_DAYS + days):
        sprite = render(plant, max(age - germinated, 0), PX_PER_MM * rng.normal(1, 0.01), rng.normal(0, 2))
        canvas, leaves = pot.copy(), np.zeros(pot.shape[:2], np.uint8)
        paste(canvas, sprite, (x, y))
        there, here = overlap(canvas.shape, sprite, (x, y))
        leaves[there] = sprite.labels[here]
        yield PotPicture(age, _photograph(canvas, rng), leaves)


def _photograph(canvas: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.uint8]:
    """Soft optics, sensor noise, and the few percent by which colour correction misses from day to day."""
    gains = np.exp(rng.normal(0, 0.03) + rng.normal(0, 0.015, 3)).astype(np.float32)
    photo = cv2.GaussianBlur(canvas, (0, 0), 0.7) * gains + 2 * rng.standard_normal(canvas.shape, np.float32)
    image: NDArray[np.uint8] = photo.clip(0, 255).astype(np.uint8)
    return image
