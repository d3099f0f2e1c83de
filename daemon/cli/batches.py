"""ingest, reprocess and demo: many photos through the service's path."""

import logging
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chamberctl.daemon.cli import values
from chamberctl.daemon.cli.common import open_chamber, show_progress

if TYPE_CHECKING:
    from chamberctl.daemon.ingest import Tally

log = logging.getLogger(__name__)

Processes = Annotated[int | None, typer.Option("--workers", min=1, max=256, help="Default: one a core.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers share these files.")
]
Day = Annotated[date | None, typer.Option("--from", parser=values.day, metavar="DAY", help="The first day.")]
LastDay = Annotated[date | None, typer.Option("--to", parser=values.day, metavar="DAY", help="The last day.")]


def ingest(
    context: typer.Context,
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Photos, or folders such as TimeStreams.")
    ],
    time: Annotated[
        datetime | None,
        typer.Option("--time", parser=values.moment, metavar="TIME", help="For a photo that tells no time."),
    ] = None,
    processes: Processes = None,
    scheduler: Scheduler = None,
) -> None:
    """Copy existing photos into the chamber folder and analyse them. Repeating it adds nothing.

    \b
    Example:
        chamberctl ingest photos
    """
    from chamberctl.daemon import ingest as batch
    from chamberctl.daemon.workers import Workers

    tally = batch.Tally()
    with open_chamber(context) as chamber:
        photos = batch.date_photos(chamber, batch.find_photos(paths), time, tally)
        workers = Workers.for_batch(len(photos), processes, scheduler)
        show_progress(batch.ingest(chamber, photos, workers, tally), len(photos), "Ingesting")
    _report(tally)


def reprocess(
    context: typer.Context,
    first: Day = None,
    last: LastDay = None,
    processes: Processes = None,
    scheduler: Scheduler = None,
) -> None:
    """Analyse the stored photos again, after a new calibration or model. Older analyses are kept.

    \b
    Example:
        chamberctl reprocess --from 2027-01-01
    """
    from chamberctl.daemon import reprocess as batch
    from chamberctl.daemon.ingest import Tally
    from chamberctl.daemon.workers import Workers

    tally = Tally()
    with open_chamber(context) as chamber:
        frames = batch.frames_to_reprocess(chamber, first, last)
        workers = Workers.for_batch(len(frames), processes, scheduler)
        show_progress(batch.reprocess(chamber, frames, workers, tally), len(frames), "Reprocessing")
    _report(tally)


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The chamber folder to make.")] = Path(
        "demo-chamber"
    ),
) -> None:
    """Simulate a 22-day experiment and run it through the real path. Needs no camera or broker.

    \b
    Example:
        chamberctl demo
    """
    from chamberctl.daemon.demo import DAYS, demo_summary, run_demo

    print("The plants in this demo are simulated, and the names of their lines are made up.")
    show_progress(run_demo(folder), 2 * DAYS, "Simulating and measuring")
    print(demo_summary(folder))


def _report(tally: "Tally") -> None:
    for photo, reason in tally.unusable:
        log.warning("%s: %s It is kept, and gave no measurements.", photo, reason)
    for photo, reason in tally.skipped:
        log.error("%s was skipped. %s", photo, reason)
    counts = {"already stored": tally.known, "unusable": len(tally.unusable), "skipped": len(tally.skipped)}
    others = "".join(f", {count} {what}" for what, count in counts.items() if count)
    print(f"Photos: {tally.analysed} analysed{others}.")
    raise typer.Exit(1 if tally.skipped else 0)
