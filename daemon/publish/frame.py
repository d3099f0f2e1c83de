"""Queue what a camera frame shows: a message for each pot, and the overview."""

import json
import sqlite3
from collections.abc import Collection
from datetime import date, datetime, timedelta

from chamberctl.daemon.publish import outbox
from chamberctl.daemon.publish.discovery import queue_discovery
from chamberctl.daemon.publish.topics import encode, topic
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.pipeline.flags import FLAGS
from chamberctl.pipeline.trait_registry import TRAITS

GONE_AFTER = timedelta(days=3)
"""A tray taken out over a weekend keeps its retained messages."""

COLUMNS = ("time", "day", "experiment", "tray", "cell", "accession", "predicted_accession", "holds")

_POTS = """
SELECT * FROM observations o
WHERE frame_id = ? AND tray IS NOT NULL AND experiment IS NOT NULL AND NOT (
    holds != 'plant' AND 'harvested' IS (
        SELECT kind FROM events
        WHERE experiment = o.experiment AND tray IN (o.tray, 'tray-' || o.tray_id) AND cell = o.cell
            AND day <= o.day AND kind IN ('harvested', 'replaced')
        ORDER BY day DESC, id DESC LIMIT 1
    )
)
ORDER BY tray, cell
"""


def queue_frame(chamber: Chamber, frame_id: int) -> None:
    """Call this in the transaction that links a camera frame, as often as it is linked.

    The newest frame is retained, and sent again where a correction has changed it. An older one goes out
    once and is not retained. Newest means last taken, which a clock that was once wrong cannot upset.
    """
    first = chamber.connection.execute("INSERT OR IGNORE INTO published VALUES (?)", [frame_id]).rowcount
    newest = frame_id == chamber.value("SELECT max(frame_id) FROM published")
    if not chamber.config.mqtt.host or not (first or newest):
        return
    messages = {
        topic(chamber.name, "plant", row["tray"], row["cell"]): _payload(chamber.name, row)
        for row in chamber.query(_POTS, [frame_id])
    }
    if not newest:
        for name, payload in messages.items():
            outbox.queue(chamber, name, payload, retain=False)
        return
    from chamberctl.daemon.overview import overview_jpeg

    for name, payload in messages.items():
        outbox.retain(chamber, name, payload)
    _clear_finished(chamber, frame_id, messages)
    outbox.queue_latest(chamber, topic(chamber.name, "overview"), overview_jpeg(chamber, frame_id))
    queue_discovery(chamber)


def _payload(chamber_name: str, row: sqlite3.Row) -> bytes:
    flags = row["flags"].split()
    return encode(
        {
            "id": f"{row['sha256'][:16]}/{row['tray']}/{row['cell']}",
            "chamber": chamber_name,
            **{column: row[column] for column in COLUMNS},
            **{trait.name: row[trait.name] for trait in TRAITS},
            **{flag: int(flag in flags) for flag in FLAGS},
        }
    )


def _clear_finished(chamber: Chamber, frame_id: int, current: Collection[str]) -> None:
    """Clear the topics that this frame left out, except those of a tray that may just be out for a while."""
    from chamberctl.daemon.store.experiments import current_experiment

    frame = chamber.rows("SELECT time, day FROM frames WHERE id = ?", [frame_id])[0]
    since = datetime.fromisoformat(frame["time"]) - GONE_AFTER
    away = {
        tray
        for (tray,) in chamber.query(
            """
            SELECT DISTINCT tray FROM tray_observations
            WHERE day >= :since AND tray_id NOT IN (
                SELECT tray_id FROM tray_observations WHERE frame_id = :frame AND tray_id IS NOT NULL
            )
            """,
            {"since": since.astimezone(chamber.zone).date().isoformat(), "frame": frame_id},
        )
        if current_experiment(chamber, tray, date.fromisoformat(frame["day"]))
    }
    for name, payload in outbox.retained_under(chamber, "plant").items():
        if name not in current and json.loads(payload)["tray"] not in away:
            outbox.clear(chamber, name)
