"""See that a cell holds a printed label, whether or not its code can be read."""

import cv2
import numpy as np

from chamberctl.calibration.arrays import Image, Points
from chamberctl.calibration.cell_view import PITCH, SIZE, pale_shape

LEAST_WHITE = 110
LEAST_CONTRAST = 1.25
"""Paper is this much paler than the tray's pots, even dry or lidded ones."""
SIDE_RANGE = (0.55, 1.2)
"""The longer side in pitches. The tags tied to plants are shorter."""
LEAST_AREA = 0.15
MOST_OFF_CENTRE = 0.25
MOST_GRAIN, PLAINLY_WHITE = 0.135, 190
"""A square pot of dry soil is grainier, and never this white."""
MOST_TINT = 0.1
"""A colour card's is higher, even overexposed."""
MOST_SURROUND = 0.7
LEAST_BODY = 0.52
"""A code is half ink, and has a margin of paper."""
WHOLE_FILL, WHOLE_TURN_DEG = 0.9, 25
"""A whole label fills this share of its box; a disc fills 0.79."""
HIDDEN_FILL, HIDDEN_TURN_DEG, HIDDEN_ROUNDNESS, HIDDEN_CONTRAST = 0.65, 8, 0.74, 1.6
"""With a corner under a leaf it must be square to the tray, not round, and far paler than the pots."""


def paper_corners(view: Image, pots_white: float) -> Points | None:
    """The corners, in pitches from the cell's centre, of a label that fills the cell in this view.

    `pots_white` is the white level of the tray's ordinary cells.
    """
    shape = pale_shape(view)
    if shape is None or shape.white < max(LEAST_WHITE, LEAST_CONTRAST * pots_white):
        return None
    if shape.area < LEAST_AREA or shape.tint > MOST_TINT or shape.surround > MOST_SURROUND:
        return None
    if shape.body < LEAST_BODY or (shape.white < PLAINLY_WHITE and shape.grain > MOST_GRAIN):
        return None
    box = cv2.minAreaRect(shape.hull)
    corners: Points = (cv2.boxPoints(box).astype(np.float64) - SIZE // 2) / PITCH
    sides, turn = np.array(box[1]) / PITCH, abs((box[2] + 45) % 90 - 45)
    if (
        np.abs(corners.mean(axis=0)).max() > MOST_OFF_CENTRE
        or not SIDE_RANGE[0] <= sides.max() <= SIDE_RANGE[1]
    ):
        return None
    fill = shape.area / sides.prod()
    whole = fill >= WHOLE_FILL and turn <= WHOLE_TURN_DEG
    partly_hidden = (
        fill >= HIDDEN_FILL
        and turn <= HIDDEN_TURN_DEG
        and shape.roundness <= HIDDEN_ROUNDNESS
        and shape.white >= HIDDEN_CONTRAST * pots_white
    )
    return corners if whole or partly_hidden else None
