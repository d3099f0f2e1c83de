"""Simple drawn scenes with exact answers: colour cards, trays, labels and lids."""

import cv2
import numpy as np
import segno

from chamberctl.calibration.card_chart import OUTLINE, REFERENCE_SRGB
from chamberctl.calibration.colour_space import to_linear, to_srgb

LEAF, SOIL = (70, 110, 45), (62, 48, 38)


def soil(width, height, seed=0):
    grain = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 22, (height, width)), (0, 0), 1)
    return np.clip(grain[..., None] + SOIL, 1, 255).astype(np.uint8)


def lay(image, picture, source, target):
    """Paint a picture so that its points `source` land on `target`, smoothly."""
    fine = 4
    matrix = cv2.getPerspectiveTransform(np.float32(source), np.float32((target + 0.5) * fine - 0.5))
    size = (image.shape[1], image.shape[0])
    large = cv2.resize(image, None, fx=fine, fy=fine, interpolation=cv2.INTER_NEAREST)
    cv2.warpPerspective(picture, matrix, large.shape[1::-1], large, borderMode=cv2.BORDER_TRANSPARENT)
    image[:] = cv2.resize(large, size, interpolation=cv2.INTER_AREA)


def card_corners(centre, pitch, angle=0, tilt=0):
    flat = OUTLINE - (3, 2)
    tilted = flat * (1, np.cos(np.radians(tilt))) / (1 + flat[:, 1:] * np.sin(np.radians(tilt)) / 12)
    return tilted @ cv2.getRotationMatrix2D((0, 0), angle, pitch)[:, :2] + centre


def draw_card(image, corners, gap=0, colours=REFERENCE_SRGB):
    """`gap` is the dark share of a pitch between patches: 0 on a CameraTrax, 0.2 on a Mini."""
    side, border = 40, 16
    inset = round(gap * side / 2)
    picture = np.full((4 * side + 2 * border, 6 * side + 2 * border, 3), 35, np.uint8)
    for (row, column), colour in zip(np.ndindex(4, 6), colours, strict=True):
        top, left = border + row * side, border + column * side
        picture[top + inset : top + side - inset, left + inset : left + side - inset] = colour
    lay(image, picture, OUTLINE * side + border - 0.5, corners)


def photographed(image, gains=(1.0, 0.6, 1.2), exposure=1.0):
    """Under a purple lamp, by a camera whose channels leak and whose highlights roll off."""
    light = to_linear(image.astype(float)) @ (0.85 * np.eye(3) + 0.05) * gains * exposure
    return np.rint(to_srgb(1.5 * light / (1 + 0.5 * light))).astype(np.uint8)


def tray_centres(first, pitch, shape=(3, 2)):
    return np.dstack(np.indices(shape)[::-1]) * float(pitch) + first


def draw_code(image, text, centre, side, *, mirrored=False):
    """A QR code on square white paper of this side."""
    code = segno.make_qr(text, error="m", encoding="utf-8")
    paper = np.where(np.array(list(code.matrix_iter(scale=8, border=4))), 25, 235).astype(np.uint8)
    paste(image, paper[:, ::-1] if mirrored else paper, centre, side)


def paste(image, grey, centre, side):
    left, top = np.rint(np.asarray(centre) - side / 2).astype(int)
    small = cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA)
    image[top : top + side, left : left + side] = small[..., None]


def draw_disc(image, centre, radius, colour, thickness=cv2.FILLED):
    cv2.circle(image, np.rint(centre).astype(int).tolist(), round(radius), colour, thickness, cv2.LINE_AA)
