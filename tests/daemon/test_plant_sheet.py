import csv
import io
import json
from datetime import date

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chamberctl.daemon.alerts.rules import review
from chamberctl.daemon.sheet import files
from chamberctl.daemon.sheet.dates import BadDate, read_date
from chamberctl.daemon.sheet.entries import read_sheet
from chamberctl.daemon.sheet.importing import import_sheet
from chamberctl.daemon.sheet.template import write_template
from chamberctl.models.errors import ChamberError
from support.chambers import chamberctl
from support.stored import LABELS, POTS, add_photo, date_of, stored_chamber

ONE, TWO = LABELS
HEADER = "tray,cell,accession,treatment,sowing date\n"
CLEAN = f"{HEADER}{ONE},A1,Col-0,20 °C,2026-02-14\n{TWO},B3,Bür-1,-N,2026-02-03\n"
EXPECTED = [
    (ONE, "A1", "Col-0", "2026-02-14", {"treatment": "20 °C"}),
    (TWO, "B3", "Bür-1", "2026-02-03", {"treatment": "-N"}),
]


@pytest.fixture
def chamber(tmp_path):
    with stored_chamber(tmp_path / "gc1") as chamber:
        add_photo(chamber, 0)
        yield chamber


def load(chamber, content, **options):
    path = chamber.folder / "sheet.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return import_sheet(chamber, path, **options)


def named(chamber):
    sql = "SELECT tray, cell, accession, sown_on, extra FROM observations WHERE accession IS NOT NULL"
    return [(*row[:4], json.loads(row[4])) for row in chamber.rows(f"{sql} ORDER BY time, tray, cell")]


def workbook(*rows, merge=None, cover=False):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Plants") if cover else book.active
    if cover:
        book.active.append(["Read me"])
    for row in rows:
        sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    book.save(file := io.BytesIO())
    return file.getvalue()


def with_dates(first, second):
    return CLEAN.replace("2026-02-14", first).replace("2026-02-03", second)


