"""The size and shape of a mask."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.pipeline.trait_registry import FOURIER_LENGTH


def shape_traits(mask: NDArray[np.uint8]) -> tuple[dict[str, float], NDArray[np.float32] | None]:
    """Shape traits and Fourier values of a mask that is not empty. A dot or a line has neither."""
    padded = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    pieces = _outlines(padded)
    hull = cv2.convexHull(np.concatenate(pieces))
    hull_moments = cv2.moments(hull)
    if hull_moments["m00"] == 0:
        return {}, None

    moments = cv2.moments(padded, binaryImage=True)
    area, perimeter = moments["m00"], _crofton_perimeter(padded)
    length, width = _ellipse_axes(moments)
    hull_length, hull_width = _ellipse_axes(hull_moments)
    vertices = hull.reshape(-1, 2)
    # Pick's theorem counts the pixel centres in and on the hull.
    on_hull = np.gcd(*(vertices - np.roll(vertices, 1, axis=0)).T).sum()
    hull_area = hull_moments["m00"] + on_hull / 2 + 1
    tips = vertices @ np.array([1, 1j])
    _, _, box_width, box_height = cv2.boundingRect(hull)
    traits = {
        "hull_area_px": hull_area,
        "perimeter_px": perimeter,
        "diameter_px": np.abs(tips - tips[:, None]).max(),
        "ellipse_length_px": length,
        "ellipse_width_px": width,
        "area_per_perimeter_px": area / perimeter,
        "circularity": min(1.0, 4 * math.pi * area / perimeter**2),
        "compactness": area / hull_area,
        "ellipse_eccentricity": math.sqrt(1 - (width / length) ** 2),
        "hull_axis_ratio": hull_length / hull_width,
        "extent": area / (box_width * box_height),
    }
    centroid = np.array([moments["m10"], moments["m01"]]) / area
    outline = pieces[0] if len(pieces) == 1 else _joined_outline(padded, pieces, centroid)
    return traits, _fourier_values(outline, centroid)


def _outlines(mask: NDArray[np.uint8]) -> list[NDArray[np.int32]]:
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [contour.reshape(-1, 2) for contour in contours]


def _crofton_perimeter(padded: NDArray[np.uint8]) -> float:
    """From the crossings of lines in four directions (Legland et al. 2007, Image Anal. Stereol. 26)."""

    def crossings(here: NDArray[np.uint8], there: NDArray[np.uint8]) -> int:
        return int(cv2.countNonZero(cv2.bitwise_xor(here, there)))

    straight = crossings(padded[1:], padded[:-1]) + crossings(padded[:, 1:], padded[:, :-1])
    diagonal = crossings(padded[1:, 1:], padded[:-1, :-1]) + crossings(padded[1:, :-1], padded[:-1, 1:])
    return math.pi / 8 * (straight + diagonal / math.sqrt(2))


def _ellipse_axes(moments: dict[str, float]) -> tuple[float, float]:
    """Full lengths of the axes of the ellipse with these second moments."""
    xx, yy, xy = (moments[name] / moments["m00"] for name in ("mu20", "mu02", "mu11"))
    mean, spread = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
    return 4 * math.sqrt(mean + spread), 4 * math.sqrt(max(mean - spread, 0))


def _joined_outline(
    mask: NDArray[np.uint8], pieces: list[NDArray[np.int32]], centroid: NDArray[np.float64]
) -> NDArray[np.int32]:
    """One outline round all pieces, each tied to the centroid by a line where its petiole was lost."""
    joined = mask.copy()
    for piece in pieces:
        nearest = piece[np.square(piece - centroid).sum(axis=1).argmin()]
        cv2.line(joined, nearest.tolist(), np.rint(centroid).astype(int).tolist(), 255)
    return _outlines(joined)[0]


def _fourier_values(outline: NDArray[np.int32], centroid: NDArray[np.float64]) -> NDArray[np.float32]:
    """The transform of x + iy at even steps round the outline, from its point farthest from the centroid."""
    points = (outline - centroid) @ np.array([1, 1j])
    start = np.abs(points).argmax()
    loop = np.concatenate([points[start:], points[: start + 1]])
    travelled = np.concatenate([[0], np.abs(np.diff(loop)).cumsum()])
    steps = np.linspace(0, travelled[-1], FOURIER_LENGTH // 2, endpoint=False)
    spectrum = np.fft.fft(np.interp(steps, travelled, loop), norm="forward")
    spectrum[0] = 0
    return np.concatenate([spectrum.real, spectrum.imag]).astype(np.float32)
