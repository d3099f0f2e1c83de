"""Take in existing photos."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from chamberctl.daemon.analyse import analyse
from chamberctl.daemon.decode import BadPhoto, read_bytes
from chamberctl.daemon.photo_time import photo_time
from chamberctl.daemon.store.calibrations import version_at
from chamberctl.daemon.store.chamber import DATABASE_FILE, Chamber
from chamberctl.daemon.store.originals import Source, keep_photo
from chamberctl.daemon.store.times import localised, now, stamp
from chamberctl.daemon.workers import Workers
from chamberctl.models.errors import ChamberError

PHOTO_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff"})


@dataclass
class Tally:
    """What became of a batch's photos. Problems are (photo, reason)."""

    analysed: int = 0
    known: int = 0
    unusable: list[tuple[str, str]] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    """Not taken in at all."""

    def count(self, photo: str, reason: str | None) -> None:
        if reason:
            self.unusable.append((photo, reason))
        else:
            self.analysed += 1


def find_photos(paths: Iterable[Path]) -> list[Path]:
    """Files as named, and the photos at any depth of folders."""
    found: list[Path] = []
    for path in paths:
        if not path.exists():
            raise ChamberError(f"There is no file or folder {path}.")
        found += _photos_under(path) if path.is_dir() else [path]
    if not found:
        raise ChamberError("No JPEG, PNG or TIFF photo was found there.")
    return list(dict.fromkeys(found))


def _photos_under(top: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    for folder, subfolders, names in os.walk(top, onerror=refuse):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "@")))
        if DATABASE_FILE in names:  # A chamber folder also holds pictures that are not photos.
            subfolders[:] = [name for name in subfolders if name not in ("calibrations", "previews")]
        for name in sorted(names):
            if not name.startswith(".") and Path(name).suffix.lower() in PHOTO_SUFFIXES:
                yield Path(folder, name)


def date_photos(
    chamber: Chamber, photos: Sequence[Path], stated: datetime | None, tally: Tally
) -> list[tuple[datetime, Path]]:
    """In time order. `stated` serves for one photo that tells no time of its own."""
    times = {photo: photo_time(photo, chamber.zone) for photo in photos}
    undated = [photo for photo, time in times.items() if time is None]
    if stated and len(undated) > 1:
        raise ChamberError(f"--time can date one photo, but {len(undated)} need it. Ingest them one by one.")
    for photo in undated:
        if stated:
            times[photo] = localised(stated, chamber.zone)
        else:
            reason = "Neither its name nor its EXIF says when it was taken. Give --time, or rename it."
            tally.skipped.append((str(photo), reason))
    return sorted((time, photo) for photo, time in times.items() if time)


def ingest(
    chamber: Chamber,
    photos: Sequence[tuple[datetime, Path]],
    workers: Workers,
    tally: Tally,
    source: Source = "ingest",
) -> Iterator[None]:
    """Keep and analyse each photo that is new, yielding as each is done with."""
    version_at(chamber, stamp(now()))
    names: dict[int, str] = {}

    def kept() -> Iterator[int]:
        for time, photo in photos:
            try:
                data = read_bytes(photo)
            except (BadPhoto, OSError) as error:
                tally.skipped.append((str(photo), f"It could not be read: {error}."))
                continue
            frame_id, _ = keep_photo(chamber, data, time, source, photo.suffix)
            if frame_id not in names and _needs_analysis(chamber, frame_id):
                names[frame_id] = str(photo)
                yield frame_id
            else:
                tally.known += 1

    reported = len(tally.skipped)
    for frame_id, reason in analyse(chamber, kept(), workers):
        tally.count(names[frame_id], reason)
        done = tally.analysed + tally.known + len(tally.unusable) + len(tally.skipped)
        yield from [None] * (done - reported)
        reported = done


def _needs_analysis(chamber: Chamber, frame_id: int) -> bool:
    sql = "SELECT 1 FROM frames WHERE id = ? AND state IN ('pending', 'failed') AND next_analysis_id IS NULL"
    return chamber.row(sql, [frame_id]) is not None
