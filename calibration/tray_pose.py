"""Where one tray stands in the plane."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from chamberctl.calibration.arrays import Points


@dataclass(frozen=True, eq=False)
class TrayPose:
    """`centres` is rows x columns x 2 in plane pixels: never mirrored, in the turn nearest upright.

    `score` is the mean evidence for a pot at those centres, about 0 to 1. `doubtful` says that the photo
    fits another placing nearly as well, such as one a cell along, so the cells' names cannot be trusted.
    `assumed` marks a tray placed by hand where the search would not put it, so it is taken to stay there.
    Its score is 0 if its pots cannot be made out at all.
    """

    centres: Points
    score: float = 1.0
    doubtful: bool = False
    assumed: bool = False

    @property
    def centre(self) -> Points:
        return np.asarray(self.centres.mean(axis=(0, 1)))

    @property
    def pitch_px(self) -> float:
        """The pitch as measured on this tray, defined as `Geometry.pitch_px` is."""
        steps = [np.diff(self.centres, axis=axis) for axis in (0, 1) if self.centres.shape[axis] > 1]
        return float(np.mean([np.linalg.norm(step, axis=-1).mean() for step in steps]))

    def to_dict(self) -> dict[str, Any]:
        return {
            "centres": self.centres.tolist(),
            "score": self.score,
            "doubtful": self.doubtful,
            "assumed": self.assumed,
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(
            np.array(data["centres"], dtype=np.float64), data["score"], data["doubtful"], data["assumed"]
        )


def reading_order(trays: Iterable[TrayPose]) -> list[TrayPose]:
    """Left to right, then down. A line holds the trays whose middles lie beside the topmost one left."""
    waiting = sorted(trays, key=lambda tray: tray.centre[1])
    ordered: list[TrayPose] = []
    while waiting:
        bottom = waiting[0].centres[..., 1].max() + waiting[0].pitch_px / 2
        count = sum(tray.centre[1] <= bottom for tray in waiting)
        ordered += sorted(waiting[:count], key=lambda tray: tray.centre[0])
        waiting = waiting[count:]
    return ordered


def in_own_rows(shown: Points, shape: tuple[int, int]) -> Points:
    """From the picture's rows and columns to the tray's. One that stands sideways was turned clockwise."""
    return shown if shown.shape[:2] == shape else np.rot90(shown)


def as_shown(centres: Points) -> Points:
    """A tray's centres in the picture's rows and columns."""

    def rightwards_and_down(grid: Points) -> float:
        return float((grid[:, -1, 0] - grid[:, 0, 0]).mean() + (grid[-1, :, 1] - grid[0, :, 1]).mean())

    return max((np.rot90(centres, turn) for turn in range(4)), key=rightwards_and_down)


def overlap(a: Points, b: Points, pitch: float) -> bool:
    """Whether two trays' centres claim the same floor. No point in a tray is 0.71 pitch from a centre."""
    return bool(np.linalg.norm(a.reshape(-1, 1, 2) - b.reshape(-1, 2), axis=-1).min() < 0.71 * pitch)
