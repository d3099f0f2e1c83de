"""Decide which tray each sighting is, frame by frame in time order.

The result depends only on which frames there are: a late one makes all after it be linked again.
"""

import sqlite3
from collections.abc import Sequence
from datetime import date, datetime

import numpy as np

from chamberctl.calibration.rig import Rig
from chamberctl.daemon.accession.predict import predict_frame
from chamberctl.daemon.alerts.rules import review
from chamberctl.daemon.publish.frame import queue_frame
from chamberctl.daemon.store.calibrations import stored_rig
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.experiments import sowing_of
from chamberctl.daemon.store.plant_links import link_plants
from chamberctl.daemon.store.times import stamp
from chamberctl.daemon.store.trays import NamedTray, known_trays, seen_tray, tray_names
from chamberctl.pipeline.identity import link_trays
from chamberctl.pipeline.identity_types import Assignment, SeenTray, TrayLink

GRID_DOUBT = "Its grid may be a cell out, so its pots cannot be named."
ASSIGNMENT_REACH = 1.5
"""Pitches between where a person saw a tray and where a later analysis puts it."""


def relink(chamber: Chamber, since: datetime | None) -> None:
    """Link every frame from that time on afresh, and update alerts and messages, in one transaction."""
    start = stamp(since) if since else "0"  # After the '' of the calibration's trays, before any time.
    with chamber.transaction():
        chamber.db.execute("DELETE FROM tray_links WHERE time >= ?", [start])
        chamber.db.execute("DELETE FROM trays WHERE first_seen >= ?", [start])
        chamber.db.execute(
            "UPDATE trays SET first_label = NULL, labelled_at = NULL WHERE labelled_at >= ?", [start]
        )
        frames = chamber.rows(
            "SELECT f.id, f.time, f.day, f.source, f.analysis_id, a.calibration, a.pitch_px FROM frames f "
            "JOIN analyses a ON a.id = f.analysis_id WHERE f.time >= ? ORDER BY f.time, f.sha256",
            [start],
        )
        for frame in frames:
            _link_frame(chamber, frame)
            predict_frame(chamber, frame["id"])
        review(chamber)
        for frame in frames:
            if frame["source"] == "camera":
                queue_frame(chamber, frame["id"])


def _link_frame(chamber: Chamber, frame: sqlite3.Row) -> None:
    rig = stored_rig(chamber, frame["calibration"])
    sightings = chamber.rows(
        "SELECT * FROM tray_sightings WHERE analysis_id = ? ORDER BY position", [frame["analysis_id"]]
    )
    seen = [seen_tray(sighting, rig.geometry) for sighting in sightings]
    said = _assignments(chamber, frame, seen, rig)
    wanted = {tray.label for tray in seen if tray.label} | {name for name, _ in said.values() if name}
    known = [
        tray for tray in known_trays(chamber, rig.geometry, wanted) if tray.known.last.shape == rig.shape
    ]
    assignments = [
        Assignment(index, next((tray.known.id for tray in known if name in tray.names), None), turns)
        for index, (name, turns) in said.items()
    ]
    time = datetime.fromisoformat(frame["time"])
    links = link_trays(seen, [tray.known for tray in known], time, frame["pitch_px"], assignments)

    by_id = {tray.known.id: tray for tray in known}
    step = chamber.value("SELECT coalesce(max(step), 0) + 1 FROM tray_links WHERE time = ?", [frame["time"]])
    for index, (sighting, link) in enumerate(zip(sightings, links, strict=True)):
        if "grid_doubtful" in sighting["flags"].split() and index not in said:
            link = TrayLink(None, False, link.turns, GRID_DOUBT)
        record = {
            "tray_sighting_id": sighting["id"],
            "time": frame["time"],
            "step": step,
            "turns": link.turns,
        }
        if link.doubt:
            sowing = sowing_of(chamber, (), date.fromisoformat(frame["day"]))
            record |= {"doubt": link.doubt, "flags": "unassigned", "experiment": sowing.experiment}
        else:
            before = by_id.get(link.tray_id or 0)
            read = sighting["label"]
            alone = sum(tray.label == read for tray in seen) == 1
            record |= _identify(chamber, frame, read if alone else None, link, before, said.get(index))
            record["read_label"] = read or (before and before.known.label)
        chamber.insert("tray_links", record)
        link_plants(chamber, frame, sighting["id"], rig.shape, link.strangers)


def _assignments(
    chamber: Chamber, frame: sqlite3.Row, seen: Sequence[SeenTray], rig: Rig
) -> dict[int, tuple[str | None, int]]:
    """The names and turns that people gave to trays of this frame. Their last word counts."""
    said: dict[int, tuple[str | None, int]] = {}
    for row in chamber.rows("SELECT * FROM assignments WHERE frame_id = ? ORDER BY id", [frame["id"]]):
        point = rig.geometry.to_plane(np.array([row["x"], row["y"]]))
        for index, tray in enumerate(seen):
            if np.linalg.norm(tray.centres.mean(axis=(0, 1)) - point) < ASSIGNMENT_REACH * frame["pitch_px"]:
                said = {other: word for other, word in said.items() if not word[0] or word[0] != row["tray"]}
                said[index] = row["tray"], row["turns"]
                break
    return said


def _identify(
    chamber: Chamber,
    frame: sqlite3.Row,
    read: str | None,
    link: TrayLink,
    before: NamedTray | None,
    word: tuple[str | None, int] | None,
) -> dict[str, object]:
    """The columns of a link that is not in doubt.

    A tray keeps its name until it shows a new label. `read` is None for a label that two trays carry.
    """
    if before is None:
        tray_id = chamber.insert("trays", {"first_seen": frame["time"]})
        label = word[0] if word else read
    else:
        tray_id = before.known.id
        label = read if read and read != before.known.label and not word else before.label
    if label:
        chamber.db.execute(
            "UPDATE trays SET first_label = ?, labelled_at = ? WHERE id = ? AND first_label IS NULL",
            [label, frame["time"], tray_id],
        )
    sowing = sowing_of(chamber, tray_names(tray_id, label), date.fromisoformat(frame["day"]))
    replaced = chamber.row(
        "SELECT experiment FROM tray_links WHERE tray_id = ? ORDER BY time DESC, step DESC", [link.replaces]
    )
    return {
        "tray_id": tray_id,
        "label": label,
        "experiment": sowing.experiment,
        "sown_on": sowing.day,
        "flags": "tray_emptied" if replaced and replaced["experiment"] == sowing.experiment else "",
    }
