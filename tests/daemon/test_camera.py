"""The camera, through the stand-in 650D and through libgphoto2's own virtual camera."""

import subprocess

import pytest

from chamberctl.daemon.camera.holders import holders
from chamberctl.daemon.camera.photographer import in_turn
from chamberctl.daemon.camera.quality import compare, small_grey
from chamberctl.daemon.camera.single import take_photo
from chamberctl.daemon.camera.spool import Sitting
from chamberctl.daemon.config import Camera
from chamberctl.models.errors import ChamberError
from chamberctl.tools.benchmark.stand_in import PORT
from support.photos import photo_path
from support.service import NOON, configure, scene, stand_in

OTHER_PORT = "usb:001,009"


@pytest.fixture
def camera(tmp_path, monkeypatch):
    return stand_in(tmp_path, monkeypatch)


def photograph(folder, reference=None, **settings):
    sitting = Sitting.by_hand(folder, NOON)
    with in_turn(folder, Camera(retry_seconds=0, **settings)) as photographer:
        return photographer.photograph(sitting, reference), sitting


def warnings(shot):
    return {warning.id: warning.text for warning in shot.camera.warnings}


def remedies(camera):
    return [line for line in camera.history() if line.startswith(("reset", "power"))]


def test_the_virtual_camera_gives_its_photo_under_the_default_settings(tmp_path, monkeypatch):
    (tmp_path / "a.jpg").write_bytes(scene())
    monkeypatch.setenv("VCAMERADIR", str(tmp_path))
    assert take_photo(tmp_path / "new") == scene()
    assert [path.name for path in tmp_path.iterdir()] == ["a.jpg"]


def test_the_real_library_sets_what_it_has_and_reports_what_it_lacks(tmp_path, monkeypatch):
    (tmp_path / "v").mkdir()
    (tmp_path / "v/a.jpg").write_bytes(scene())
    monkeypatch.setenv("VCAMERADIR", str(tmp_path / "v"))
    shot, _ = photograph(tmp_path, serial="0.1", aperture="4", iso="100", shutter_speed="1/7")
    assert warnings(shot).keys() == {"camera-iso", "camera-shutter_speed"}
    assert "no such setting" in warnings(shot)["camera-iso"]
    assert "0.0100s" in warnings(shot)["camera-shutter_speed"]


def test_settings_are_applied_in_any_usual_spelling(tmp_path, camera):
    camera.configure(imageformat="M")
    wanted = {
        "iso": "400",
        "aperture": "f/11.0",
        "white_balance": "cloudy",
        "image_format": "Large Fine JPEG",
    }
    shot, sitting = photograph(tmp_path, **wanted)
    names = ("iso", "aperture", "whitebalance", "imageformat", "capturetarget")
    assert [camera.settings()[name] for name in names] == ["400", "11", "Cloudy", "L", "Internal RAM"]
    assert not warnings(shot)
    assert not sitting.settings_differ


def test_ignored_settings_and_automatic_modes_warn_but_cost_no_photo(tmp_path, camera):
    camera.configure(autoexposuremode="P", focusmode="One Shot", whitebalance="Auto", batterylevel="Low")
    shot, sitting = photograph(tmp_path, aperture="11", iso="150")
    said = warnings(shot)
    assert (
        said["camera-aperture"] == 'camera.aperture is "11", but the camera has "8". Turn the mode dial to M.'
    )
    assert "100, 200, 400" in said["camera-iso"]
    assert "MF" in said["camera-automatic-focusmode"]
    assert {
        "camera-automatic-autoexposuremode",
        "camera-automatic-whitebalance",
        "camera-battery",
    } < said.keys()
    assert sitting.settings_differ
    assert [shot.sha256] == camera.exposed()


def test_a_raw_file_alone_is_kept_and_explained(tmp_path, camera):
    with pytest.raises(ChamberError, match=r"RAW \+ L"):
        photograph(tmp_path, image_format="RAW")
    assert [take.sha256 for take in Sitting.by_hand(tmp_path, NOON).takes()] == camera.exposed()


