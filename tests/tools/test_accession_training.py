import csv
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image

from chamberctl.models.accession import AccessionManifest
from chamberctl.models.errors import ChamberError
from chamberctl.tools.train.accession import loop
from chamberctl.tools.train.accession.backbone import load_backbone
from chamberctl.tools.train.accession.confounds import confounds
from chamberctl.tools.train.accession.days import each_day
from chamberctl.tools.train.accession.evidence import Evidence
from chamberctl.tools.train.accession.layers import Standardise
from chamberctl.tools.train.accession.paper_cnn import area_subclasses
from chamberctl.tools.train.accession.paper_lstm import PaperLstm
from chamberctl.tools.train.accession.partition import folds, splits
from chamberctl.tools.train.accession.scores import calibration_error
from chamberctl.tools.train.accession.series import Series
from chamberctl.tools.train.accession.sources import Picture, list_pictures
from chamberctl.tools.train.accession.train import train
from support.backbone import chambertrain, tiny_options, tiny_settings


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lines") / "dataset"
    chambertrain("simulate-lines", folder, "--plants", 16, "--days", 3, "--masks")
    return folder


def growing(plants=40, days=12):
    """Two classes that look alike and start at any size, one growing faster: the series and its features."""
    rng = np.random.default_rng(0)
    labels, owners = np.arange(plants) % 2, np.arange(plants).repeat(days)
    time = np.tile(np.arange(days, dtype=np.float32), plants)
    log_areas = rng.normal(3, 1, plants)[owners] + (0.15 + 0.05 * labels[owners]) * time
    features = np.column_stack([rng.normal(size=(len(time), 8)), log_areas + rng.normal(0, 0.02, len(time))])
    series = Series(
        ("a", "b"), labels, owners, time, np.zeros(len(time), bool), np.exp(log_areas), {}, np.zeros(0)
    )
    return series, torch.tensor(features, dtype=torch.float32)[None]


def plant(name, label, tray="", camera="", split=""):
    return Picture(Path(), name, label, 0, tray=tray, camera=camera, split=split)


def test_growth_alone_tells_lines_apart_even_with_missing_days():
    series, features = growing()
    model, test = Evidence(features, series, np.arange(20)), np.arange(20, 40)
    for days in (slice(None), [2, 3, 7, 11]):
        (logits,) = each_day(model, features[0], series, series.sequences(test)[:, days])
        right = logits.argmax(1).view(20, -1).numpy() == series.labels[test, None]
        assert right[:, 0].mean() < 0.8
        assert right[:, -1].all()


def test_an_age_far_outside_training_counts_as_unknown():
    series, features = growing()
    series = replace(series, dated=~series.dated)
    model, sequences = Evidence(features, series, np.arange(20)), series.sequences(np.arange(20, 40))
    known, wrong, unknown = (
        each_day(model, features[0], series, sequences, series.days + off)[0] for off in (0, 300, np.nan)
    )
    assert torch.equal(wrong, unknown)
    assert not torch.allclose(known, unknown)


def test_the_written_out_lstm_step_is_torchs_lstm(tmp_path):
    series, features = growing(4, 9)
    run, everyone = loop.Run(0, torch.device("cpu"), tmp_path), np.arange(4)
    lstm = PaperLstm(features, Standardise(features[0]), series, everyone, 2, run)
    (stepped,) = each_day(lstm, features[0], series, series.sequences(everyone))
    assert torch.allclose(stepped, lstm.whole(features.view(4, 9, -1)).flatten(0, 1), atol=1e-6)


def test_the_weights_kept_do_not_lean_to_the_last_batch(tmp_path):
    """Each step jumps to its batch's target, which is 1 and -1 by turns."""
    model, targets = torch.nn.Linear(1, 1, bias=False), iter([1, -1] * 4)
    run = loop.Run(0, torch.device("cpu"), tmp_path)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.5)
    run.fit(
        "net", model, optimiser, lambda *_: (model.weight - next(targets)).square().sum(), 4 * loop.BATCH, 2
    )
    assert model.weight.item() == pytest.approx(0, abs=1e-6)


def test_each_class_is_cut_into_five_ranges_of_area():
    series, _ = growing(4, 10)
    subclasses = area_subclasses(series, np.arange(40))
    assert np.bincount(subclasses).tolist() == [4] * 10
    assert series.areas[subclasses == 5].max() < series.areas[subclasses == 6].min()


def test_alexnet_gives_the_layer_before_its_classifier(tmp_path):
    with torch.device("meta"):
        shapes = torchvision.models.alexnet().state_dict()
    torch.save(
        {name: torch.tensor(0.01).expand(like.shape) for name, like in shapes.items()}, tmp_path / "a.pth"
    )
    backbone = load_backbone("alexnet", tmp_path / "a.pth")
    assert len(backbone.stages) == 5
    assert backbone.top(backbone.stages(torch.ones(1, 3, 224, 224))).shape == (1, 4096)


