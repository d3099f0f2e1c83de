"""What one photo shows, before anything is known of the past."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Points
from chamberctl.calibration.card import Card
from chamberctl.calibration.colour import ColourFit
from chamberctl.pipeline.identity_types import SeenTray
from chamberctl.pipeline.plant import Plant

Holds = Literal["plant", "empty", "covered", "label", "card", "unknown"]


@dataclass(frozen=True)
class CellSighting:
    holds: Holds
    plant: Plant | None = None
    traits: Mapping[str, float | int | None] = field(default_factory=dict)
    vectors: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class TraySighting:
    seen: SeenTray
    photo_centres: Points
    cells: tuple[CellSighting, ...]
    """Row by row as seen."""
    flags: tuple[str, ...]


@dataclass(frozen=True)
class Sighting:
    trays: tuple[TraySighting, ...]
    card: Card | None
    card_fit: ColourFit | None
    """From this photo's card."""
    colour: ColourFit | None
    """The fit that was applied: the card's, else the calibration's."""
    pitch_px: float
    """The calibration's, unless the scale has changed."""
    brightness: float
    sharpness: float
    flags: tuple[str, ...]
