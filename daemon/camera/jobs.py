"""What runs in the camera's child processes."""

import shutil
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from chamberctl.daemon.alerts.book import Alert
from chamberctl.daemon.camera.device import download_take, open_camera
from chamberctl.daemon.camera.reports import CameraFault, CameraState, Shot
from chamberctl.daemon.camera.settings import NOT_APPLIED, apply_settings, serial_numbers, value
from chamberctl.daemon.camera.spool import Sitting
from chamberctl.daemon.config import Camera
from chamberctl.daemon.service.disk import photo_bytes
from chamberctl.models.errors import ChamberError

SPARE_BYTES = 8_000_000
"""For the database's journal, on top of the photo in incoming/ and its copy in originals/."""


def probe(folder: Path, config: Camera) -> CameraState:
    with open_camera(folder, config.serial) as camera:
        return _prepare(camera, config)[0]


def shoot(folder: Path, config: Camera, sitting: Sitting, now: datetime, reference: Path | None) -> Shot:
    """Add a take to the sitting, unless an interrupted try has left a good one there."""
    from chamberctl.daemon.camera.quality import Grade, best, judge

    verdicts = [judge(take, reference) for take in sitting.takes()]
    state = None
    if not verdicts or best(verdicts).grade != Grade.GOOD:
        state = _take(folder, config, sitting, now, reference)
        verdicts += [judge(take, reference) for take in sitting.takes()[len(verdicts) :]]
    chosen = best(verdicts)
    if chosen.grade == Grade.BROKEN:
        raise CameraFault(f"The camera's photo is {chosen.doubt}. Check its format setting and USB cable.")
    usable = [verdict.take.sha256 for verdict in verdicts if verdict.grade != Grade.BROKEN]
    # A camera that repeats a file to the byte will do so again.
    retake = chosen.doubt is not None and len(set(usable)) == len(usable) <= config.retakes
    return Shot(chosen.take.sha256, chosen.doubt, retake, state)


def _take(
    folder: Path, config: Camera, sitting: Sitting, now: datetime, reference: Path | None
) -> CameraState:
    if shutil.disk_usage(folder).free < 2 * photo_bytes(reference) + SPARE_BYTES:
        raise ChamberError(
            "The disk is too full for a photo. Free some space; no photo is ever deleted for it."
        )
    with open_camera(folder, config.serial) as camera:
        state, pair = _prepare(camera, config)
        if any(warning.kind == NOT_APPLIED for warning in state.warnings):
            sitting.note_settings_differ()
        files = download_take(camera, sitting, now, pair=pair)
    if pair and files == 1:
        message = "The camera sent only one file of a RAW+JPEG pair."
        lone = Alert("camera-pair", "camera_pair", message, "Switch it off and on.")
        return replace(state, warnings=(*state.warnings, lone))
    return state


def _prepare(camera: Any, config: Camera) -> tuple[CameraState, bool]:
    """The camera's state once set, and whether it will send two files."""
    widgets, warnings = apply_settings(camera, config)
    serial = next(iter(serial_numbers(widgets)), "unknown")
    return CameraState(camera.get_abilities().model, serial, warnings), "+" in value(widgets, "imageformat")