def test_weights_that_do_not_load_are_explained(tmp_path):
    (tmp_path / "page.pth").write_text("<html>Not found</html>")
    with pytest.raises(ChamberError, match="could not be loaded"):
        load_backbone("test_efficientnet", tmp_path / "page.pth")
    with pytest.raises(ChamberError, match="no backbone called"):
        load_backbone("alexnett", None)


def test_an_interrupted_run_resumes_to_the_same_model(dataset, tmp_path, monkeypatch):
    settings = tiny_settings(tmp_path, "paper", cnn_epochs=2, lstm_epochs=1)
    unbroken = train([dataset], tmp_path / "unbroken", "accession", settings, seed=3)
    saved, save = [], loop._save

    def save_then_stop(content, path):
        save(content, path)
        saved.append(path.stem)
        if len(saved) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_save", save_then_stop)
    with pytest.raises(KeyboardInterrupt):
        train([dataset], tmp_path / "resumed", "accession", settings, seed=3)
    assert not (tmp_path / "resumed").exists()
    assert train([dataset], tmp_path / "resumed", "accession", settings, seed=3).manifest == unbroken.manifest
    assert saved == ["CNN", "CNN", "LSTM"]
    assert not list(tmp_path.glob(".*"))


def test_any_sheet_column_of_several_chambers_can_be_the_target(dataset, tmp_path):
    header, *lines = (dataset / "metadata.csv").read_text().splitlines()
    for camera, treatment in (("east", "wet"), ("west", "dry")):
        rows = [f"{line.replace('simulated-', camera)},{camera},{treatment}\n" for line in lines]
        table = shutil.copytree(dataset, tmp_path / camera) / "metadata.csv"
        table.write_text(f"{header},camera,treatment\n{''.join(rows)}")
    folders = tmp_path / "east", tmp_path / "west"
    chambertrain(
        "accession", *folders, "--target", "treatment", "-o", tmp_path / "m", *tiny_options(tmp_path)
    )
    manifest = AccessionManifest.read(tmp_path / "m")
    assert (manifest.target, manifest.classes) == ("treatment", ("dry", "wet"))
    assert "dry coincides with the camera west" in (tmp_path / "m" / "README.md").read_text()


def test_a_class_that_has_its_trays_to_itself_is_warned_of():
    mixed = [plant(f"{tray}{n}", "ab"[n % 2], tray, "cam") for tray in "12" for n in range(10)]
    assert not list(confounds(mixed))
    (warning,) = confounds(mixed + [plant(f"3{n}", "c", "3", "cam") for n in range(10)])
    assert warning.startswith("c coincides with the tray 3")


def test_a_plant_seen_by_two_cameras_is_never_on_both_sides():
    plants = [
        plant(f"p{n}", "ab"[n % 2], camera=c, split=s)
        for n in range(12)
        for c, s in (("x", "train"), ("y", "test"))
    ]
    for parts in (splits(plants, 0), *folds(plants, np.arange(24), 3, 0)):
        assert sum(len({plants[index].plant for index in part}) for part in parts) == 12


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    assert calibration_error(np.tile([0.9, 0.1], (4, 1)), np.array([0, 0, 1, 1])) == pytest.approx(0.4)


def test_table2_reads_the_papers_layout_and_gives_every_row(dataset, tmp_path):
    with (dataset / "metadata.csv").open() as file:
        for row in csv.DictReader(file):
            folder = tmp_path / "data" / "unpacked" / row["accession"] / row["plant"][-3:]
            folder.mkdir(parents=True, exist_ok=True)
            name = f"chamber~fullres_{row['day'].replace('-', '_')}"
            with Image.open(dataset / row["file_name"]) as image:
                image.save(folder / f"{name}_12_00_00_00.jpg")
            for ignored in (f"{name}_06_00_00_00.jpg", f"._{name}_12_00_00_00.jpg", "Thumbs.db"):
                (folder / ignored).write_bytes(b"not read")
    options = ["--folds", 2, "--cnn-epochs", 1, "--lstm-epochs", 1, *tiny_options(tmp_path)]
    printed = chambertrain("table2", tmp_path / "data", "-o", tmp_path / "out", *options)
    assert "16 sequences, 48 pictures" in printed
    with (tmp_path / "out" / "table2.csv").open() as file:
        table = {row["Method"]: row for row in csv.DictReader(file)}
    assert list(table)[:5] == ["Hand-crafted + SVM", "Hand-crafted + LSTM", "CNN", "CNN + CRF", "CNN + LSTM"]
    assert float(table["Default"]["Avg."]) > 35
    with (tmp_path / "out" / "confusion.csv").open() as file:
        totals = [sum(map(int, row[2:])) for row in csv.reader(file) if row[0] in ("CNN", "CNN + LSTM")]
    assert totals == [12] * 4 + [4] * 4
    assert len((tmp_path / "out" / "accuracy-by-day.csv").read_text().splitlines()) == 4
    assert (tmp_path / "out" / "activation-maps.png").is_file()


def test_what_is_not_a_dataset_is_explained(dataset, tmp_path):
    with pytest.raises(ChamberError, match="holds no dataset"):
        list_pictures([tmp_path], "accession")
    with pytest.raises(ChamberError, match="no column 'dose'"):
        list_pictures([dataset], "dose")
