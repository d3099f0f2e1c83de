"""Compare what the camera took and the subscriber heard with what the chamber folder holds."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Sequence

from chamberctl.daemon.publish.link import Message
from chamberctl.daemon.store.chamber import Chamber


def audit(
    chamber: Chamber,
    exposed: Collection[str],
    heard: Sequence[Message],
    slots: Collection[str],
    excused: Collection[str],
) -> tuple[dict[str, int], dict[str, int]]:
    """The totals, and the counts that must be 0. Only the `excused` slots may have been missed."""
    files = Counter(
        hashlib.sha256(path.read_bytes()).hexdigest()
        for path in (chamber.folder / "originals").rglob("*")
        if path.is_file()
    )
    states = dict(chamber.connection.execute("SELECT time, state FROM slots"))
    rows = Counter(
        f"{sha256[:16]}/{tray}/{cell}"
        for sha256, tray, cell in chamber.query("SELECT sha256, tray, cell FROM observations")
    )
    plants = [json.loads(m.payload) for m in heard if "/plant/" in m.topic and m.payload]
    times = list({plant["id"]: plant["time"] for plant in plants}.values())
    totals = {
        "files exposed": len(exposed),
        "frames": chamber.value("SELECT count(*) FROM frames"),
        **{f"slots {state}": count for state, count in Counter(states.values()).items()},
        "rows": len(rows),
        "rows delivered again": len(plants) - len(times),
    }
    faults = {
        "files lost": len(set(exposed) - files.keys()),
        "files stored twice": files.total() - len(files),
        "frames without their file": sum(
            s not in files for (s,) in chamber.query("SELECT sha256 FROM frames")
        ),
        "slots unaccounted for": len(states.keys() ^ set(slots)),
        "slots missed without cause": sum(s == "missed" and t not in excused for t, s in states.items()),
        "slots without rows": chamber.value(
            "SELECT count(*) FROM slots WHERE state != 'missed' "
            "AND frame_id NOT IN (SELECT frame_id FROM observations)"
        ),
        "days measured twice": chamber.value(
            "SELECT count(*) - count(DISTINCT day) FROM analyses a JOIN frames f ON f.id = a.frame_id"
        ),
        "rows stored twice": rows.total() - len(rows),
        "rows not delivered": len(rows.keys() - {plant["id"] for plant in plants}),
        "rows out of order": sum(time != due for time, due in zip(times, sorted(times), strict=True)),
        "integrity errors": (chamber.value("PRAGMA integrity_check") != "ok")
        + len(chamber.rows("PRAGMA foreign_key_check")),
    }
    return totals, faults
