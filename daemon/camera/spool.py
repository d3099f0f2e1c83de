"""incoming/: where photos wait between the camera and the store, so that saving one needs no database.

A sitting is the folder of all the takes for one slot, or for one `capture`. Its name ends in `.open` while
more may come. An open sitting belongs to the holder of the camera lock, a closed one to the backlog.
"""

import hashlib
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from chamberctl.daemon.store.files import sync, write_durably

INCOMING = "incoming"
OPEN = ".open"
JPEG = (".jpg", ".jpeg")
_TIME = "%Y%m%dT%H%M%S%fZ"
_TIME_GLOB = "[0-9]" * 8 + "T" + "[0-9]" * 12 + "Z"
_LEFTOVER = "leftover"
_DIFFERS = "settings_differ"


@dataclass(frozen=True)
class Take:
    """The files of one release of the shutter."""

    time: datetime
    photo: Path
    """The JPEG, if there is one."""
    companions: tuple[Path, ...]

    @property
    def is_leftover(self) -> bool:
        """Found in the camera's memory, so nobody knows when it was taken."""
        return _LEFTOVER in self.photo.name

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.photo.read_bytes()).hexdigest()


@dataclass(frozen=True)
class Sitting:
    path: Path

    @classmethod
    def for_slot(cls, folder: Path, slot: datetime) -> Self:
        return cls(folder / INCOMING / f"{_name(slot)}-slot{OPEN}")

    @classmethod
    def by_hand(cls, folder: Path, now: datetime) -> Self:
        return cls(folder / INCOMING / f"{_name(now)}-manual{OPEN}")

    @property
    def slot(self) -> datetime | None:
        moment, _, kind = self.path.stem.partition("-")
        return datetime.fromisoformat(moment[:15] + "Z") if kind == "slot" else None

    @property
    def is_open(self) -> bool:
        return self.path.suffix == OPEN

    @property
    def settings_differ(self) -> bool:
        return (self.path / _DIFFERS).exists()

    def note_settings_differ(self) -> None:
        write_durably(self.path / _DIFFERS, b"")

    def takes(self) -> list[Take]:
        """Oldest first."""
        files: dict[str, list[Path]] = {}
        for file in sorted(self.path.glob(f"*-{_TIME_GLOB}.*")):
            if not file.name.startswith("."):
                files.setdefault(file.stem, []).append(file)
        takes = []
        for stem, group in files.items():
            photo, *companions = sorted(group, key=lambda file: file.suffix not in JPEG)
            time = datetime.strptime(stem.partition("-")[2], _TIME).replace(tzinfo=UTC)
            takes.append(Take(time, photo, tuple(companions)))
        return takes

    def next_stem(self, now: datetime, *, leftover: bool = False) -> Path:
        """Where the next take's files go, less their suffixes."""
        return self.path / f"{len(self.takes()):04}{_LEFTOVER * leftover}-{_name(now)}"

    def close(self) -> None:
        """Hand the sitting to the worker, or drop it if it is empty."""
        if self.takes():
            self.path.rename(self.path.with_suffix(""))
            sync(self.path.parent)
        elif self.path.exists():
            shutil.rmtree(self.path)


def sittings(folder: Path) -> list[Sitting]:
    """Oldest first."""
    return [Sitting(path) for path in sorted((folder / INCOMING).glob(f"{_TIME_GLOB}-*"))]


def _name(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime(_TIME)
