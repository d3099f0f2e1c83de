"""Check everything that the service needs, and say what to do about each fault. Changes nothing."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from chamberctl.daemon.alerts.book import active_alerts
from chamberctl.daemon.camera.photographer import in_turn
from chamberctl.daemon.config import Config, load_config
from chamberctl.daemon.publish.link import Link
from chamberctl.daemon.publish.outbox import backlog
from chamberctl.daemon.service.disk import disk_alerts
from chamberctl.daemon.service.ledger import clock_alerts, local_text
from chamberctl.daemon.service.locks import is_held
from chamberctl.daemon.store.chamber import DATABASE_FILE, Chamber
from chamberctl.daemon.store.times import now, stamp
from chamberctl.models.errors import ChamberError


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warn", "FAIL"]
    text: str


Findings = Iterator[Finding]


def examine(folder: Path) -> Iterator[tuple[str, Finding]]:
    """A folder that is no chamber yet gets the checks all the same, on a scratch store with its settings."""
    try:
        config = load_config(folder)
        yield "settings", Finding("ok", "valid")
    except ChamberError as error:
        yield "settings", Finding("FAIL", str(error))
        return
    with ExitStack() as stack:
        try:
            chamber = stack.enter_context(Chamber(folder))
            checks: dict[str, Callable[[Chamber], Findings]] = {"store": _store}
        except (ChamberError, OSError, sqlite3.DatabaseError) as error:
            hint = "" if isinstance(error, ChamberError) else ". Check its owner, or restore a backup."
            yield "store", Finding("FAIL", f"{error}{hint}")
            chamber = stack.enter_context(
                Chamber(Path(stack.enter_context(tempfile.TemporaryDirectory())), create=True)
            )
            chamber.config, checks = config, {}
        checks |= {"camera": _camera, "clock": _clock}
        if "store" in checks:
            checks |= {"disk": _disk, "calibration": _calibration, "service": _service}
        checks |= {"models": _models, "broker": lambda chamber: _broker(chamber, config, folder)}
        for name, check in checks.items():
            try:
                for finding in check(chamber):
                    yield name, finding
            except (ChamberError, OSError, sqlite3.DatabaseError) as error:
                yield name, Finding("FAIL", str(error))


def _store(chamber: Chamber) -> Findings:
    if (verdict := chamber.value("PRAGMA quick_check(1)")) != "ok":
        raise ChamberError(
            f"{DATABASE_FILE} is damaged ({verdict}). Restore a backup, and ingest originals/."
        )
    owner = chamber.folder.stat().st_uid
    for path in (chamber.folder, *chamber.folder.rglob("*/"), chamber.folder / DATABASE_FILE):
        if not os.access(path, os.W_OK):
            raise ChamberError(f"This user cannot write to {path}. Run commands as the folder's owner.")
        if path.stat().st_uid == 0 != owner:
            raise ChamberError(f"{path} belongs to root. Run `sudo chown -R {owner} {chamber.folder}`.")
    paths = [path for (path,) in chamber.query("SELECT path FROM frames")]
    if gone := [path for path in paths if not (chamber.folder / path).exists()]:
        yield Finding(
            "warn", f"{len(gone)} originals are missing, such as {gone[0]}. Ingest them from a backup."
        )
    else:
        yield Finding("ok", f"{len(paths)} photos, database intact")


def _camera(chamber: Chamber) -> Findings:
    with in_turn(chamber.folder, chamber.config.camera) as photographer:
        state = photographer.probe()
    yield Finding("ok", f"{state.model}, serial {state.serial}")
    for warning in state.warnings:
        yield Finding("warn", warning.text)


def _clock(chamber: Chamber) -> Findings:
    for alert in clock_alerts(chamber, now()):
        raise ChamberError(alert.text)
    shown = f"{local_text(chamber, stamp(now()))} ({chamber.zone})"
    command = ["timedatectl", "show", "--property=NTPSynchronized", "--value"]
    if (
        shutil.which(command[0])
        and subprocess.run(command, capture_output=True, check=False).stdout == b"no\n"
    ):
        yield Finding("warn", f"{shown}, not set by a time server. Run `sudo timedatectl set-ntp true`.")
    else:
        yield Finding("ok", shown)


def _disk(chamber: Chamber) -> Findings:
    for alert in disk_alerts(chamber, now()):
        raise ChamberError(alert.text)
    yield Finding("ok", f"{shutil.disk_usage(chamber.folder).free / 1e9:.1f} GB free")


def _calibration(chamber: Chamber) -> Findings:
    from chamberctl.daemon.store.calibrations import calibration

    again = "Run `chamberctl calibrate --tray 5x4`."
    try:
        rig = calibration(chamber)
    except (OSError, ValueError, KeyError) as error:
        raise ChamberError(f"The calibration cannot be read ({error}). {again}") from None
    if rig is None:
        raise ChamberError(f"This chamber is not calibrated. {again}")
    yield Finding("ok", f"{len(rig.trays)} trays of {rig.shape[0]}x{rig.shape[1]}")
    if rig.mm_per_px is None:
        yield Finding("warn", "No scale, so no millimetres. Calibrate again with --pitch MM.")
    if rig.colour is None:
        yield Finding(
            "warn", "No colour correction. Lay a 24-patch card among the trays and calibrate again."
        )


def _service(chamber: Chamber) -> Findings:
    if is_held(chamber.folder, "service"):
        yield Finding("ok", "running")
    else:
        start = f"`sudo systemctl enable --now chamberctl@{chamber.folder.name}`"
        yield Finding(
            "warn", f"Not running, so no photos are taken. Start it with {start} or `chamberctl run`."
        )
    config = chamber.config
    for key, command in (
        ("alerts.command", config.alerts.command),
        (
            "camera.power_cycle_command",
            config.camera.power_cycle_command,
        ),
    ):
        if command and not shutil.which(chamber.folder / command[0] if "/" in command[0] else command[0]):
            yield Finding(
                "FAIL", f"{key}: {command[0]} is not a program. Give its full path, and chmod +x it."
            )


def _models(chamber: Chamber) -> Findings:
    from chamberctl.daemon.analyse import chamber_recipe
    from chamberctl.daemon.worker import load_models

    yield Finding("ok", f"{', '.join(load_models(chamber_recipe(chamber)).checksums)}: checksums match")


def _broker(chamber: Chamber, config: Config, folder: Path) -> Findings:
    if not config.mqtt.host:
        told = "alerts.command alone" if config.alerts.command else "nobody. Set mqtt.host or alerts.command"
        yield Finding("ok" if config.alerts.command else "warn", f"None is set, so alerts reach {told}.")
        return
    with Link(config.mqtt, folder) as link:
        yield Finding("ok", f"{link.address} accepts the connection; {backlog(chamber)} messages wait")
    for alert in active_alerts(chamber, "broker"):
        yield Finding("FAIL" if "denies" in alert.message else "warn", f"When last tried: {alert.text}")
