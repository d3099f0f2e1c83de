"""Keep photos: on the disk and recorded before anything looks at them, and never overwritten."""

import hashlib
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Literal

from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.files import write_durably
from chamberctl.daemon.store.times import stamp

Source = Literal["camera", "ingest", "simulator"]


def keep_photo(
    chamber: Chamber, data: bytes, time: datetime, source: Source, suffix: str = ".jpg", flags: str = ""
) -> tuple[int, bool]:
    """Save a photo as a pending frame. Returns its id, and whether it is new: content is what tells."""
    sha256 = hashlib.sha256(data).hexdigest()
    with chamber.transaction():
        known = chamber.row("SELECT id, path FROM frames WHERE sha256 = ?", [sha256])
        if known:
            if not (chamber.folder / known["path"]).exists():
                write_durably(chamber.folder / known["path"], data)
            return known["id"], False
        local = time.astimezone(chamber.zone)
        path = _free_path(chamber, local, suffix.lower(), data)
        write_durably(chamber.folder / path, data)
        frame = {
            "sha256": sha256,
            "time": stamp(time),
            "day": local.date().isoformat(),
            "path": path.as_posix(),
            "source": source,
            "flags": flags,
        }
        return chamber.insert("frames", frame), True


def mark_unusable(chamber: Chamber, frame_id: int, state: Literal["rejected", "failed"], reason: str) -> None:
    """Record why a photo yields no measurements. A frame that has an analysis keeps it."""
    chamber.db.execute(
        "UPDATE frames SET state = ?, reason = ? WHERE id = ? AND state != 'analysed'",
        [state, reason, frame_id],
    )


def _free_path(chamber: Chamber, local: datetime, suffix: str, data: bytes) -> Path:
    """The TimeStream path. Its last two digits tell apart photos of one second."""
    name = chamber.name.replace("_", "-")  # TimeStream names have no underscore.
    folder = Path("originals", name, f"{local:%Y/%Y_%m/%Y_%m_%d/%Y_%m_%d_%H}")

    def is_free(path: Path) -> bool:
        file = chamber.folder / path
        if file.exists():
            return file.read_bytes() == data  # Saved, and then the power failed before it was recorded.
        return chamber.row("SELECT 1 FROM frames WHERE path = ?", [path.as_posix()]) is None

    paths = (folder / f"{name}_{local:%Y_%m_%d_%H_%M_%S}_{index:02}{suffix}" for index in count())
    return next(filter(is_free, paths))
