"""Bring a chamber's database to this release's format."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from chamberctl.models.errors import ChamberError

MIGRATIONS = (Path(__file__).with_name("schema_1.sql"),)
"""Script n takes a database from format n - 1 to format n. A released script is never edited."""


def migrate(connection: sqlite3.Connection, migrations: Sequence[Path] = MIGRATIONS) -> None:
    """Apply the missing scripts, all or none. A database from a newer release is refused untouched."""
    if _format(connection, len(migrations)) == len(migrations):
        return
    from sqlite_utils import Database

    db = Database(connection, execute_plugins=False)
    db.enable_wal()
    db.execute("BEGIN IMMEDIATE")
    try:
        # Read again under the lock: another process may have migrated meanwhile.
        for script in migrations[_format(connection, len(migrations)) :]:
            db.executescript(script.read_text(encoding="utf-8"))
        db.execute(f"PRAGMA user_version = {len(migrations)}")
        db.commit()
    finally:
        db.rollback()


def _format(connection: sqlite3.Connection, newest: int) -> int:
    found: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if found > newest:
        raise ChamberError(
            f"This chamber folder has format {found}, from a newer chamberctl; this one reads up to format "
            f"{newest}. Upgrade chamberctl. Nothing was changed."
        )
    return found
