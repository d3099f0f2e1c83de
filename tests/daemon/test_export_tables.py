import csv
import io
import json
import tracemalloc
from array import array
from datetime import date
from pathlib import Path

import openpyxl
import pytest

from chamberctl.daemon.export import halves, workbook
from chamberctl.daemon.export.cells import defused, restored
from chamberctl.daemon.export.columns import named_traits
from chamberctl.daemon.export.formats import Format
from chamberctl.daemon.export.selection import Selection
from chamberctl.daemon.export.table import Table
from chamberctl.daemon.export.write import export
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.models.errors import ChamberError
from chamberctl.pipeline.trait_registry import TRAITS
from support.chambers import chamberctl
from support.stored import LABELS, POTS, add_event, add_photo, add_sheet, date_of, healthy, stored_chamber

ONE, TWO = LABELS
FORMULA = '=HYPERLINK("x","a,b")'
NO_SHAPE = {trait.name: None for trait in TRAITS if trait.single_plant}


def pot(tray, cell, day):
    special = {
        "A2": "empty",
        "A3": "covered",
        "A4": healthy(tray, cell, day, plant_count=2, area_mm2=None, **NO_SHAPE),
        "A5": healthy(
            tray, cell, day, relative_growth_rate=-0.05, probabilities={'Col "0"': 0.75, "Bür": 0.25}
        ),
        "B1": "empty" if day else healthy(tray, cell, day, relative_growth_rate=None),
    }
    return special.get(cell, healthy(tray, cell, day))


@pytest.fixture
def chamber(tmp_path):
    with stored_chamber(tmp_path / "gc1", zone="Pacific/Auckland") as chamber:
        add_sheet(
            chamber,
            accession=lambda tray, cell: FORMULA if cell == "C1" else "Col-0",
            treatment="-N",
            day="x",
        )
        chamber.db.execute("UPDATE sheet SET sown_on = '2026-02-20'")
        add_event(chamber, ONE, "B1", 2, "harvested", "RNA")
        add_event(chamber, ONE, "B2", 0, "excluded", "fungus")
        add_event(chamber, ONE, "B2", 3, "replaced")
        for day in (2, 0, 1):
            add_photo(chamber, day, pot)
        yield chamber


def exported(chambers, form=Format.CSV, selection=None, **options):
    path = chambers[0].folder / "out"
    export(Table(chambers, selection or Selection(), **options), form, path)
    return path


def read(path):
    return list(csv.DictReader(io.StringIO(path.read_text(encoding="utf-8"))))


def of(rows, cell, tray=ONE):
    return [row for row in rows if (row["tray"], row["cell"]) == (tray, cell)]


def test_export_prints_a_row_for_each_pot_in_each_photo_with_the_stored_values(chamber):
    rows = list(csv.DictReader(chamberctl("-C", chamber.folder, "export").stdout.splitlines()))
    stored = chamber.rows("SELECT * FROM observations ORDER BY time, tray, cell")
    assert len(rows) == len(stored) == 3 * 2 * len(POTS)
    for row, truth in zip(rows, stored, strict=True):
        for name in row.keys() & set(truth.keys()) - {"accession", "predicted_accession"}:
            assert (type(truth[name])(row[name]) if row[name] else None) == (
                truth[name] if truth[name] != "" else None
            )
    assert {"time", "experiment", "tray", "cell", "accession", "leaf_count", "predicted_accession"} < rows[
        0
    ].keys()


def test_rows_carry_the_local_day_age_sheet_and_probabilities(chamber):
    first = of(read(exported([chamber])), "A5")[0]
    assert (first["time"], first["day"], first["days_after_sowing"]) == (
        "2026-03-01T12:00:00Z",
        "2026-03-02",
        "10",
    )
    assert (first["plant"], first["camera"], first["position"]) == (f"default/{ONE}/A5", "gc1", "1")
    assert (first["treatment"], first["sheet_day"], first["relative_growth_rate"]) == ("-N", "x", "-0.05")
    assert (first["predicted_accession"], first['probability_Col "0"']) == ('Col "0"', "0.75")


def test_events_reach_the_rows_from_their_day_and_a_replacement_is_a_new_plant(chamber):
    rows = read(exported([chamber]))
    assert [(r["event"], r["event_reason"], r["missing"]) for r in of(rows, "B1")] == [
        ("", "", "no_history"),
        *[("harvested", "RNA", "harvested")] * 2,
    ]
    assert [(r["plant"][-4:], r["excluded"]) for r in of(rows, "B2")] == [
        ("7/B2", "1"),
        ("7/B2", "1"),
        ("B2.2", "0"),
    ]
    assert {row["event"] for row in of(rows, "B2", TWO)} == {""}
    assert [row["plant"][-4:] for row in read(exported([chamber], Format.EVENTS))] == ["7/B2", "7/B1", "B2.2"]


