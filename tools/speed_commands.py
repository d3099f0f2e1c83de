"""chambertrain's timing commands. They need the dev extra."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

Photo = Annotated[
    Path, typer.Argument(exists=True, dir_okay=False, help="A chamber JPEG with a colour card.")
]


@app.command()
def speed(
    photo: Photo,
    tray: str = "5x4",
    frames: Annotated[int, typer.Option(min=1, help="Copies of the photo in the batch.")] = 20,
    environment: Annotated[Path, typer.Option(help="PlantCV's own, made if missing.")] = Path(
        "build/plantcv"
    ),
) -> None:
    """Time chamberctl and PlantCV side by side: each stage, the ratio and peak memory.

    \b
    Example:
        chambertrain speed photo.jpg --tray 5x4
    """
    from chamberctl.tools.benchmark.speed import compare

    for line in compare(photo, tray, frames, environment):
        print(line, flush=True)


@app.command()
def ageing(photo: Photo, tray: str = "5x4", days: Annotated[int, typer.Option(min=10)] = 300) -> None:
    """Time a frame on day 3 and on the last of many days.

    \b
    Example:
        chambertrain ageing photo.jpg --tray 5x4
    """
    from chamberctl.tools.benchmark.ageing import ageing as measure

    print(measure(photo, tray, days))


@app.command()
def speed_tables(
    folder: Annotated[Path, typer.Argument(help="A chamber folder with an analysed photo. It is only read.")],
    rows: Annotated[int, typer.Option(min=0, help="Rows to export; 0 for none.")] = 1_000_000,
) -> None:
    """Time the report, the alert rules and the export on a chamber's newest photo, repeated.

    \b
    Example:
        chambertrain speed-tables my-chamber
    """
    from chamberctl.tools.benchmark.tables import time_tables

    time_tables(folder, rows)
