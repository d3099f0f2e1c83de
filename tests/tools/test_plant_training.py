import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from chamberctl.models.errors import ChamberError
from chamberctl.models.plant_nets import MODEL, STATE, load, model_folder
from chamberctl.tools.cli import app
from chamberctl.tools.train import loop, scenes
from chamberctl.tools.train.export import ROUNDING, TOLERANCE, parity_error, rounding_error, write_onnx
from chamberctl.tools.train.plants import typical_inputs
from chamberctl.tools.train.unet import SHAPES, LeafNet, Shape, build


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """Pictures and labels only, as in a real CVPPP folder."""
    folder = tmp_path_factory.mktemp("cvppp")
    scenes.synthesize(folder, 5, seed=0)
    for path in folder.glob("*.npz"):
        path.unlink()
    return folder


def chambertrain(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.mark.parametrize("kind", ["leaves", "segment"])
def test_the_shipped_onnx_file_is_the_shipped_torch_state(kind, tmp_path):
    net = build(kind, model_folder(kind))
    assert Shape.of(net.state_dict()) == SHAPES[kind]
    write_onnx(net.eval(), kind, tmp_path / MODEL)
    assert parity_error(net, kind, tmp_path / MODEL) < TOLERANCE
    scenes.synthesize(tmp_path, 40, seed=0, trays=kind == "segment")
    feeds = typical_inputs(loop.Recipe(kind, scenes.list_pictures(tmp_path), steps=1, rate=0))
    assert rounding_error(net, model_folder(kind) / MODEL, feeds) < ROUNDING / 2


@pytest.mark.parametrize("kind", ["leaves", "segment"])
def test_fine_tuning_writes_a_usable_model_with_a_card(kind, labelled, tmp_path):
    scores = chambertrain(kind, labelled, "--output", tmp_path, "--steps", 2, "--validation", labelled)
    manifest, _ = load(tmp_path)
    assert manifest.kind == kind
    assert manifest.checksum != load(model_folder(kind))[0].checksum
    assert "Plant Dice" in scores
    assert scores.strip() in (tmp_path / "README.md").read_text()


def test_tuning_goes_on_from_a_model_of_another_size(labelled, tmp_path):
    shape = Shape((24, 32, 64, 96), down=(1, 1, 2), up=(0, 1, 0))
    np.savez(tmp_path / STATE, **{name: x.numpy() for name, x in LeafNet(shape).state_dict().items()})
    recipe = loop.Recipe(
        "leaves", scenes.list_pictures(labelled), steps=1, rate=0.01, batch=2, start=tmp_path
    )
    assert Shape.of(loop.train(recipe, tmp_path / "tuned").state_dict()) == shape


def test_a_finished_model_is_not_overwritten(labelled, tmp_path):
    shutil.copytree(model_folder("leaves"), tmp_path / "kept")
    with pytest.raises(ChamberError, match="already holds a model"):
        chambertrain("leaves", labelled, "--output", tmp_path / "kept")


def test_an_interrupted_run_ends_with_the_same_weights(labelled, tmp_path, monkeypatch):
    recipe = loop.Recipe("leaves", scenes.list_pictures(labelled), steps=4, rate=0.02, batch=2)
    whole = loop.train(recipe, tmp_path / "whole").state_dict()
    batch_for = loop.Batches.__getitem__

    def interrupt(batches, step):
        if step == 3:
            raise KeyboardInterrupt
        return batch_for(batches, step)

    monkeypatch.setattr(loop, "CHECKPOINT_STEPS", 2)
    with monkeypatch.context() as patched:
        patched.setattr(loop.Batches, "__getitem__", interrupt)
        with pytest.raises(KeyboardInterrupt):
            loop.train(recipe, tmp_path / "parts")
    assert torch.load(tmp_path / "parts" / loop.CHECKPOINT)["step"] == 2
    with pytest.raises(ChamberError, match="other pictures or settings"):
        loop.train(replace(recipe, seed=1), tmp_path / "parts")
    resumed = loop.train(recipe, tmp_path / "parts").state_dict()
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)


def test_two_processes_train_one_model_under_torchrun(labelled, tmp_path):
    script = tmp_path / "chambertrain.py"
    script.write_text("from chamberctl.tools.cli import main\nmain()\n")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = ["--standalone", "--local-addr", "127.0.0.1"]
    command = [script, "segment", labelled, "--output", tmp_path / "model", "--steps", "2"]
    environment = os.environ | {
        "OMP_NUM_THREADS": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    done = subprocess.run([*torchrun, *loopback, *command], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Step 2 of 2") == 1
    assert load(tmp_path / "model")[0].kind == "segment"


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA", "I;16"])
def test_labels_read_alike_however_they_are_saved(mode, tmp_path):
    leaves = np.array([[0, 1, 1], [2, 0, 3]], np.uint8)
    image = (
        Image.fromarray(leaves.astype(np.uint16) * 300)
        if mode == "I;16"
        else Image.fromarray(leaves * 60).convert(mode)
    )
    image.save(tmp_path / "label.png")
    assert np.array_equal(scenes.read_labels(tmp_path / "label.png"), leaves)


def test_only_the_training_part_of_a_dataset_is_trained_on(labelled, tmp_path):
    for part in ("train", "test"):
        shutil.copytree(labelled, tmp_path / part)
    assert {each.picture.parent.name for each in scenes.list_pictures(tmp_path)} == {"train"}


def test_a_missing_or_broken_label_is_named(labelled, tmp_path):
    first = scenes.list_pictures(shutil.copytree(labelled, tmp_path / "copy"))[0]
    first.label.write_bytes(b"not a picture")
    with pytest.raises(ChamberError, match="cannot be read"):
        scenes.read_scene(first)
    first.label.unlink()
    with pytest.raises(ChamberError, match=f"{first.label.name} is missing"):
        scenes.list_pictures(tmp_path)


def test_evaluate_scores_one_half_of_a_split(labelled, tmp_path):
    names = [each.picture.name for each in scenes.list_pictures(labelled)]
    rows = [f"{name},{'test' if index < 2 else 'tune'}" for index, name in enumerate(names)]
    (tmp_path / "split.csv").write_text("\r\n".join(["image,half", *rows]), encoding="utf-8-sig")
    scores = json.loads(chambertrain("evaluate", labelled, "--split", tmp_path / "split.csv", "--json"))
    assert scores["pictures"] == 2
    assert scores["dice"] > 0.8


def test_tuning_is_scored_on_pictures_held_out(labelled):
    assert ", 1 pictures" in chambertrain("evaluate-tuning", labelled, "--seeds", 1, "--steps", 1)


def test_the_papers_tables_stand_beside_the_published_figures(labelled):
    tables = chambertrain("paper-leaves", labelled, labelled, "--synthetic", 4, "--side", 16, "--steps", 2)
    assert tables.count("###") == 4
    (row,) = (line for line in tables.splitlines() if line.startswith("| S2 | Ara2013-Canon"))
    assert row.endswith("| 1.29 (1.01), -0.02 (1.64), 2.7, 0.26, 24 |")
