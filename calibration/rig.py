"""Everything that calibration learns about a camera and its chamber."""

from dataclasses import dataclass
from typing import Any, Self

from chamberctl.calibration.card import Card
from chamberctl.calibration.colour import ColourFit
from chamberctl.calibration.geometry import Geometry
from chamberctl.calibration.tray_pose import TrayPose


@dataclass(frozen=True)
class Rig:
    geometry: Geometry
    shape: tuple[int, int]
    """A tray's rows and columns."""
    trays: tuple[TrayPose, ...]
    card: Card | None
    """In photo pixels, since a card may lie away from the trays."""
    colour: ColourFit | None
    pitch_mm: float | None = None
    lens_stated: bool = False
    """Whether a person gave or measured the lens, so that the next calibration should keep it."""

    @property
    def mm_per_px(self) -> float | None:
        return self.pitch_mm / self.geometry.pitch_px if self.pitch_mm else None

    def to_dict(self) -> dict[str, Any]:
        return {
            "shape": list(self.shape),
            "pitch_mm": self.pitch_mm,
            "lens_stated": self.lens_stated,
            "geometry": self.geometry.to_dict(),
            "card": self.card and self.card.to_dict(),
            "colour": self.colour and self.colour.to_dict(),
            "trays": [tray.to_dict() for tray in self.trays],
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(
            Geometry.from_dict(data["geometry"]),
            tuple(data["shape"]),
            tuple(TrayPose.from_dict(tray) for tray in data["trays"]),
            data["card"] and Card.from_dict(data["card"]),
            data["colour"] and ColourFit.from_dict(data["colour"]),
            data["pitch_mm"],
            data["lens_stated"],
        )
