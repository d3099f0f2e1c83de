"""The camera through libgphoto2. Import this only in a child process: the library can hang and crash."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import gphoto2 as gp

from chamberctl.daemon.camera.holders import holders
from chamberctl.daemon.camera.reports import CameraFault
from chamberctl.daemon.camera.settings import read_widgets, serial_numbers
from chamberctl.daemon.camera.spool import Sitting
from chamberctl.daemon.service.locks import LOCKS
from chamberctl.daemon.store.files import write_durably
from chamberctl.models.errors import ChamberError

PAIR_WAIT_S = 30
"""A 25 MB RAW file follows its JPEG within seconds, even after long-exposure noise reduction."""
EVENT_WAIT_MS = 100
MAX_DRAIN_S = 2
"""Some bodies never stop reporting changed properties."""

_PLUG_IN = "Check its power and USB cable, and set Auto power off to Disable in its menu."
_BUSY = "Set the lens switch to MF, put a memory card in, and switch the camera off and on."
_REMEDIES = {gp.GP_ERROR: _BUSY, gp.GP_ERROR_CAMERA_BUSY: _BUSY}


@contextmanager
def open_camera(folder: Path, serial: str | None) -> Iterator[Any]:
    """The one camera, or the one with this serial number. libgphoto2's errors become CameraFault."""
    camera = None
    try:
        camera = _find(folder, serial)
        yield camera
    except gp.GPhoto2Error as error:
        remedy = _REMEDIES.get(error.code, _PLUG_IN)
        raise CameraFault(f"The camera failed: {error}. {remedy}") from None
    finally:
        if camera is not None:
            _close(camera)


def download_take(camera: Any, sitting: Sitting, now: datetime, *, pair: bool) -> int:
    """Release the shutter, and put each file on the disk as soon as it has arrived. Returns how many did."""
    while file := _next_file(camera, 0):  # Files that nobody fetches fill the camera's memory.
        _save(camera, file, sitting.next_stem(now, leftover=True))
    stem = sitting.next_stem(now)
    first = camera.capture(gp.GP_CAPTURE_IMAGE)
    saved = [_save(camera, first, stem)]
    end = time.monotonic() + PAIR_WAIT_S * pair
    seen = {Path(first.name).suffix}
    while file := _next_file(camera, end - time.monotonic()):
        if Path(file.name).suffix not in seen:
            seen.add(Path(file.name).suffix)
            saved.append(_save(camera, file, stem))
            end = 0
    if not all(saved):
        raise CameraFault("The camera sent an empty file. Switch it off and on, and try a shorter USB cable.")
    return len(saved)


def reset_usb(folder: Path, serial: str | None) -> bool:
    """Reset this chamber's camera, and never another's. Returns whether there was one to reset."""
    try:
        ports = [port for _, port in _attached() if not serial or port == _last_port(folder)]
        if len(ports) != 1:
            return False
        device = gp.GPPort()
        device.set_info(_port_info(ports[0]))
        device.open()
        device.reset()
        device.close()
    except gp.GPhoto2Error as error:
        raise CameraFault(f"The USB reset failed: {error}.") from None
    return True


def _attached() -> list[tuple[str, str]]:
    return [(model, port) for model, port in gp.Camera.autodetect().items() if port.startswith("usb:")]


def _find(folder: Path, serial: str | None) -> Any:
    """The last known port is tried first, so that two chambers do not take each other's camera at noon."""
    attached = sorted(_attached(), key=lambda found: found[1] != _last_port(folder))
    if not attached:
        raise CameraFault(f"No camera is connected. {_PLUG_IN}")
    if not serial and len(attached) == 1:
        return _open(*attached[0])
    others = []
    for model, port in attached:
        try:
            camera = _open(model, port)
            numbers = serial_numbers(read_widgets(camera))
        except (gp.GPhoto2Error, CameraFault) as error:
            others.append(f"{model} at {port} ({error})")
            continue
        if serial and serial.strip().lstrip("0") in [number.lstrip("0") for number in numbers]:
            with suppress(OSError):  # Only a hint, and never worth a photo.
                (folder / LOCKS / "camera-port").write_text(port)
            return camera
        _close(camera)
        others.append(f"{model} with serial {', '.join(numbers[:1]) or 'unknown'}")
    found = "; ".join(others)
    if serial:
        raise CameraFault(f"No camera has camera.serial {serial}. Connected: {found}. {_PLUG_IN}")
    raise ChamberError(f"Several cameras are connected: {found}. Set camera.serial in chamber.toml.")


def _open(model: str, port: str) -> Any:
    """Always a new object: a second init() on one aborts the process."""
    models = gp.CameraAbilitiesList()
    models.load()
    camera = gp.Camera()
    camera.set_abilities(models[models.lookup_model(model)])
    camera.set_port_info(_port_info(port))
    try:
        camera.init()
    except gp.GPhoto2Error as error:
        if error.code not in (gp.GP_ERROR_IO_USB_CLAIM, gp.GP_ERROR_IO):
            raise
        if programs := holders(port):
            raise CameraFault(
                f"The camera is held by {', '.join(programs)}. Close that program; for gvfs, run "
                "`systemctl --user mask --now gvfs-gphoto2-volume-monitor` as the desktop's user."
            ) from None
        raise CameraFault(
            f"The camera cannot be opened: {error}. This user may lack the udev rule's group, or another "
            "user's program holds it, which `sudo chamberctl doctor` will name."
        ) from None
    return camera


def _close(camera: Any) -> None:
    with suppress(gp.GPhoto2Error):  # It may be gone already.
        camera.exit()


def _port_info(port: str) -> Any:
    return _ports()[_ports().lookup_path(port)]


@cache
def _ports() -> Any:
    """Kept for good, because its entries point into it."""
    ports = gp.PortInfoList()
    ports.load()
    return ports


def _last_port(folder: Path) -> str | None:
    file = folder / LOCKS / "camera-port"
    return file.read_text() if file.exists() else None


def _next_file(camera: Any, wait_s: float) -> Any:
    """The next file that the camera announces. With no time to wait, one that it has announced already."""
    start = time.monotonic()
    while (waited := time.monotonic() - start) < max(wait_s, MAX_DRAIN_S):
        kind, detail = camera.wait_for_event(EVENT_WAIT_MS)
        if kind == gp.GP_EVENT_FILE_ADDED:
            return detail
        if kind == gp.GP_EVENT_TIMEOUT and waited >= wait_s:
            break
    return None


def _save(camera: Any, file: Any, stem: Path) -> bool:
    download = camera.file_get(file.folder, file.name, gp.GP_FILE_TYPE_NORMAL)
    data = bytes(download.get_data_and_size())
    if data:
        suffix = re.sub(r"[^a-z0-9]", "", Path(file.name).suffix.lower()) or "bin"
        write_durably(stem.with_suffix(f".{suffix}"), data)
    with suppress(gp.GPhoto2Error):  # Files in the camera's RAM may have gone by themselves.
        camera.file_delete(file.folder, file.name)
    return bool(data)
