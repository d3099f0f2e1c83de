"""Measure one segmented plant: every trait of the registry that needs no past."""

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image
from chamberctl.pipeline.plant import Plant
from chamberctl.pipeline.trait_registry import TRAITS
from chamberctl.pipeline.traits_colour import colour_traits, texture_traits
from chamberctl.pipeline.traits_shape import shape_traits

SIGNIFICANT_DIGITS = 6
"""Far finer than any trait is accurate, and short in tables and messages."""

_UNLINKED = tuple(trait for trait in TRAITS if not trait.linked)
_POWER_OF_SCALE = {"mm": 1, "mm2": 2}


def measure(
    image: Image, plant: Plant, mm_per_px: float | None
) -> tuple[dict[str, float | int | None], NDArray[np.float32] | None]:
    """The scalar traits, in the registry's order, and the Fourier values of the outline.

    Whatever cannot be measured is None: millimetres without a scale, the shape of a line or a
    dot, and the traits of a single plant when several share the pot.
    """
    mask = cv2.threshold(plant.leaves, 0, 255, cv2.THRESH_BINARY)[1]
    found: dict[str, float] = {
        "leaf_count": plant.leaf_count,
        "leaf_count_sd": plant.leaf_count_sd,
        "plant_count": plant.plant_count,
    }
    several, fourier = plant.plant_count > 1, None
    if area := cv2.countNonZero(mask):
        pixels = image[plant.window]
        found |= {"area_px": area} | colour_traits(pixels, mask) | texture_traits(pixels, mask)
        if not several:
            shape, fourier = shape_traits(mask)
            found |= shape

    traits: dict[str, float | int | None] = {}
    for trait in _UNLINKED:
        value = found.get(trait.name)
        if trait.unit in _POWER_OF_SCALE and mm_per_px is not None:
            in_pixels = found.get(trait.name.removesuffix(trait.unit) + "px")
            value = None if in_pixels is None else in_pixels * mm_per_px ** _POWER_OF_SCALE[trait.unit]
        if value is None or (several and trait.single_plant):
            traits[trait.name] = None
        else:
            traits[trait.name] = int(value) if trait.integer else float(f"{value:.{SIGNIFICANT_DIGITS}g}")
    return traits, fourier
