"""The trays that a chamber knows, as the links so far leave them."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from chamberctl.calibration.geometry import Geometry
from chamberctl.daemon.store.analyses import tray_record
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.times import stamp
from chamberctl.pipeline.identity_types import KnownTray, SeenTray, TrayLink, cell_names
from chamberctl.pipeline.sighting import TraySighting

RECENT_TRAYS = 64
"""Older trays are recalled by name alone, so that years of experiments do not slow a frame."""

_LATEST = """
SELECT t.id, coalesce(k.time, c.time) AS time, coalesce(k.turns, c.turns) AS turns,
    coalesce(k.label, c.label) AS name, coalesce(k.read_label, c.label) AS read_label, k.tray_sighting_id
FROM trays t
LEFT JOIN calibration_trays c ON c.tray_id = t.id
LEFT JOIN tray_links k ON k.tray_sighting_id = (
    SELECT tray_sighting_id FROM tray_links WHERE tray_id = t.id ORDER BY time DESC, step DESC LIMIT 1
)
ORDER BY 2 DESC, t.id
"""


@dataclass(frozen=True)
class NamedTray:
    known: KnownTray
    label: str | None
    """The label it goes by, which a person may have set to other than the one it carries."""

    @property
    def names(self) -> tuple[str, ...]:
        return tray_names(self.known.id, self.label)


def tray_names(tray_id: int, label: str | None) -> tuple[str, ...]:
    """All that people may call a tray, best first."""
    return (label, f"tray-{tray_id}") if label else (f"tray-{tray_id}",)


def seen_tray(row: sqlite3.Row, geometry: Geometry) -> SeenTray:
    """From a row of tray_sightings or calibration_trays."""
    cell = row["label_cell"] and tuple(json.loads(row["label_cell"]))
    centres = geometry.to_plane(np.array(json.loads(row["centres"])))
    return SeenTray(centres, row["label"], cell, row["fingerprint"])


def known_trays(chamber: Chamber, geometry: Geometry, wanted: set[str]) -> list[NamedTray]:
    """The recent trays and those with a wanted name, the latest first."""
    last_doubt = chamber.value("SELECT max(time) FROM tray_links WHERE tray_id IS NULL") or ""
    trays = []
    for age, row in enumerate(chamber.rows(_LATEST)):
        if age >= RECENT_TRAYS and wanted.isdisjoint(
            {row["read_label"], *tray_names(row["id"], row["name"])}
        ):
            continue
        if linked := row["tray_sighting_id"]:
            (last,) = chamber.rows("SELECT * FROM tray_sightings WHERE id = ?", [linked])
        else:
            (last,) = chamber.rows("SELECT * FROM calibration_trays WHERE tray_id = ?", [row["id"]])
        known = KnownTray(
            row["id"],
            row["read_label"],
            seen_tray(last, geometry),
            row["turns"],
            datetime.fromisoformat(row["time"]),
            disputed=last_doubt > (row["time"] if linked else ""),
        )
        trays.append(NamedTray(known, row["name"]))
    return trays


def seed_trays(
    chamber: Chamber, trays: Sequence[TraySighting], links: Sequence[TrayLink], time: datetime
) -> None:
    """Number the calibration photo's trays. Linking starts from them, whichever photo comes first."""
    for table in ("tray_links", "calibration_trays", "trays"):
        chamber.db.execute(f"DELETE FROM {table}")
    for tray, link in zip(trays, links, strict=True):
        if link.doubt:
            continue
        label = tray.seen.label
        record = {"first_seen": "", "first_label": label, "labelled_at": label and ""}
        names = cell_names(tray.seen.shape, link.turns)
        seed = {
            "tray_id": chamber.insert("trays", record),
            "time": stamp(time),
            "turns": link.turns,
            "holds": json.dumps({name: cell.holds for name, cell in zip(names, tray.cells, strict=True)}),
        }
        chamber.insert("calibration_trays", seed | tray_record(tray))
