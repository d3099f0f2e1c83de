"""The whole job with nothing mocked: the commands, libgphoto2's virtual camera, the models and Mosquitto."""

import json
import os
import re
import shutil
import socket
from dataclasses import replace
from string import ascii_uppercase

import cv2
import psutil
import pytest
import simplejpeg

from chamberctl.daemon.demo import photograph
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.tools.synthetic.chamber import render_frame
from chamberctl.tools.synthetic.experiment import Experiment
from support.broker import Mosquitto, Subscriber, mqtt_section, payloads, retained, wait_until
from support.chambers import chamberctl, simulated_chamber
from support.photos import answers, photo_path
from support.service import configure, digests, moment_ahead, running, scene

TRAY = Experiment(shape=(3, 3), trays=1, pitch_px=100, age_days=11)
PLANTS = 7
"""The label and the card take a cell each."""


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path / "broker") as broker:
        yield broker


@pytest.fixture
def camera(tmp_path, monkeypatch):
    """The file that the virtual camera gives."""
    (tmp_path / "camera").mkdir()
    monkeypatch.setenv("VCAMERADIR", str(tmp_path / "camera"))
    return tmp_path / "camera/photo.jpg"


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    with simulated_chamber(tmp_path_factory.mktemp("calibrated"), TRAY, days=()) as chamber:
        return chamber.folder


@pytest.fixture
def folder(tmp_path, calibrated):
    return shutil.copytree(calibrated, tmp_path / "gc1")


def status(folder):
    return json.loads(chamberctl("-C", folder, "status", "--json").stdout)


def run_one_slot_and_restart(folder, broker):
    """Returns the plant messages, once they are known to be the store's rows."""
    configure(folder, schedule={"at": [moment_ahead()]}, mqtt=mqtt_section(broker))
    with Subscriber(broker) as subscriber:
        with running(folder):
            wait_until(lambda: any("overview" in m.topic for m in subscriber.messages), "the photo", 400)
            wait_until((folder / "report.html").exists, "the report")
        first = subscriber.catch_up()
        with running(folder):
            wait_until(lambda: payloads(subscriber.messages[len(first) :], "status"), "the second start")
            assert status(folder)["photos_waiting"] == 0
        plants = payloads(subscriber.catch_up(), "plant")
    assert "photo for" not in (folder.parent / "run.log").read_text()
    assert plants == payloads(first, "plant")
    columns = ("time", "tray", "cell", "holds", "area_px", "leaf_count")
    with Chamber(folder) as chamber:
        stored = chamber.rows(f"SELECT {', '.join(columns)} FROM observations ORDER BY tray, cell")
        assert len(chamber.rows("SELECT * FROM slots")) == len(digests(folder)) == 1
    assert [tuple(row) for row in stored] == [tuple(plant[name] for name in columns) for plant in plants]
    kept = retained(broker)
    assert all(json.loads(kept[f"chamber/gc1/plant/{p['tray']}/{p['cell']}"]) == p for p in plants)
    assert simplejpeg.decode_jpeg(kept["chamber/gc1/overview"]).std() > 10
    assert kept["chamber/gc1/available"] == b"offline"
    return [plant for plant in plants if plant["holds"] == "plant"]


def test_a_real_chamber_is_photographed_measured_and_published_once(tmp_path, camera, broker):
    day_before, day = "chamber-18mp/BVZ0073*10_27*", "chamber-18mp/BVZ0073*10_28*"
    shutil.copy(photo_path(day), camera)
    folder = tmp_path / "gc1"
    chamberctl("-C", folder, "calibrate", photo_path(day_before), "--tray", "5x4")
    plants = run_one_slot_and_restart(folder, broker)
    expected = {
        (tray["label"], f"{ascii_uppercase[column]}{row + 1}")
        for tray in answers(day)["trays"]
        for row, line in enumerate(tray["cells"])
        for column, holds in enumerate(line)
        if holds == "P"
    }
    assert len(expected) == 150
    assert {(plant["tray"], plant["cell"]) for plant in plants} == expected
    pot = answers(day)["pitch_px"] ** 2
    assert [p["id"] for p in plants if not 0.002 * pot < p["area_px"] < 1.2 * pot] == []
    assert [p["id"] for p in plants if not 2 <= (p["leaf_count"] or 0) <= 50] == []


def test_a_simulated_chamber_is_photographed_measured_and_published_once(folder, camera, broker):
    camera.write_bytes(photograph(TRAY, 1))
    plants = run_one_slot_and_restart(folder, broker)
    assert len(plants) == PLANTS
    assert all(plant["tray"] == "T01" and plant["area_mm2"] > 20 and plant["leaf_count"] for plant in plants)


