"""Direct the stand-in 650D of fake_gphoto2.py: what it sees, and how it goes wrong."""

import hashlib
import json
import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

PORT = "usb:001,004"
_SETTINGS = {
    "eosserialnumber": "083063021234",
    "autoexposuremode": "Manual",
    "focusmode": "Manual",
    "batterylevel": "100%",
    "iso": "100",
    "aperture": "8",
    "shutterspeed": "1/30",
    "whitebalance": "Daylight",
    "imageformat": "L",
    "capturetarget": "Memory card",
}


@dataclass(frozen=True)
class StandIn:
    """Faults are met in order. Most happen once.

    `vanished` and `claimed` last until the faults are set again; those ending in `until reset` or
    `until power` last until that happens.
    """

    folder: Path

    @classmethod
    def create(cls, folder: Path, *scenes: bytes) -> Self:
        camera = cls(folder)
        camera.memory.mkdir(parents=True)
        (folder / "gphoto2.py").write_text("from chamberctl.tools.benchmark.fake_gphoto2 import *\n")
        camera._write("cameras", {PORT: _SETTINGS})
        camera.plan()
        camera.show(*scenes)
        return camera

    @property
    def environment(self) -> dict[str, str]:
        """Makes `import gphoto2` find the stand-in."""
        path = os.pathsep.join(filter(None, [str(self.folder), os.environ.get("PYTHONPATH")]))
        return {"PYTHONPATH": path, "STAND_IN": str(self.folder)}

    @property
    def memory(self) -> Path:
        """Files stay here until they are deleted, and are announced again to each new connection."""
        return self.folder / "memory"

    @property
    def power_cycle_command(self) -> list[str]:
        return ["touch", str(self.folder / "power-cycled")]

    def show(self, *scenes: bytes) -> None:
        """JPEGs for the next photos. The last one stays."""
        self._write("scenes", [scene.hex() for scene in scenes])

    def plan(self, *faults: str) -> None:
        (self.folder / "power-cycled").unlink(missing_ok=True)
        self._write("faults", faults)

    def suffers(self, *kinds: str) -> str | None:
        if (self.folder / "power-cycled").exists():
            self.cure("power", "")
        faults: list[str] = self._read("faults")
        if not faults or faults[0] not in kinds:
            return None
        if "until" not in faults[0] and faults[0] not in ("vanished", "claimed"):
            self.plan(*faults[1:])
        self._note(faults[0])
        return faults[0]

    def cure(self, remedy: str, port: str) -> None:
        self._note(f"{remedy} {port}".strip())
        self.plan(*(fault for fault in self._read("faults") if not fault.endswith(f"until {remedy}")))

    def ports(self) -> list[str]:
        return list(self._read("cameras"))

    def settings(self, port: str = PORT) -> dict[str, str]:
        return dict(self._read("cameras")[port])

    def configure(self, port: str = PORT, **settings: str) -> None:
        """A new port is a further camera."""
        cameras = self._read("cameras")
        self._write("cameras", cameras | {port: cameras.get(port, _SETTINGS) | settings})

    def expose(self, port: str) -> list[str]:
        """Put a photo into the memory, and return its files' names. Like real ones, no two are the same."""
        scene, *later = self._read("scenes")
        if later:
            self._write("scenes", later)
        mark = uuid.uuid4().hex
        jpeg = bytes.fromhex(f"{scene[:4]}fffe0012{mark}{scene[4:]}")  # A comment segment of 16 bytes.
        if fault := self.suffers("empty", "truncated"):
            jpeg = b"" if fault == "empty" else jpeg[: len(jpeg) // 2]
        chosen = self.settings(port)["imageformat"]
        files = {f"{mark}.CR2": f"RAW {mark}".encode()} if "RAW" in chosen else {}
        if chosen != "RAW":
            files[f"{mark}.JPG"] = jpeg
        for name, data in files.items():
            self._replace(self.memory / name, data)
            if data:
                self._note(f"exposed {port} {hashlib.sha256(data).hexdigest()}")
        return list(files)

    def history(self) -> list[str]:
        """Each fault met, remedy applied and file exposed."""
        file = self.folder / "history"
        return file.read_text().splitlines() if file.exists() else []

    def exposed(self) -> list[str]:
        """The SHA-256 of every file that it has made."""
        return [line.split()[-1] for line in self.history() if line.startswith("exposed")]

    def _note(self, line: str) -> None:
        with (self.folder / "history").open("a") as file:
            file.write(f"{line}\n")

    def _read(self, name: str) -> Any:
        return json.loads((self.folder / name).read_text())

    def _write(self, name: str, value: Any) -> None:
        self._replace(self.folder / name, json.dumps(value).encode())

    def _replace(self, path: Path, data: bytes) -> None:
        partial = self.folder / f".{os.getpid()}"
        partial.write_bytes(data)
        partial.replace(path)
