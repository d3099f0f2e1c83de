"""The part of python-gphoto2 that chamberctl uses, answering as a Canon EOS 650D is documented to.

Its state lies in the folder that STAND_IN names, so it outlives the processes that use it. See stand_in.py.
"""

import os
import signal
import time
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from chamberctl.tools.benchmark.stand_in import StandIn

GP_ERROR, GP_ERROR_IO, GP_ERROR_IO_USB_FIND, GP_ERROR_IO_USB_CLAIM = -1, -7, -52, -53
GP_ERROR_CAMERA_BUSY = -110
GP_EVENT_TIMEOUT, GP_EVENT_FILE_ADDED = 1, 2
GP_WIDGET_WINDOW, GP_WIDGET_SECTION, GP_WIDGET_TEXT, GP_WIDGET_RADIO, GP_WIDGET_MENU = 0, 1, 2, 5, 6
GP_CAPTURE_IMAGE, GP_FILE_TYPE_NORMAL = 0, 1

MODEL = "Canon EOS 650D"
CHOICES = {
    "iso": ["Auto", "100", "200", "400", "800", "1600", "3200", "6400", "12800"],
    "aperture": ["3.5", "4", "5.6", "8", "11", "16"],
    "shutterspeed": ["1", "1/15", "1/30", "1/60", "1/125"],
    "whitebalance": ["Auto", "Daylight", "Shadow", "Cloudy", "Tungsten", "Fluorescent", "Flash", "Manual"],
    "imageformat": ["L", "M", "RAW + L", "RAW"],
    "capturetarget": ["Internal RAM", "Memory card"],
}


def _world() -> StandIn:
    return StandIn(Path(os.environ["STAND_IN"]))


class GPhoto2Error(Exception):
    def __init__(self, code: int) -> None:
        super().__init__(f"[{code}] stand-in error")
        self.code = code


@dataclass
class Widget:
    name: str
    value: str = ""
    children: "list[Widget]" = field(default_factory=list)

    def get_type(self) -> int:
        return (
            GP_WIDGET_WINDOW if self.children else GP_WIDGET_RADIO if self.name in CHOICES else GP_WIDGET_TEXT
        )

    def get_children(self) -> "list[Widget]":
        return self.children

    def get_name(self) -> str:
        return self.name

    def get_choices(self) -> list[str]:
        return CHOICES[self.name]

    def get_readonly(self) -> bool:
        return self.name not in CHOICES

    def get_value(self) -> str:
        return self.value

    def set_value(self, value: str) -> None:
        if value not in CHOICES[self.name]:
            os.kill(os.getpid(), signal.SIGSEGV)
        self.value = value


class _Lookup:
    """A list of ports or models, in which a name is its own index and its own entry."""

    def load(self) -> None:
        pass

    def __getitem__(self, name: str) -> str:
        return name

    lookup_path = lookup_model = __getitem__


PortInfoList = CameraAbilitiesList = _Lookup


class GPPort:
    def set_info(self, port: str) -> None:
        self._port = port

    def open(self) -> None:
        pass

    close = open

    def reset(self) -> None:
        _world().cure("reset", self._port)


class Camera:
    @staticmethod
    def autodetect() -> Any:
        ports = [] if _world().suffers("vanished", "off until power") else _world().ports()
        return SimpleNamespace(items=lambda: [(MODEL, port) for port in ports])

    def set_abilities(self, _: str) -> None:
        pass

    def get_abilities(self) -> Any:
        return SimpleNamespace(model=MODEL)

    def set_port_info(self, port: str) -> None:
        self._port = port

    def init(self) -> None:
        if _world().suffers("claimed"):
            raise GPhoto2Error(GP_ERROR_IO_USB_CLAIM)
        self._events = sorted(file.name for file in _world().memory.iterdir())

    def exit(self) -> None:
        self._misbehave("hang at exit")

    def get_config(self) -> Widget:
        return Widget("main", children=[Widget(*item) for item in _world().settings(self._port).items()])

    def set_single_config(self, name: str, widget: Widget) -> None:
        """Away from M the camera ignores exposure settings, and says nothing."""
        manual = _world().settings(self._port)["autoexposuremode"] == "Manual"
        if manual or name not in ("aperture", "shutterspeed"):
            _world().configure(self._port, **{name: widget.value})

    def capture(self, _: int) -> Any:
        world = _world()
        if world.suffers("busy", "busy until reset", "busy until power"):
            raise GPhoto2Error(GP_ERROR_CAMERA_BUSY)
        self._misbehave("hang", "crash")
        first, *self._events = world.expose(self._port)
        return SimpleNamespace(folder="/", name=first)

    def wait_for_event(self, _: int) -> tuple[int, Any]:
        if self._events:
            return GP_EVENT_FILE_ADDED, SimpleNamespace(folder="/", name=self._events.pop(0))
        return GP_EVENT_TIMEOUT, None

    def file_get(self, _folder: str, name: str, _type: int) -> Any:
        if _world().suffers("unplugged in download"):
            raise GPhoto2Error(GP_ERROR_IO_USB_FIND)
        return SimpleNamespace(get_data_and_size=(_world().memory / name).read_bytes)

    def file_delete(self, _folder: str, name: str) -> None:
        (_world().memory / name).unlink()

    @staticmethod
    def _misbehave(*faults: str) -> None:
        if fault := _world().suffers(*faults):
            if fault == "crash":
                os.kill(os.getpid(), signal.SIGSEGV)
            time.sleep(3600)
