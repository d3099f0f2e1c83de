"""An open chamber folder."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from zoneinfo import ZoneInfo

from chamberctl.daemon.config import CONFIG_FILE, default_name, example_config, load_config
from chamberctl.daemon.store.files import write_durably
from chamberctl.daemon.store.schema import migrate
from chamberctl.models.errors import ChamberError

if TYPE_CHECKING:
    from sqlite_utils import Database

DATABASE_FILE = "chamber.db"
BUSY_TIMEOUT_S = 120
"""How long a writer waits for another: relinking a long experiment is one transaction."""

Parameters = Sequence[Any] | Mapping[str, Any]


class Chamber:
    """The folder, its settings and one connection to its database, for use on one thread."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder = folder.absolute()
        self.config = load_config(self.folder)
        if create:
            self.folder.mkdir(parents=True, exist_ok=True)
        elif not (self.folder / DATABASE_FILE).is_file():
            raise ChamberError(
                f"{self.folder} is not a chamber folder. Name one with -C DIR, or make one with "
                "`chamberctl calibrate --tray 5x4`."
            )
        self.connection = sqlite3.connect(self.folder / DATABASE_FILE, timeout=BUSY_TIMEOUT_S)
        try:
            migrate(self.connection)
            self.connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL")
            if self.fact("timezone") is None:
                self._found()
        except BaseException:
            self.close()
            raise
        self.name: str = self.config.name or self.value("SELECT value FROM facts WHERE key = 'name'")
        self.zone = ZoneInfo(self.config.schedule.timezone or self.fact("timezone") or "UTC")

    def _found(self) -> None:
        """Fix the name and time zone, so that they stay when the folder moves."""
        from tzlocal import get_localzone_name

        name = self.config.name or default_name(self.folder)
        zone = self.config.schedule.timezone or get_localzone_name() or "UTC"
        if not (self.folder / CONFIG_FILE).exists():
            write_durably(self.folder / CONFIG_FILE, example_config(name, zone).encode())
        with self.transaction():
            self.set_fact("name", name)
            self.set_fact("timezone", zone)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    @cached_property
    def db(self) -> "Database":
        """For writing. Reading does without it, because sqlite-utils takes 0.2 s to import."""
        from sqlite_utils import Database

        return Database(self.connection, execute_plugins=False)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. Takes the write lock at once, so what is read inside stays true. May nest."""
        if self.connection.in_transaction:
            with self.db.atomic():
                yield
            return
        self.connection.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.connection.commit()
        finally:
            self.connection.rollback()

    def query(self, sql: str, parameters: Parameters = ()) -> Iterator[sqlite3.Row]:
        cursor = self.connection.cursor()
        cursor.row_factory = sqlite3.Row
        return cursor.execute(sql, parameters)

    def rows(self, sql: str, parameters: Parameters = ()) -> list[sqlite3.Row]:
        return list(self.query(sql, parameters))

    def row(self, sql: str, parameters: Parameters = ()) -> sqlite3.Row | None:
        return next(self.query(sql, parameters), None)

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        """The first column of the first row, or None."""
        row = self.row(sql, parameters)
        return None if row is None else row[0]

    def insert(self, table: str, record: Mapping[str, Any]) -> int:
        """Add one row and return its id. Table and column names are the program's, never a user's."""
        sql = f"INSERT INTO {table} ({', '.join(record)}) VALUES ({', '.join('?' * len(record))})"
        return self.db.execute(sql, list(record.values())).lastrowid or 0

    def fact(self, key: str) -> str | None:
        value: str | None = self.value("SELECT value FROM facts WHERE key = ?", [key])
        return value

    def set_fact(self, key: str, value: str) -> None:
        self.db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", [key, value])
