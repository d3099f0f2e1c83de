"""chambertrain's commands for the plant networks. Torch is imported only by those that train."""

import json
import shlex
import statistics
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from chamberctl.models.errors import ChamberError
from chamberctl.models.manifest import MANIFEST
from chamberctl.models.plant_nets import Kind, PlantManifest, model_folder
from chamberctl.pipeline.segment import Method, Segmenter
from chamberctl.tools.evaluate.plants import in_half, score, split_column
from chamberctl.tools.train import scenes

app = typer.Typer()
TUNING_RATE = 0.004
SCRATCH_RATE = 0.02

Folder = Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Labelled pictures.")]
Seed = Annotated[int, typer.Option(min=0)]
Steps = Annotated[int, typer.Option(min=1, help="Batches of about 16 pictures.")]
Split = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="CSV of image, plant, half.")]


@app.command()
def synthesize(
    folder: Path,
    count: Annotated[int, typer.Option(min=1)] = 1000,
    seed: Seed = 0,
    trays: Annotated[bool, typer.Option("--trays", help="Views of several pots, for `segment`.")] = False,
) -> None:
    """Write labelled synthetic plants in the CVPPP layout.

    Example: chambertrain synthesize synthetic --count 5000
    """
    scenes.synthesize(folder, count, seed, trays)


def _add_training_command(kind: Kind, summary: str) -> None:
    @app.command(kind, help=f"{summary}\n\nExample: chambertrain {kind} my-labels --output my-{kind}")
    def command(
        folders: Annotated[
            list[Path], typer.Argument(exists=True, file_okay=False, help="Labelled pictures.")
        ],
        output: Annotated[
            Path, typer.Option(file_okay=False, help="The model's folder. Run again to resume.")
        ],
        steps: Steps = 600,
        seed: Seed = 0,
        rate: Annotated[
            float | None, typer.Option(min=0, help=f"{TUNING_RATE}; from scratch {SCRATCH_RATE}.")
        ] = None,
        start: Annotated[
            Path | None, typer.Option(help="A model to start from in place of the shipped one.")
        ] = None,
        scratch: Annotated[bool, typer.Option("--scratch", help="Start from random weights.")] = False,
        validation: Annotated[
            Path | None, typer.Option(exists=True, help="Labelled pictures to score.")
        ] = None,
    ) -> None:
        from chamberctl.tools.train.loop import CHECKPOINT, Recipe
        from chamberctl.tools.train.plants import make_model, write_card

        if scratch and start:
            raise typer.BadParameter("give --scratch or --start, not both")
        start = None if scratch else start or model_folder(kind)
        if start and PlantManifest.read(start).kind != kind:
            raise ChamberError(f"{start} is not a {kind} model. Give one that `chambertrain {kind}` wrote.")
        if (output / MANIFEST).exists() and not (output / CHECKPOINT).exists():
            raise ChamberError(f"{output} already holds a model. Choose another --output.")
        pictures = [each for folder in folders for each in scenes.list_pictures(folder)]
        checks = (
            [validation]
            if validation
            else [each for each in folders if any(each.glob("validation/**/*_rgb.*"))]
        )
        held_out = [each for folder in checks for each in scenes.list_pictures(folder, "validation")]
        if rate is None:
            rate = SCRATCH_RATE if scratch else TUNING_RATE
        recipe = Recipe(kind, pictures, steps, rate, seed, start=start)
        if make_model(recipe, output, held_out):
            scores = (
                str(score(_segmenter([output]), held_out)) if held_out else "Not scored: no --validation."
            )
            write_card(output, recipe, shlex.join(["chambertrain", *sys.argv[1:]]), scores)
            typer.echo(scores)


_add_training_command("leaves", "Train or fine-tune the network that outlines a plant and finds its leaves.")
_add_training_command("segment", "Train or fine-tune the network that finds the rosettes in a tray.")


def _segmenter(models: list[Path], method: Method = "network") -> Segmenter:
    with tempfile.TemporaryDirectory() as installed:
        for kind, folder in {PlantManifest.read(folder).kind: folder for folder in models}.items():
            Path(installed, kind).symlink_to(folder.resolve())
        return Segmenter(method, Path(installed))


@app.command()
def evaluate(
    folder: Folder,
    split: Split = None,
    half: Annotated[
        str, typer.Option(help="Which half of --split, or part of an exported dataset.")
    ] = "test",
    method: Method = "network",
    model: Annotated[
        list[Path] | None, typer.Option(help="A model to score in place of the shipped one.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json")] = False,
) -> None:
    """Score leaf counts, plant masks and leaf masks on labelled single-plant photos.

    Example: chambertrain evaluate A1 --method grabcut
    """
    pictures = scenes.list_pictures(folder, half)
    scores = score(_segmenter(model or [], method), in_half(pictures, split, half) if split else pictures)
    typer.echo(json.dumps(asdict(scores)) if as_json else scores)


@app.command()
def evaluate_tuning(
    folder: Folder,
    by_plant: Split = None,
    seeds: Annotated[int, typer.Option(min=1)] = 5,
    steps: Steps = 600,
) -> None:
    """Fine-tune the leaf network on 80% of a folder and score the rest, once a seed. Keeps no weights.

    Example: chambertrain evaluate-tuning Ara2013-Canon --by-plant rosette-split.csv
    """
    from chamberctl.tools.evaluate.fine_tuning import fine_tuned_scores

    pictures = scenes.list_pictures(folder)
    groups = split_column(pictures, by_plant, "plant") if by_plant else pictures
    errors = []
    for seed in range(seeds):
        scores = fine_tuned_scores(pictures, groups, seed, steps, TUNING_RATE)
        errors.append(scores.counts.abs_count_diff)
        typer.echo(
            f"Seed {seed}: count error {errors[-1]:.2f}, Dice {scores.dice:.3f}, {scores.pictures} pictures"
        )
    typer.echo(f"Mean absolute count error: {statistics.mean(errors):.2f}")


@app.command()
def paper_leaves(
    canon: Folder,
    a1: Folder,
    synthetic: Annotated[int, typer.Option(min=1, help="Pictures in each of S1, S2 and S12.")] = 1000,
    side: Annotated[int, typer.Option(min=16, help="The pictures' size in pixels.")] = 256,
    steps: Steps = 10_000,
    seed: Seed = 0,
) -> None:
    """Repeat the leaf-counting experiments of Ubbens et al. 2018, beside its figures and our model's.

    Example: chambertrain paper-leaves Ara2013-Canon A1 --side 64 --steps 500
    """
    from chamberctl.tools.evaluate.paper import Size, experiments

    real = scenes.list_pictures(canon), scenes.list_pictures(a1)
    for line in experiments(*real, Size(synthetic, side, steps), seed):
        typer.echo(line)
