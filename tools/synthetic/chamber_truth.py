"""A simulated photo and the true answers for it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from chamberctl.tools.synthetic.chamber_camera import Camera, Points
from chamberctl.tools.synthetic.experiment import Cell

Holds = Literal["plant", "empty", "covered", "label", "card"]


@dataclass(frozen=True)
class TruePot:
    cell: Cell
    name: str
    """Such as D1, in the tray's own orientation."""
    holds: Holds
    centre: Points
    """In the photo."""
    plant_id: str
    """The same on every day until the tray is resown."""
    line: int
    """Index in the experiment's `lines`."""
    age_days: float
    area_mm2: float
    """All its foliage, even where a neighbour's leaf lies over it."""
    leaf_count: int
    plant_count: int
    number: int
    """Its value in the frame's `foliage`."""


@dataclass(frozen=True)
class TrueTray:
    id: int
    sowing: int
    label: str | None
    """What the label in it says, even when a leaf hides it."""
    label_hidden: bool
    turns: int
    """`np.rot90(grid as seen, turns)` is the grid in the tray's own orientation."""
    pots: tuple[TruePot, ...]
    """Row by row in the tray's own orientation."""
    centres: Points
    """(rows, cols, 2) in the photo, in the tray's own orientation."""

    @property
    def centres_as_seen(self) -> Points:
        return np.rot90(self.centres, -self.turns)

    @property
    def pots_as_seen(self) -> list[TruePot]:
        order = np.rot90(np.arange(len(self.pots)).reshape(self.centres.shape[:2]), -self.turns)
        return [self.pots[index] for index in order.ravel()]


@dataclass(frozen=True)
class Frame:
    photo: NDArray[np.uint8]
    trays: tuple[TrueTray, ...]
    """In reading order."""
    card_corners: Points | None
    """(4, 2) in the photo: the corners of the patch grid by dark skin, bluish green, black and white."""
    foliage: NDArray[np.uint16]
    """For each pixel of the photo, the `number` of the pot whose plant shows there, or 0."""
    camera: Camera

    @property
    def card_centre(self) -> Points | None:
        return None if self.card_corners is None else np.asarray(self.card_corners.mean(axis=0))
