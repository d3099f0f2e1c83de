"""Sheet, export, training, install and daily predictions, on a small simulated experiment."""

import csv
import json
import shutil
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from chamberctl.daemon.accession import manage
from chamberctl.daemon.accession.installed import accession_folder
from chamberctl.daemon.alerts.book import active_alerts
from chamberctl.daemon.cli.main import app
from chamberctl.daemon.corrections import start_experiment
from chamberctl.daemon.demo import SOWN_ON, import_true_sheet, noon, photograph
from chamberctl.daemon.ingest import Tally, ingest
from chamberctl.daemon.sheet.importing import import_sheet
from chamberctl.daemon.sheet.marking import mark
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.workers import Workers
from chamberctl.models.accession import FEATURES, SEQUENCE, AccessionManifest
from chamberctl.models.errors import ChamberError
from chamberctl.models.manifest import file_checksums
from chamberctl.models.plant_nets import model_folder
from chamberctl.pipeline.segment import Segmenter
from chamberctl.tools.synthetic.experiment import Event
from chamberctl.tools.synthetic.lines import LINES
from chamberctl.tools.train.accession.days import each_day
from chamberctl.tools.train.accession.train import train
from support.backbone import tiny_settings
from support.chambers import SMALL, add_days, simulated_chamber

EXPERIMENT = replace(
    SMALL, trays=3, lines=(LINES["Sim-Round"], LINES["Sim-Slender"]), events=(Event(2, "turn", tray=1),)
)
DAYS = (0, 1, 2, 4, 5, 6)
PREDICTIONS = "SELECT * FROM observations WHERE holds = 'plant' ORDER BY plant, time"


