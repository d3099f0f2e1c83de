"""Learn a rig from one photo, and see that photo."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Self

from chamberctl.calibration.arrays import Image, Points
from chamberctl.calibration.card import Card, find_card
from chamberctl.calibration.colour import ColourFit, fit_colour
from chamberctl.calibration.lens import Lens
from chamberctl.calibration.rig import Rig
from chamberctl.calibration.survey import survey
from chamberctl.pipeline.identity import link_trays
from chamberctl.pipeline.identity_types import TrayLink, cell_names
from chamberctl.pipeline.overlay import DrawnTray, caption, draw_overlay, shrink
from chamberctl.pipeline.see import Models, View, see
from chamberctl.pipeline.sighting import Sighting, TraySighting

OVERLAY_PX = 3000
"""Enough to tell the leaves of a full chamber apart."""


@dataclass(frozen=True)
class FirstLook:
    rig: Rig
    plane: Image
    sighting: Sighting
    links: Sequence[TrayLink]

    def as_told(self, pitch_mm: float | None, *, lens_stated: bool = False) -> Self:
        return replace(self, rig=replace(self.rig, pitch_mm=pitch_mm, lens_stated=lens_stated))

    @property
    def doubts(self) -> list[str]:
        """Why trays of this photo would be left unassigned."""
        doubts = [
            f"Tray {position}: {link.doubt}" for position, link in enumerate(self.links, 1) if link.doubt
        ]
        if loose := [str(position) for position, tray in enumerate(self.rig.trays, 1) if tray.doubtful]:
            doubts.append(
                f"The grid may be a cell out on tray {', '.join(loose)}, which would leave the rows "
                "unassigned. Check --tray (rows x columns) against the preview, or give --corners."
            )
        return doubts

    def overlay(self) -> Image:
        trays = [
            DrawnTray(
                f"{position}: {tray.seen.label or 'no label read'}",
                tray.seen.centres,
                [
                    caption(name, cell.holds, cell.traits.get("leaf_count"))
                    for name, cell in zip(cell_names(self.rig.shape, link.turns), tray.cells, strict=True)
                ],
                [cell.plant for cell in tray.cells],
                in_doubt=bool(link.doubt) or "grid_doubtful" in tray.flags,
            )
            for position, (tray, link) in enumerate(zip(self.sighting.trays, self.links, strict=True), 1)
        ]
        patches = self.rig.geometry.to_plane(self.rig.card.patches) if self.rig.card else None
        return draw_overlay(*shrink(self.plane, OVERLAY_PX), self.sighting.pitch_px, trays, patches)

    def to_dict(self) -> dict[str, Any]:
        """What `inspect --json` prints."""
        return {
            "card": describe_card(self.rig.card, self.rig.colour),
            "trays": [_describe_tray(*pair) for pair in zip(self.sighting.trays, self.links, strict=True)],
            "flags": list(self.sighting.flags),
        }


def first_look(
    photo: Image,
    shape: tuple[int, int],
    models: Models,
    lens: Lens | None = None,
    corners: Sequence[Points] | None = None,
    pitch_px: float | None = None,
) -> FirstLook:
    geometry, poses = survey(photo, shape, lens, corners, pitch_px)
    card, colour = card_and_colour(photo)
    rig = Rig(geometry, shape, tuple(poses), card, colour)
    view = View(geometry.rectify(photo), card, colour)
    sighting = see(view, rig, models, poses)
    # With no past to compare with, the time makes no difference.
    any_time = datetime.fromtimestamp(0, UTC)
    links = link_trays([tray.seen for tray in sighting.trays], [], any_time, sighting.pitch_px)
    return FirstLook(rig, view.plane, sighting, links)


def card_and_colour(photo: Image) -> tuple[Card | None, ColourFit | None]:
    card = find_card(photo)
    return card, fit_colour(photo, card) if card else None


def describe_card(card: Card | None, colour: ColourFit | None) -> dict[str, Any] | None:
    if card is None:
        return None
    return {
        "x": round(card.centre[0]),
        "y": round(card.centre[1]),
        "delta_e_before": colour and round(colour.delta_e_before, 2),
        "delta_e_after": colour and round(colour.delta_e_after, 2),
    }


def _describe_tray(tray: TraySighting, link: TrayLink) -> dict[str, Any]:
    names = cell_names(tray.seen.shape, link.turns)
    cells = [
        {
            "cell": name,
            "x": round(x),
            "y": round(y),
            "holds": cell.holds,
            "area_px": cell.traits.get("area_px"),
            "leaf_count": cell.traits.get("leaf_count"),
            "flags": [*tray.flags, *cell.flags],
        }
        for name, (x, y), cell in zip(names, tray.photo_centres.reshape(-1, 2), tray.cells, strict=True)
    ]
    return {"label": tray.seen.label, "cells": cells}
