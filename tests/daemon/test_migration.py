import sqlite3
from contextlib import closing

import pytest

from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.schema import MIGRATIONS, migrate
from support.chambers import chamberctl
from support.format_1 import add_day, restore

ROWS = "SELECT time, tray, cell, accession, area_px, leaf_count FROM observations ORDER BY 1, 2, 3"


@pytest.fixture
def old(tmp_path):
    return restore(tmp_path / "old")


def layout(chamber):
    return {
        name: [tuple(column) for column in chamber.rows("SELECT * FROM pragma_table_info(?)", [name])]
        for (name,) in chamber.rows("SELECT name FROM sqlite_schema")
    }


def test_a_format_1_folder_ends_up_like_a_new_one_and_keeps_its_rows(tmp_path, old):
    with closing(sqlite3.connect(old / "chamber.db")) as connection:
        before = connection.execute(ROWS).fetchall()
    with Chamber(old) as chamber, Chamber(tmp_path / "new", create=True) as new:
        assert layout(chamber) == layout(new), "A released script was edited; add a migration instead"
        assert chamber.connection.execute(ROWS).fetchall() == before
    assert len(before) == 14
    assert before[0][1:4] == ("T01", "A1", "Col-0")


def test_an_experiment_goes_on_in_a_format_1_folder(old):
    with Chamber(old) as chamber:
        add_day(chamber, 2)
        latest = chamber.rows("SELECT * FROM observations WHERE frame_id = 3")
    assert [row["tray"] for row in latest] == ["T01"] * 7
    assert all(row["relative_growth_rate"] is not None for row in latest)


def test_migrations_apply_all_or_not_at_all(tmp_path, old):
    good, bad = tmp_path / "good.sql", tmp_path / "bad.sql"
    good.write_text("ALTER TABLE frames ADD COLUMN note TEXT;")
    bad.write_text("DELETE FROM links; DROP TABLE missing;")
    with closing(sqlite3.connect(old / "chamber.db")) as connection:
        before = list(connection.iterdump())
        with pytest.raises(sqlite3.OperationalError):
            migrate(connection, (*MIGRATIONS, good, bad))
        assert list(connection.iterdump()) == before
        migrate(connection, (*MIGRATIONS, good))
        assert connection.execute("SELECT note FROM frames").fetchall() == [(None,), (None,)]
        assert connection.execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS) + 1,)


@pytest.mark.parametrize("command", ["status", "run", "capture"])
def test_a_newer_folder_is_refused_untouched(old, command):
    with closing(sqlite3.connect(old / "chamber.db")) as connection:
        connection.execute("PRAGMA user_version = 99")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in old.rglob("*")}

    before = contents()
    done = chamberctl("-C", old, command, check=False)
    assert (done.returncode, "Upgrade chamberctl" in done.stderr) == (1, True)
    assert contents() == before
