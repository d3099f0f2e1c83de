"""Tell plants from the moss, grit and weeds that the networks also point at."""

import cv2
import numpy as np

from chamberctl.calibration.arrays import Image
from chamberctl.models.plant_nets import FINDER_PITCH_PX
from chamberctl.pipeline.segment_find import Rosette
from chamberctl.pipeline.segment_leaves import CloseUp
from chamberctl.pipeline.segment_maps import cut

SPECK_PITCHES = 0.15
SPECK_CONFIDENCE = (0.22, 1.3)
"""What a speck needs at the pot's centre, and how much more the smallest need for each pitch away."""
AGREEMENT = (0.2, 0.85)
"""The same for the product of both networks' confidence."""
ROSETTE_LEEWAY = 0.25
"""In pitches. Anything larger than a speck may stand this much further out."""
SPECK_GREENER = 0.05
"""In log(green / red). Real seedlings under magenta light show 0.08 or more."""
LEAST_BELIEF = 0.6
BLUR_PX = 12
COMPANION_SHARE = 0.15
COMPANION_CONFIDENCE = 0.35
"""A second plant in a pot is smaller or fainter than this only if it is a weed or a scrap of moss."""


def is_speck(rosette: Rosette, pitch_px: float) -> bool:
    return rosette.size_px < SPECK_PITCHES * pitch_px


def is_blur(rosette: Rosette, pitch_px: float) -> bool:
    """A few pixels of a coarse photo. Close up it could as well be moss; the search saw its pot too."""
    return pitch_px < FINDER_PITCH_PX and rosette.size_px < BLUR_PX


def is_credible(rosette: Rosette, pitch_px: float) -> bool:
    """Seed is sown near a pot's middle, so whatever is far from it, a speck above all, must be the surer."""
    smallness = max(1 - (rosette.size_px / (SPECK_PITCHES * pitch_px)) ** 2, 0.1)
    return rosette.confidence > SPECK_CONFIDENCE[0] + SPECK_CONFIDENCE[1] * rosette.off_centre * smallness


def is_confirmed(image: Image, rosette: Rosette, seen: CloseUp, pitch_px: float) -> bool:
    """Whether the close-up bears the search out."""
    mask = seen.leaves > 0
    if not mask.any():  # GrabCut may keep nothing.
        return False
    belief = float(np.percentile(seen.belief[mask], 75)) / 255
    speck = is_speck(rosette, pitch_px)
    astray = rosette.off_centre - (0 if speck else ROSETTE_LEEWAY)
    if belief * rosette.confidence <= AGREEMENT[0] + AGREEMENT[1] * astray:
        return False
    if not speck and not is_blur(rosette, pitch_px):
        return belief > LEAST_BELIEF
    # Grit and glints have a seedling's size and shape, but are no greener than what surrounds them.
    pixels = cut(image, *seen.origin, *mask.shape)
    inside, outside = (np.array(cv2.mean(pixels, part.view(np.uint8))[:2]) + 5 for part in (mask, ~mask))
    greener = np.log(inside[1] / inside[0]) - np.log(outside[1] / outside[0])
    return bool(greener > SPECK_GREENER)


def without_weeds(group: list[Rosette]) -> list[Rosette]:
    if not group:
        return group
    main = max(group, key=lambda rosette: (rosette.area_px + 1) * rosette.confidence)
    return [
        each
        for each in group
        if each is main
        or (each.area_px >= COMPANION_SHARE * main.area_px and each.confidence > COMPANION_CONFIDENCE)
    ]
