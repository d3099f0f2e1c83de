import csv
import json
import shutil
from collections import Counter
from datetime import date

import numpy as np
import pytest
from PIL import Image

from chamberctl.daemon.dataset.layouts import run_lengths
from chamberctl.daemon.dataset.request import Request
from chamberctl.daemon.dataset.splits import deal
from chamberctl.daemon.dataset.write import export_dataset
from chamberctl.daemon.export.selection import Selection
from chamberctl.daemon.sheet.importing import import_sheet
from chamberctl.daemon.sheet.marking import mark
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.models.errors import ChamberError
from chamberctl.tools.train.accession.sources import list_pictures
from chamberctl.tools.train.scenes import list_pictures as leaf_pictures

ODD_NAME = "../=Löv|1"
TWO_DAYS = Selection(first=date(2026, 3, 13), last=date(2026, 3, 14))


@pytest.fixture
def chamber(ingested, tmp_path):
    with Chamber(shutil.copytree(ingested, tmp_path / "chamber")) as opened:
        pots = opened.rows("SELECT DISTINCT tray, cell FROM observations")
        lines = [f"{tray},{cell},{ODD_NAME if cell[0] == 'A' else 'Plain'},-N,dawn\n" for tray, cell in pots]
        (tmp_path / "sheet.csv").write_text("tray,cell,accession,treatment,split\n" + "".join(lines))
        import_sheet(opened, tmp_path / "sheet.csv")
        yield opened


def export(chamber, folder, selection=TWO_DAYS, **options):
    export_dataset(chamber, folder, selection, Request(**options))
    rows = []
    for table in sorted(folder.rglob("metadata.csv")):
        with table.open() as file:
            rows += [row | {"folder": table.parent} for row in csv.DictReader(file)]
    return rows


def pixels(row, column):
    with Image.open(row["folder"] / row[column]) as image:
        return np.array(image)


def test_each_plant_has_a_picture_a_day_whose_mask_is_what_was_measured(chamber, tmp_path):
    rows = export(chamber, tmp_path / "out", skipped_flags=())
    sql = "SELECT plant, day FROM observations WHERE holds = 'plant' AND day BETWEEN ? AND ?"
    assert sorted((row["plant"], row["day"]) for row in rows) == sorted(
        map(tuple, chamber.rows(sql, TWO_DAYS.days))
    )
    for row in rows:
        picture, mask = pixels(row, "file_name"), pixels(row, "mask_file_name") > 0
        assert mask.sum() == int(row["area_px"])
        assert picture[mask][:, 1].mean() == pytest.approx(float(row["green_mean"]), abs=3)
        assert (row["labelled_by"], row["treatment"], row["split_in_sheet"]) == ("model", "-N", "dawn")
    assert "model-labelled" in (tmp_path / "out" / "README.md").read_text()
    assert leaf_pictures(tmp_path / "out")


def test_a_stated_scale_keeps_areas_in_millimetres(chamber, tmp_path):
    for row in export(chamber, tmp_path / "out", mm_per_px=0.35):
        area_mm2 = (pixels(row, "mask_file_name") > 0).sum() * 0.35**2
        assert area_mm2 == pytest.approx(float(row["area_mm2"]), rel=0.05)


@pytest.mark.parametrize("group", ["plant", "tray"])
def test_no_plant_or_tray_is_in_two_splits(chamber, tmp_path, group):
    rows = export(chamber, tmp_path / "out", split_by=group, shares=(0.5, 0, 0.5))
    assert {row["folder"].name for row in rows} == {"train", "test"}
    assert len({(row[group], row["folder"]) for row in rows}) == len({row[group] for row in rows})


def test_splits_are_stratified_and_depend_on_the_seed_alone():
    plants = {f"p{index}": ["rare" if index < 20 else "common"] for index in range(120)}
    parts = deal(plants, (0.7, 0.15, 0.15), seed=1)
    counts = Counter((plants[plant][0], part) for plant, part in parts.items())
    assert [counts[name, part] for name in ("rare", "common") for part in range(3)] == [14, 3, 3, 70, 15, 15]
    assert parts == deal(dict(reversed(plants.items())), (0.7, 0.15, 0.15), seed=1)
    assert parts != deal(plants, (0.7, 0.15, 0.15), seed=2)


