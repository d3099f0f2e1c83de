"""Measure photos from Python, with no chamber folder. `measure` and `inspect` print what these return."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image
from chamberctl.calibration.lens_sources import lens_from_exif
from chamberctl.calibration.survey import NoTrayFound
from chamberctl.daemon.decode import load_photo
from chamberctl.daemon.photo_time import read_exif
from chamberctl.daemon.worker import Recipe, load_models
from chamberctl.pipeline.first_look import FirstLook, card_and_colour, describe_card, first_look
from chamberctl.pipeline.trait_registry import MEASURED_TRAITS
from chamberctl.pipeline.traits import measure

Segmentation = Literal["network", "grabcut"]


@dataclass(frozen=True)
class Measured:
    traits: dict[str, float | int | None]
    """None for what could not be measured, and all None where there is no plant."""
    leaves: NDArray[np.uint8]
    """The photo's size: 0 for background, 1..n for leaves."""
    fourier: NDArray[np.float32] | None
    flags: tuple[str, ...]


@dataclass(frozen=True)
class Inspected:
    summary: dict[str, Any]
    """The card, the trays and their cells, and the flags."""
    photo: Image
    look: FirstLook | None

    def overlay(self) -> Image:
        """The photo itself where no tray was found."""
        return self.look.overlay() if self.look else self.photo


def measure_photo(
    path: str | PathLike[str],
    mm_per_px: float | None = None,
    segmentation: Segmentation = "network",
    models: Path | None = None,
) -> Measured:
    """Measure the plant in the middle of a single-plant photo."""
    photo = load_photo(Path(path))
    plant = load_models(Recipe(segmentation, models)).segmenter.single(photo)
    leaves = np.zeros(photo.shape[:2], np.uint8)
    if plant is None:
        return Measured(dict.fromkeys(MEASURED_TRAITS), leaves, None, ("no_plant",))
    leaves[plant.window] = plant.leaves
    traits, fourier = measure(photo, plant, mm_per_px)
    return Measured(traits, leaves, fourier, plant.flags)


def inspect_photo(
    path: str | PathLike[str], tray: tuple[int, int], segmentation: Segmentation = "network"
) -> Inspected:
    """Find the card, the trays of that many rows and columns, and their plants in a chamber photo."""
    photo = load_photo(Path(path))
    lens = lens_from_exif(read_exif(Path(path)), (photo.shape[1], photo.shape[0]))
    try:
        look = first_look(photo, tray, load_models(Recipe(segmentation)), lens)
    except NoTrayFound:
        card = describe_card(*card_and_colour(photo))
        flags = ["no_trays"] if card else ["no_card", "no_trays"]
        return Inspected({"card": card, "trays": [], "flags": flags}, photo, None)
    return Inspected(look.to_dict(), photo, look)
