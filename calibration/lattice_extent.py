"""Signs of where one tray ends and the next begins, which the pots alone do not give when trays touch.

`centres` are placings x down x across x 2, and each placing gets an answer.
"""

import cv2
import numpy as np

from chamberctl.calibration.arrays import Points
from chamberctl.calibration.lattice_cues import PITCH, Cues, Map
from chamberctl.calibration.lattice_evidence import sample

SEAM = 0.2
"""Where four pots of one tray meet, edges run no way more than another, to within this much."""

SEAM_OFFSETS = (-0.1, 0.0, 0.1)
"""Pitches to either side of the line between two rows of pots at which a tray's edge may run."""

PLAIN_SEAM = 0.25
"""Per cell along it. The edges of real trays give about twice this."""

BLANK_LINE, FULL_LINE = 0.2, 0.6
"""Mean evidence of a line of cells on a wall or shelf at most, and of a line of pots as a rule."""

LABEL_CONTRAST = (0.35, 0.7)
"""Log brightness above the tray's other cells at which a cell may be, and surely is, white paper."""

LABEL_WORTH = 0.5
"""In cells' gain: enough to decide between equals, but less than a seam, for labels can lie anywhere."""

PATCH_CONTRAST, PATCH_FLATNESS = 0.2, 10.0
"""A card's patch differs from the next by this log colour, and this many times more than within itself."""


def seams(cues: Cues, centres: Points) -> Points:
    """How much straight edge runs through the placing, past the points where its pots meet."""
    total = np.zeros(len(centres))
    for grid, lines in ((centres, cues.upright), (centres.swapaxes(1, 2), -cues.upright)):
        if min(grid.shape[1:3]) < 2:
            continue
        between = (grid[:, 1:] + grid[:, :-1]) / 2
        junctions, step = (between[:, :, 1:] + between[:, :, :-1]) / 2, np.diff(between, axis=2)
        smooth = cv2.GaussianBlur(lines, (0, 0), 1.0)
        strength = np.max(
            [sample(smooth, junctions + offset * step).mean(axis=1) for offset in SEAM_OFFSETS], axis=0
        )
        # Pots in strips have such edges everywhere; only what exceeds the usual counts.
        usual = max(float(np.median(strength)), 0.0)
        total += junctions.shape[1] * np.maximum(strength - usual - SEAM, 0).sum(axis=1)
    return total


def stray_labels(cues: Cues, centres: Points) -> Points:
    """The cost of white cells, a label and a card at most, that are not in the placing's corners."""
    if min(centres.shape[1:3]) < 3:
        return np.zeros(len(centres))
    side = PITCH * 2 // 3
    pale = sample(cv2.blur(np.minimum.reduce(cv2.split(cues.colour)), (side, side)), centres)
    third = np.sort(pale.reshape(len(pale), -1), axis=1)[:, -3, None, None]
    white = np.interp(pale - third, LABEL_CONTRAST, (0, LABEL_WORTH))
    white[:, :: white.shape[1] - 1, :: white.shape[2] - 1] = 0
    return np.asarray(white.sum(axis=(1, 2)))


def wrong_size(cues: Cues, evidence: Map, tray: Points, all_pots: Points) -> bool:
    """Whether one tray spans a seam, has an outer line with no pots, or runs on into unclaimed pots."""
    if seams(cues, tray[None])[0] > PLAIN_SEAM * min(tray.shape[:2]):
        return True
    for lines in (np.rot90(tray, turn) for turn in range(4)):
        if np.tanh(sample(evidence, lines[0])).mean() < BLANK_LINE:
            return True
        if len(lines) > 1:
            beyond = 2 * lines[0] - lines[1]
            unclaimed = np.linalg.norm(beyond[:, None] - all_pots, axis=-1).min() > PITCH / 2
            if unclaimed and np.tanh(sample(evidence, beyond)).mean() > FULL_LINE:
                return True
    return False


def painted(cues: Cues, tray: Points) -> bool:
    """Whether one tray's cells are flat and unlike each other: a colour card's patches, not pots."""
    steps = np.linspace(-0.2, 0.2, 5) * PITCH
    spots = tray[..., None, :] + np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    colours = np.stack([sample(channel, spots) for channel in cv2.split(cues.colour)], axis=-1)
    usual = np.median(colours, axis=2)
    within = np.median(np.abs(colours - usual[:, :, None]).max(axis=-1).mean(axis=-1))
    between = np.median(
        np.concatenate([np.abs(np.diff(usual, axis=axis)).max(axis=-1).ravel() for axis in (0, 1)])
    )
    return bool(between > max(PATCH_CONTRAST, PATCH_FLATNESS * within))