def test_the_long_table_gives_each_missing_value_its_own_reason(chamber):
    rows = read(exported([chamber], Format.LONG))
    assert len(rows) == 3 * 2 * len(POTS) * len(TRAITS)
    assert all(bool(row["value"]) != bool(row["missing"]) for row in rows)
    assert (rows[0]["timestamp"], rows[0]["label"]) == ("2026-03-02 01:00:00", "none")
    crowded = {row["trait"]: row["missing"] for row in of(rows, "A4")}
    assert (crowded["area_px"], crowded["area_mm2"], crowded["leaf_count"]) == (
        "",
        "no_scale",
        "several_plants",
    )
    assert {row["missing"] for row in of(rows, "A3")} == {"covered"}


def test_json_lines_and_xlsx_hold_the_same_values_with_text_as_text(chamber):
    lines = [json.loads(line) for line in exported([chamber], Format.JSONL).read_text().splitlines()]
    book = openpyxl.load_workbook(io.BytesIO(exported([chamber], Format.XLSX).read_bytes()))
    header, *rows = book["observations"].values
    assert list(header) == list(lines[0])
    assert [list(row) for row in rows] == [pytest.approx(list(line.values())) for line in lines]
    assert of(lines, "C1")[0]["accession"] == FORMULA
    assert {cell.data_type for row in book["observations"] for cell in row} == {"s", "n"}
    assert book["events"].max_row == 4


