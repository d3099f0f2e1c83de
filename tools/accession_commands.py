"""chambertrain's commands for classifying plants over time."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from chamberctl.tools.train.accession.settings import PRESETS, RecipeName

app = typer.Typer()

Datasets = Annotated[
    list[Path],
    typer.Argument(
        exists=True, file_okay=False, metavar="DATASET...", help="From export-dataset, or the paper's."
    ),
]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder.")]
Target = Annotated[str, typer.Option(metavar="COLUMN", help="The plant sheet's column to predict.")]
Backbone = Annotated[str | None, typer.Option(metavar="NAME", help="alexnet, or one of timm's names.")]
Weights = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, help="The backbone's weights, instead of a download."),
]
InputPx = Annotated[int | None, typer.Option(min=64, max=1024, help="The side of the CNN's input.")]
Frozen = Annotated[int | None, typer.Option(min=0, help="Paper's recipe: early stages left as they are.")]
Epochs = Annotated[int | None, typer.Option(min=1, help="Paper's recipe: passes over all four turns.")]


@app.command()
def accession(
    datasets: Datasets,
    output: Output,
    target: Target = "accession",
    recipe: Annotated[RecipeName, typer.Option(help="paper is AlexNet and an LSTM.")] = "default",
    backbone: Backbone = None,
    weights: Weights = None,
    input_px: InputPx = None,
    frozen_stages: Frozen = None,
    cnn_epochs: Epochs = None,
    lstm_epochs: Epochs = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Train a classifier of plants over time. Repeat an interrupted command to resume it.

    \b
    Examples:
        chambertrain accession dataset --output my-model
        chambertrain accession chamber1 chamber2 --target treatment --output drought-model
    """
    from chamberctl.tools.train.accession.train import train

    paper_only = {"frozen_stages": frozen_stages, "cnn_epochs": cnn_epochs, "lstm_epochs": lstm_epochs}
    if recipe != "paper" and any(value is not None for value in paper_only.values()):
        raise typer.BadParameter("epochs and frozen stages belong to --recipe paper")
    settings = PRESETS[recipe].changed(backbone=backbone, weights=weights, input_px=input_px, **paper_only)
    _print_scores(train(datasets, output, target, settings, seed).manifest.scores)
    print(f"Next: chamberctl models install {shlex.quote(str(output))}", file=sys.stderr)


@app.command()
def table2(
    datasets: Datasets,
    output: Output,
    target: Target = "accession",
    folds: Annotated[int, typer.Option(min=2)] = 5,
    seeds: Annotated[int, typer.Option(min=1, help="Repeat with other folds and starting weights.")] = 1,
    plants: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="CSV of image, plant: for Ara2013.")
    ] = None,
    by_image: Annotated[
        bool, typer.Option("--by-image", help="Split images at random, which leaks.")
    ] = False,
    quick: Annotated[bool, typer.Option("--quick", help="Only the SVM and the default recipe.")] = False,
    backbone: Backbone = None,
    weights: Weights = None,
    input_px: InputPx = None,
    frozen_stages: Frozen = None,
    cnn_epochs: Epochs = None,
    lstm_epochs: Epochs = None,
) -> None:
    """Cross-validate the five methods of Taghavi Namin et al. 2018, and the default recipe.

    With --backbone, both recipes use it, at the same input size.

    \b
    Example:
        chambertrain table2 plant-dataset --output table2
    """
    from chamberctl.tools.evaluate.accession_table import Comparison, compare
    from chamberctl.tools.train.accession.sources import list_pictures, with_plants

    shared = {"backbone": backbone, "weights": weights, "input_px": input_px}
    paper = PRESETS["paper"].changed(
        **shared, frozen_stages=frozen_stages, cnn_epochs=cnn_epochs, lstm_epochs=lstm_epochs
    )
    default = PRESETS["default"].changed(**shared | {"input_px": paper.input_px} if backbone else {})
    pictures = list_pictures(datasets, target)
    pictures = with_plants(pictures, plants) if plants else pictures
    print(compare(pictures, output, Comparison(None if quick else paper, default, folds, seeds, by_image)))


@app.command()
def simulate_lines(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    plants: Annotated[int, typer.Option(min=1, max=999)] = 97,
    days: Annotated[int, typer.Option(min=1, max=40)] = 22,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    masks: Annotated[bool, typer.Option("--masks", help="Add the true masks.")] = False,
) -> None:
    """Write daily pictures of four made-up lines, to try `accession` and `table2` on.

    \b
    Example:
        chambertrain simulate-lines simulated
    """
    from chamberctl.tools.evaluate import accession_simulated

    accession_simulated.simulate_lines(folder, plants, days, seed, masks=masks)


@app.command()
def demo_model() -> None:
    """Rebuild, in place, the model that `chamberctl demo` installs.

    \b
    Example:
        chambertrain demo-model
    """
    from chamberctl.models.accession import DEMO_MODEL
    from chamberctl.tools.train.accession.demo_model import train_demo_model

    _print_scores(train_demo_model(DEMO_MODEL).scores)


def _print_scores(scores: dict[str, float]) -> None:
    for name, value in scores.items():
        print(f"{name}: {value:g}")
