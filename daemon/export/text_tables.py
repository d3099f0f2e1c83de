"""Write a table as wide CSV, long CSV or JSON Lines.

Printing floats is most of the work. pydantic-core's JSON writer prints the same shortest exact digits as
`repr` several times faster, so it writes the numbers of the CSV forms too.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import BinaryIO

from pydantic_core import to_json

from chamberctl.daemon.export.cells import csv_bytes, csv_field
from chamberctl.daemon.export.columns import LONG, MISSING, Column, missing_reason
from chamberctl.daemon.export.reader import Batch
from chamberctl.daemon.export.table import Table


def write_wide(table: Table, file: BinaryIO) -> None:
    file.write(csv_bytes([[column.name for column in table.columns]]))
    for batch in table.batches():
        pieces = (
            *_csv_pieces(batch, table.before_traits),
            _numbers(batch.traits),
            *_csv_pieces(batch, table.after_traits),
        )
        file.write("\n".join([*map(",".join, zip(*pieces, strict=True)), ""]).encode())


def write_long(table: Table, file: BinaryIO) -> None:
    """A row for each trait. `missing` is that trait's own reason, and empty beside a value."""
    ids = [LONG[0], *table.before_traits, *(c for c in table.after_traits if c is not MISSING)]
    file.write(csv_bytes([[column.name for column in (*ids, *LONG[1:], MISSING)]]))
    for batch in table.batches():
        starts = map(",".join, zip(*_csv_pieces(batch, ids), strict=True))
        for start, numbers, reasons in zip(starts, _numbers(batch.traits), batch["missing"], strict=True):
            lines = (
                f"{start},{trait.name},{value},none,{'' if value else missing_reason(trait, reasons)}\n"
                for trait, value in zip(table.traits, numbers.split(","), strict=True)
            )
            file.write("".join(lines).encode())


def write_json_lines(table: Table, file: BinaryIO) -> None:
    names = [column.name for column in table.columns]
    for row in table.rows():
        file.write(to_json(dict(zip(names, row, strict=True)), inf_nan_mode="null") + b"\n")


def _csv_pieces(batch: Batch, columns: Sequence[Column]) -> Iterator[Iterable[str]]:
    """For each text column and each run of number columns, every row's CSV."""
    for number, run in groupby(columns, key=lambda column: column.number):
        values = [batch[column.name] for column in run]
        if number:
            yield _numbers(list(zip(*values, strict=True)))
        else:
            yield from (map(csv_field, column) for column in values)


def _numbers(rows: Sequence[Sequence[float | None]]) -> list[str]:
    text = to_json(rows, inf_nan_mode="null").translate(None, b"nul")
    return text[2:-2].decode().split("],[") if rows else []
