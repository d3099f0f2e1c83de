"""labels."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from chamberctl.daemon.cli.common import open_chamber
from chamberctl.models.errors import ChamberError


def labels(
    context: typer.Context,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Default: <chamber>-T01... for each tray.")
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")] = Path("labels.pdf"),
    paper: Literal["a4", "letter"] = "a4",
) -> None:
    """Make a sheet of QR labels for the trays, large enough for this camera to read.

    \b
    Example:
        chamberctl labels T01 T02 --output labels.pdf
    """
    from chamberctl.daemon.export.label_sheet import label_sheet
    from chamberctl.daemon.store.calibrations import calibration

    with open_chamber(context) as chamber:
        rig, prefix = calibration(chamber), chamber.name
    if not (rig and rig.pitch_mm and rig.mm_per_px):
        raise ChamberError("Labels are sized by the pot pitch. Run `chamberctl calibrate --pitch MM` first.")
    names = names or [f"{prefix}-T{number:02}" for number in range(1, len(rig.trays) + 1)]
    output.write_bytes(label_sheet(names, 1 / rig.mm_per_px, rig.pitch_mm, paper))
    print(f"Print {output} at 100% on matt paper, and lay each label in its tray's top right cell.")
