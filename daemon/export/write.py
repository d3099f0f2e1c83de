"""Write a table in the format asked for."""

import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from chamberctl.daemon.export.cells import csv_bytes
from chamberctl.daemon.export.columns import LONG, dictionary
from chamberctl.daemon.export.events import EVENT_COLUMNS, event_rows
from chamberctl.daemon.export.formats import Format
from chamberctl.daemon.export.miappe import write_miappe
from chamberctl.daemon.export.output import output_file
from chamberctl.daemon.export.table import Table
from chamberctl.daemon.export.text_tables import write_json_lines, write_long, write_wide
from chamberctl.daemon.export.workbook import write_workbook
from chamberctl.models.errors import ChamberError

log = logging.getLogger(__name__)

_WRITERS: dict[Format, Callable[[Table, BinaryIO], object]] = {
    Format.CSV: write_wide,
    Format.LONG: write_long,
    Format.JSONL: write_json_lines,
    Format.XLSX: write_workbook,
    Format.EVENTS: lambda table, file: file.write(csv_bytes([EVENT_COLUMNS, *event_rows(table)])),
    Format.DICTIONARY: lambda table, file: file.write(csv_bytes(dictionary([*table.columns, *LONG]))),
}


def export(table: Table, form: Format, output: Path | None) -> None:
    """To a file, which appears whole or not at all, or else to standard output."""
    if output is None:
        if form in (Format.XLSX, Format.MIAPPE):
            example = "plants.xlsx" if form is Format.XLSX else "miappe"
            raise ChamberError(f"The {form} format needs a place to write to. Add --output {example}.")
        _WRITERS[form](table, sys.stdout.buffer)
        sys.stdout.flush()
    elif form is Format.MIAPPE:
        write_miappe(table, output)
    else:
        with output_file(output, table.chambers) as path, path.open("wb") as file:
            _WRITERS[form](table, file)
    for warning in table.warnings():
        log.warning("Warning: %s", warning)
