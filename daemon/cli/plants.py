"""plants import, template and mark."""

import sys
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Annotated, cast

import typer

from chamberctl.daemon.cli import values
from chamberctl.daemon.cli.common import open_chamber

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Say who is in which pot, and what was done to them."
)

Experiment = Annotated[
    str | None, typer.Option(metavar="NAME", help="Default: each tray's present experiment.")
]


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"


class Event(StrEnum):
    THINNED = "thinned"
    HARVESTED = "harvested"
    REPLACED = "replaced"
    EXCLUDED = "excluded"


@app.command("import")
def import_(
    context: typer.Context,
    sheet: Annotated[
        Path, typer.Argument(help="CSV, TSV or xlsx with the columns tray, cell, accession, ...")
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the changes and store nothing.")] = False,
    experiment: Experiment = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read a date like 03/04/2027.")] = None,
    replace: Annotated[
        bool,
        typer.Option("--replace", help="Also forget the experiment's pots and columns that the file lacks."),
    ] = False,
) -> None:
    """Read a plant sheet. Corrections apply to the experiment's past rows too.

    \b
    Example:
        chamberctl plants import plants.csv --dry-run
    """
    from chamberctl.daemon.sheet.dates import Order
    from chamberctl.daemon.sheet.importing import import_sheet

    order = cast(Order | None, date_order)
    with open_chamber(context) as chamber:
        outcome = import_sheet(
            chamber, sheet, experiment=experiment, order=order, replace=replace, dry_run=dry_run
        )
    for change in outcome.changes:
        if change.kind in ("changed", "removed") or (dry_run and change.kind == "added"):
            print(change)
    print(outcome.summary + " Nothing was stored." * dry_run)
    for note in outcome.notes:
        print(note, file=sys.stderr)


@app.command()
def template(
    context: typer.Context,
    output: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="A new .csv or .xlsx file. Default: standard output."),
    ] = None,
    experiment: Experiment = None,
) -> None:
    """Write a plant sheet with a row for each pot seen, and what is known of it.

    \b
    Example:
        chamberctl plants template plants.csv
    """
    from chamberctl.daemon.sheet.template import write_template

    with open_chamber(context) as chamber:
        write_template(chamber, output, experiment)


@app.command()
def mark(
    context: typer.Context,
    tray: Annotated[str, typer.Argument(help="Its label, a part of it such as T05, or all.")],
    cells: Annotated[str, typer.Argument(help="B3, or B3,B4, or all.")],
    event: Annotated[Event, typer.Argument(case_sensitive=False)],
    day: Annotated[
        date | None,
        typer.Option(
            "--date",
            parser=values.day,
            metavar="YYYY-MM-DD",
            help="Default: today, or an archive's last day; for excluded, the plant's first day.",
        ),
    ] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Goes into every export.")] = None,
    experiment: Experiment = None,
    undo: Annotated[bool, typer.Option("--undo", help="Remove the mark.")] = False,
) -> None:
    """Record that plants were thinned, harvested, replaced or excluded.

    \b
    Example:
        chamberctl plants mark T01 B3,B4 harvested --reason "RNA sample"
    """
    from chamberctl.daemon.sheet import marking

    with open_chamber(context) as chamber:
        lines = marking.mark(
            chamber, tray, cells, event.value, day=day, reason=reason, experiment=experiment, undo=undo
        )
    print("\n".join(lines))