VARIANTS = {
    "clean": CLEAN,
    "Excel, German": with_dates("14.02.2026", "03.02.2026")
    .replace(",", ";")
    .replace("\n", "\r\n")
    .encode("cp1252"),
    "Excel, UTF-8": CLEAN.encode("utf-8-sig"),
    "Excel, Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "American dates": with_dates("2/14/2026", "2/3/26"),
    "month names": with_dates("14-Feb-26", '"February 3, 2026"'),
    "serial dates": with_dates("46067", "46056"),
    "title, blanks and footer": f"sep=,\nSowing; spring, 2026\n,,,,\n{CLEAN}\n,,,,\nTotal,2\n",
    "spaces": CLEAN.replace(",", " ,\N{NO-BREAK SPACE}"),
    "other words": CLEAN.replace(HEADER, "Tray ID,POT,Genotype,Treatment,Date sown (yyyy-mm-dd)\n"),
    "cells": CLEAN.replace("A1", "a01").replace("B3", "b 3"),
    "short names": CLEAN.replace(ONE, "t1").replace(TWO, "Tray 02"),
    "label case": CLEAN.replace(ONE, ONE.lower()).replace(TWO, "GC1_T02"),
    "autocorrected dashes": CLEAN.replace("Col-0", "Col\N{EN DASH}0"),
    "label cell named": f"{CLEAN}{ONE},D1,label,none,2026-02-14\n{TWO},D1,,,\n",
    "joined files": CLEAN.replace(f"\n{TWO}", f"\n{HEADER}{TWO}"),
    "R's row names": '"",' + CLEAN.replace("\nGC", '\n"7",GC'),
    "xlsx": workbook(
        ["Spring sowing"],
        HEADER.strip().split(","),
        [1, "A1", "Col-0", "20 °C", date(2026, 2, 14)],
        [2.0, "B3", "Bür-1", "-N", "3 Feb 2026"],
        cover=True,
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_sheet_as_people_save_it_gives_the_same_rows(chamber, variant):
    load(chamber, VARIANTS[variant])
    assert named(chamber) == EXPECTED


def test_a_merged_tray_cell_names_each_of_its_rows(chamber):
    load(chamber, workbook(["tray", "cell", "accession"], [ONE, "A1", "a"], [None, "A2", "b"], merge="A2:A3"))
    assert [row[:3] for row in named(chamber)] == [(ONE, "A1", "a"), (ONE, "A2", "b")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_dates("01/02/2026", "03/02/2026"), "row 2: .*ambiguous: 1 February 2026 or 2 January 2026"),
        (with_dates("14/02/2026", "02/14/2026") + f"{ONE},A2,x,,03/02/2026\n", "row 4: .*ambiguous"),
        (with_dates("2026-02-14", "3 Feb"), "row 3: .*not a whole"),
        (with_dates("2026-02-30", "2026-02-03"), "row 2: .*valid date"),
        (f"{CLEAN}\nT01,a1,Ler-1,,\n", f"row 5: {ONE} A1 is listed twice, also in row 2"),
        (f"{CLEAN}{ONE},D1,Ler-1,,\n", "row 4: .*holds the tray's label.*wrong way round"),
        (f"{CLEAN}{ONE},E1,Ler-1,,\n", "row 4: .*A1 to D5.*wrong way round"),
        (f"{CLEAN}X7,A2,Ler-1,,\n", f"row 4: .*fits {ONE} and {TWO}"),
        (f"{CLEAN},A2,Ler-1,,\n", "row 4: the tray is missing"),
        (f"{CLEAN}{ONE},17,Ler-1,,\n", "row 4: the cell '17'"),
        (f"{CLEAN}{ONE},A2,01-Mar,,\n", "row 4: .*spoilt by a spreadsheet"),
        (f"{CLEAN}{ONE},A2,Ler-1,dry, hot,2026-02-14\n", "row 4: .*no column heading"),
        (CLEAN.replace("Col-0", '"Col-0'), "row 2: a quotation mark"),
        (CLEAN.replace("treatment", "Accession"), "two columns both mean accession"),
        ("name,line\nx,y\n", "no header row .* it begins: name, line"),
        ("", "it is empty"),
        (HEADER, "no pots"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0\0\0\x81", "Save it as .xlsx"),
        (VARIANTS["xlsx"][:900], "damaged"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "\n" not in value else "",
)
def test_a_doubtful_sheet_names_the_cause_and_imports_nothing(chamber, content, message):
    with pytest.raises(ChamberError, match=message):
        load(chamber, content)
    assert chamber.value("SELECT count(*) FROM sheet") == 0


def test_the_date_order_can_be_given(chamber):
    load(chamber, with_dates("01/02/2026", "03/02/2026"), order="dmy")
    assert [row[3] for row in named(chamber)] == ["2026-02-01", "2026-02-03"]


def test_a_sheet_beyond_the_limit_is_refused(chamber, monkeypatch):
    monkeypatch.setattr(files, "MAX_ROWS", 2)
    with pytest.raises(ChamberError, match="limit"):
        load(chamber, CLEAN)


def test_a_correction_reaches_past_rows_and_keeps_what_it_does_not_mention(chamber):
    load(chamber, CLEAN)
    correction = "tray,cell,accession\nT01,A1,Ler-1\n"
    (change,) = load(chamber, correction, dry_run=True).changes
    assert str(change) == f"changed {ONE} A1: accession Col-0 -> Ler-1"
    assert named(chamber) == EXPECTED
    load(chamber, correction)
    assert named(chamber) == [(ONE, "A1", "Ler-1", *EXPECTED[0][3:]), EXPECTED[1]]
    load(chamber, correction, replace=True)
    assert named(chamber) == [(ONE, "A1", "Ler-1", None, {})]


def test_unseen_trays_are_listed_kept_and_matched_when_they_arrive(chamber):
    notes = load(chamber, f"{CLEAN}T03,A1,Sf-2,,\nGC2-T03-X7,A1,Cvi,,\n").notes
    assert "Kept, though this camera has not seen them: GC2-T03-X7, T03." in notes
    add_photo(chamber, 1, trays=["GC1-T03-X7"])
    review(chamber)
    assert named(chamber)[-1][:3] == ("GC1-T03-X7", "A1", "Sf-2")


def test_rows_of_an_unlabelled_tray_still_match_once_it_has_a_label(chamber):
    add_photo(chamber, 1, trays=[9])
    load(chamber, "tray,cell,accession,camera\ntray-9,A1,Sf-2,gc1\ntray-9,A1,Cvi,gc2\n")
    chamber.db.execute("UPDATE trays SET first_label = 'NEW', labelled_at = '2026' WHERE id = 9")
    assert named(chamber)[0][:3] == ("NEW", "A1", "Sf-2")
    assert load(chamber, "tray,cell,accession\nNEW,A1,Ler-1\n").summary.startswith("Pots: 0 added, 1 changed")
    assert chamber.value("SELECT count(*) FROM sheet") == 1


def test_the_next_sowings_sheet_never_overwrites_the_last_ones(chamber):
    load(chamber, CLEAN)
    chamber.db.execute("UPDATE experiments SET ended_on = ?", [date_of(0)])
    following = "tray,cell,accession\nT01,A1,Cvi\n"
    with pytest.raises(ChamberError, match="experiment start"):
        load(chamber, following)
    chamber.insert("experiments", {"name": "next"})
    chamber.insert("sowings", {"experiment": "next", "day": "2099-01-01"})
    load(chamber, following)
    add_photo(chamber, 9, trays=["GC1-T01-X8"], experiment="next")
    review(chamber)
    assert [row[:3] for row in named(chamber)] == [
        *(row[:3] for row in EXPECTED),
        ("GC1-T01-X8", "A1", "Cvi"),
    ]


def test_a_slip_of_case_joins_its_group_but_a_mutant_stays_apart_from_its_gene(chamber):
    rows = "T01,A1,Col-0,dry\nT01,A2,COL-0,Dry\nT01,A3,phyB,dry\nT01,A4,PHYB,wet\n"
    notes = load(chamber, f"tray,cell,accession,treatment\n{rows}").notes
    assert [(row[2], row[4]["treatment"]) for row in named(chamber)] == [
        *[("Col-0", "dry")] * 2,
        ("phyB", "dry"),
        ("PHYB", "wet"),
    ]
    assert "Read the accession COL-0 as Col-0." in notes
    assert "Kept apart, though spelt almost alike: the accessions phyB and PHYB." in notes


def test_decimal_commas_become_points_unless_they_may_separate_thousands(chamber):
    notes = load(chamber, "tray;cell;accession;dose;seeds\nT01;A1;a;-0,5;1,200\nT01;A2;a;1,250;7\n").notes
    assert [row[4] for row in named(chamber)] == [
        {"dose": "-0.5", "seeds": "1,200"},
        {"dose": "1.250", "seeds": "7"},
    ]
    assert any("seeds" in note and "1,200" in note for note in notes)


@pytest.mark.parametrize("name", ["blank.csv", "blank.xlsx"])
def test_a_template_lists_every_pot_and_imports_back_unchanged(chamber, name):
    load(chamber, CLEAN.replace("Col-0", "=1+1"))
    write_template(chamber, chamber.folder / name)
    assert len(read_sheet(chamber.folder / name).entries) == 2 * len(POTS)
    assert import_sheet(chamber, chamber.folder / name).summary.startswith(
        "Pots: 0 added, 0 changed, 0 removed, 2"
    )
    with pytest.raises(ChamberError, match="already exists"):
        write_template(chamber, chamber.folder / name)


def test_the_commands_take_a_template_to_named_rows(chamber, tmp_path):
    rows = list(csv.reader(chamberctl("-C", chamber.folder, "plants", "template").stdout.splitlines()))
    rows[1][2] = "Col-0"
    (tmp_path / "mine.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    done = chamberctl("-C", chamber.folder, "plants", "import", tmp_path / "mine.csv")
    assert "1 added" in done.stdout
    assert f"not in the sheet: {TWO}" in done.stderr
    assert [row[:3] for row in named(chamber)] == [(ONE, "A1", "Col-0")]


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.dates(date(2000, 1, 1), date(2060, 1, 1)),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y%m%d"]),
)
def test_a_date_is_read_rightly_or_called_ambiguous(day, form):
    try:
        outcome = read_date(day.strftime(form), None)
    except BadDate as problem:
        outcome = "ambiguous" in str(problem)
    assert outcome == (True if "/" in form and day.month != day.day <= 12 else day)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text('aAB1 0,;"\t\r\n-/é\0', max_size=40) | st.binary(max_size=40))
def test_any_content_is_read_or_refused_with_a_message(tmp_path_factory, tail):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(CLEAN.encode() + (tail.encode() if isinstance(tail, str) else tail))
    try:
        entries = read_sheet(path).entries
    except ChamberError:
        return
    assert [entry.cell for entry in entries[:2]] == ["A1", "B3"]
