import os
import pty
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from chamberctl.daemon.demo import photograph
from chamberctl.daemon.store.calibrations import calibration
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.tools.synthetic.chamber import render_frame
from chamberctl.tools.synthetic.experiment import Event
from support.archive import EXPERIMENT, observations, table
from support.chambers import SMALL, chamberctl, simulated_chamber


def rig_of(folder):
    with Chamber(folder) as chamber:
        return calibration(chamber)


def test_calibrating_makes_a_folder_with_settings_and_a_preview_but_no_rows(archive, tmp_path):
    folder = tmp_path / "new" / "chamber 1"
    done = chamberctl("-C", folder, "calibrate", archive.photos[0], "--tray", "4X3")
    assert "Tray 2: T02" in done.stdout
    assert 'name = "chamber-1"' in (folder / "chamber.toml").read_text()
    assert (folder / "calibrations" / "1-preview.jpg").stat().st_size > 10_000
    assert (folder / "calibrations" / "1-photo.jpg").read_bytes() == archive.photos[0].read_bytes()
    assert (rig_of(folder).mm_per_px, observations(folder)) == (None, [])


def test_a_terminal_is_asked_for_the_pitch(archive, tmp_path):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"7 cm\n")
    chamberctl("-C", tmp_path, "calibrate", archive.photos[0], "--tray", "4x3", stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert rig_of(tmp_path).pitch_mm == 70


def test_the_card_gives_the_scale_and_refutes_a_wrong_pitch(archive, tmp_path):
    command = ("-C", tmp_path / "c", "calibrate", archive.photos[0], "--tray", "4x3", "--card", "cameratrax")
    refused = chamberctl(*command, "--pitch", 100, check=False)
    assert (refused.returncode, "not 100 mm" in refused.stderr, (tmp_path / "c").exists()) == (1, True, False)
    chamberctl(*command)
    assert rig_of(tmp_path / "c").pitch_mm == pytest.approx(EXPERIMENT.pitch_mm, rel=0.03)


def test_corner_pots_stand_in_for_the_search(archive, tmp_path):
    centres = render_frame(EXPERIMENT, 0).trays[1].centres_as_seen
    corners = ",".join(f"{value:.0f}" for value in centres[[0, 0, -1, -1], [0, -1, -1, 0]].ravel())
    chamberctl("-C", tmp_path, "calibrate", archive.photos[0], "--tray", "4x3", "--corners", corners)
    rig = rig_of(tmp_path)
    assert np.abs(rig.geometry.to_photo(rig.trays[0].centres) - centres).max() < 0.1 * EXPERIMENT.pitch_px


def test_a_new_pitch_reaches_old_rows_through_reprocess_and_pixels_keep_their_size(
    archive, ingested, tmp_path
):
    folder = Path(shutil.copytree(ingested, tmp_path / "chamber"))
    chamberctl("-C", folder, "calibrate", archive.photos[-1], "--pitch", 77)
    chamberctl("-C", folder, "reprocess", "--to", "2026-03-12")
    pairs = [
        pair for pair in zip(observations(ingested), observations(folder), strict=True) if pair[0]["area_px"]
    ]
    assert {(new["day"] == "2026-03-12", new["calibration"]) for _, new in pairs} == {(True, 2), (False, 1)}
    assert all((old["tray"], old["cell"]) == (new["tray"], new["cell"]) for old, new in pairs)
    for trait, ratio in (("area_px", 1), ("area_mm2", 1.21)):
        ratios = [new[trait] / old[trait] for old, new in pairs if new["calibration"] == 2]
        assert np.median(ratios) == pytest.approx(ratio, rel=0.02)


def test_a_zoom_is_flagged_and_a_calibration_after_it_leaves_earlier_photos_alone(tmp_path):
    experiment = replace(SMALL, disc_mm=40, events=(Event(1, "zoom", amount=0.92),))
    simulated_chamber(tmp_path / "c", experiment, days=(0, 1)).close()
    rows = observations(tmp_path / "c")
    assert {(row["day"][-2:], "scale_changed" in row["flags"]) for row in rows} == {
        ("12", False),
        ("13", True),
    }
    # Medians, since the networks need not take every plain disc for a plant.
    discs = [
        np.median([row["area_mm2"] or 0 for row in rows if row["day"][-2:] == day]) for day in ("12", "13")
    ]
    assert discs == pytest.approx([np.pi * 20**2] * 2, rel=0.03)

    photo = tmp_path / "sim_2026_03_13_12_00_00_00.jpg"
    photo.write_bytes(photograph(experiment, 1))
    chamberctl("-C", tmp_path / "c", "calibrate", photo)
    chamberctl("-C", tmp_path / "c", "reprocess")
    current = table(tmp_path / "c", "SELECT DISTINCT calibration, flags FROM tray_observations ORDER BY time")
    assert current == [{"calibration": 1, "flags": ""}, {"calibration": 2, "flags": ""}]


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        ((), 2, "--tray 5x4"),
        (("--tray", "five"), 2, "like 5x4"),
        (("--tray", "4x3", "--pitch", "7"), 2, "10 to 1000 mm"),
        (("--tray", "12x12"), 1, "No tray of 12x12"),
    ],
)
def test_a_failed_calibration_says_why_and_leaves_nothing(archive, tmp_path, options, code, cause):
    done = chamberctl("-C", tmp_path / "c", "calibrate", archive.photos[0], *options, check=False)
    assert (done.returncode, cause in done.stderr, list(tmp_path.iterdir())) == (code, True, [])
