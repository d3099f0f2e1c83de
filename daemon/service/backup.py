"""A consistent copy of a chamber folder, made while the service runs. The copy is a chamber folder too."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from chamberctl.daemon.camera.spool import INCOMING
from chamberctl.daemon.store.chamber import DATABASE_FILE, Chamber
from chamberctl.daemon.store.files import replacing, write_durably
from chamberctl.models.errors import ChamberError

MARK = ".backup-of"
"""Names the chamber whose backup a folder is, so that nothing else is ever written over."""


def back_up(chamber: Chamber, target: Path) -> int:
    """Make or refresh the copy. Returns how many files were copied besides the database.

    Files are written before the rows that name them and never change. So the database is copied first, and
    put in place last: a copy that is interrupted is still consistent.
    """
    target = target.resolve()
    _claim(chamber, target)
    # Before the database, so that a photo that leaves incoming/ meanwhile is in the database by then.
    waiting = set(_files(chamber, INCOMING))
    copied = sum(_copy(chamber, file, target) for file in sorted(waiting))
    with replacing(target / DATABASE_FILE) as partial:
        with closing(sqlite3.connect(partial)) as snapshot:
            chamber.connection.backup(snapshot)
            if (verdict := snapshot.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                raise ChamberError(
                    f"{DATABASE_FILE} is damaged ({verdict}). The last backup is left as it was."
                )
        copied += sum(_copy(chamber, file, target) for file in _files(chamber) if file.parts[0] != INCOMING)
        for journal in ("-wal", "-shm"):  # Left by a look at the old copy, they would corrupt the new one.
            (target / f"{DATABASE_FILE}{journal}").unlink(missing_ok=True)
    for file in (target / INCOMING).glob("*/*"):
        if file.relative_to(target) not in waiting:  # It has moved to originals/ since the last backup.
            file.unlink()
    return copied


def _claim(chamber: Chamber, target: Path) -> None:
    source = chamber.folder.resolve()
    if target.is_relative_to(source) or source.is_relative_to(target):
        raise ChamberError(f"{target} overlaps the chamber folder. Name a folder on another disk.")
    mark = target / MARK
    if target.exists() and any(target.iterdir()):
        if not mark.exists() or mark.read_text(encoding="utf-8") != chamber.name:
            raise ChamberError(
                f"{target} is neither empty nor a backup of {chamber.name}. Name another folder."
            )
        if _has_other_photos(chamber, target):
            raise ChamberError(f"{target} has photos that this chamber lacks. Name another folder.")
    write_durably(mark, chamber.name.encode())


def _has_other_photos(chamber: Chamber, target: Path) -> bool:
    """As when the backup has been put to use, or belongs to another chamber of the same name."""
    if not (target / DATABASE_FILE).exists():
        return False
    sql = "SELECT sha256 FROM frames"
    with closing(sqlite3.connect(target / DATABASE_FILE)) as copy:
        return not set(copy.execute(sql)) <= set(chamber.connection.execute(sql))


def _files(chamber: Chamber, under: str = "") -> Iterator[Path]:
    """Relative paths, less the database, caches, locks, half-written files and secrets."""
    mqtt = chamber.config.mqtt
    secrets = {(chamber.folder / name).resolve() for name in (mqtt.password_file, mqtt.key_file) if name}
    # os.walk follows links, as to originals on a second disk, and passes over folders that have just gone.
    for folder, _, names in os.walk(chamber.folder / under, followlinks=True):
        for name in sorted(names):
            path = Path(folder, name)
            relative = path.relative_to(chamber.folder)
            hidden = any(part.startswith(".") for part in relative.parts)
            if not (
                hidden or relative.parts[0].startswith((DATABASE_FILE, "cache")) or path.resolve() in secrets
            ):
                yield relative


def _copy(chamber: Chamber, relative: Path, target: Path) -> bool:
    source, copy = chamber.folder / relative, target / relative
    try:
        if copy.exists() and _signature(copy) == _signature(source):
            return False
        with replacing(copy) as partial:
            shutil.copyfile(source, partial)
            os.utime(partial, (source.stat().st_atime, source.stat().st_mtime))
    except FileNotFoundError:
        if source.exists():
            raise
        return False
    return True


def _signature(path: Path) -> tuple[int, float]:
    """FAT keeps times to two seconds."""
    return path.stat().st_size, path.stat().st_mtime // 2
