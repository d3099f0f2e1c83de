"""chamberctl export-dataset"""

import sys
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from chamberctl.daemon.cli.common import open_chamber, progress
from chamberctl.daemon.cli.tables import Experiment, First, Last
from chamberctl.daemon.dataset.request import SKIPPED_FLAGS, Layout, Request, SplitBy


def export_dataset(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    layout: Annotated[Layout, typer.Option("--format", help="The folder layout.")] = "imagefolder",
    experiment: Experiment = None,
    first: First = None,
    last: Last = None,
    accession: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this one; repeatable.")
    ] = None,
    skip_flags: Annotated[
        str, typer.Option(metavar="A,B,...", help="Leave out pictures with these flags; '' keeps all.")
    ] = ",".join(SKIPPED_FLAGS),
    split_by: Annotated[SplitBy, typer.Option(help="What stays together in one split.")] = "plant",
    stratify: Annotated[
        str, typer.Option(metavar="COLUMN", help="The sheet column to balance.")
    ] = "accession",
    split: Annotated[
        tuple[int, int, int], typer.Option(metavar="TRAIN VALIDATION TEST", help="Percentages.")
    ] = (70, 15, 15),
    seed: Annotated[int, typer.Option(help="Decides the splits.")] = 0,
    mm_per_px: Annotated[
        float | None, typer.Option(min=0.001, metavar="MM", help="The scale. Default: the camera's own.")
    ] = None,
) -> None:
    """Write training data: each plant's picture a day, with masks, traits and labels.

    \b
    Examples:
        chamberctl export-dataset dataset
        chamberctl export-dataset leaves --format coco --split-by tray
    """
    from chamberctl.daemon.dataset import write
    from chamberctl.daemon.export.selection import Selection

    if sum(split) != 100 or min(split) < 0:
        raise typer.BadParameter("give three percentages that add up to 100", param_hint="--split")
    request = Request(
        layout=layout,
        accessions=tuple(accession or ()),
        skipped_flags=tuple(skip_flags.replace(",", " ").split()),
        split_by=split_by,
        stratify=stratify,
        shares=tuple(percent / 100 for percent in split),
        seed=seed,
        mm_per_px=mm_per_px,
    )
    selection = Selection(experiment, first or date.min, last or date.max)
    with open_chamber(context) as chamber:
        plan = write.export_dataset(
            chamber, folder, selection, request, lambda shots: progress(shots, len(shots), "Photos")
        )
    print(
        f"Wrote {plan.pictures.total()} pictures of {len(plan.splits)} plants to {folder}.", file=sys.stderr
    )
    for reason, count in plan.left_out.items():
        print(f"Left out {count} {reason}.", file=sys.stderr)
