import cv2
import numpy as np
import pytest

from chamberctl.calibration.boards import lens_from_boards
from chamberctl.calibration.lens import Lens
from chamberctl.models.errors import ChamberError
from support.photos import photo

LENS = Lens((800, 600), (640.0, 640.0), (405.0, 296.0), (-0.2, 0.06))
SQUARE = 60
POSES = [
    ((0.3, 0.1, 0), (-2.2, -1.6)),
    ((-0.3, 0.2, 0.1), (2.2, -1.6)),
    ((0.1, -0.35, 0), (2.2, 1.6)),
    ((-0.2, -0.3, -0.1), (-2.2, 1.6)),
    ((0.4, 0.3, 0.2), (0, 0)),
]


def chessboard():
    return np.kron(np.indices((7, 10)).sum(axis=0) % 2, np.full((SQUARE, SQUARE), 255)).astype(np.uint8)


def charuco(dictionary):
    board = cv2.aruco.CharucoBoard((10, 7), 1.0, 0.75, cv2.aruco.getPredefinedDictionary(dictionary))
    return board.generateImage((10 * SQUARE, 7 * SQUARE))


def photos(board, poses=POSES, wave=0.0):
    """The board 14 squares from the camera; `wave` crumples it by that many squares."""
    rays = LENS.to_rays(np.moveaxis(np.indices((600, 800))[::-1], 0, -1))
    for turn, (x, y) in poses:
        to_rays = np.column_stack([cv2.Rodrigues(np.array(turn, float))[0][:, :2], (x, y, 14)])
        squares = cv2.perspectiveTransform(rays, np.linalg.inv(to_rays))
        squares += wave * np.sin(squares[..., ::-1] + x + y)
        where = ((squares + np.array([5, 3.5])) * SQUARE - 0.5).astype(np.float32)
        grey = cv2.remap(cv2.GaussianBlur(board, (0, 0), 1), where, None, cv2.INTER_LINEAR, borderValue=255)
        yield cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


@pytest.mark.parametrize(
    ("board", "counts"),
    [
        (chessboard(), (9, 6)),
        (chessboard(), (7, 10)),
        (charuco(cv2.aruco.DICT_4X4_50), (10, 7)),
        (charuco(cv2.aruco.DICT_5X5_100), (6, 9)),
    ],
    ids=["inner corners", "squares", "ChArUco squares", "ChArUco inner corners"],
)
def test_simulated_boards_give_back_the_lens(board, counts):
    fit = lens_from_boards(photos(board), counts)
    rays = np.array([[0.45, 0.3], [-0.45, 0.3], [0.1, -0.3]])
    assert fit.lens.to_pixels(rays) == pytest.approx(LENS.to_pixels(rays), abs=2.5)
    assert fit.rms_px < 0.3
    assert fit.photos_used == 5
    assert fit.coverage == pytest.approx(12.4 * 8.2 * (640 / 14) ** 2 / (800 * 600), abs=0.03)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"wave": 0.1}, "fits the boards poorly"),
        ({"poses": POSES[:2]}, "found in 2 of 2"),
        ({"poses": [(turn, (0, 0)) for turn, _ in POSES]}, "of the frame"),
        ({"poses": [((0, 0, 0), place) for _, place in POSES]}, "faces the camera"),
    ],
)
def test_boards_that_cannot_fix_the_lens_are_refused(options, cause):
    with pytest.raises(ChamberError, match=cause):
        lens_from_boards(photos(chessboard(), **options), (9, 6))


def test_photos_of_two_sizes_are_refused():
    with pytest.raises(ChamberError, match="one camera"):
        lens_from_boards([np.zeros((60, 80, 3), np.uint8), np.zeros((80, 60, 3), np.uint8)], (9, 6))


def test_opencvs_sample_boards_fit_well():
    fit = lens_from_boards((photo(f"boards-good/left{n:02d}.jpg") for n in range(1, 15) if n != 10), (9, 6))
    assert fit.rms_px < 0.25
    assert fit.lens.focal_px[0] == pytest.approx(533, abs=2)
    assert fit.lens.distortion[0] == pytest.approx(-0.28, abs=0.02)


def test_a_real_bent_board_is_refused():
    with pytest.raises(ChamberError, match="fits the boards poorly"):
        lens_from_boards((photo(f"boards-poor/checkerboard{n}.jpg") for n in (2, 5, 8)), (13, 19))
