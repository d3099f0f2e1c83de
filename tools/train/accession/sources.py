"""List the labelled pictures of a dataset: chamberctl's own, the first paper's, or Ara2013."""

import csv
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from pathlib import Path
from urllib.parse import unquote

from chamberctl.daemon.dataset.layouts import METADATA
from chamberctl.daemon.dataset.write import sheet_column
from chamberctl.daemon.export.cells import restored
from chamberctl.models.errors import ChamberError

log = logging.getLogger(__name__)

_PAPER_NAME = re.compile(r"[^.].*_(\d{4})_(\d\d)_(\d\d)_(\d\d)_(\d\d)_(\d\d)_\d\d\.jpe?g", re.IGNORECASE)
_ARA2013 = "ara2013_plant*_rgb.png"


@dataclass(frozen=True)
class Picture:
    path: Path
    plant: str
    """Pictures that share it are never parted by a split, whichever camera took them."""
    label: str
    day: float
    """From any fixed date."""
    age: float | None = None
    mask: Path | None = None
    camera: str = ""
    tray: str = ""
    run: str = ""
    split: str = ""
    mm_per_px: float | None = None
    pitch_px: float | None = None
    is_one_pot: bool = False
    """The picture's side is the pitch."""


def list_pictures(folders: Sequence[Path], target: str) -> list[Picture]:
    pictures = []
    for folder in dict.fromkeys(folder.resolve() for folder in folders):
        tables = [
            path for path in (folder / METADATA, *sorted(folder.glob(f"*/{METADATA}"))) if path.is_file()
        ]
        if any(folder.glob(_ARA2013)):
            found = list(_ara2013(folder))
        elif tables:
            pictures += [picture for table in tables for picture in _exported(table, target)]
            continue
        else:
            found = _paper(folder)
        if not found:
            raise ChamberError(
                f"{folder} holds no dataset. Name a folder from `chamberctl export-dataset`, "
                "or one laid out as ACCESSION/PLANT/NAME_YYYY_MM_DD_hh_mm_ss_00.jpg."
            )
        if target != "accession":
            raise ChamberError(f"{folder} is labelled only by accession. Leave out --target.")
        pictures += found
    if unlabelled := {picture.plant for picture in pictures if not picture.label}:
        log.warning("Left out %d plants whose %s is blank.", len(unlabelled), target)
    return [picture for picture in pictures if picture.label]


def with_plants(pictures: Sequence[Picture], table: Path) -> list[Picture]:
    """Group single images into plants by a table of `image`, `plant` and optionally `half`."""
    rows = {row["image"]: row for row in _rows(table, ("image", "plant"))}
    if unknown := [picture.path.name for picture in pictures if picture.path.name not in rows]:
        raise ChamberError(f"{table} does not list {unknown[0]}. Give every image a row.")
    return [
        replace(p, plant=rows[p.path.name]["plant"], split=rows[p.path.name].get("half", ""))
        for p in pictures
    ]


def _cells(table: Path) -> list[list[str]]:
    """Without blank rows."""
    try:
        with table.open(encoding="utf-8-sig", newline="") as file:
            rows = [[restored(cell.strip()) for cell in row] for row in csv.reader(file)]
    except (UnicodeDecodeError, csv.Error) as error:
        raise ChamberError(f"{table} cannot be read ({error}). Save it as CSV in UTF-8.") from error
    return [row for row in rows if any(row)]


def _rows(table: Path, needed: Sequence[str]) -> list[dict[str, str]]:
    header, *rows = _cells(table) or [[]]
    if lacking := [name for name in needed if name not in header]:
        raise ChamberError(f"{table} has no column {lacking[0]!r} in a first line of comma-separated names.")
    if any(len(row) != len(header) for row in rows):
        raise ChamberError(f"{table} has a row that does not match its header. Export or save it again.")
    return [dict(zip(header, row, strict=True)) for row in rows]


def _exported(table: Path, target: str) -> Iterator[Picture]:
    column = target if target == "accession" else sheet_column(target)
    for row in _rows(table, ("file_name", "plant", "day", column)):
        try:
            day = date.fromisoformat(row["day"]).toordinal()
            age, mm_per_px, pitch_px = (
                float(row[name]) if row.get(name) else None
                for name in ("days_after_sowing", "mm_per_px", "pitch_px")
            )
        except ValueError as error:
            raise ChamberError(
                f"{table}, row of {row['file_name']}: {error}. Days are YYYY-MM-DD and numbers use a point."
            ) from error
        mask = row.get("mask_file_name")
        yield Picture(
            table.parent / row["file_name"],
            row["plant"],
            row[column],
            day,
            age,
            table.parent / mask if mask else None,
            camera=row.get("camera", ""),
            tray=f"{row.get('experiment', '')}/{row['tray']}" if row.get("tray") else "",
            run=row.get("run", ""),
            split=row.get("split", ""),
            mm_per_px=mm_per_px,
            pitch_px=pitch_px,
            is_one_pot=pitch_px is None,
        )


def _paper(folder: Path) -> list[Picture]:
    """Each plant's picture nearest noon on each day, however deep the archive unpacked."""
    nearest: dict[tuple[Path, date], tuple[float, Path]] = {}
    for path in sorted(folder.rglob("*")):
        if (match := _PAPER_NAME.fullmatch(path.name)) and len(path.relative_to(folder).parts) > 2:
            try:
                moment = datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*match.groups()))
            except ValueError as error:
                raise ChamberError(f"The name of {path} holds no real date ({error}). Rename it.") from error
            candidate = abs(moment - datetime.combine(moment, time(12))).total_seconds(), path
            key = path.parent, moment.date()
            nearest[key] = min(nearest.get(key, candidate), candidate)
    return [
        Picture(path, str(plant), unquote(plant.parent.name), day.toordinal(), is_one_pot=True)
        for (plant, day), (_, path) in nearest.items()
    ]


def _ara2013(folder: Path) -> Iterator[Picture]:
    """Its Metadata.csv has no header: name, genotype, treatment, age in hours. No plant is named."""
    table = folder / "Metadata.csv"
    try:
        for name, genotype, _, hours in _cells(table):
            age = float(hours) / 24
            yield Picture(folder / f"{name}_rgb.png", name, genotype, age, age, folder / f"{name}_label.png")
    except ValueError as error:
        raise ChamberError(f"{table} is not as published ({error}). Unpack the dataset again.") from error
