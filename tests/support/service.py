"""Run the service: in the test's own process with a clock in hand, or as the real command."""

import hashlib
import signal
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from chamberctl.daemon.alerts.book import active_alerts
from chamberctl.daemon.service.loop import Service
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.tools.benchmark.soak_world import write_config
from chamberctl.tools.benchmark.stand_in import StandIn
from support.broker import wait_until

NOON = datetime(2027, 3, 1, 12, tzinfo=UTC)
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


@cache
def scene(fault=None):
    """A textured picture, as it is or `black`, `dim`, `blurred` or `blocked`."""
    picture = cv2.resize(np.random.default_rng(0).integers(40, 200, (120, 160, 3), np.uint8), (320, 240))
    if fault == "blurred":
        picture = cv2.GaussianBlur(picture, (0, 0), 3)
    elif fault == "blocked":
        picture[:, :130] = 200
    elif fault:
        picture //= {"black": 40, "dim": 3}[fault]
    return simplejpeg.encode_jpeg(picture, quality=90)


def stand_in(folder, monkeypatch, *scenes):
    camera = StandIn.create(folder / "camera", *(scenes or [scene()]))
    for name, value in camera.environment.items():
        monkeypatch.setenv(name, value)
    return camera


def configure(folder, **sections):
    """Chamber gc1, in UTC, with no pauses between tries."""
    sections["schedule"] = {"timezone": "UTC", **sections.get("schedule", {})}
    sections["camera"] = {"retry_seconds": 0, **sections.get("camera", {})}
    write_config(folder, "gc1", sections)
    return folder


def open_with(folder, **sections):
    return Chamber(configure(folder, **sections), create=True)


class Driven(Service):
    """Each instance is a fresh start of the service."""

    def now(self):
        return self.time

    def at(self, time):
        """Set the clock, and work until there is nothing left to do."""
        self.time = time
        wait_until(lambda: not self.tick(), "the service to be idle")
        return self


def slots(chamber):
    return [(row["time"][5:16], row["state"]) for row in chamber.rows("SELECT * FROM slots ORDER BY time")]


def alerts(chamber):
    """By id, less those that come from the test's machine or from its lack of a calibration."""
    return {a.id: a for a in active_alerts(chamber) if a.id not in ("not-calibrated", "disk")}


def digests(folder):
    """Of every file in originals/."""
    files = [path for path in (folder / "originals").rglob("*") if path.is_file()]
    return sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in files)


def moment_ahead(seconds=3):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).strftime("%H:%M:%S")


@contextmanager
def running(folder, **options):
    """`chamberctl run`, which must end cleanly on SIGTERM. Its log is beside the folder, as run.log."""
    log = folder.parent / "run.log"
    with log.open("w") as stderr:
        command = [Path(sys.executable).with_name("chamberctl"), "-C", folder, "run"]
        process = subprocess.Popen(command, stderr=stderr, **options)
    try:
        wait_until(lambda: "Running" in log.read_text() or process.poll() is not None, "the service")
        yield process
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0, log.read_text()
        assert "Traceback" not in log.read_text(), log.read_text()
    finally:
        process.kill()
        process.wait()
