"""The service with its clock in the test's hand. Its children, store and locks are real."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime

import psutil
import pytest

from chamberctl.daemon.alerts.book import Alert, active_alerts, set_alerts
from chamberctl.daemon.camera.photographer import in_turn
from chamberctl.daemon.camera.spool import Sitting, sittings
from chamberctl.daemon.service.adopt import adopt_all
from chamberctl.daemon.service.disk import disk_alerts
from support.broker import wait_until
from support.service import (
    DAY,
    HOUR,
    MINUTE,
    NOON,
    Driven,
    alerts,
    configure,
    digests,
    moment_ahead,
    open_with,
    running,
    scene,
    slots,
    stand_in,
)
from support.stored import add_frame


@pytest.fixture
def camera(tmp_path, monkeypatch):
    return stand_in(tmp_path, monkeypatch)


@pytest.fixture
def chamber(tmp_path, camera):
    with open_with(tmp_path / "gc1") as chamber:
        yield chamber


def frames(chamber, column):
    return [row[0] for row in chamber.rows(f"SELECT {column} FROM frames ORDER BY id")]


def free_space(monkeypatch, free):
    usage = shutil.disk_usage(".")._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)


def test_a_slot_is_taken_once_over_restarts_and_a_clock_set_back(chamber, camera):
    Driven(chamber).at(NOON - HOUR).at(NOON).at(NOON + MINUTE)
    service = Driven(chamber).at(NOON + 2 * MINUTE).at(NOON - HOUR)
    assert "behind" in alerts(chamber)["clock"].message
    service.at(NOON).at(NOON + 2 * HOUR)
    assert slots(chamber) == [("03-01T12:00", "taken")]
    assert digests(chamber.folder) == camera.exposed()
    assert frames(chamber, "path") == [
        "originals/gc1/2027/2027_03/2027_03_01/2027_03_01_12/gc1_2027_03_01_12_00_00_00.jpg"
    ]
    assert not alerts(chamber)
    assert not sittings(chamber.folder)


def test_after_downtime_an_open_slot_is_taken_late_and_closed_ones_are_missed(chamber):
    Driven(chamber).at(NOON - HOUR)
    service = Driven(chamber).at(NOON + 2 * DAY + 40 * MINUTE)
    assert slots(chamber) == [("03-01T12:00", "missed"), ("03-02T12:00", "missed"), ("03-03T12:00", "late")]
    assert frames(chamber, "flags") == ["late"]
    assert alerts(chamber)["missed"].message.startswith("2 photos up to 2027-03-02 12:00 UTC were missed.")
    service.at(NOON + 3 * DAY).at(NOON + 3 * DAY + HOUR)
    assert not alerts(chamber)


def test_nothing_is_missed_before_the_first_start_or_by_changing_the_schedule(tmp_path, chamber):
    Driven(chamber).at(NOON + 3 * HOUR)
    with open_with(tmp_path / "gc1", schedule={"at": ["13:00"]}) as changed:
        Driven(changed).at(NOON + 4 * HOUR)
    assert slots(chamber) == []


def test_a_clock_that_starts_in_1970_takes_nothing_and_misses_nothing(chamber, camera):
    service = Driven(chamber).at(datetime(1970, 1, 1, 12, tzinfo=UTC))
    assert "1970" in alerts(chamber)["clock"].message
    assert camera.history() == []
    service.at(NOON)
    assert slots(chamber) == [("03-01T12:00", "taken")]
    assert not alerts(chamber)


def test_slots_passed_over_by_a_wrong_clock_are_taken_when_it_is_right_again(chamber):
    service = Driven(chamber).at(NOON - HOUR).at(NOON + 3000 * DAY + 3 * HOUR)
    assert len(slots(chamber)) == 3001
    service.at(NOON - HOUR).at(NOON)
    assert slots(chamber) == [("03-01T12:00", "taken")]
    assert not alerts(chamber)


def test_an_interval_takes_each_of_its_slots(tmp_path, camera):
    with open_with(tmp_path / "gc1", schedule={"every_minutes": 10}) as chamber:
        Driven(chamber).at(NOON).at(NOON + 9 * MINUTE).at(NOON + 10 * MINUTE).at(NOON + 30 * MINUTE)
        assert [state for _, state in slots(chamber)] == ["taken", "taken", "missed", "taken"]


def test_the_probe_alerts_in_time_and_tries_go_on_through_the_window(chamber, camera):
    camera.plan("vanished")
    service = Driven(chamber).at(NOON - 30 * MINUTE)
    assert "No camera" in alerts(chamber)["camera"].message
    service.at(NOON)
    camera.plan()
    service.at(NOON + MINUTE).at(NOON + 20 * MINUTE)
    assert slots(chamber) == [("03-01T12:00", "late")]
    assert not alerts(chamber)


def test_a_slot_that_the_camera_never_fills_is_missed_with_the_reason(chamber, camera):
    camera.plan("vanished")
    Driven(chamber).at(NOON).at(NOON + 61 * MINUTE)
    assert slots(chamber) == [("03-01T12:00", "missed")]
    assert "No camera" in alerts(chamber)["missed"].message


def test_damaged_photos_are_kept_and_marked_at_once_and_the_slot_stays_open(chamber, camera):
    camera.plan(*["truncated"] * 3)
    service = Driven(chamber).at(NOON)
    assert frames(chamber, "state") == ["rejected"] * 3
    assert all("truncated" in reason for reason in frames(chamber, "reason"))
    service.at(NOON + 10 * MINUTE)
    assert slots(chamber) == [("03-01T12:00", "late")]
    assert digests(chamber.folder) == sorted(camera.exposed())
    assert not alerts(chamber)


def test_retaken_photos_and_raw_files_are_all_kept(tmp_path, camera):
    camera.show(scene("black"), scene())
    with open_with(tmp_path / "gc1", camera={"image_format": "RAW + L", "iso": 123}) as chamber:
        Driven(chamber).at(NOON)
        assert digests(chamber.folder) == sorted(camera.exposed())
        assert frames(chamber, "state || ' ' || flags") == ["pending settings_differ", "rejected "]
        assert frames(chamber, "reason")[1].startswith("retaken: black")
        assert all((chamber.folder / path).with_suffix(".cr2").exists() for path in frames(chamber, "path"))
        assert "camera-iso" in alerts(chamber)


def test_a_repeated_photo_is_stored_once_and_fills_its_slot(tmp_path, monkeypatch):
    (tmp_path / "v").mkdir()
    (tmp_path / "v/a.jpg").write_bytes(scene())
    monkeypatch.setenv("VCAMERADIR", str(tmp_path / "v"))
    with open_with(tmp_path / "gc1") as chamber:
        Driven(chamber).at(NOON).at(NOON + DAY).at(NOON + DAY + 2 * HOUR)
        assert [state for _, state in slots(chamber)] == ["taken", "taken"]
        assert len(digests(chamber.folder)) == len(frames(chamber, "id")) == 1
        assert "identical" in alerts(chamber)["useless-photo"].message


@pytest.mark.parametrize("restart", [NOON + 10 * MINUTE, NOON + 5 * HOUR])
def test_a_photo_saved_just_before_a_kill_fills_its_slot(chamber, camera, restart):
    Driven(chamber).at(NOON - HOUR)
    with in_turn(chamber.folder, chamber.config.camera) as photographer:
        photographer.runtime.now = lambda: NOON
        photographer.photograph(Sitting.for_slot(chamber.folder, NOON), None)
    Driven(chamber).at(restart)
    assert slots(chamber) == [("03-01T12:00", "taken")]
    assert digests(chamber.folder) == camera.exposed()
    assert not alerts(chamber)


def test_adopting_twice_doubles_nothing(chamber):
    for _ in range(2):
        sitting = Sitting.for_slot(chamber.folder, NOON)
        sitting.path.mkdir(parents=True)
        sitting.next_stem(NOON).with_suffix(".jpg").write_bytes(scene())
        sitting.close()
        adopt_all(chamber, NOON)
    assert [tuple(row) for row in chamber.rows("SELECT state, reason FROM slots")] == [("taken", None)]
    assert len(digests(chamber.folder)) == 1


def test_a_locked_database_does_not_delay_the_photo(chamber, camera):
    chamber.connection.execute("PRAGMA busy_timeout = 0")
    service = Driven(chamber)
    with closing(sqlite3.connect(chamber.folder / "chamber.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        service.time = NOON
        service.tick()
        service.tick()
        assert [take.sha256 for s in sittings(chamber.folder) for take in s.takes()] == camera.exposed()
        assert len(camera.exposed()) == 1
    service.at(NOON + 2 * HOUR)
    assert slots(chamber) == [("03-01T12:00", "taken")]


def test_a_broken_settings_file_costs_no_photo(chamber, camera):
    settings = chamber.folder / "chamber.toml"
    good = settings.read_text()
    settings.write_text("half an edit")
    service = Driven(chamber).at(NOON)
    assert "chamber.toml" in alerts(chamber)["analysis-waiting"].message
    settings.write_text(good)
    service.at(NOON + 2 * HOUR)
    assert (slots(chamber), alerts(chamber)) == ([("03-01T12:00", "taken")], {})


def faulty_analysis(folder, fault):
    """A child that counts each analysis in `tries` and then does `fault`."""
    return (
        sys.executable,
        "-c",
        "import os, time\n"
        "from chamberctl.daemon import children\n"
        "from chamberctl.daemon.service import jobs\n"
        f"def analyse(*_): print(file=open({str(folder / 'tries')!r}, 'a'), flush=True); {fault}\n"
        "jobs.analyse = analyse\n"
        "children.work()",
    )


def test_an_analysis_that_crashes_is_tried_three_times_and_marked_failed(tmp_path, chamber):
    chamber.connection.executescript("INSERT INTO calibrations VALUES (1, '', '', 'none')")
    service = Driven(chamber)
    service.interpreter = faulty_analysis(tmp_path, "os.kill(os.getpid(), 11)")
    service.at(NOON)
    assert (tmp_path / "tries").read_text() == "\n" * 3
    assert frames(chamber, "state") == ["failed"]
    assert "Segmentation fault" in alerts(chamber)["analysis-failed"].message


def test_an_analysis_that_hangs_holds_up_no_later_slot(tmp_path, camera):
    with open_with(tmp_path / "gc1", analysis={"timeout_minutes": 0.05}) as chamber:
        chamber.connection.executescript("INSERT INTO calibrations VALUES (1, '', '', 'none')")
        add_frame(chamber, 0, "camera")
        service = Driven(chamber)
        service.interpreter = faulty_analysis(tmp_path, "time.sleep(99)")
        service.time = NOON - HOUR
        assert service.tick()
        service.time = NOON
        service.tick()
        assert (len(camera.exposed()), frames(chamber, "state")[0]) == (1, "pending")
        service.at(NOON)
        assert "did not finish within 3 s" in frames(chamber, "reason")[0]
        assert slots(chamber) == [("03-01T12:00", "taken")]


def test_low_disk_alerts_two_weeks_ahead_and_does_not_flap(tmp_path, monkeypatch):
    with open_with(tmp_path / "gc1", schedule={"every_minutes": 1}) as chamber:
        add_frame(chamber, 0, state="analysed", path="a.jpg")
        (chamber.folder / "a.jpg").write_bytes(bytes(100_000))
        (chamber.folder / "a.cr2").write_bytes(bytes(900_000))
        seen = []
        for gigabytes in (28, 20, 28, 40):
            free_space(monkeypatch, gigabytes * 10**9)
            set_alerts(chamber, "disk", disk_alerts(chamber, NOON), NOON)
            seen.append([alert.message for alert in active_alerts(chamber)])
    assert seen == [
        [],
        ["The disk has 20.0 GB free, enough for about 10 days of photos."],
        ["The disk has 28.0 GB free."],
        [],
    ]


def test_the_alert_command_gets_text_as_text_and_is_retried_until_it_succeeds(tmp_path, camera):
    script = (
        "import json, os, sys; json.dump([os.environ['CHAMBER_SUBJECT'], *sys.stdin], open('out/mail', 'w'))"
    )
    odd = "Tray $(touch x); `touch x`\n~! touch x"
    with open_with(tmp_path / "gc1", alerts={"command": [sys.executable, "-c", script]}) as chamber:
        set_alerts(chamber, "test", [Alert("odd", "odd", odd, "Look.")], NOON)
        set_alerts(chamber, "test", [], NOON)
        service = Driven(chamber).at(NOON + 2 * HOUR).at(NOON + 2 * HOUR)
        assert "alert-command" in alerts(chamber)
        (chamber.folder / "out").mkdir()
        service.at(NOON + 3 * HOUR)
        subject, *lines = json.loads((chamber.folder / "out/mail").read_text())
        service.at(NOON + 3 * HOUR).at(NOON + 3 * HOUR)
        assert not alerts(chamber)
        assert not chamber.rows("SELECT * FROM notices")
    flat = odd.replace("\n", " ")
    assert lines[:2] == [f"Alert: {flat} Look.\n", f"Cleared: {flat}\n"]
    assert subject.startswith("Chamber gc1: ")
    assert not (chamber.folder / "x").exists()


def test_a_store_that_stays_unwritable_is_told_to_the_alert_command(tmp_path, camera):
    with open_with(tmp_path / "gc1", alerts={"command": ["tee", "-a", "mail"]}) as chamber:
        chamber.connection.execute("PRAGMA busy_timeout = 0")
        with closing(sqlite3.connect(chamber.folder / "chamber.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            service = Driven(chamber).at(NOON + 2 * HOUR).at(NOON + 2 * HOUR + 10 * MINUTE)
            assert not (chamber.folder / "mail").exists()
            service.at(NOON + 3 * HOUR).at(NOON + 4 * HOUR)
        service.at(NOON + 5 * HOUR)
    lines = (chamber.folder / "mail").read_text().splitlines()
    assert [line.split(":")[0] for line in lines if "cannot be written" in line] == ["Alert", "Cleared"]


def test_a_hung_camera_does_not_keep_the_service_from_stopping(tmp_path, camera):
    camera.plan("hang")
    with running(configure(tmp_path / "gc1", schedule={"at": [moment_ahead(1)]})) as service:
        wait_until(lambda: "hang" in camera.history(), "the camera to hang")
        (child,) = psutil.Process(service.pid).children()
    assert not child.is_running()
