"""Guess the pots' spacing and slant from the photo's autocorrelation."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from chamberctl.calibration.arrays import Image, Points
from chamberctl.calibration.lattice_cues import FINE, PITCH, Map, read_cues, shrink
from chamberctl.calibration.lattice_evidence import peaks, sample

SMALLEST_PITCH_PX = 16
"""Below this a photo shows no rims, and nothing worth measuring."""

SCALE_STEP = 1.6
"""Each resolution tried answers for pitches this many times apart."""

LONGEST_CELL = 1.6
"""The most that a cell's long side may exceed its short one, as a ratio."""

SQUARENESS = 0.2
"""Cosine of the angle between rows and columns that a tilted camera can cause."""


@dataclass(frozen=True)
class Period:
    """Photo pixels to the next pot across and down, and the angle of the rows (radians, clockwise)."""

    across: float
    down: float
    angle: float
    strength: float

    @property
    def pitch(self) -> float:
        return (self.across + self.down) / 2


def find_periods(photo: Image, smallest: float, largest: float) -> list[Period]:
    """Distinct guesses with pitches from about `smallest` to `largest` pixels, the strongest first."""
    height, width = photo.shape[:2]
    pitch = largest
    found: list[Period] = []
    while pitch >= smallest:
        size = (round(width * FINE * PITCH / pitch), round(height * FINE * PITCH / pitch))
        found += _periods(_autocorrelation(read_cues(shrink(photo, size)).maps), pitch / PITCH)
        pitch /= SCALE_STEP
    distinct: list[Period] = []
    for period in sorted(found, key=lambda period: -period.strength):
        if not any(_alike(period, other) for other in distinct):
            distinct.append(period)
    return distinct


def _alike(a: Period, b: Period) -> bool:
    return max(abs(np.log(a.across / b.across)), abs(np.log(a.down / b.down)), abs(a.angle - b.angle)) < 0.12


def _autocorrelation(maps: tuple[Map, ...]) -> Map:
    """Summed over the cues, for shifts of up to three pitches, with no shift in the middle."""
    reach = 3 * PITCH
    height, width = (cv2.getOptimalDFTSize(max(side + reach, 2 * reach + 1)) for side in maps[0].shape)
    power = np.zeros((height, width), np.float32)
    for cue in maps:
        padded = np.zeros_like(power)
        padded[: cue.shape[0], : cue.shape[1]] = cue - cv2.blur(cue, (2 * PITCH + 1, 2 * PITCH + 1))
        spectrum = cv2.dft(padded)
        power += cv2.mulSpectrums(spectrum, spectrum, 0, conjB=True) / (np.square(padded).sum() + 1)
    shifts = cv2.idft(power, flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE) / len(maps)
    around = np.roll(shifts, (reach, reach), axis=(0, 1))[: 2 * reach + 1, : 2 * reach + 1]
    return np.asarray(cv2.GaussianBlur(around, (0, 0), 1.0))


def _periods(correlation: Map, scale: float) -> list[Period]:
    """Pairs of peaks at right angles. A pair loses what its fractions score, which rules out multiples."""
    middle = len(correlation) // 2
    shifts = peaks(correlation, 0.0, 3) - middle
    length = np.linalg.norm(shifts, axis=1)
    shifts = shifts[(length > PITCH / LONGEST_CELL) & (length < PITCH * LONGEST_CELL)]
    across = shifts[shifts[:, 0] >= np.abs(shifts[:, 1]) - 1]
    down = shifts[shifts[:, 1] >= np.abs(shifts[:, 0]) - 1]

    def at(*points: Points) -> Map:
        return sample(correlation, np.array(points) + middle)

    periods = []
    for a, b in product(across, down):
        x, y = float(np.hypot(*a)), float(np.hypot(*b))
        if abs(a @ b) > SQUARENESS * x * y or max(x / y, y / x) > LONGEST_CELL:
            continue
        wholes = at(a, b, a + b, a - b)
        halves = wholes - at(a / 2, b / 2, (a + b) / 2, (a - b) / 2)
        fifths = wholes.mean() - max(at(2 * a / 5 + s * b / 5, 2 * b / 5 - s * a / 5).min() for s in (1, -1))
        thirds = wholes[:2] - at(a / 3, b / 3)
        strength = float(min(halves[:2].min(), halves[2:].mean(), thirds.mean(), fifths))
        rows = a / x + np.array([b[1], -b[0]]) / y
        if strength > 0:
            periods.append(Period(x * scale, y * scale, float(np.arctan2(rows[1], rows[0])), strength))
    return periods
