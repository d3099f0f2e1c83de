import cv2
import pytest

from chamberctl.daemon.export.selection import Selection
from chamberctl.daemon.export.timelapse import write_timelapse
from chamberctl.models.errors import ChamberError
from support.chambers import chamberctl
from support.stored import LABELS, add_black_photo, add_photo, healthy, stored_chamber


@pytest.fixture(scope="module")
def chamber(tmp_path_factory):
    """One plant alone, whose tray changes places every day and is away on the last."""

    def pot(tray, cell, day):
        return healthy(tray, cell, 6 * day) if (tray, cell) == (LABELS[0], "B3") else "empty"

    with stored_chamber(tmp_path_factory.mktemp("video")) as chamber:
        for day, trays in ((0, LABELS), (0.2, LABELS), (1, LABELS[::-1]), (2, LABELS), (3, LABELS[1:])):
            add_photo(chamber, day, pot, trays, pictures=True)
        add_black_photo(chamber, 0.4)
        yield chamber


def frames(path):
    video = cv2.VideoCapture(str(path))
    while (frame := video.read()[1]) is not None:
        yield frame


@pytest.mark.parametrize("name", ["plant.mp4", "plant.webm"])
def test_a_plant_grows_in_the_middle_of_its_video_wherever_its_tray_stands(chamber, tmp_path, name):
    done = chamberctl("-C", chamber.folder, "timelapse", tmp_path / name, "--plant", "T01", "b3")
    green = [(frame[..., 1].astype(int) - frame[..., 0] > 40) for frame in frames(tmp_path / name)]
    assert len(green) == 3
    assert all(mask[220:260, 220:260].any() for mask in green)
    assert green[0].sum() < green[1].sum() < green[2].sum()
    assert done.stderr == ""


@pytest.mark.parametrize(("daily", "count"), [(True, 4), (False, 5)])
def test_a_chambers_video_has_a_frame_for_each_day_or_each_lit_photo(chamber, tmp_path, daily, count):
    assert write_timelapse(chamber, tmp_path / "all.mp4", Selection(daily=daily)) == count
    assert len(list(frames(tmp_path / "all.mp4"))) == count


def test_a_video_of_nothing_is_an_error(chamber, tmp_path):
    with pytest.raises(ChamberError, match="No analysed photo"):
        write_timelapse(chamber, tmp_path / "none.mp4", Selection(), ("T01", "Z9"))
    assert list(tmp_path.iterdir()) == []
