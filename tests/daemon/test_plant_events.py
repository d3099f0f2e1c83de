"""`plants mark`, and a sheet imported before the first photo, on a simulated chamber."""

import shutil
from datetime import date

import pytest

from chamberctl.daemon.analyse import analyse
from chamberctl.daemon.demo import FIRST_DAY, noon
from chamberctl.daemon.sheet.importing import import_sheet
from chamberctl.daemon.sheet.marking import mark
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.workers import Workers
from chamberctl.models.errors import ChamberError
from support.chambers import SMALL, add_days, chamberctl, simulated_chamber


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    with simulated_chamber(folder, days=()) as chamber:
        sheet = folder / "sheet.csv"
        sheet.write_text("tray,cell,accession\n1,C1,Col-0\n")
        with pytest.raises(ChamberError, match="holds the tray's label"):
            import_sheet(chamber, sheet)
        sheet.write_text("tray,cell,accession\n1,B2,Col-0\n")
        import_sheet(chamber, sheet)
        add_days(chamber, SMALL, (0, 1, 2))
    return folder


@pytest.fixture
def chamber(original, tmp_path):
    with Chamber(shutil.copytree(original, tmp_path / "copy")) as chamber:
        yield chamber


def days_of(chamber, column, tray="T01", cell="B2"):
    sql = f"SELECT {column} FROM observations WHERE tray = ? AND cell = ? ORDER BY time"
    return [row[0] for row in chamber.rows(sql, [tray, cell])]


def test_a_sheet_imported_right_after_calibration_names_the_rows_to_come(chamber):
    assert days_of(chamber, "accession") == ["Col-0"] * 3


def test_growth_starts_afresh_at_a_mark_which_survives_reprocessing_and_can_be_undone(chamber):
    day = noon(chamber, 1).date()
    done = chamberctl(
        "-C", chamber.folder, "plants", "mark", "t1", "b02,A1", "Thinned", "--date", day, "--reason", "to one"
    )
    assert done.stdout == f"T01 B2, A1: thinned on {day} (experiment default).\n"
    list(
        analyse(
            chamber, [chamber.value("SELECT id FROM frames WHERE day = ?", [str(day)])], Workers(), again=True
        )
    )
    assert days_of(chamber, "event_reason") == [None, "to one", "to one"]
    assert days_of(chamber, "relative_growth_rate IS NULL") == [1, 1, 0]
    mark(chamber, "T01", "B2", "thinned", undo=True)
    assert days_of(chamber, "relative_growth_rate IS NULL") == [1, 0, 0]
    assert days_of(chamber, "event", cell="A1")[-1] == "thinned"


def test_with_no_date_an_exclusion_covers_the_plants_life_and_a_harvest_an_archives_last_day(chamber):
    mark(chamber, "T01", "B2", "excluded")
    mark(chamber, "T02", "all", "harvested")
    assert days_of(chamber, "excluded") == [1, 1, 1]
    assert days_of(chamber, "event", "T02") == [None, None, "harvested"]


def test_marking_twice_is_one_event_with_the_later_reason(chamber):
    for reason in ("first", "second"):
        mark(chamber, "T01", "B2", "replaced", day=FIRST_DAY, reason=reason)
    assert set(days_of(chamber, "plant || ' ' || event_reason")) == {"default/T01/B2.2 second"}


@pytest.mark.parametrize(
    ("tray", "cells", "options", "message"),
    [
        ("T09", "A1", {}, "No tray fits 'T09'. Choose from: T01, T02"),
        ("all", "A1,C1", {}, "no pot 'C1'"),
        ("T01", "A1", {"day": date(2999, 1, 1)}, "has not come yet"),
        ("T01", "A1", {"experiment": "spring"}, "no experiment 'spring'"),
        ("T01", "A1", {"undo": True}, "no such mark"),
    ],
)
def test_a_mistaken_mark_is_named_and_stores_nothing(chamber, tray, cells, options, message):
    with pytest.raises(ChamberError, match=message):
        mark(chamber, tray, cells, "harvested", **options)
    assert chamber.value("SELECT count(*) FROM events") == 0
