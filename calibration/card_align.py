"""Cut a card out of an image, and move its corners until the patches' borders fit."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image, Points
from chamberctl.calibration.card_chart import COLUMNS, OUTLINE, REFERENCE_SRGB, ROWS

SIDE = 8
"""Pixels to a patch in a cut-out card."""
_CORE = slice(2, 6)
"""The middle half of a patch, clear of gaps, blur and JPEG's colour bleeding."""

_ROUGH_STEPS = (2.5, 2.5, 2.5, 1.8, 1.8, 1.2)
"""Blur, in cut-out pixels, of the steps that pull a rough guess towards the reference colours."""
_FINE_STEPS = (1.0,) * 10
"""The same for the steps that fit the borders between the colours as photographed."""
_SETTLED = 0.004
"""A fine step of fewer patch pitches than this is the last."""
_LONGEST_STEP = 0.4
_COVERED_MEDIANS = 3
"""A patch this many median errors from its reference colour is covered."""

_STRAY_PIXEL = 6
"""A pixel has no say once its squared error is this many times the variance of the card's colours."""
_STRAY_PATCH = 4
"""A patch has half its say at this many times the median patch's squared error."""

_Y, _X = (np.mgrid[: ROWS * SIDE, : COLUMNS * SIDE] + 0.5) / SIDE
_FROM_BORDER = np.minimum(np.minimum(_X % 1, -_X % 1), np.minimum(_Y % 1, -_Y % 1)) * SIDE
_GAP_RINGS = [(np.floor(_FROM_BORDER) == ring).astype(np.float32)[..., None] for ring in (0, 1)]
_INSIDE = (np.minimum(np.minimum(_X, COLUMNS - _X), np.minimum(_Y, ROWS - _Y)) > 0.25).ravel()
"""What surrounds the grid differs between models, so its rim has no say."""


def homography(source: Points, target: Points) -> NDArray[np.float64]:
    matrix: NDArray[np.float64] = cv2.getPerspectiveTransform(np.float32(source), np.float32(target))
    return matrix


def project(points: Points, matrix: NDArray[np.float64]) -> Points:
    moved: Points = cv2.perspectiveTransform(points.reshape(-1, 1, 2), matrix).reshape(points.shape)
    return moved


def cut_out(image: Image, corners: Points) -> NDArray[np.float32]:
    """The grid of patches seen square on, SIDE pixels to a patch; black outside the image."""
    pitch = np.linalg.norm(corners[1] - corners[0]) / COLUMNS
    samples = int(np.clip(round(pitch / SIDE), 1, 4))
    side = SIDE * samples
    large = cv2.warpPerspective(
        image, homography(corners, OUTLINE * side - 0.5), (COLUMNS * side, ROWS * side)
    )
    small: NDArray[np.float32] = cv2.resize(
        large.astype(np.float32), (COLUMNS * SIDE, ROWS * SIDE), interpolation=cv2.INTER_AREA
    )
    return small


def patch_pixels(card: NDArray[np.float32]) -> NDArray[np.float32]:
    """The pixels in the middle of each patch of a cut-out card: 24 x n x 3."""
    cores = card.reshape(ROWS, SIDE, COLUMNS, SIDE, 3)[:, _CORE, :, _CORE]
    return cores.transpose(0, 2, 1, 3, 4).reshape(ROWS * COLUMNS, -1, 3)


