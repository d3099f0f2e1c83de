"""Write a dataset, one photo in memory at a time. It gets its name only once it is whole."""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from chamberctl.daemon.accession.vectors import stored_plants
from chamberctl.daemon.dataset.card import dataset_card
from chamberctl.daemon.dataset.crops import cut
from chamberctl.daemon.dataset.layouts import Record, SplitWriter
from chamberctl.daemon.dataset.plan import Plan, Shot, chosen_rows, make_plan
from chamberctl.daemon.dataset.request import Request
from chamberctl.daemon.export.selection import Selection
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.folders import replacing_folder, require_unused
from chamberctl.daemon.store.replay import corrected_plane
from chamberctl.pipeline.trait_registry import TRAITS

_STORED = (
    *("time", "day", "plant", "experiment", "tray", "cell", "accession", "days_after_sowing", "flags"),
    *(trait.name for trait in TRAITS),
)
_ADDED = (
    "file_name",
    "mask_file_name",
    "image",
    "mask",
    "camera",
    "run",
    "split",
    "mm_per_px",
    "pitch_px",
    "labelled_by",
)

Progress = Callable[[list[Shot]], Iterable[Shot]]


def export_dataset(
    chamber: Chamber, folder: Path, selection: Selection, request: Request, progress: Progress = iter
) -> Plan:
    require_unused(folder)
    chamber.connection.execute("BEGIN")  # One snapshot, whatever the service stores meanwhile.
    try:
        plan = make_plan(chamber, replace(selection, daily=True), request)
        with replacing_folder(folder) as partial, ExitStack() as files:
            places = {split: "" if request.layout == "paper" else split for split in plan.splits.values()}
            writers = {
                place: SplitWriter(partial / place, request.layout, files) for place in places.values()
            }
            runs: dict[str, dict[float, int]] = defaultdict(dict)
            for shot in progress(plan.shots):
                _write_shot(chamber, shot, plan, request, {s: writers[p] for s, p in places.items()}, runs)
            for writer in writers.values():
                writer.finish()
            (partial / "README.md").write_text(dataset_card(chamber.name, plan, request), encoding="utf-8")
    finally:
        chamber.connection.rollback()
    return plan


def _write_shot(
    chamber: Chamber,
    shot: Shot,
    plan: Plan,
    request: Request,
    writers: dict[str, SplitWriter],
    runs: dict[str, dict[float, int]],
) -> None:
    rows = list(chosen_rows(chamber, shot, request, Counter()))
    plane = corrected_plane(chamber, shot.analysis_id)
    plants = stored_plants(chamber, shot.analysis_id, [row["measurement_id"] for row in rows])
    pitch_px = shot.pitch_mm / plan.mm_per_px if shot.pitch_mm and plan.mm_per_px else plan.pitch_px
    zoom = round(pitch_px / shot.pitch_px, 9)
    for row, plant in zip(rows, plants, strict=True):
        split, starts = plan.splits[row["plant"]], runs[row["plant"]]
        added: Record = {
            "camera": chamber.name,
            "run": starts.setdefault(row["since"], len(starts) + 1),
            "split": split,
            "mm_per_px": plan.mm_per_px,
            "pitch_px": round(pitch_px, 3),
            "labelled_by": "model",
        }
        crop = cut(
            plane, plant, (row["plane_x"], row["plane_y"]), shot.pitch_px, zoom, request.layout == "paper"
        )
        record = {name: row[name] for name in _STORED} | added | _sheet(row, plan.sheet_columns)
        writers[split].add(crop, record, datetime.fromisoformat(row["time"]).astimezone(chamber.zone))


def _sheet(row: sqlite3.Row, columns: list[str]) -> Record:
    values = json.loads(row["extra"] or "{}")
    return {sheet_column(name): values.get(name) for name in columns}


def sheet_column(name: str) -> str:
    """A plant sheet column's name in metadata.csv. Loaders take `..._file_name` for a picture."""
    taken = name in _STORED + _ADDED or name.endswith(("file_name", "file_names"))
    return f"{name}_in_sheet" if taken else name
