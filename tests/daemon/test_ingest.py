import io
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from PIL import Image

from chamberctl.daemon.ingest import Tally, date_photos, find_photos, ingest
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.workers import Workers
from chamberctl.tools.synthetic.chamber import render_frame
from support.archive import DAYS, EXPERIMENT, observations, table
from support.chambers import chamberctl


def take_in(folder, paths, workers=None):
    tally = Tally()
    with Chamber(folder) as chamber:
        list(
            ingest(
                chamber, date_photos(chamber, find_photos(paths), None, tally), workers or Workers(), tally
            )
        )
    return tally


def test_every_row_is_filed_under_its_own_plant_with_its_true_area(ingested):
    rows = {(row["day"], row["tray"], row["cell"]): row for row in observations(ingested)}
    pots = {
        (f"2026-03-{12 + day}", f"T{tray.id + 1:02}", pot.name): pot
        for day in DAYS
        for tray in render_frame(EXPERIMENT, day).trays
        for pot in tray.pots
        if pot.holds in ("plant", "empty")
    }
    assert {pot.holds for pot in pots.values()} == {"plant", "empty"}
    for key, pot in pots.items():
        row = rows[key]
        assert (row["holds"], row["calibration"]) == (pot.holds, 1)
        assert (row["x"], row["y"]) == pytest.approx(tuple(pot.centre), abs=EXPERIMENT.pitch_px / 4)
        if pot.holds == "plant":
            half_a_pixel_all_round = row["perimeter_px"] / 2 * row["area_mm2"] / row["area_px"]
            assert row["area_mm2"] == pytest.approx(pot.area_mm2, abs=half_a_pixel_all_round)
        else:
            assert row["area_mm2"] is None
        assert (row["relative_growth_rate"] is None) == (pot.holds == "empty" or key[0] == "2026-03-12")


def test_ingesting_again_adds_nothing(archive, ingested, tmp_path):
    folder = Path(shutil.copytree(ingested, tmp_path / "chamber"))
    renamed = shutil.copy(archive.photos[0], tmp_path / "copy_2026_04_01_12_00_00_00.jpg")
    done = chamberctl("-C", folder, "ingest", archive.photos[0].parent, renamed, folder)
    assert "0 analysed, 11 already stored" in done.stdout
    assert len(table(folder, "SELECT id FROM analyses")) == len(DAYS)
    assert observations(folder) == observations(ingested)


def test_shuffled_photos_give_the_rows_of_time_order(archive, ingested, tmp_path):
    folder = archive.chamber(tmp_path / "chamber")
    for batch in ([3], [4, 1], [0], [2]):
        take_in(folder, [archive.photos[day] for day in batch])
    assert observations(folder) == observations(ingested)


def test_bad_photos_are_kept_with_their_reason_and_the_batch_goes_on(archive, ingested, tmp_path):
    folder, whole = archive.chamber(tmp_path / "chamber"), archive.photos[0].read_bytes()
    with Image.open(archive.photos[0]) as image:
        black, small = io.BytesIO(), io.BytesIO()
        Image.new("RGB", image.size).save(black, "JPEG")
        image.reduce(2).save(small, "JPEG")
    bad = {
        "truncated": whole[:9000],
        "not a JPEG": b"x",
        "black": black.getvalue(),
        "wrong size": small.getvalue(),
    }
    (tmp_path / "in").mkdir()
    for hour, data in enumerate(bad.values()):
        (tmp_path / "in" / f"sim_2026_03_12_0{hour}_00_00_00.JPG").write_bytes(data)
    (tmp_path / "in" / "._sim_2026_03_12_09_00_00_00.JPG").write_bytes(b"left by macOS")

    done = chamberctl("-C", folder, "ingest", "--workers", 1, tmp_path / "in", archive.photos[0])

    assert "1 analysed, 4 unusable" in done.stdout
    frames = table(folder, "SELECT * FROM frames ORDER BY time")
    for frame, (reason, data) in zip(frames[:-1], bad.items(), strict=True):
        assert (frame["state"], frame["analysis_id"]) == ("rejected", None)
        assert reason in frame["reason"]
        assert (folder / frame["path"]).read_bytes() == data
    assert observations(folder) == [row for row in observations(ingested) if row["day"] == "2026-03-12"]


def test_a_photo_with_no_time_needs_the_option(archive, tmp_path):
    folder, photo = (
        archive.chamber(tmp_path / "chamber"),
        shutil.copy(archive.photos[0], tmp_path / "IMG_1.jpg"),
    )
    done = chamberctl("-C", folder, "ingest", photo, check=False)
    assert (done.returncode, "--time" in done.stderr) == (1, True)
    chamberctl("-C", folder, "ingest", photo, "--time", "2026-03-12 12:00Z")
    assert table(folder, "SELECT time, state FROM frames") == [
        {"time": "2026-03-12T12:00:00Z", "state": "analysed"}
    ]


def test_reprocess_adds_analyses_and_keeps_the_old(ingested, tmp_path):
    folder = Path(shutil.copytree(ingested, tmp_path / "chamber"))
    before = table(folder, "SELECT * FROM measurements")
    chamberctl("-C", folder, "reprocess", "--from", "2026-03-13", "--to", "2026-03-14", "--workers", 1)
    assert [row["analysis_id"] for row in table(folder, "SELECT * FROM frames ORDER BY time")] == [
        1,
        6,
        7,
        4,
        5,
    ]
    assert table(folder, "SELECT * FROM measurements")[: len(before)] == before
    assert observations(folder) == observations(ingested)


def start_ingest(folder, archive, *options):
    command = [
        Path(sys.executable).with_name("chamberctl"),
        "-C",
        folder,
        "ingest",
        *options,
        *archive.photos,
    ]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None and not table(folder, "SELECT id FROM analyses"):
        time.sleep(0.01)
    return process


def test_killed_workers_lose_nothing_and_rows_match_a_serial_run(archive, ingested, tmp_path):
    folder = archive.chamber(tmp_path / "chamber")
    with start_ingest(folder, archive, "--workers", "2") as process:
        next(child for child in process.children() if "spawn_main" in " ".join(child.cmdline())).kill()
    assert process.returncode == 0
    assert observations(folder) == observations(ingested)


def test_a_killed_ingest_resumes_and_leaves_no_worker_behind(archive, ingested, tmp_path):
    folder = archive.chamber(tmp_path / "chamber")
    with start_ingest(folder, archive, "--workers", "2") as process:
        children = process.children()
        process.kill()
    _, alive = psutil.wait_procs(children, timeout=30)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
    take_in(folder, archive.photos)
    assert observations(folder) == observations(ingested)
    assert len(table(folder, "SELECT id FROM analyses")) == len(DAYS)


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_rows(archive, ingested, tmp_path):
    folder, address_file = archive.chamber(tmp_path / "chamber"), tmp_path / "scheduler.json"
    dask = Path(sys.executable).with_name("dask")
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    cluster = [
        subprocess.Popen(
            [dask, *command, *loopback, "--scheduler-file", address_file], stderr=subprocess.DEVNULL
        )
        for command in commands
    ]
    try:
        while cluster[0].poll() is None and not (
            address_file.exists() and address_file.read_text().endswith("}")
        ):
            time.sleep(0.05)
        address = json.loads(address_file.read_text())["address"]
        with start_ingest(folder, archive, "--scheduler", address) as process:
            cluster[1].kill()
    finally:
        for member in cluster:
            member.kill()
            member.wait()
    assert process.returncode == 0
    assert observations(folder) == observations(ingested)