def test_too_many_rows_for_excel_are_refused_not_cut(chamber, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_ROWS", 100)
    with pytest.raises(ChamberError, match="--daily"):
        exported([chamber], Format.XLSX)
    assert not (chamber.folder / "out").exists()


@pytest.mark.parametrize(
    "text", [FORMULA, "+cmd|' /C calc'!A0", "-2+3", "@SUM(A1)", "\t=1", " =1", "-SUM(A1)", "+1+1"]
)
def test_formulas_are_defused(text):
    assert defused(text) == f"'{text}"
    assert restored(defused(text)) == text


@pytest.mark.parametrize(
    "text", ["Col-0", "-5", "-0.5 MPa", "-1e-3", "-N", "+ABA", "+N-P", "+/-", "-", "-20°C", "5'UTR"]
)
def test_numbers_and_ordinary_names_are_left_alone(text):
    assert defused(text) == text


def test_csv_carries_a_formula_as_text(chamber):
    assert of(read(exported([chamber])), "C1")[0]["accession"] == f"'{FORMULA}"


def test_the_dictionary_explains_every_column_and_reason(chamber):
    rows = read(exported([chamber]))
    entries = {row["name"]: row for row in read(exported([chamber], Format.DICTIONARY))}
    reasons = {f"missing={word}" for row in rows for word in row["missing"].split()}
    assert rows[0].keys() | reasons <= entries.keys()
    assert (entries["area_mm2"]["unit"], entries["compactness"]["plantcv"]) == ("mm2", "solidity")


def test_miappe_tables_refer_to_one_another_and_are_never_overwritten(chamber):
    folder = exported([chamber], Format.MIAPPE)
    units = {row["Observation unit ID"]: row for row in read(folder / "observation_unit.csv")}
    assert {row["plant"] for row in read(folder / "data.csv")} == units.keys()
    assert {row["Observation unit ID"] for row in read(folder / "event.csv")} == units.keys()
    materials = {row["Biological material ID"] for row in read(folder / "biological_material.csv")}
    assert {unit["Biological material ID"] for unit in units.values()} == materials
    assert [row["Variable ID"] for row in read(folder / "observed_variable.csv")] == [t.name for t in TRAITS]
    assert read(folder / "study.csv")[0]["Start date of study"] == "2026-02-20"
    with pytest.raises(ChamberError, match="already exists"):
        exported([chamber], Format.MIAPPE)


def test_daily_takes_each_tray_from_the_lit_photo_nearest_noon_that_shows_it(tmp_path):
    with stored_chamber(tmp_path) as chamber:
        add_photo(chamber, -3 / 24)
        add_photo(chamber, 0, brightness=5.0)
        add_photo(chamber, 1 / 24, trays=[ONE])
        add_photo(chamber, 6 / 24, trays=[ONE, None])
        rows = read(exported([chamber], selection=Selection(daily=True)))
    assert len(rows) == 2 * len(POTS)
    assert {(row["tray"], row["time"][11:16]) for row in rows} == {(ONE, "13:00"), (TWO, "09:00")}


def test_several_cameras_merge_in_time_order_and_keep_their_unlabelled_trays_apart(tmp_path, caplog):
    with stored_chamber(tmp_path / "a", "a") as a, stored_chamber(tmp_path / "b", "b") as b:
        add_photo(a, 0, trays=[7, ONE])
        add_photo(b, 0.01, trays=[7], models='{"leaves": "other"}')
        add_photo(b, 1, trays=[ONE, None])
        rows = read(exported([b, a]))
        with pytest.raises(ChamberError, match="both named a"):
            exported([a, a])
    assert [(row["camera"], row["plant"]) for row in rows if row["cell"] == "A1"] == [
        ("a", f"default/{ONE}/A1"),
        ("a", "a/default/tray-7/A1"),
        ("b", "b/default/tray-7/A1"),
        ("b", f"default/{ONE}/A1"),
        ("b", ""),
    ]
    assert "different model versions" in caplog.text
    assert f"{len(POTS)} rows have no tray" in caplog.text


def test_filters_narrow_the_table_and_mistakes_are_named(chamber, caplog):
    day = date.fromisoformat(date_of(2))
    rows = read(
        exported([chamber], selection=Selection("default", day, day), traits=named_traits(["area_px"]))
    )
    assert ({row["day"] for row in rows}, "leaf_count" in rows[0], caplog.text) == ({str(day)}, False, "")
    with pytest.raises(ChamberError, match="Did you mean area_px"):
        named_traits(["area"])
    with pytest.raises(ChamberError, match="Choose from: default"):
        exported([chamber], selection=Selection("spring"))
    with pytest.raises(ChamberError, match="belongs to the chamber"):
        export(Table([chamber], Selection()), Format.CSV, chamber.folder / "chamber.db")


def test_vectors_are_exported_on_request(chamber):
    first = chamber.value("SELECT measurement_id FROM observations ORDER BY time, tray, cell")
    chamber.insert(
        "vectors", {"measurement_id": first, "name": "fourier", "data": array("f", [1.5, -2]).tobytes()}
    )
    assert "fourier" not in read(exported([chamber]))[0]
    assert [row["fourier"] for row in read(exported([chamber], vectors=True))[:2]] == ["1.5 -2", ""]


@pytest.mark.parametrize("form", Format)
def test_an_empty_chamber_and_a_tray_without_pots_export_cleanly(tmp_path, form):
    with stored_chamber(tmp_path) as chamber:
        add_photo(chamber, 0, trays=[])
        add_photo(chamber, 1, lambda *_: "card")
        assert exported([chamber], form).exists()


@pytest.mark.parametrize("disturbed", [False, True])
def test_two_processes_write_the_same_bytes_as_one_even_while_a_photo_arrives(
    chamber, monkeypatch, disturbed
):
    snapshots, taken, batch, own = halves._new_snapshots, [], Table.batch, []

    def after_a_late_photo(chambers):
        if disturbed and taken:
            with Chamber(chamber.folder) as service:
                add_photo(service, -1)
        taken.append(1)
        return snapshots(chambers)

    with monkeypatch.context() as patch:
        patch.setattr(halves, "SHARED_FROM_PHOTOS", 0)
        patch.setattr(halves.os, "cpu_count", lambda: 2)
        patch.setattr(halves, "_new_snapshots", after_a_late_photo)
        patch.setattr(Table, "batch", lambda *given: own.append(1) or batch(*given))
        shared = exported([chamber], Format.LONG).read_bytes()
    assert len(own) == (4 if disturbed else 2)
    assert shared == exported([chamber], Format.LONG).read_bytes()


def test_memory_does_not_grow_with_the_rows(tmp_path):
    peaks = []
    with stored_chamber(tmp_path) as chamber:
        for day in range(60):
            add_photo(chamber, day)
            if day in (9, 59):
                tracemalloc.start()
                exported([chamber])
                peaks.append(tracemalloc.get_traced_memory()[1])
                tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_the_manual_names_every_column_of_the_views(chamber):
    manual = (Path(__file__).parents[2] / "docs" / "exports.md").read_text()
    sql = "SELECT c.name FROM sqlite_schema v, pragma_table_info(v.name) c WHERE v.name = ?"
    names = {
        row[0]
        for view in ("observations", "tray_observations", "photos")
        for row in chamber.rows(sql, [view])
    }
    assert {name for name in names - {t.name for t in TRAITS} if f"`{name}`" not in manual} == set()
