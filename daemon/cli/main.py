"""The chamberctl command."""

from pathlib import Path
from typing import Annotated

import typer

from chamberctl.daemon.cli import (
    batches,
    calibrate,
    dataset,
    labels,
    models,
    photos,
    plants,
    service,
    tables,
    trays,
)
from chamberctl.daemon.cli.running import run_app

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"chamberctl {version('chamberctl')}")
        raise typer.Exit


@app.callback()
def options(
    context: typer.Context,
    folder: Annotated[
        Path, typer.Option("-C", "--chamber", envvar="CHAMBER_DIR", metavar="DIR", help="The chamber folder.")
    ] = Path(),
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Photograph a growth chamber every day and measure every plant in it.

    \b
    Try it without a camera:
        chamberctl demo
    """
    context.obj = folder


app.command()(batches.demo)
app.command()(photos.inspect)
app.command()(photos.measure)
app.command()(calibrate.calibrate)
app.command()(service.run)
app.command()(service.capture)
app.command()(service.status)
app.command()(service.doctor)
app.command()(service.backup)
app.command()(batches.ingest)
app.command()(batches.reprocess)
app.command()(labels.labels)
app.add_typer(trays.experiment, name="experiment")
app.add_typer(trays.trays, name="trays")


app.add_typer(plants.app, name="plants")
app.command()(tables.export)
app.command()(tables.report)
app.command()(tables.timelapse)
app.command()(dataset.export_dataset)
app.add_typer(models.app, name="models")


def main() -> None:
    run_app(app)