def test_of_two_cameras_only_the_named_one_is_used_or_reset(tmp_path, camera):
    camera.configure(OTHER_PORT, eosserialnumber="0777")
    with pytest.raises(ChamberError, match=r"083063021234.*0777.*Set camera\.serial"):
        photograph(tmp_path)
    camera.plan("busy until reset")
    photograph(tmp_path, serial="777")
    assert remedies(camera) == [f"reset {OTHER_PORT}"]
    assert camera.history()[-1].startswith(f"exposed {OTHER_PORT}")


def test_another_chambers_camera_is_left_alone_when_ours_is_gone(tmp_path, camera):
    with pytest.raises(ChamberError, match=r"No camera has camera\.serial 777.*083063021234"):
        photograph(tmp_path, serial="777")
    assert camera.history() == []


@pytest.mark.parametrize(
    ("fault", "needed"),
    [
        ("busy", []),
        ("hang", []),
        ("hang at exit", []),
        ("crash", []),
        ("empty", []),
        ("truncated", []),
        ("unplugged in download", []),
        ("busy until reset", [f"reset {PORT}"]),
        ("busy until power", [f"reset {PORT}", "power"]),
        ("off until power", ["power"]),
    ],
)
def test_each_fault_gets_the_mildest_remedy_that_cures_it(tmp_path, camera, fault, needed):
    camera.plan(fault)
    deadline = {"timeout_seconds": 6} if "hang" in fault else {}
    shot, sitting = photograph(tmp_path, power_cycle_command=camera.power_cycle_command, **deadline)
    assert fault in camera.history()
    assert remedies(camera) == needed
    assert (shot.doubt, shot.sha256) == (None, camera.exposed()[-1])
    assert [take.sha256 for take in sitting.takes()] == camera.exposed()
    assert not any(camera.memory.iterdir())


@pytest.mark.parametrize(
    ("fault", "said"), [("vanished", "Auto power off"), ("claimed", "udev"), ("busy until power", "MF")]
)
def test_a_fault_that_nothing_cures_ends_with_its_remedy(tmp_path, camera, fault, said):
    camera.plan(fault)
    with pytest.raises(ChamberError, match=said):
        photograph(tmp_path, power_cycle_command=["false"])


def test_the_program_that_holds_a_camera_is_named(tmp_path):
    (tmp_path / "001").mkdir()
    with (
        (tmp_path / "001/004").open("w") as node,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=node) as cat,
    ):
        assert holders(PORT, tmp_path) == [f"cat (process {cat.pid})"]
    assert holders(PORT, tmp_path) == []


@pytest.mark.parametrize("fault", ["black", "dim", "blurred", "blocked"])
def test_a_poor_photo_is_taken_again(tmp_path, camera, fault):
    (tmp_path / "yesterday.jpg").write_bytes(scene())
    camera.show(scene(fault), scene())
    shot, sitting = photograph(tmp_path, tmp_path / "yesterday.jpg")
    assert (shot.doubt, shot.sha256, len(sitting.takes())) == (None, camera.exposed()[1], 2)


def test_retakes_end_with_the_best_of_a_bad_lot(tmp_path, camera):
    (tmp_path / "yesterday.jpg").write_bytes(scene())
    camera.show(scene("black"), scene("blurred"), scene("black"))
    shot, sitting = photograph(tmp_path, tmp_path / "yesterday.jpg")
    assert (shot.doubt, shot.sha256, len(sitting.takes())) == ("blurred", camera.exposed()[1], 3)


@pytest.mark.parametrize(
    "pair",
    [
        ("chamber-18mp/*10_28*", "chamber-18mp/*10_27*"),
        ("chamber-small/*GC35L*09_30*", "chamber-small/*GC35L*09_29*"),
        ("chamber-small/*GC35L*10_21*", "chamber-small/*GC35L*09_30*"),
    ],
)
def test_real_growth_moved_trays_and_lifted_lids_are_no_reason_to_retake(pair):
    assert compare(*(small_grey(photo_path(pattern).read_bytes()) for pattern in pair)) is None


def test_taking_one_photo_uses_the_folders_settings_and_leaves_it_untouched(tmp_path, camera):
    folder = configure(tmp_path / "gc1", camera={"iso": 800})
    assert take_photo(folder).endswith(scene()[2:])
    assert camera.settings()["iso"] == "800"
    assert [path.name for path in folder.iterdir()] == ["chamber.toml"]
