"""export, report and timelapse."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chamberctl.daemon.cli import values
from chamberctl.daemon.cli.common import chamber_folder
from chamberctl.daemon.export.formats import Format, format_for

if TYPE_CHECKING:
    from chamberctl.daemon.export.selection import Selection
    from chamberctl.daemon.store.chamber import Chamber

Folders = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[DIR]...", help="Chamber folders, when one experiment spans several cameras."),
]
Experiment = Annotated[str | None, typer.Option(metavar="NAME", help="Only this experiment.")]
First = Annotated[
    date | None,
    typer.Option("--from", parser=values.day, metavar="YYYY-MM-DD", help="The first day."),
]
Last = Annotated[
    date | None, typer.Option("--to", parser=values.day, metavar="YYYY-MM-DD", help="The last day.")
]


@contextmanager
def _chambers(context: typer.Context, folders: list[Path] | None) -> Iterator[list["Chamber"]]:
    from chamberctl.daemon.store.chamber import Chamber

    distinct = dict.fromkeys(folder.resolve() for folder in folders or [chamber_folder(context)])
    with ExitStack() as stack:
        chambers = [stack.enter_context(Chamber(folder)) for folder in distinct]
        for chamber in chambers:
            chamber.connection.execute("BEGIN")  # One snapshot, whatever the service stores meanwhile.
        yield chambers


def _selection(experiment: str | None, first: date | None, last: date | None, daily: bool) -> "Selection":
    from chamberctl.daemon.export.selection import Selection

    return Selection(experiment, first or date.min, last or date.max, daily)


def export(
    context: typer.Context,
    folders: Folders = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output."),
    ] = None,
    form: Annotated[
        Format | None, typer.Option("--format", help="Default: by the output's name, else csv.")
    ] = None,
    daily: Annotated[
        bool, typer.Option("--daily", help="One row a plant a day, from the photo nearest noon.")
    ] = False,
    experiment: Experiment = None,
    first: First = None,
    last: Last = None,
    traits: Annotated[str, typer.Option(metavar="A,B,...", help="Only these traits.")] = "",
    vectors: Annotated[
        bool, typer.Option("--vectors", help="Add the Fourier values and CNN features.")
    ] = False,
) -> None:
    """Write the measurements as a table: by default CSV, a row for each pot in each photo.

    \b
    Examples:
        chamberctl export --daily --output plants.csv
        chamberctl export --format long --traits area_px,leaf_count
        chamberctl export --format dictionary
    """
    from chamberctl.daemon.export import write
    from chamberctl.daemon.export.columns import named_traits
    from chamberctl.daemon.export.table import Table

    chosen = named_traits(traits.replace(",", " ").split())
    with _chambers(context, folders) as chambers:
        table = Table(chambers, _selection(experiment, first, last, daily), chosen, vectors=vectors)
        write.export(table, form or format_for(output), output)


def report(
    context: typer.Context,
    folders: Folders = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Default: report.html in the (first) chamber folder."
        ),
    ] = None,
    experiment: Experiment = None,
    first: First = None,
    last: Last = None,
) -> None:
    """Write the report, one HTML file that opens offline, and print its path.

    \b
    Example:
        chamberctl report
    """
    from chamberctl.daemon.report.write import write_report

    with _chambers(context, folders) as chambers:
        print(write_report(chambers, output, _selection(experiment, first, last, daily=False)))


def timelapse(
    context: typer.Context,
    output: Annotated[
        Path, typer.Argument(metavar="FILE", help="An .mp4 for slides, or a .webm for browsers.")
    ],
    plant: Annotated[
        tuple[str, str] | None, typer.Option(metavar="TRAY CELL", help="One plant, not the whole chamber.")
    ] = None,
    every_photo: Annotated[
        bool, typer.Option("--every-photo", help="Every lit photo, not one a day.")
    ] = False,
    fps: Annotated[
        float | None,
        typer.Option(min=0.5, max=120, help="Frames a second. Default: 4, or 25 with --every-photo."),
    ] = None,
    experiment: Experiment = None,
    first: First = None,
    last: Last = None,
) -> None:
    """Make a time-lapse video of the chamber or of one plant.

    \b
    Example:
        chamberctl timelapse plant.mp4 --plant T01 B3
    """
    from chamberctl.daemon.export.timelapse import write_timelapse

    with _chambers(context, None) as (chamber,):
        count = write_timelapse(
            chamber, output, _selection(experiment, first, last, not every_photo), plant, fps
        )
    print(f"{output}: {count} frames")
