"""How alike two sightings of a tray are, in standard deviations above chance.

Every cell of one sighting is compared with every cell of the other. The pairs that cannot be the same
pot show what chance looks like for these very trays under this very light, so no scale is learnt.
This is the Mantel-style permutation statistic of Hoeffding (1951), "A combinatorial central limit theorem".
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from chamberctl.pipeline.fingerprint import TILE, Look

Matrix = NDArray[np.float32]

_REACH = 2
_CELL_CAP = 4.0


@dataclass(frozen=True)
class Likeness:
    score: float
    slipped: float


def likeness(a: Look, b: Look) -> Likeness:
    n = a.cover.size
    side = TILE - 2 * _REACH
    ta, tb = (look.texture.reshape(n, TILE, TILE) for look in (a, b))
    ta, tb = ta - ta.mean(axis=0), tb - tb.mean(axis=0)
    middle = _unit(ta[:, _REACH:-_REACH, _REACH:-_REACH].reshape(n, -1))
    shifted = _unit(sliding_window_view(tb, (side, side), axis=(1, 2)).reshape(-1, side * side))
    pairs = (middle @ shifted.T).reshape(n, n, -1).max(axis=2)
    others = pairs[~np.eye(n, dtype=bool)]
    z = np.clip((np.diag(pairs) - others.mean()) / (others.std() + 1e-6), -_CELL_CAP, _CELL_CAP)
    return Likeness(float(z.sum() / np.sqrt(n)), 0.0)


def _unit(rows: Matrix) -> Matrix:
    unit: Matrix = rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-6)
    return unit