def chamberctl(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Holds `chamber`, without a model, and its `dataset`."""
    folder = tmp_path_factory.mktemp("lab")
    with simulated_chamber(folder / "chamber", EXPERIMENT, days=()) as chamber:
        start_experiment(chamber, "one", SOWN_ON, [], [])
        import_true_sheet(chamber, EXPERIMENT)
        add_days(chamber, EXPERIMENT, DAYS)
    chamberctl("-C", folder / "chamber", "export-dataset", folder / "dataset", "--skip-flags", "")
    return folder


@pytest.fixture(scope="module")
def trained(lab):
    """Also leaves `model`, and a copy of the chamber with it in `installed`."""
    result = train([lab / "dataset"], lab / "model", "accession", tiny_settings(lab), seed=0)
    shutil.copytree(lab / "chamber", lab / "installed")
    chamberctl("-C", lab / "installed", "models", "install", lab / "model")
    return result


@pytest.fixture
def chamber(lab, trained, tmp_path):
    with Chamber(shutil.copytree(lab / "installed", tmp_path / "chamber")) as opened:
        yield opened


def stored(chamber, where="1"):
    """Probabilities and novelty by plant and time."""
    return {
        (row["plant"], row["time"]): [*json.loads(row["probabilities"]).values(), row["novelty"]]
        for row in chamber.rows(f"SELECT * FROM ({PREDICTIONS}) WHERE {where}")
    }


def assert_same_as_torch(chamber, trained):
    series, plants = trained.dataset.series, trained.dataset.plants
    sequences = series.sequences(np.arange(len(plants)))
    expected = torch.column_stack(each_day(trained.model, trained.classifier.features[0], series, sequences))
    by_day = {(plant, time[:10]): values for (plant, time), values in stored(chamber).items()}
    found = [
        by_day[plants[owner].plant, str(SOWN_ON + timedelta(int(age)))]
        for owner, age in zip(series.owners, series.days, strict=True)
    ]
    assert sequences.shape[1] == len(DAYS)
    np.testing.assert_allclose(found, expected, atol=5e-3)


def add_photo(chamber, folder, day, hours=0, experiment=EXPERIMENT):
    path = folder / f"{day}-{hours}.jpg"
    path.write_bytes(photograph(experiment, day + hours / 24))
    list(ingest(chamber, [(noon(chamber, day) + timedelta(hours=hours), path)], Workers(), Tally()))


def relabel(chamber, folder, row, accession):
    (folder / "fix.csv").write_text(f"tray,cell,accession\n{row['tray']},{row['cell']},{accession}\n")
    import_sheet(chamber, folder / "fix.csv")
    return [alert for alert in active_alerts(chamber) if alert.kind == "possibly_mislabelled"]


def test_nothing_is_predicted_without_a_model(lab):
    with Chamber(lab / "chamber") as chamber:
        assert {(row["predicted_accession"], row["novelty"]) for row in chamber.rows(PREDICTIONS)} == {
            (None, None)
        }
    assert "nothing is predicted" in chamberctl("-C", lab / "chamber", "models", "list")


def test_the_chamber_agrees_with_torch_after_every_number_of_days(chamber, trained):
    assert_same_as_torch(chamber, trained)


def test_the_paper_recipe_agrees_with_torch_too_and_replaces_the_old_model(lab, chamber, tmp_path):
    settings = tiny_settings(tmp_path, "paper", frozen_stages=3, cnn_epochs=1, lstm_epochs=3)
    paper = train([lab / "dataset"], tmp_path / "paper", "accession", settings, seed=0)
    old = accession_folder(chamber)
    manage.install(chamber, tmp_path / "paper")
    assert_same_as_torch(chamber, paper)
    assert not old.exists()


def test_plants_held_out_of_training_are_recognised(lab, chamber, trained):
    with (lab / "dataset" / "test" / "metadata.csv").open() as file:
        held_out = {row["plant"] for row in csv.DictReader(file)}
    last = {row["plant"]: row for row in chamber.rows(PREDICTIONS) if row["plant"] in held_out}
    assert len(last) == trained.manifest.scores["test_plants"] >= 4
    assert all(json.loads(row["probabilities"])[row["accession"]] > 0.5 for row in last.values())
    assert "accession: Sim-Round, Sim-Slender" in chamberctl("-C", chamber.folder, "models", "list")


def test_a_new_photo_gives_what_filling_in_from_the_store_gives(lab, chamber, tmp_path):
    add_photo(chamber, tmp_path, 3)
    live = stored(chamber)
    manage.remove(chamber, "accession")
    assert chamber.value("SELECT count(*) FROM predictions") == 0
    with chamber.transaction():
        chamber.connection.execute("DELETE FROM vectors WHERE name LIKE 'cnn-%'")
    manage.install(chamber, lab / "model")
    filled = stored(chamber)
    assert live.keys() == filled.keys()
    np.testing.assert_allclose(list(live.values()), list(filled.values()), atol=5e-3)


def test_further_photos_of_a_day_are_classified_but_do_not_count_as_days(chamber, tmp_path):
    before = stored(chamber)
    add_photo(chamber, tmp_path, 4, hours=-3)
    after = stored(chamber)
    assert len(after) > len(before) + 25
    assert {key: after[key] for key in before} == before


def test_a_replaced_plant_starts_afresh(chamber):
    row = chamber.rows(PREDICTIONS)[0]
    mark(chamber, row["tray"], row["cell"], "replaced", day=noon(chamber, 5).date())
    states = chamber.rows(
        "SELECT state FROM sequence_states WHERE tray_id = ? AND cell = ? ORDER BY day",
        [row["tray_id"], row["cell"]],
    )
    assert [np.frombuffer(state, "<f4")[0] for (state,) in states] == [1, 2, 3, 4, 1, 2]


def test_a_plant_unlike_any_in_training_has_probabilities_but_no_class(chamber, tmp_path):
    assert np.mean([row["predicted_accession"] is not None for row in chamber.rows(PREDICTIONS)]) > 0.95
    start_experiment(chamber, "two", noon(chamber, 7).date(), [], [])
    strangers = replace(EXPERIMENT, lines=(replace(LINES["Sim-Round"], colour=(150, 160, 40)),) * 2)
    add_photo(chamber, tmp_path, 7, experiment=strangers)
    rows = [row for row in chamber.rows(PREDICTIONS) if row["experiment"] == "two"]
    novel = [row for row in rows if row["predicted_accession"] is None]
    assert len(novel) > 0.8 * len(rows) > 20
    assert all(row["novelty"] > 1 for row in novel)
    assert all(sum(json.loads(row["probabilities"]).values()) == pytest.approx(1, abs=1e-3) for row in novel)


def test_a_wrong_label_of_a_known_class_raises_an_alert_until_it_is_corrected(chamber, tmp_path):
    rounds = [row for row in chamber.rows(PREDICTIONS) if row["accession"] == "Sim-Round"]
    row = max(rounds, key=lambda row: json.loads(row["probabilities"])["Sim-Round"])
    (alert,) = relabel(chamber, tmp_path, row, "Sim-Slender")
    assert f"{row['cell']} is listed as Sim-Slender, but looks and grows like Sim-Round" in alert.message
    assert not relabel(chamber, tmp_path, row, "Never-Seen")
    assert not relabel(chamber, tmp_path, row, "Sim-Round")


def test_a_disagreement_of_two_days_raises_no_alert(chamber, tmp_path):
    row = next(row for row in chamber.rows(PREDICTIONS) if row["accession"] == "Sim-Round")
    mark(chamber, row["tray"], row["cell"], "thinned", day=noon(chamber, 5).date())
    assert not relabel(chamber, tmp_path, row, "Sim-Slender")


def rewrite_manifest(folder, **changes):
    manifest = AccessionManifest.model_validate_json((folder / "manifest.json").read_text())
    manifest.model_copy(update={"files": file_checksums(folder, manifest.files), **changes}).write(folder)


def cut_short(folder):
    (folder / FEATURES).write_bytes((folder / FEATURES).read_bytes()[:1000])


FAULTS = {
    "does not match its checksum": cut_short,
    "not a usable ONNX model": lambda folder: (cut_short(folder), rewrite_manifest(folder)),
    "is missing": lambda folder: (folder / SEQUENCE).unlink(),
    "is not valid": lambda folder: rewrite_manifest(folder, format=2),
    "does not run": lambda folder: rewrite_manifest(folder, state_size=7),
    "not what its manifest describes": lambda folder: rewrite_manifest(folder, classes=("a", "b", "c")),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_model_is_refused_and_the_old_one_stays(lab, chamber, tmp_path, message):
    before = stored(chamber), sorted((chamber.folder / "models").rglob("*"))
    FAULTS[message](shutil.copytree(lab / "model", tmp_path / "faulty"))
    with pytest.raises(ChamberError, match=message):
        manage.install(chamber, tmp_path / "faulty")
    assert (stored(chamber), sorted((chamber.folder / "models").rglob("*"))) == before


def test_a_model_in_millimetres_is_refused_by_a_chamber_without_them(lab, chamber):
    path = chamber.folder / "calibrations" / "1.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"pitch_mm": None}))
    with pytest.raises(ChamberError, match="no scale"):
        manage.install(chamber, lab / "model")


def test_an_interrupted_install_leaves_the_old_model_in_use(lab, chamber, tmp_path):
    def interrupted(photos):
        yield photos[0]
        raise KeyboardInterrupt

    before = stored(chamber), accession_folder(chamber)
    rewrite_manifest(shutil.copytree(lab / "model", tmp_path / "next"), classes=("a", "b"))
    with pytest.raises(KeyboardInterrupt):
        manage.install(chamber, tmp_path / "next", interrupted)
    assert (stored(chamber), accession_folder(chamber)) == before


def test_a_plant_network_is_installed_and_removed(chamber, tmp_path):
    folder = shutil.copytree(model_folder("leaves"), tmp_path / "leaves")
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"threshold": 0.123}))
    shipped = Segmenter().checksums
    chamberctl("-C", chamber.folder, "models", "install", folder)
    assert Segmenter(installed=chamber.folder / "models").checksums["leaves"] != shipped["leaves"]
    chamberctl("-C", chamber.folder, "models", "remove", "leaves")
    assert Segmenter(installed=chamber.folder / "models").checksums == shipped
    with pytest.raises(ChamberError, match="No leaves model is installed"):
        manage.remove(chamber, "leaves")
