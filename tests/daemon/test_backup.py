import sqlite3
from contextlib import closing

import pytest

from chamberctl.daemon.service.backup import back_up
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.originals import keep_photo
from chamberctl.models.errors import ChamberError
from support.service import DAY, NOON, digests, open_with


@pytest.fixture
def chamber(tmp_path):
    mqtt = {"host": "127.0.0.1", "username": "me", "password_file": "secret"}
    with open_with(tmp_path / "gc1", mqtt=mqtt) as chamber:
        keep_photo(chamber, b"first", NOON, "camera")
        yield chamber


def test_a_backup_holds_what_was_committed_and_no_password_and_can_be_moved(tmp_path, chamber):
    (chamber.folder / "secret").write_text("hunter2")
    (chamber.folder / "incoming/x").mkdir(parents=True)
    (chamber.folder / "incoming/x/waiting.jpg").write_text("waiting")
    with closing(sqlite3.connect(chamber.folder / "chamber.db")) as writer:
        writer.execute("DELETE FROM frames")
        back_up(chamber, tmp_path / "copy")
    moved = (tmp_path / "copy").rename(tmp_path / "moved")
    assert not (moved / "secret").exists()
    assert (moved / "incoming/x/waiting.jpg").read_text() == "waiting"
    with Chamber(moved) as copy:
        assert (moved / copy.value("SELECT path FROM frames")).read_bytes() == b"first"


def test_a_second_backup_copies_only_what_is_new(tmp_path, chamber):
    back_up(chamber, tmp_path / "copy")
    keep_photo(chamber, b"second", NOON + DAY, "camera")
    assert back_up(chamber, tmp_path / "copy") == 1
    assert digests(tmp_path / "copy") == digests(chamber.folder)
    with Chamber(tmp_path / "copy") as copy:
        assert copy.value("SELECT count(*) FROM frames") == 2


def test_a_backup_never_writes_over_anything_else(tmp_path, chamber):
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/chamber.toml").write_text("mine")
    back_up(chamber, tmp_path / "used")
    with Chamber(tmp_path / "used") as used:
        keep_photo(used, b"taken since", NOON + DAY, "camera")
    for target, said in (("thesis", "neither empty"), ("gc1/inside", "overlaps"), ("used", "photos that")):
        with pytest.raises(ChamberError, match=said):
            back_up(chamber, tmp_path / target)
    assert (tmp_path / "thesis/chamber.toml").read_text() == "mine"