def patch_colours(card: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each patch's median colour, of as much of it as is in the image; black if none is."""
    pixels = patch_pixels(card)
    outside = np.count_nonzero(pixels.max(axis=2) == 0, axis=1)
    middle = np.minimum((outside + pixels.shape[1]) // 2, pixels.shape[1] - 1)
    return np.asarray(np.sort(pixels, axis=1)[np.arange(len(pixels)), middle])


def align(image: Image, corners: Points, *, rough: bool) -> Points | None:
    """Better corners, or None if the grid folds up on the way.

    Gauss-Newton steps on a homography (Baker and Matthews 2004, Int. J. Comput. Vis. 56), against a
    picture of the card that is repainted at each step.
    """
    for blur in _ROUGH_STEPS if rough else _FINE_STEPS:
        card = cut_out(image, corners)
        colours = patch_colours(card)
        shown, uncovered = _from_reference(colours)
        # Pure black is beyond the photo's edge, which is no more a patch's border than a leaf's edge is.
        seen = card.any(axis=2) & _spread(uncovered)[..., 0]
        expected = _paint(card, shown if rough else colours, seen)
        shift = _corner_shift(card, expected, seen, blur)
        longest = np.abs(shift).max()
        shift *= _LONGEST_STEP / max(longest, _LONGEST_STEP)
        corners = project(OUTLINE + shift, homography(OUTLINE, corners))
        if not (np.isfinite(corners).all() and cv2.isContourConvex(np.float32(corners))):
            return None
        if longest < _SETTLED and not rough:
            break
    return corners


def misfit(image: Image, corners: Points) -> float:
    """0 if the place looks like 24 flat patches with their borders on the grid, up to 1 if not at all."""
    card = cut_out(image, corners)
    colours, seen = patch_colours(card), card.max(axis=2) > 0
    squares = np.square(_paint(card, colours, seen) - card).sum(axis=2) / (colours.var(axis=0).sum() + 1)
    return float(np.minimum(squares, seen).ravel()[_INSIDE].mean())


def _from_reference(colours: NDArray[np.float32]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The reference colours as this camera and light would show them, and which patches look like that."""
    terms = np.column_stack([REFERENCE_SRGB, np.ones(len(colours))])
    weights = in_frame = np.asarray(colours.any(axis=1))
    for _ in range(5):
        shown = terms @ np.linalg.lstsq(terms * weights[:, None], colours * weights[:, None])[0]
        errors = np.linalg.norm(shown - colours, axis=1)
        errors /= np.sort(errors)[len(errors) // 2] + 1
        weights = in_frame / (1 + (errors / 1.5) ** 2)
    return shown, in_frame & (errors < _COVERED_MEDIANS)


def _spread(per_patch: NDArray[Any]) -> NDArray[Any]:
    return per_patch.reshape(ROWS, COLUMNS, -1).repeat(SIDE, axis=0).repeat(SIDE, axis=1)


def _paint(
    card: NDArray[np.float32], colours: NDArray[np.floating], seen: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """A grid of these colours, with gaps as dark and wide as the cut-out card's."""
    flat = _spread(colours.astype(np.float32))
    terms = np.stack([ring * part for ring in _GAP_RINGS for part in (flat, np.ones_like(flat))], axis=-1)
    used = _INSIDE & seen.ravel()
    inside = terms.reshape(-1, 3, 4)[used].reshape(-1, 4).astype(np.float64)
    left_over = (card - flat).reshape(-1, 3)[used].ravel()
    gaps = np.linalg.solve(inside.T @ inside + np.eye(4), inside.T @ left_over)
    painted: NDArray[np.float32] = flat + (terms.reshape(-1, 4) @ np.float32(gaps)).reshape(flat.shape)
    return painted


def _corner_motions() -> NDArray[np.float64]:
    """How each inside pixel moves, in cut-out pixels, with each corner coordinate: n x 2 x 8."""
    points, nudge = np.column_stack([_X.ravel(), _Y.ravel()])[_INSIDE], 0.01
    moved = [project(points, homography(OUTLINE, OUTLINE + nudge * one.reshape(4, 2))) for one in np.eye(8)]
    return np.stack([(after - points) * SIDE / nudge for after in moved], axis=-1)


_MOTIONS = _corner_motions()


def _corner_shift(
    card: NDArray[np.float32], expected: NDArray[np.float32], seen: NDArray[np.bool_], blur: float
) -> Points:
    """The move of the corners, in patch pitches, that makes `card` most like `expected`."""
    # Tukey's weights keep the edge of a leaf, a stalk or a glint from pulling at the grid.
    squares = np.square(expected - card).sum(axis=2) / (expected.var(axis=(0, 1)).sum() + 1)
    # So does weighing down a whole patch that fits worse than most, as a partly covered one does.
    patches = squares.reshape(ROWS, SIDE, COLUMNS, SIDE).mean(axis=(1, 3))
    stray = _spread(patches / (_STRAY_PATCH * np.median(patches) + 0.01))[..., 0]
    trust = seen * np.clip(1 - squares / _STRAY_PIXEL, 0, None) ** 2 / (1 + stray**4)
    errors = cv2.GaussianBlur((expected - card) * trust[..., None], (0, 0), blur).reshape(-1, 3)[_INSIDE]
    smooth = cv2.GaussianBlur(expected, (0, 0), blur)
    slopes = [cv2.Sobel(smooth, -1, dx, 1 - dx, ksize=1, scale=0.5).reshape(-1, 3)[_INSIDE] for dx in (1, 0)]
    weights = cv2.GaussianBlur(trust, (0, 0), blur).ravel()[_INSIDE]
    jacobian = (np.stack(slopes, axis=-1) @ _MOTIONS).reshape(-1, 8)
    weighted = jacobian.T * weights.repeat(3)
    normal = weighted @ jacobian
    damping = (0.002 * np.trace(normal) / 8 + 1) * np.eye(8)
    return np.linalg.solve(normal + damping, jacobian.T @ errors.ravel()).reshape(4, 2)
