"""Write a trained classifier as the folder that `chamberctl models install` takes, checked against torch."""

from pathlib import Path

import torch
from torch import Tensor, nn

from chamberctl.daemon.dataset.card import plain
from chamberctl.models.accession import FEATURES, INPUTS, SEQUENCE, AccessionManifest, run_network
from chamberctl.models.errors import ChamberError
from chamberctl.models.runtime import Network
from chamberctl.tools.train.accession.calibration import Calibrated
from chamberctl.tools.train.accession.series import Views
from chamberctl.tools.train.tracing import trace

TOLERANCE = 2e-3
"""Absolute and relative. Folding the batch norms changes the rounding."""


def write_networks(folder: Path, encoder: nn.Module, model: Calibrated, views: Views) -> None:
    """Each is traced on two plants and checked on three, so a batch size frozen by the trace is caught."""
    pictures = (torch.from_numpy(views.pixels[:3]), torch.from_numpy(views.sides[:3]))
    (features,) = _write(encoder.cpu(), pictures, ["features"], folder / FEATURES)
    ages = torch.tensor([15.0, torch.nan, 20.0])
    with torch.no_grad():
        *_, state = model(features.flip(0), ages - 1, torch.zeros(3), torch.zeros(3, model.state_size))
    _write(
        model, (features, ages, torch.ones(3), state), ["probabilities", "novelty", "next"], folder / SEQUENCE
    )


def _write(net: nn.Module, inputs: tuple[Tensor, ...], outputs: list[str], path: Path) -> tuple[Tensor, ...]:
    named = dict(zip(INPUTS[path.name], inputs, strict=True))
    trace(net, {name: rows[:2] for name, rows in named.items()}, outputs, path)
    with torch.no_grad():
        expected: tuple[Tensor, ...] = net(*inputs) if len(outputs) > 1 else (net(*inputs),)
    found = run_network(Network(path, threads=1), **{name: rows.numpy() for name, rows in named.items()})
    for name, ours, theirs in zip(outputs, expected, found, strict=True):
        if not torch.allclose(ours, torch.from_numpy(theirs), TOLERANCE, TOLERANCE * float(ours.abs().max())):
            raise ChamberError(
                f"The ONNX model's {name} differ from torch's. Update torch and onnx, then run again."
            )
    return expected


def model_card(manifest: AccessionManifest, counts: dict[str, int], warnings: list[str]) -> str:
    return "\n".join(
        [
            f"# Classifier of {plain(manifest.target)}\n",
            f"Trained by `chambertrain accession` with the {manifest.recipe} recipe, on the backbone "
            f"`{manifest.backbone}`, at {manifest.px_per_unit:.3g} pixels per {manifest.unit}. "
            "The masks that it learned from are model-labelled.\n",
            "| Class | Plants trained on |\n|---|---|",
            *(f"| {plain(name)} | {counts[name]} |" for name in manifest.classes),
            "\nThe scores are on test plants, which took no part in training or calibration. "
            "They come from the same sowings, so expect less on a new one.\n",
            "| Score | Value |\n|---|---|",
            *(f"| {name.replace('_', ' ')} | {value:g} |" for name, value in manifest.scores.items()),
            *(f"\n**Warning.** {plain(warning)}" for warning in warnings),
            "",
        ]
    )
