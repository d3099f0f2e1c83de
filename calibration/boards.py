"""Measure a lens from photos of a chessboard or a ChArUco board (Zhang 2000)."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Image
from chamberctl.calibration.lens import Lens
from chamberctl.models.errors import ChamberError

Corners = tuple[NDArray[np.float32], NDArray[np.float32]]
"""Corners on the board, in squares (n x 3), and in the photo (n x 2)."""

SEARCH_SIDE_PX = 1500
"""Boards are sought in a copy no longer than this; their corners are then refined in the photo itself."""

REFINING_REACH = 0.15
"""A corner is refined from pixels within this share of a square, which stops short of a ChArUco marker."""

FEWEST_MARKERS = 6
"""A plain chessboard's squares are sometimes read as a marker or two."""

FEWEST_PHOTOS = 3
"""Two views of a plane are the least that fix a camera, and leave nothing to check it."""

FEWEST_CORNERS = 12
"""A smaller piece of a board says little about the lens, and may not be a board."""

WORST_RMS_PX, WORST_RMS_SHARE = 1.0, 0.0004
"""A flat, sharp board fits within a pixel, or within this share of a large photo's diagonal."""

LEAST_COVERAGE = 0.4
"""Share of the frame that the corners must span. Outside them the distortion is a guess."""

LEAST_SLANT = np.radians(5)
"""Boards that all face the camera cannot tell focal length from distance."""

DICTIONARIES = ("4X4_1000", "5X5_1000", "6X6_1000", "7X7_1000", "ARUCO_ORIGINAL", "APRILTAG_36h11")
"""Each smaller ArUco dictionary is the start of one of these."""

MARKER_SHARE = 0.7
"""A marker's side over its square's. It only seeds the search for corners, so near enough will do."""


@dataclass(frozen=True)
class BoardFit:
    """`coverage` is the share of the frame inside the hull of all corners."""

    lens: Lens
    rms_px: float
    coverage: float
    photos_used: int
    photos_given: int


def lens_from_boards(photos: Iterable[Image], board: tuple[int, int]) -> BoardFit:
    """`board` counts the inner corners or the squares, either way round. ArUco markers make it a ChArUco."""
    if min(board) < 3:
        raise ChamberError(
            f"A {board[0]}x{board[1]} board is too small. Use one with 3x4 inner corners or more."
        )
    sizes, views = [], []
    for photo in photos:
        grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
        sizes.append((grey.shape[1], grey.shape[0]))
        if sizes[-1] != sizes[0]:
            raise ChamberError(
                f"Board photo {len(sizes)} is {sizes[-1][0]}x{sizes[-1][1]}, but the first is "
                f"{sizes[0][0]}x{sizes[0][1]}. Use photos from one camera at one setting."
            )
        if corners := _corners(grey, board):
            views.append(corners)
    if len(views) < FEWEST_PHOTOS:
        raise ChamberError(
            f"A {board[0]}x{board[1]} board was found in {len(views)} of {len(sizes)} "
            f"photos, and at least {FEWEST_PHOTOS} are needed. Check the count of inner corners, and take "
            "about ten photos, sharp and evenly lit, with the whole board in view."
        )
    return _fit(views, sizes[0], len(sizes))


def _fit(views: list[Corners], size: tuple[int, int], given: int) -> BoardFit:
    on_board, in_photo = zip(*views, strict=True)
    coverage = cv2.contourArea(cv2.convexHull(np.concatenate(in_photo))) / (size[0] * size[1])
    if coverage < LEAST_COVERAGE:
        raise ChamberError(
            f"The boards cover {coverage:.0%} of the frame, and {LEAST_COVERAGE:.0%} is the least. "
            "Add photos with the board near each edge and corner."
        )
    worst = max(WORST_RMS_PX, WORST_RMS_SHARE * float(np.hypot(*size)))
    # Wide lenses need the rational model; on others it only adds freedom outside the boards.
    for flags in (0, cv2.CALIB_RATIONAL_MODEL):
        rms, matrix, distortion, turns, _ = cv2.calibrateCamera(
            on_board, in_photo, size, None, None, flags=flags
        )
        if rms <= worst:
            break
    else:
        raise ChamberError(
            f"The lens fits the boards poorly: RMS {rms:.1f} px, where {worst:.1f} is the most. Glue the "
            "board to something flat and take sharp photos without changing zoom or focus."
        )
    if max(np.arccos(min(abs(cv2.Rodrigues(turn)[0][2, 2]), 1)) for turn in turns) < LEAST_SLANT:
        raise ChamberError(
            "The board faces the camera in every photo. Add some with it tilted by 20 degrees."
        )
    source = f"{len(views)} board photos, RMS {rms:.2f} px, {coverage:.0%} of the frame"
    return BoardFit(Lens.from_opencv(size, matrix, distortion, source), rms, coverage, len(views), given)


def _corners(grey: Image, board: tuple[int, int]) -> Corners | None:
    scale = min(1.0, SEARCH_SIDE_PX / max(grey.shape))
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    found = _charuco_corners(small, board) or _chessboard_corners(small, board)
    if found is None or len(found[0]) < FEWEST_CORNERS or np.ptp(found[0][:, :2], axis=0).min() < 2:
        return None
    on_board, pixels = found[0], (found[1] + 0.5) / scale - 0.5
    apart = np.linalg.norm(pixels[None] - pixels[:, None], axis=-1)
    reach = max(2, round(REFINING_REACH * float(apart[apart > 0].min())))
    until = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 0.01)
    return on_board, cv2.cornerSubPix(grey, pixels, (reach, reach), (-1, -1), until).reshape(-1, 2)


def _chessboard_corners(grey: Image, board: tuple[int, int]) -> Corners | None:
    for across, down in (board, (board[0] - 1, board[1] - 1)):
        if min(across, down) < 3:
            break
        found, pixels = cv2.findChessboardCorners(grey, (across, down))
        if found:
            y, x = np.indices((down, across)).reshape(2, -1)
            return np.stack([x, y, 0 * x], axis=-1).astype(np.float32), pixels.reshape(-1, 2)
    return None


def _charuco_corners(grey: Image, counts: tuple[int, int]) -> Corners | None:
    """Try the dictionary that reads most markers, each meaning of `counts`, and OpenCV's two layouts."""
    readings = []
    for name in DICTIONARIES:
        dictionary = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{name}"))
        readings.append((dictionary, *cv2.aruco.ArucoDetector(dictionary).detectMarkers(grey)[:2]))
    dictionary, markers, ids = max(readings, key=lambda reading: len(reading[1]))
    if len(markers) < FEWEST_MARKERS:
        return None
    sizes = [(across + more, down + more) for across, down in (counts, counts[::-1]) for more in (0, 1)]
    best: Corners | None = None
    for size, legacy in product(sizes, (False, True)):
        board = cv2.aruco.CharucoBoard(size, 1.0, MARKER_SHARE, dictionary)
        board.setLegacyPattern(legacy)
        pixels, numbers, _, _ = cv2.aruco.CharucoDetector(board).detectBoard(grey, None, None, markers, ids)
        if numbers is not None and len(numbers) > (len(best[0]) if best else 0):
            best = np.asarray(board.getChessboardCorners())[numbers.ravel()], pixels.reshape(-1, 2)
    return best
