"""Read a CSV, TSV or xlsx file into rows of tidy text."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from charset_normalizer import from_bytes

from chamberctl.daemon.export.cells import restored
from chamberctl.daemon.sheet.header import TITLE_ROWS, find_header
from chamberctl.models.errors import ChamberError

MAX_BYTES = 20_000_000
MAX_ROWS = 100_000
"""A facility of 600 cameras."""
MAX_COLUMNS = 200
MAX_UNPACKED_BYTES = 100_000_000
"""A workbook's XML, at about a kilobyte a row."""

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u00ad\x1a"))
_HYPHENS = dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2212"), "-")
"""Autocorrect and pasting from a paper turn Col-0 into look-alikes that would be another accession."""


@dataclass(frozen=True)
class Page:
    """A text file, or one worksheet."""

    title: str
    """Empty for a text file."""
    rows: list[list[str]]
    separator: str = ""


def read_pages(path: Path) -> list[Page]:
    if not path.is_file():
        raise ChamberError(f"There is no file {path}. `chamberctl plants template` makes a sheet to fill in.")
    if path.stat().st_size > MAX_BYTES:
        raise ChamberError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB for a plant sheet.")
    data = path.read_bytes()
    if data.startswith(b"PK\x03\x04"):
        return _worksheets(path, data)
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None or "\0" in str(text):
        raise ChamberError(f"{path} is neither text nor an xlsx workbook. Save it as .xlsx or as CSV UTF-8.")
    return [_delimited(path, str(text))]


def tidy(text: str) -> str:
    return restored(" ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE | _HYPHENS).split()))


def _delimited(path: Path, text: str) -> Page:
    """The separator is whichever makes a header appear, so titles and decimal commas cannot mislead."""

    def records(separator: str) -> Iterator[list[str]]:
        file = io.StringIO(text.removeprefix("\ufeff"), newline="")
        return csv.reader(file, delimiter=separator, skipinitialspace=True)

    try:
        tops = {mark: _limited(path, islice(records(mark), TITLE_ROWS)) for mark in ",;\t|"}
        separator = next((mark for mark, rows in tops.items() if find_header(rows) is not None), ",")
        rows = _without_swallowed_rows(path, records(separator), separator)
        return Page("", _limited(path, rows), separator)
    except csv.Error as error:
        raise ChamberError(f"{path} has a quotation mark that is never closed ({error}).") from error


def _without_swallowed_rows(path: Path, rows: Iterable[list[str]], separator: str) -> Iterator[list[str]]:
    """A note may run over several lines, but not over lines that look like the sheet's own rows."""
    mark = re.escape(separator)
    a_pot = re.compile(rf'[\r\n]([^\r\n]*{mark})?[ "]*[A-Za-z]\d+[ "]*{mark}')
    for number, row in enumerate(rows, start=1):
        if any(map(a_pot.search, row)):
            raise ChamberError(f"{path}, row {number}: a quotation mark is not closed. Close or remove it.")
        yield row


def _limited(path: Path, rows: Iterable[Iterable[str]]) -> list[list[str]]:
    kept = [[tidy(value) if value else "" for value in row] for row in islice(rows, MAX_ROWS + 1)]
    if len(kept) > MAX_ROWS or any(any(row[MAX_COLUMNS:]) for row in kept):
        raise ChamberError(f"{path} is beyond the limit of {MAX_ROWS:,} rows or {MAX_COLUMNS} columns.")
    return kept


def _worksheets(path: Path, data: bytes) -> list[Page]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ChamberError(
                    f"{path} unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB, the limit."
                )
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError, ValueError, ParseError) as error:
        raise ChamberError(
            f"{path} is not an xlsx workbook, or is damaged. Save it as .xlsx or CSV."
        ) from error
    visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
    return [Page(sheet.title, _limited(path, _worksheet_rows(sheet))) for sheet in visible]


def _worksheet_rows(sheet: Any) -> Iterator[list[str]]:
    """A tray's name merged down over its rows counts for each of them."""
    merged = {
        (row, block.min_col): sheet.cell(block.min_row, block.min_col).value
        for block in sheet.merged_cells.ranges
        for row in range(block.min_row, min(block.max_row, MAX_ROWS) + 1)
    }
    for row in sheet.iter_rows(max_col=min(sheet.max_column, MAX_COLUMNS + 1)):
        yield [_text(merged.get((cell.row, cell.column), cell.value)) for cell in row]


def _text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time.min:
        value = value.date()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel's own precision: 0.1 + 0.2 shows as 0.3.
    return "" if value is None else str(value)
