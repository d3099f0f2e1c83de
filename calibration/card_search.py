"""Propose places for a colour card by correlating its 6 x 4 colours over position, size and angle."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image, Points
from chamberctl.calibration.card_chart import COLUMNS, OUTLINE, REFERENCE_SRGB, ROWS

# Half a step of size or angle moves a corner patch by about a third of its width, which alignment recovers.
SIZE_STEP = 2**0.25
ANGLE_STEP_DEG = 15
PIXELS_PER_PATCH = 2
PROPOSALS = 12
"""The true card is nearly always first; the rest are for one that is partly hidden."""

_SHADOW_LIFT = 24
"""Added before the logarithm, so that noise in the shadows does not pass for colour."""
_FLAT_VARIANCE = 0.002
"""Added to each channel's variance, so that a blank wall correlates with nothing."""
_OPPONENTS = np.array([(1 / 3, 1 / 3, 1 / 3), (1, -1, 0), (-0.5, -0.5, 1)], dtype=np.float32)


def opponent_colours(rgb: NDArray[np.generic]) -> NDArray[np.float32]:
    """Log brightness, red-green and blue-yellow: a cast or an exposure only adds a constant to each."""
    return np.log(rgb.astype(np.float32) + _SHADOW_LIFT) @ _OPPONENTS.T


def shrink(image: Image, factor: float) -> tuple[Image, Points]:
    """The image about `factor` times smaller, never larger, and its exact (x, y) scale."""
    size = np.array(image.shape[1::-1])
    wanted = np.maximum(np.rint(size / max(factor, 1)), 1).astype(int)
    while image.shape[1] >= 4 * wanted[0] and image.shape[0] >= 4 * wanted[1]:
        # Halving is many times quicker than one large step.
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(image, wanted.tolist(), interpolation=cv2.INTER_AREA), wanted / size


def propose_cards(image: Image, least_pitch: float, greatest_pitch: float) -> list[Points]:
    """Rough corners of the likeliest cards with a patch pitch in this range, best first."""
    base, base_scale = shrink(image, least_pitch / PIXELS_PER_PATCH / 2)
    scored: list[tuple[float, Points]] = []
    for step in range(math.floor(math.log(greatest_pitch / least_pitch, SIZE_STEP)) + 1):
        small, scale = shrink(base, least_pitch * SIZE_STEP**step * base_scale[0] / PIXELS_PER_PATCH)
        colours = opponent_colours(small)
        colours -= colours.mean(axis=(0, 1))
        for angle in range(0, 90, ANGLE_STEP_DEG):
            for score, corners in _best_of_each_quarter_turn(colours, angle):
                scored.append((score, (corners + 0.5) / (scale * base_scale) - 0.5))

    proposals: list[Points] = []
    for _, corners in sorted(scored, key=lambda found: -found[0]):
        pitch = np.linalg.norm(corners[1] - corners[0]) / COLUMNS
        if all(np.abs(corners - other).max() > pitch for other in proposals):
            proposals.append(corners)
            if len(proposals) == PROPOSALS:
                break
    return proposals


def _kernels() -> NDArray[np.float32]:
    """The standardised reference colours, a patch to every second pixel; channels first."""
    colours = opponent_colours(REFERENCE_SRGB)
    colours = (colours - colours.mean(axis=0)) / colours.std(axis=0) / colours.size
    kernels = np.zeros((3, 2 * ROWS - 1, 2 * COLUMNS - 1), np.float32)
    kernels[:, ::PIXELS_PER_PATCH, ::PIXELS_PER_PATCH] = colours.T.reshape(3, ROWS, COLUMNS)
    return kernels


_KERNELS = _kernels()


def _best_of_each_quarter_turn(colours: NDArray[np.float32], angle: float) -> list[tuple[float, Points]]:
    """The peak of the three channels' mean correlation, for a card at `angle` and at right angles to it."""
    height, width = colours.shape[:2]
    turn = cv2.getRotationMatrix2D((0, 0), angle, 1)
    reach = np.array([(0, 0), (width, 0), (width, height), (0, height)]) @ turn[:, :2].T
    turn[:, 2] = -reach.min(axis=0)
    size = np.ceil(np.ptp(reach, axis=0)).astype(int).tolist()
    channels = [cv2.warpAffine(channel, turn, size) for channel in cv2.split(colours)]

    peaks = []
    for upright in (0, 1):
        comb = np.rot90(_KERNELS[0] != 0, upright)
        along, down = (np.float32(teeth / teeth.sum()) for teeth in (comb[0], comb[:, 0]))
        spreads = []
        for channel in channels:
            mean = cv2.sepFilter2D(channel, -1, along, down, borderType=cv2.BORDER_CONSTANT)
            squares = cv2.sepFilter2D(
                channel * channel, -1, along, down, delta=_FLAT_VARIANCE, borderType=cv2.BORDER_CONSTANT
            )
            spreads.append(cv2.sqrt(squares - mean * mean))
        for quarters in (upright, upright + 2):
            score = np.zeros_like(channels[0])
            for channel, kernel, spread in zip(channels, _KERNELS, spreads, strict=True):
                kernel = np.ascontiguousarray(np.rot90(kernel, quarters))
                score += cv2.filter2D(channel, -1, kernel, borderType=cv2.BORDER_CONSTANT) / spread
            _, best, _, centre = cv2.minMaxLoc(score)
            spin = cv2.getRotationMatrix2D((0, 0), 90 * quarters, PIXELS_PER_PATCH)[:, :2]
            corners = (OUTLINE - OUTLINE.mean(axis=0)) @ spin.T + centre
            peaks.append((best, (corners - turn[:, 2]) @ turn[:, :2]))
    return peaks
