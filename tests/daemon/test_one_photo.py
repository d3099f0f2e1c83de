import json

import numpy as np
import pytest
from PIL import Image

from chamberctl.daemon.api import inspect_photo, measure_photo
from chamberctl.pipeline.trait_registry import MEASURED_TRAITS
from chamberctl.tools.synthetic.chamber import render_frame
from support.archive import EXPERIMENT
from support.chambers import chamberctl
from support.photos import answers, photo_path


@pytest.fixture(scope="module")
def frame():
    return render_frame(EXPERIMENT, 0)


def pot_photo(frame, holds, path):
    pot = next(pot for tray in frame.trays for pot in tray.pots if pot.holds == holds)
    x, y = np.round(pot.centre).astype(int)
    Image.fromarray(frame.photo[y - 45 : y + 45, x - 45 : x + 45]).save(path)
    return pot


def test_inspect_prints_the_trays_in_photo_pixels_and_stores_nothing(archive, frame, tmp_path):
    done = chamberctl(
        "inspect", archive.photos[0], "--tray", "4x3", "--json", "--overlay", "o.jpg", cwd=tmp_path
    )
    found = json.loads(done.stdout)
    assert (found["card"]["x"], found["card"]["y"]) == pytest.approx(tuple(frame.card_centre), abs=3)
    assert found["card"]["delta_e_after"] < found["card"]["delta_e_before"] / 2
    for tray, truth in zip(found["trays"], frame.trays, strict=True):
        assert tray["label"] == truth.label
        assert {cell["cell"]: cell["holds"] for cell in tray["cells"]} == {
            pot.name: pot.holds for pot in truth.pots
        }
        assert all((cell["area_px"] is None) == (cell["holds"] != "plant") for cell in tray["cells"])
    assert [path.name for path in tmp_path.iterdir()] == ["o.jpg"]


def test_inspect_reports_the_card_where_there_is_no_tray(archive):
    found = inspect_photo(archive.photos[0], (12, 12)).summary
    assert (found["trays"], found["flags"], found["card"] is None) == ([], ["no_trays"], False)


def test_a_plant_cut_by_the_photos_edge_is_flagged(tmp_path):
    frame = render_frame(EXPERIMENT, 12)
    edge = round(min(pot.centre[0] for pot in frame.trays[0].pots) - 0.15 * EXPERIMENT.pitch_px)
    Image.fromarray(frame.photo[:, edge:]).save(tmp_path / "cut.png")
    cells = [
        cell
        for tray in inspect_photo(tmp_path / "cut.png", (4, 3)).summary["trays"]
        for cell in tray["cells"]
    ]
    plants = [cell for cell in cells if cell["holds"] == "plant"]
    assert {cell["x"] < EXPERIMENT.pitch_px / 2 for cell in plants if "clipped" in cell["flags"]} == {True}


def test_an_upside_down_camera_names_cells_from_the_label():
    pattern = "chamber-small/BVZ0039*"
    found = inspect_photo(photo_path(pattern), (5, 4)).summary
    assert len(found["trays"]) == len(answers(pattern)["trays"])
    assert {
        cell["cell"] for tray in found["trays"] for cell in tray["cells"] if cell["holds"] == "label"
    } == {"D1"}


def test_measure_gives_every_trait_and_a_mask_and_goes_on_past_a_bad_photo(frame, tmp_path):
    pot = pot_photo(frame, "plant", tmp_path / "plant.png")
    pot_photo(frame, "empty", tmp_path / "empty.png")
    (tmp_path / "bad.png").write_bytes(b"")
    scale = EXPERIMENT.pitch_mm / EXPERIMENT.pitch_px
    names = ("plant.png", "bad.png", "empty.png")
    done = chamberctl(
        "measure", *names, "--json", "--masks", "m", "--mm-per-px", scale, cwd=tmp_path, check=False
    )

    plant, empty = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, "bad.png is an empty file" in done.stderr) == (1, True)
    assert list(plant) == list(empty) == ["photo", *MEASURED_TRAITS, "flags"]
    assert plant["area_mm2"] == pytest.approx(pot.area_mm2, rel=0.2)
    assert (empty["area_px"], empty["leaf_count"], empty["flags"]) == (None, None, ["no_plant"])
    with Image.open(tmp_path / "m" / "plant.png") as image:
        mask = np.array(image)
    assert (np.count_nonzero(mask), mask.max()) == (plant["area_px"], plant["leaf_count"])
    assert np.array_equal(mask, measure_photo(tmp_path / "plant.png").leaves)


def test_masks_never_replace_photos(frame, tmp_path):
    pot_photo(frame, "plant", tmp_path / "plant.png")
    before = (tmp_path / "plant.png").read_bytes()
    done = chamberctl("measure", "plant.png", "--masks", ".", cwd=tmp_path, check=False)
    assert (done.returncode, (tmp_path / "plant.png").read_bytes()) == (2, before)
