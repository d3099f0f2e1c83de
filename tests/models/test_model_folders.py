import json
import shutil

import pytest

from chamberctl.models.errors import ChamberError
from chamberctl.models.manifest import CARD, MANIFEST, SHIPPED, file_checksums
from chamberctl.models.plant_nets import MODEL, load, model_folder


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(model_folder("segment"), tmp_path / "segment")


def edit_manifest(folder, **changes):
    (folder / MANIFEST).write_text(json.dumps(json.loads((folder / MANIFEST).read_text()) | changes))


def test_shipped_models_are_small_and_have_cards():
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*") if path.is_file()) < 25e6
    assert all((model / CARD).stat().st_size > 500 for model in SHIPPED.iterdir())
    for kind in ("segment", "leaves"):
        card = (model_folder(kind) / CARD).read_text()
        assert all(f"## {heading}" in card for heading in ("Data", "Command", "Scores", "Known failures"))


def test_an_installed_model_replaces_only_its_own_kind(folder):
    assert model_folder("segment", folder.parent) == folder
    assert model_folder("leaves", folder.parent) == SHIPPED / "leaves"


def test_a_damaged_file_is_refused(folder):
    (folder / MODEL).write_bytes((folder / MODEL).read_bytes()[:-1])
    with pytest.raises(ChamberError, match="does not match its checksum"):
        load(folder)
    edit_manifest(folder, files=file_checksums(folder, [MODEL]))
    with pytest.raises(ChamberError, match="not a usable ONNX model"):
        load(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kind": "leaves"}, "not a leaves model"),
        ({"files": {"../elsewhere": "0"}}, "is not valid"),
        ({"files": {"gone.onnx": "0"}}, "is missing"),
        ({"files": {}}, "does not list"),
        ({"threshold": 1}, "is not valid"),
    ],
)
def test_a_wrong_manifest_is_refused(folder, changes, message):
    edit_manifest(folder, **changes)
    with pytest.raises(ChamberError, match=message):
        load(folder)


def test_the_checksum_covers_the_settings(folder):
    before = load(folder)[0].checksum
    edit_manifest(folder, threshold=0.123)
    assert load(folder)[0].checksum != before
