"""Calibrations are numbered files that are never changed."""

import json
from functools import lru_cache
from pathlib import Path

from chamberctl.calibration.rig import Rig
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.files import write_durably
from chamberctl.daemon.store.times import now, stamp
from chamberctl.models.errors import ChamberError


def add_calibration(chamber: Chamber, rig: Rig, applies_from: str) -> int:
    with chamber.transaction():
        version: int = chamber.value("SELECT coalesce(max(version), 0) + 1 FROM calibrations")
        path = f"calibrations/{version}.json"
        write_durably(chamber.folder / path, json.dumps(rig.to_dict()).encode())
        record = {"version": version, "created_at": stamp(now()), "applies_from": applies_from, "path": path}
        return chamber.insert("calibrations", record)


def calibration(chamber: Chamber, version: int | None = None) -> Rig | None:
    """That version, or the newest."""
    newest = "SELECT max(version) FROM calibrations"
    version = version or chamber.value(newest)
    return stored_rig(chamber, version) if version else None


def stored_rig(chamber: Chamber, version: int) -> Rig:
    return read_rig(rig_path(chamber, version))


def rig_path(chamber: Chamber, version: int) -> Path:
    return Path(chamber.folder, chamber.value("SELECT path FROM calibrations WHERE version = ?", [version]))


def version_at(chamber: Chamber, time: str) -> int:
    """The calibration that applies to a photo taken at that time."""
    version: int | None = chamber.value(
        "SELECT max(version) FROM calibrations WHERE applies_from <= ?", [time]
    )
    if version is None:
        raise ChamberError("This chamber is not calibrated. Run `chamberctl calibrate --tray 5x4` first.")
    return version


def read_rig(path: Path) -> Rig:
    return _parse(path.read_bytes())


@lru_cache(maxsize=4)
def _parse(text: bytes) -> Rig:
    """Cached, because a geometry builds its remapping table when first used."""
    return Rig.from_dict(json.loads(text))
