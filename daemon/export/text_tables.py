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
from chamberctl.daemon.export.halves import rendered
from chamberctl.daemon.export.reader import Batch
from chamberctl.daemon.export.table import Table


def write_wide(table: Table, file: BinaryIO) -> None:
    file.write(csv_bytes([[column.name for column in table.columns]]))
    file.writelines(rendered(table, _wide))


def write_long(table: Table, file: BinaryIO) -> None:
    """A row for each trait. `missing` is that trait's own reason, and empty beside a value."""
    file.write(csv_bytes([[column.name for column in (*_long_ids(table), *LONG[1:], MISSING)]]))
    file.writelines(rendered(table, _long))


def write_json_lines(table: Table, file: BinaryIO) -> None:
    file.writelines(rendered(table, _json_lines))


def _wide(table: Table, batch: Batch) -> bytes:
    before, after = _csv_pieces(batch, table.before_traits), _csv_pieces(batch, table.after_traits)
    return "\n".join([*map(",".join, zip(*before, _numbers(batch.traits), *after, strict=True)), ""]).encode()


def _long_ids(table: Table) -> list[Column]:
    return [LONG[0], *table.before_traits, *(column for column in table.after_traits if column != MISSING)]


def _long(table: Table, batch: Batch) -> bytes:
    starts = map(",".join, zip(*_csv_pieces(batch, _long_ids(table)), strict=True))
    return "".join(
        f"{start},{trait.name},{value},none,{'' if value else missing_reason(trait, reasons)}\n"
        for start, numbers, reasons in zip(starts, _numbers(batch.traits), batch["missing"], strict=True)
        for trait, value in zip(table.traits, numbers.split(","), strict=True)
    ).encode()


def _json_lines(table: Table, batch: Batch) -> bytes:
    names = [column.name for column in table.columns]
    records = (dict(zip(names, row, strict=True)) for row in table.rows(batch))
    return b"".join(to_json(record, inf_nan_mode="null") + b"\n" for record in records)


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
