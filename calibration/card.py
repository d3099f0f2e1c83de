"""Find a 24-patch colour card at any size, angle and perspective."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image, Points
from chamberctl.calibration.card_align import align, cut_out, homography, misfit, patch_colours, project
from chamberctl.calibration.card_chart import (
    CARD_PITCH_MM,
    COLUMNS,
    OUTLINE,
    PATCH_CENTRES,
    REFERENCE_SRGB,
    ROWS,
)
from chamberctl.calibration.card_search import opponent_colours, propose_cards
from chamberctl.models.errors import ChamberError

LEAST_PITCH_PX = 3.5
"""Below this, JPEG's colour subsampling mixes neighbouring patches."""
LEAST_PITCH_SHARE = 1 / 220
"""Of the image's longer side: an 11 mm patch in a view 2.4 m wide. The search's cost goes with its square."""
HIDDEN_PATCHES = 6
"""So many may be covered or out of the frame."""
LEAST_MERIT = 0.66
"""Likeness less misfit. In real photos, cards score about 0.8 and up, and other things about 0.5 at most."""
MOST_MISFIT = 0.2
"""A card crossed by stalks has half of this; a grid laid askew on a card has more."""
_WORTH_ALIGNING = 0.65
_REALIGNMENTS, _WORTH_REALIGNING = 3, 0.001
_UNMOVED = 0.3
"""Patch pitches. From farther off, the borders alone may pull the grid to the wrong place."""

_NOISE_VARIANCE = 0.0005
"""Keeps the faint tints of a grey object from being scaled up into a match."""
_REFERENCE = opponent_colours(REFERENCE_SRGB)


@dataclass(frozen=True, eq=False)
class Card:
    corners: Points
    """Of the grid of patches, (4, 2): by dark skin, bluish green, black and white."""

    @property
    def centre(self) -> Points:
        return project(OUTLINE.mean(axis=0), homography(OUTLINE, self.corners))

    @property
    def patches(self) -> Points:
        """The patches' centres, (24, 2), row by row from dark skin to black."""
        return project(PATCH_CENTRES, homography(OUTLINE, self.corners))

    @property
    def pitch_px(self) -> float:
        """From one patch's centre to the next."""
        return float(np.sqrt(cv2.contourArea(np.float32(self.corners)) / (COLUMNS * ROWS)))

    def mm_per_px(self, model: str) -> float:
        """The scale at the card, if it is this model."""
        if model not in CARD_PITCH_MM:
            raise ChamberError(f"The card model {model!r} is unknown. Use one of {', '.join(CARD_PITCH_MM)}.")
        return CARD_PITCH_MM[model] / self.pitch_px

    def to_dict(self) -> dict[str, Any]:
        return {"corners": self.corners.tolist()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(np.array(stored["corners"], dtype=np.float64))


def find_card(image: Image, near: Card | None = None) -> Card | None:
    """The card in an image, or None. `near` is where it was before: the search starts there."""
    if near is not None:
        for corners in (near.corners, np.roll(near.corners, 2, axis=0)):
            if likeness(image, corners) >= _WORTH_ALIGNING and (card := _unmoved(image, corners)):
                return card
        if card := _search_around(image, near):
            return card
    least = max(LEAST_PITCH_PX, LEAST_PITCH_SHARE * max(image.shape[:2]))
    return _best(image, propose_cards(image, least, min(image.shape[:2]) / ROWS))


def likeness(image: Image, corners: Points) -> float:
    """The mean correlation with the reference's opponent colours, the worst patches left out."""
    colours = opponent_colours(patch_colours(cut_out(image, corners)))
    reference = _REFERENCE
    for _ in range(HIDDEN_PATCHES // 2):
        misfit = np.square(_standardised(colours) - _standardised(reference)).sum(axis=1)
        kept = np.argsort(misfit, kind="stable")[:-2]
        colours, reference = colours[kept], reference[kept]
    return float((_standardised(colours) * _standardised(reference)).mean())


def _standardised(colours: NDArray[np.float32]) -> NDArray[np.float32]:
    scaled: NDArray[np.float32] = (colours - colours.mean(axis=0)) / np.sqrt(
        colours.var(axis=0) + _NOISE_VARIANCE
    )
    return scaled


def _unmoved(image: Image, corners: Points) -> Card | None:
    fine = align(image, corners, rough=False)
    if fine is None or np.abs(fine - corners).max() > _UNMOVED * Card(corners).pitch_px:
        return None
    return _confirmed(image, fine)


def _search_around(image: Image, near: Card) -> Card | None:
    """Look within a card's length of where it was, at about the size it had."""
    reach = 1.5 * COLUMNS * near.pitch_px
    (left, top), (right, bottom) = np.maximum([near.centre - reach, near.centre + reach], 0).astype(int)
    window = image[top:bottom, left:right]
    if not window.size:
        return None
    proposals = propose_cards(window, near.pitch_px, near.pitch_px)
    return _best(image, [corners + np.array([left, top]) for corners in proposals[:2]])


def _best(image: Image, proposals: list[Points]) -> Card | None:
    """The best of the proposals once aligned, if it is a card."""

    merit = partial(_merit, image)
    aligned = [corners for proposal in proposals if (corners := _aligned(image, proposal)) is not None]
    if not aligned:
        return None
    best = max(aligned, key=merit)
    # A steep view or a leaf can leave the first alignment short of the corners.
    for _ in range(_REALIGNMENTS):
        again = _aligned(image, best)
        if again is None or merit(again) < merit(best) + _WORTH_REALIGNING:
            break
        best = again
    return _confirmed(image, best)


def _aligned(image: Image, corners: Points) -> Points | None:
    rough = align(image, corners, rough=True)
    if rough is None or likeness(image, rough) < _WORTH_ALIGNING:
        return None
    return align(image, rough, rough=False)


def _merit(image: Image, corners: Points) -> float:
    return likeness(image, corners) - misfit(image, corners)


def _confirmed(image: Image, corners: Points) -> Card | None:
    is_card = _merit(image, corners) >= LEAST_MERIT and misfit(image, corners) <= MOST_MISFIT
    return Card(corners) if is_card else None