def test_capture_publishes_before_it_exits_with_or_without_the_service(folder, camera, broker):
    configure(folder, schedule={"at": [moment_ahead(12 * 3600)]}, mqtt=mqtt_section(broker))
    with Subscriber(broker) as subscriber:
        camera.write_bytes(photograph(TRAY, 1))
        assert chamberctl("-C", folder, "capture").stdout.startswith(f"Measured {PLANTS} plants in ")
        assert len(payloads(subscriber.catch_up(), "plant")) == PLANTS
        assert json.loads(retained(broker)["chamber/gc1/status"])["plants"] == PLANTS
        camera.write_bytes(photograph(TRAY, 1.01))
        with running(folder):
            chamberctl("-C", folder, "capture")
            assert len(payloads(subscriber.catch_up(), "plant")) == 2 * PLANTS
    assert len(digests(folder)) == 2


def test_capture_keeps_a_bad_photo_says_why_and_outlasts_a_broker_that_is_down(folder, camera, broker):
    configure(folder, mqtt=mqtt_section(broker))
    broker.stop()
    camera.write_bytes(scene())
    done = chamberctl("-C", folder, "capture", check=False)
    assert done.returncode == 1
    assert "wrong size" in done.stderr
    assert "cannot be reached" in done.stderr
    assert len(digests(folder)) == 1
    shown = chamberctl("-C", folder, "status").stdout
    assert all(words in shown for words in ("1 rejected", "wrong size", "cannot be reached", "not running"))


def test_capture_before_the_first_calibration_keeps_the_photo(tmp_path, camera):
    camera.write_bytes(scene())
    done = chamberctl("-C", configure(tmp_path / "gc1"), "capture", check=False)
    assert (done.returncode, len(digests(tmp_path / "gc1"))) == (1, 1)
    assert "calibrate" in done.stderr


def test_a_test_capture_reports_on_the_mounting_and_stores_nothing(folder, camera):
    camera.write_bytes(photograph(TRAY, 1))
    shown = chamberctl("-C", folder, "capture", "--test").stdout
    assert all(words in shown for words in ("centre", "bottom right", "% white", "Tray 1: whole; label T01"))
    assert not digests(folder)
    assert not (folder / "incoming").exists()


def test_a_test_capture_tells_of_a_cut_tray_and_lost_focus(folder, camera):
    def report(pixels):
        camera.write_bytes(simplejpeg.encode_jpeg(pixels.copy(), quality=92))
        shown = chamberctl("-C", folder, "capture", "--test").stdout
        return shown, int(re.search(r"centre (\d+)", shown)[1])

    frame = render_frame(replace(TRAY, trays=2), 1)
    cut, sharp = report(frame.photo[:, round(frame.trays[0].centres[..., 0].min()) - 20 :])
    assert "3 pots cut by the edge" in cut
    assert report(cv2.GaussianBlur(frame.photo, (0, 0), 3))[1] < 0.7 * sharp


def test_the_service_tells_systemd_stays_small_and_alone_and_talks_only_to_the_broker(
    tmp_path, folder, broker
):
    configure(folder, schedule={"at": [moment_ahead(12 * 3600)]}, mqtt=mqtt_section(broker))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(60)
        with running(folder, env=os.environ | {"NOTIFY_SOCKET": str(tmp_path / "notify")}) as service:
            assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
            wait_until(lambda: retained(broker).get("chamber/gc1/available") == b"online", "the service")
            second = chamberctl("-C", folder, "run", check=False)
            assert (second.returncode, "already running" in second.stderr) == (1, True)
            assert status(folder)["service_running"]
            process = psutil.Process(service.pid)
            assert process.memory_info().rss < 100e6
            assert not [region for region in process.memory_maps() if "numpy" in region.path]
            sockets = process.net_connections()
            own = {end.laddr for end in sockets}  # paho wakes itself through a pair of sockets.
            assert {end.raddr for end in sockets} - own == {("127.0.0.1", broker.port)}
        while (said := systemd.recv(99)) == b"WATCHDOG=1":
            pass
        assert said == b"STOPPING=1"


def test_doctor_passes_a_sound_chamber_and_gives_each_fault_a_remedy(
    folder, camera, broker, tmp_path, monkeypatch
):
    camera.write_bytes(scene())
    configure(folder, mqtt=mqtt_section(broker))

    def findings(code):
        done = chamberctl("-C", folder, "doctor", check=False)
        assert done.returncode == code, done.stdout
        return {tuple(line.split()[:2]): line for line in done.stdout.splitlines()}

    passed = {name for level, name in findings(0) if level == "ok"}
    assert passed >= {"settings", "store", "camera", "disk", "calibration", "models", "broker"}
    broker.stop()
    configure(
        folder, mqtt=mqtt_section(broker), camera={"serial": "42"}, alerts={"command": ["no-such-program"]}
    )
    (folder / "calibrations/1.json").write_text("{")
    failed = findings(1)
    assert "serial 0.1" in failed["FAIL", "camera"]
    assert "Check that it is running" in failed["FAIL", "broker"]
    assert "chamberctl calibrate" in failed["FAIL", "calibration"]
    assert "full path" in failed["FAIL", "service"]
