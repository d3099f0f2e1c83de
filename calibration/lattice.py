"""Place trays of a known shape and pitch on a level picture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from chamberctl.calibration.arrays import Points
from chamberctl.calibration.lattice_cues import PITCH, Cues, Map
from chamberctl.calibration.lattice_evidence import (
    Cell,
    general_evidence,
    learnt_evidence,
    likely_pots,
    sample,
    summit,
)
from chamberctl.calibration.lattice_packing import (
    Layout,
    Placing,
    as_complex,
    footprints,
    pack,
    pack_greedily,
    placings,
)

CLEAR_POT = 0.45
"""General evidence of a pot that is plain to see."""

CELL_COST = 0.3
"""Evidence that a cell must show to add to its tray's gain: above walls and shelves, below hidden pots."""

CUT_COST, TURN_COST = 0.01, 0.02
"""Per cell. Where the photo cannot tell, a tray is whole, and stands the same way as the others."""

EXPECTED_GAIN = 0.02
"""Per cell. Where the photo cannot tell, a tray is where it was."""

SURE_MARGIN = 0.02
"""Per cell. A tray is in doubt if the best packing drops it once its gain is lowered by this much."""

SNAP = 4
"""Pixels around a cell's place in the lattice in which its own middle is sought."""

SQUARE_ENOUGH = 0.08
"""Cells whose sides differ by less than this share look the same when turned."""


@dataclass(frozen=True)
class Evidence:
    """`general` holds on any rig; `blended` adds the look of this photo's pots, and is about 1 on them."""

    general: Map
    blended: Map


@dataclass(frozen=True)
class Found:
    """A tray in cue-map pixels. `middles` are its pots' own, NaN where a pot shows none."""

    placing: Placing
    middles: Points
    score: float
    doubtful: bool


def weigh(cues: Cues, cell: Cell, known: Points | None = None) -> Evidence:
    """`known` are pots to learn the look from; by default, the likely ones."""
    general = general_evidence(cues, cell)
    pots = likely_pots(general, cell) if known is None else known
    blended = np.minimum(general / CLEAR_POT, 1.5)
    if len(pots):
        blended = (blended + learnt_evidence(cues, cell, pots)) / 2
    return Evidence(general, blended)


def place_trays(
    cues: Cues, evidence: Evidence, layouts: Sequence[Layout], expected: Sequence[Points] = ()
) -> list[Found]:
    """The trays whose cells are all seen. `evidence` is for the first of `layouts`, the usual one."""
    usual = layouts[0]
    cells = usual.across * usual.down
    options, weighed = [], {}
    for layout in layouts:
        alike = abs(np.log(layout.cell[0] / usual.cell[0])) < SQUARE_ENOUGH / 2
        weighed[layout] = evidence if alike else weigh(cues, layout.cell)
        gain = (np.tanh(weighed[layout].blended) - CELL_COST) * cues.seen
        options += placings(gain.astype(np.float32), layout, 0.03 * cells)
    if not options:
        return []
    seen = cues.seen.astype(np.float32)
    whole = np.array([sample(seen, option.centres).min() > 0.4 for option in options])
    turned = np.array([option.layout != usual for option in options])
    gains = np.array([option.gain for option in options]) - cells * (CUT_COST * ~whole + TURN_COST * turned)
    stayed = np.array([any(_near(option, tray) for tray in expected) for option in options])
    covered = footprints(options)

    chosen = sure = pack_greedily(covered, gains)
    if not expected or sum(stayed[chosen]) < len(expected) or any(whole[chosen] & ~stayed[chosen]):
        chosen = pack(covered, gains + cells * EXPECTED_GAIN * stayed)
        gains[chosen] -= cells * SURE_MARGIN * whole[chosen]
        sure = pack(covered, gains)
    found = []
    for index in (index for index in chosen if whole[index]):
        option = options[index]
        doubtful = not any(_near(options[other], option.centres) for other in sure)
        found.append(_settle(option, weighed[option.layout], doubtful))
    return found


def _near(option: Placing, centres: Points) -> bool:
    same_shape = centres.shape[:2] == (option.layout.down, option.layout.across)
    return same_shape and abs(option.middle - as_complex(centres).mean()) < 0.4 * PITCH


def _settle(placing: Placing, evidence: Evidence, doubtful: bool) -> Found:
    """Shift, turn and scale the lattice onto its pots' own middles."""
    offsets = placing.layout.offsets()
    for _ in range(2):
        middles = _own_middles(evidence.blended, placing.centres)
        error = np.nan_to_num(as_complex(middles - placing.centres), nan=SNAP)
        weights = np.clip(sample(evidence.blended, np.nan_to_num(middles, nan=-9)), 0, 1)
        root = np.sqrt(weights / (1 + np.abs(error / 1.5) ** 2)).ravel()
        design = np.stack([np.ones(offsets.size), offsets.ravel()], axis=-1) * root[:, None]
        shift, turn = np.linalg.lstsq(design, error.ravel() * root)[0]
        placing = replace(placing, middle=placing.middle + shift, turn=placing.turn + turn)
    return Found(placing, middles, float(sample(evidence.general, placing.centres).mean()), doubtful)


def _own_middles(evidence: Map, centres: Points) -> Points:
    """The peak of evidence near each centre; NaN where there is only a slope, or the picture's edge."""
    margin = PITCH // 2
    padded = cv2.copyMakeBorder(evidence, *[2 * margin] * 4, cv2.BORDER_CONSTANT, value=0)
    limit = np.array(evidence.shape[::-1]) + 2 * margin
    x, y = np.moveaxis(np.clip(np.rint(centres).astype(int) + margin, 0, limit) + margin, -1, 0)
    dy, dx = np.mgrid[-SNAP : SNAP + 1, -SNAP : SNAP + 1].reshape(2, -1)
    best = padded[y[..., None] + dy, x[..., None] + dx].argmax(axis=-1)
    x, y = x + dx[best], y + dy[best]
    middles = summit(padded, x, y) - 2 * margin
    middles[(np.maximum(abs(dx[best]), abs(dy[best])) == SNAP) | (padded[y, x] < CELL_COST)] = np.nan
    return middles
