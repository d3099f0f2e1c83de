"""Write tables as an Excel workbook in which text is always text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, BinaryIO

import xlsxwriter

from chamberctl.daemon.export.columns import dictionary
from chamberctl.daemon.export.events import EVENT_COLUMNS, event_rows
from chamberctl.daemon.export.selection import selected_parts
from chamberctl.daemon.export.table import Table
from chamberctl.models.errors import ChamberError

MAX_ROWS = 1_048_575
"""What a worksheet holds below its header."""


def write_workbook(table: Table, file: BinaryIO) -> None:
    if table.vectors:
        raise ChamberError("Vectors are too long for Excel's cells. Export them as csv or jsonl.")
    parts = selected_parts(table.chambers, table.selection)
    if sum(part.count_pots(tray) for part in parts for tray in part.trays) > MAX_ROWS:
        raise ChamberError(
            f"There are more than the {MAX_ROWS:,} rows that Excel holds. Use --daily, --experiment or "
            "--from, or export as CSV."
        )
    rows = (row for batch in table.batches() for row in table.rows(batch))
    header, *entries = dictionary(table.columns)
    write_sheets(
        file,
        {
            "observations": ([column.name for column in table.columns], rows),
            "events": (EVENT_COLUMNS, event_rows(table)),
            "dictionary": (header, entries),
        },
    )


def write_sheets(file: BinaryIO, sheets: Mapping[str, tuple[Sequence[Any], Iterable[Sequence[Any]]]]) -> None:
    """A worksheet for each (header, rows). Names are formatted as text, or Excel makes Mar-1 a date."""
    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        bold, text = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        for name, (header, rows) in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            for index, title in enumerate(header):
                style = text if title in ("tray", "cell", "accession") else None
                sheet.set_column(index, index, max(22 if style else 12, len(title) + 2), style)
                sheet.write_string(0, index, title, bold)
            for number, row in enumerate(rows, start=1):
                for index, value in enumerate(row):
                    if value is not None:
                        write = sheet.write_string if isinstance(value, str) else sheet.write_number
                        write(number, index, value)
