"""How the chamber is doing, for `status` and the status topic. Reads only, and imports nothing heavy."""

import shutil
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from typing import Any

from chamberctl.daemon.alerts.book import active_alerts
from chamberctl.daemon.camera.spool import sittings
from chamberctl.daemon.publish.outbox import backlog
from chamberctl.daemon.service.ledger import local_text
from chamberctl.daemon.service.locks import is_held
from chamberctl.daemon.service.timetable import Timetable
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.times import stamp

SHOWN = 10
"""Of the unusable photos and missed slots, the text shows the latest; the JSON has all."""


def summary(chamber: Chamber, now: datetime) -> dict[str, Any]:
    latest = chamber.row(
        """
        SELECT f.time, a.delta_e_after, (
            SELECT count(*) FROM tray_sightings s JOIN measurements m ON m.tray_sighting_id = s.id
            WHERE s.analysis_id = a.id AND m.holds = 'plant'
        )
        FROM frames f JOIN analyses a ON a.id = f.analysis_id ORDER BY f.time DESC LIMIT 1
        """
    )
    measured, delta_e, plants = latest or (None, None, None)
    return {
        "chamber": chamber.name,
        "last_capture": chamber.value("SELECT max(time) FROM frames"),
        "next_capture": stamp(Timetable(chamber.config.schedule, chamber.zone).after(now)),
        "last_measured": measured,
        "plants": plants,
        "delta_e": None if delta_e is None else round(delta_e, 2),
        "disk_free_gb": round(shutil.disk_usage(chamber.folder).free / 1e9, 1),
        "backlog": backlog(chamber),
        "photos_waiting": chamber.value("SELECT count(*) FROM frames WHERE state = 'pending'")
        + sum(bool(sitting.takes()) for sitting in sittings(chamber.folder)),
        "alerts": chamber.value("SELECT count(*) FROM alerts"),
    }


def full_status(chamber: Chamber, now: datetime) -> dict[str, Any]:
    def records(sql: str) -> list[dict[str, Any]]:
        return [dict(row) for row in chamber.query(sql)]

    return summary(chamber, now) | {
        "service_running": is_held(chamber.folder, "service"),
        "calibration": chamber.value("SELECT max(version) FROM calibrations"),
        "photos": dict.fromkeys(("analysed", "pending", "rejected", "failed"), 0)
        | dict(chamber.connection.execute("SELECT state, count(*) FROM frames GROUP BY state")),
        "alerts": [asdict(alert) for alert in active_alerts(chamber)],
        "unusable_photos": records(
            "SELECT time, state, reason, path FROM frames WHERE state IN ('rejected', 'failed') ORDER BY time"
        ),
        "missed_slots": records("SELECT time, reason FROM slots WHERE state = 'missed' ORDER BY time"),
    }


def status_lines(chamber: Chamber, status: dict[str, Any]) -> Iterator[str]:
    def when(time: str | None) -> str:
        return local_text(chamber, time) if time else "none yet"

    running, host = status["service_running"], chamber.config.mqtt.host
    counts = [f"{count} {state}" for state, count in status["photos"].items() if count and state != "pending"]
    if status["photos_waiting"]:
        counts.append(f"{status['photos_waiting']} waiting")
    seen = f"{status['plants']} on {when(status['last_measured'])}" if status["last_measured"] else "none yet"
    table = {
        "Chamber": status["chamber"],
        "Service": "running" if running else "not running",
        "Calibration": status["calibration"] or "none: run `chamberctl calibrate --tray 5x4`",
        "Last photo": when(status["last_capture"]),
        "Next photo": when(status["next_capture"]) + ("" if running else ", if the service is started"),
        "Photos": ", ".join(counts) or "none yet",
        "Plants": seen,
        "Colour error": "not measured" if status["delta_e"] is None else f"{status['delta_e']:.1f} (delta E)",
        "Free disk": f"{status['disk_free_gb']} GB",
        "Broker": f"{host}, {status['backlog']} messages waiting" if host else "none",
        "Alerts": len(status["alerts"]) or "none",
    }
    for heading, value in table.items():
        yield f"{heading:<14}{value}"
    for alert in status["alerts"]:
        yield f"  {when(alert['since'])}  {alert['message']} {alert['remedy']}"
    for heading, key in (("Unusable photos", "unusable_photos"), ("Missed photos", "missed_slots")):
        if items := status[key]:
            yield f"{heading}: {len(items)}" + (f" (the last {SHOWN}; --json has all)" * (len(items) > SHOWN))
        for item in items[-SHOWN:]:
            yield f"  {when(item['time'])}  {item['reason']}  {item.get('path', '')}".rstrip()
