"""The soak's chamber: a service process that can be killed, and a disk that can be filled."""

import os
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from chamberctl.daemon.store.chamber import DATABASE_FILE
from chamberctl.tools.benchmark.mosquitto import wait_until
from chamberctl.tools.benchmark.soak_world import NURSERY
from chamberctl.tools.benchmark.stand_in import StandIn

PRIVATE_MOUNTS = ("unshare", "--user", "--map-root-user", "--mount")
"""Lets a process mount a file system that nothing else sees and that ends with it."""
DISK_BYTES = 4 * 10**9


def can_mount() -> bool:
    command = [*PRIVATE_MOUNTS, "mount", "-t", "tmpfs", "none", "/mnt"]
    return bool(shutil.which("unshare")) and subprocess.run(command, capture_output=True).returncode == 0


class Rig:
    def __init__(self, scratch: Path, camera: StandIn, *, mount: bool) -> None:
        self._scratch, self._disk = scratch, scratch / "disk"
        self._environment = os.environ | camera.environment | {"OMP_NUM_THREADS": "1"}
        self._service: subprocess.Popen[bytes] | None = None
        self.folder, self.log = self._disk / "soak", scratch / "service.log"
        self.kills = 0
        self._disk.mkdir()
        if mount:
            subprocess.run(
                ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "none", self._disk], check=True
            )

    def set_disk(self, *, full: bool) -> None:
        def resize() -> bool:
            """Fails if something is written meanwhile."""
            size = shutil.disk_usage(self._disk).used if full else DISK_BYTES
            command = ["mount", "--options-mode=ignore", "-o", f"remount,size={size}", str(self._disk)]
            return subprocess.run(command, capture_output=True).returncode == 0

        wait_until(resize, "the disk to change its size")

    @contextmanager
    def running(self) -> Iterator[None]:
        with ExitStack() as stack:
            nursery = stack.enter_context(self._launch("soak_nursery", NURSERY, "--serve"))
            stack.callback(nursery.kill)
            wait_until((self._scratch / NURSERY).exists, "the nursery")
            stack.callback(self.kill, children=True)
            yield

    def start(self) -> None:
        """Unless it is running, as systemd would."""
        if self._service is None or self._service.poll() is not None:
            starts = self.count("Running soak")
            self._service = service = self._launch("soak_world", str(self.folder))
            wait_until(lambda: self.count("Running soak") > starts or service.poll(), "the service")

    def kill(self, *, children: bool) -> None:
        """With its children, as a power cut would; or alone, leaving them to carry on beside the next one."""
        if self._service and self._service.poll() is None:
            family = psutil.Process(self._service.pid).children() if children else []
            self._service.kill()
            for child in family:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            self._service.wait()
            self.kills += 1

    def stop(self) -> int | None:
        """Returns its exit code."""
        if self._service is None:
            return None
        self._service.terminate()
        return self._service.wait()

    def memory_mb(self) -> float:
        return float(psutil.Process(self._service.pid).memory_info().rss / 1e6) if self._service else 0

    def count(self, text: str) -> int:
        return self.log.read_text().count(text) if self.log.exists() else 0

    def value(self, sql: str, *parameters: Any) -> Any:
        """Through a read-only connection that is closed again, so that recovery stays the service's task."""
        with (
            suppress(sqlite3.OperationalError),
            closing(sqlite3.connect(f"file:{self.folder / DATABASE_FILE}?mode=ro", uri=True)) as db,
        ):
            return (db.execute(sql, parameters).fetchone() or [None])[0]

    def _launch(self, module: str, *arguments: str) -> subprocess.Popen[bytes]:
        with self.log.open("a") as log:
            command = [sys.executable, "-m", f"chamberctl.tools.benchmark.{module}", *arguments]
            return subprocess.Popen(command, cwd=self._scratch, env=self._environment, stderr=log)
