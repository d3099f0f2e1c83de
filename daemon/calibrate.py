"""Turn a first look at a chamber into its next calibration."""

import math
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np
import simplejpeg

from chamberctl.calibration.card import Card
from chamberctl.calibration.card_chart import CARD_PITCH_MM
from chamberctl.calibration.rig import Rig
from chamberctl.daemon.analyse import chamber_recipe
from chamberctl.daemon.config import load_config
from chamberctl.daemon.store.calibrations import add_calibration, calibration
from chamberctl.daemon.store.chamber import DATABASE_FILE, Chamber
from chamberctl.daemon.store.files import write_durably
from chamberctl.daemon.store.times import stamp
from chamberctl.daemon.store.trays import seed_trays
from chamberctl.daemon.worker import Recipe
from chamberctl.models.errors import ChamberError
from chamberctl.pipeline.first_look import FirstLook
from chamberctl.pipeline.see import SCALE_TOLERANCE

CARD_TOLERANCE = 0.15
"""In ln scale. A card propped 10 cm above the pots of a 1 m chamber looks 11% larger."""
MOVED_PITCHES = 1.0
"""Trays drift by less than this between two calibrations of a camera that has not moved."""


@dataclass(frozen=True)
class Calibrated:
    version: int
    preview: Path
    applies_from: str


def earlier_calibration(folder: Path) -> tuple[Rig | None, Recipe]:
    """The folder's newest calibration and its models. Nothing is made until there is something to save."""
    if not (folder / DATABASE_FILE).exists():
        return None, Recipe(load_config(folder).analysis.segmentation)
    with Chamber(folder) as chamber:
        return calibration(chamber), replace(chamber_recipe(chamber), accession=None)


def pitch_from_card(rig: Rig, model: str) -> float:
    """The pot pitch in millimetres, if the card is this model."""
    if rig.card is None:
        raise ChamberError("No colour card was found, so it cannot give the scale. Use --pitch MM instead.")
    return Card(rig.geometry.to_plane(rig.card.corners)).mm_per_px(model) * rig.geometry.pitch_px


def settle_pitch(rig: Rig, pitch_mm: float | None, card_model: str | None) -> tuple[float | None, str | None]:
    """The pot pitch to use, and a warning if no known card agrees with it. A stated card must agree."""
    if card_model:
        by_card = pitch_from_card(rig, card_model)
        if pitch_mm and not _agree(pitch_mm, by_card):
            raise ChamberError(
                f"By the {card_model} card the pots are {by_card:.0f} mm apart, not {pitch_mm:g} mm. Measure "
                "from one pot's centre to the next, and check the card's model."
            )
        return pitch_mm or by_card, None
    if pitch_mm and rig.card:
        by_cards = {model: pitch_from_card(rig, model) for model in CARD_PITCH_MM}
        if not any(_agree(pitch_mm, by_card) for by_card in by_cards.values()):
            options = ", ".join(f"{pitch:.0f} mm if it is a {model}" for model, pitch in by_cards.items())
            return pitch_mm, f"Check the pitch of {pitch_mm:g} mm. The card gives {options}."
    return pitch_mm, None


def save_calibration(
    chamber: Chamber,
    look: FirstLook,
    photo: bytes,
    suffix: str,
    time: datetime,
    applies_from: datetime | None = None,
) -> Calibrated:
    """It applies to all photos, unless the camera has moved: those already measured then keep the old one."""
    preview = simplejpeg.encode_jpeg(look.overlay(), quality=88)
    with chamber.transaction():
        previous = calibration(chamber)
        first_analysed = chamber.value(
            "SELECT min(time) FROM frames WHERE coalesce(analysis_id, next_analysis_id) IS NOT NULL"
        )
        if previous and applies_from:
            start = stamp(applies_from)
        elif previous and first_analysed and first_analysed < stamp(time) and _has_moved(previous, look.rig):
            start = stamp(time)
        elif previous and first_analysed and first_analysed < stamp(time):
            start = chamber.value("SELECT applies_from FROM calibrations ORDER BY version DESC")
            start = min(start, stamp(time))
        else:
            start = ""
        version = add_calibration(chamber, _with_known_colour(look.rig, previous), start)
        if first_analysed is None:
            seed_trays(chamber, look.sighting.trays, look.links, time)
        folder = chamber.folder / "calibrations"
        write_durably(folder / f"{version}-photo{suffix.lower()}", photo)
        write_durably(folder / f"{version}-preview.jpg", preview)
    return Calibrated(version, folder / f"{version}-preview.jpg", start)


def _agree(first: float, second: float) -> bool:
    return abs(math.log(first / second)) <= CARD_TOLERANCE


def _with_known_colour(rig: Rig, previous: Rig | None) -> Rig:
    """A photo without a usable card does not throw away the colour fit that the chamber has."""
    return replace(rig, colour=previous.colour) if previous and rig.colour is None else rig


def _has_moved(old: Rig, new: Rig) -> bool:
    if (old.shape, old.geometry.photo_size) != (new.shape, new.geometry.photo_size):
        return True
    seen_by_old = [
        replace(tray, centres=old.geometry.to_plane(new.geometry.to_photo(tray.centres)))
        for tray in new.trays
    ]
    scale = np.median([tray.pitch_px for tray in seen_by_old]) / old.geometry.pitch_px
    shift = np.median(
        [min(np.linalg.norm(tray.centre - other.centre) for other in old.trays) for tray in seen_by_old]
    )
    return bool(abs(scale - 1) > SCALE_TOLERANCE or shift > MOVED_PITCHES * old.geometry.pitch_px)