def test_filters_and_exclusions_leave_plants_out(chamber, tmp_path):
    first, second, *_ = chamber.rows(
        "SELECT * FROM observations WHERE holds = 'plant' AND accession = 'Plain' AND day = '2026-03-13'"
    )
    mark(chamber, first["tray"], first["cell"], "excluded")
    with chamber.transaction():
        chamber.connection.execute(
            "UPDATE measurements SET flags = 'clipped' WHERE id = ?", [second["measurement_id"]]
        )
    rows = export(chamber, tmp_path / "out", accessions=("Plain",))
    assert {row["accession"] for row in rows} == {"Plain"}
    assert first["plant"] not in {row["plant"] for row in rows}
    assert [row["day"] for row in rows if row["plant"] == second["plant"]] == ["2026-03-14"]


def test_the_paper_layout_keeps_odd_names_inside_it_and_reads_back_without_its_table(chamber, tmp_path):
    rows = export(chamber, tmp_path / "out", layout="paper")
    (tmp_path / "out" / "metadata.csv").unlink()
    pictures = list_pictures([tmp_path / "out"], "accession")
    assert (
        len(pictures) == len(rows) == len(list((tmp_path / "out").glob("*/*/*_2026_03_1?_12_00_00_00.jpg")))
    )
    assert {picture.label for picture in pictures} == {ODD_NAME, "Plain"}


def test_cvppp_counts_match_its_palette_labels(chamber, tmp_path):
    rows = [row for row in export(chamber, tmp_path / "out", layout="cvppp") if row["split"] == "train"]
    counts = dict(line.split(",") for line in (tmp_path / "out/train/Leaf_counts.csv").read_text().split())
    assert counts == {
        row["file_name"]: str(len(np.unique(pixels(row, "mask_file_name"))) - 1) for row in rows
    }


def test_coco_annotations_decode_to_the_masks(chamber, tmp_path):
    rows = [row for row in export(chamber, tmp_path / "out", layout="coco") if row["split"] == "train"]
    coco = json.loads((tmp_path / "out/train/annotations.json").read_text())
    for image, row in zip(coco["images"], rows, strict=True):
        runs = [
            leaf["segmentation"]["counts"] for leaf in coco["annotations"] if leaf["image_id"] == image["id"]
        ]
        covered = sum(np.repeat(np.arange(len(counts)) % 2, counts) for counts in runs)
        assert np.array_equal(covered.reshape(image["width"], -1).T, pixels(row, "mask_file_name") > 0)
    assert run_lengths(np.array([[True, False], [True, True]])) == [0, 2, 1, 1]


def test_a_failure_half_way_leaves_nothing_behind(chamber, tmp_path):
    (chamber.folder / chamber.value("SELECT path FROM frames WHERE day = '2026-03-14'")).write_bytes(
        b"spoilt"
    )
    with pytest.raises(ChamberError, match="not a JPEG"):
        export(chamber, tmp_path / "place" / "out")
    assert not list((tmp_path / "place").iterdir())


def test_a_folder_in_use_is_never_written_to(chamber):
    with pytest.raises(ChamberError, match="already exists"):
        export(chamber, chamber.folder)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"accessions": ("plain",)}, "no accession 'plain'. Choose from: .*Plain"),
        ({"skipped_flags": ("cliped",)}, "no flag 'cliped'"),
        ({"stratify": "dose"}, "no sheet column 'dose'"),
        ({"mm_per_px": 0.001}, "pixels wide"),
        ({"selection": Selection(first=date(2030, 1, 1))}, "No picture"),
    ],
)
def test_a_mistaken_request_is_explained(chamber, tmp_path, options, message):
    with pytest.raises(ChamberError, match=message):
        export(chamber, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
