"""A tiny backbone with random weights, so that no test needs a download."""

import timm
import torch
from typer.testing import CliRunner

from chamberctl.tools.cli import app
from chamberctl.tools.train.accession.settings import PRESETS

TINY = "test_efficientnet"


def tiny_settings(folder, recipe="default", **changes):
    torch.manual_seed(0)
    network = timm.create_model(TINY)
    with torch.no_grad():
        for _ in range(20):  # Without statistics in its batch norms, the signal fades to nothing.
            network(torch.randn(4, 3, 32, 32))
    torch.save(network.state_dict(), folder / "tiny.pth")
    return PRESETS[recipe].changed(backbone=TINY, weights=folder / "tiny.pth", input_px=64, **changes)


def tiny_options(folder):
    return ["--backbone", TINY, "--weights", tiny_settings(folder).weights, "--input-px", 64]


def chambertrain(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout
