"""The daily job once, now. It takes turns with a service on the same folder."""

import logging
import sqlite3
from contextlib import suppress

from chamberctl.daemon.alerts.book import active_alerts, queue_alerts, set_alerts
from chamberctl.daemon.camera.photographer import in_turn
from chamberctl.daemon.camera.reports import Shot
from chamberctl.daemon.camera.spool import INCOMING, Sitting, sittings
from chamberctl.daemon.children import POLL_S, Runtime
from chamberctl.daemon.publish.discovery import queue_discovery
from chamberctl.daemon.publish.outbox import backlog
from chamberctl.daemon.publish.publisher import publish_once
from chamberctl.daemon.service import ledger
from chamberctl.daemon.service.backlog import Backlog
from chamberctl.daemon.service.disk import disk_alerts, reference_photo
from chamberctl.daemon.service.locks import is_held
from chamberctl.daemon.service.notifier import Notifier
from chamberctl.daemon.service.shutter import camera_alerts
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.times import now
from chamberctl.models.errors import ChamberError

log = logging.getLogger(__name__)


def capture_once(chamber: Chamber) -> str:
    """Returns a line on what was measured. A broker that is down is no failure: its messages wait."""
    if now() < ledger.EARLIEST:
        raise ChamberError(ledger.clock_alerts(chamber, now())[0].text)
    try:
        shot = _photograph(chamber)
    except ChamberError:
        _finish(chamber)  # Damaged takes are kept too.
        raise
    obstacles = _finish(chamber)
    frame = chamber.row("SELECT * FROM frames WHERE sha256 = ?", [shot.sha256])
    if frame is None:
        raise ChamberError(
            f"The photo is safe in {chamber.folder / INCOMING}, but not yet stored. {obstacles}"
        )
    path = chamber.folder / frame["path"]
    if frame["state"] != "analysed":
        why = frame["reason"] or obstacles or "Run `chamberctl calibrate --tray 5x4`, then `reprocess`."
        raise ChamberError(f"The photo is kept as {path}, but has no measurements. {why}")
    plants = chamber.value(
        "SELECT count(*) FROM observations WHERE frame_id = ? AND holds = 'plant'", [frame["id"]]
    )
    return f"Measured {plants} plants in {path}"


def _photograph(chamber: Chamber) -> Shot:
    with in_turn(chamber.folder, chamber.config.camera) as photographer:
        # With the camera lock in hand, an open sitting without a slot is a `capture` that was killed.
        for left in sittings(chamber.folder):
            if left.is_open and not left.slot:
                left.close()
        sitting = Sitting.by_hand(chamber.folder, now())
        try:
            shot = photographer.photograph(sitting, reference_photo(chamber, now()))
        finally:
            sitting.close()
    with suppress(sqlite3.OperationalError):  # Storing the photo will meet the same trouble, and report it.
        for group, alerts in camera_alerts(shot.camera).items():
            set_alerts(chamber, group, alerts, now())
    return shot


def _finish(chamber: Chamber) -> str:
    """Store, analyse and publish whatever waits. Returns what stood in the way."""
    runtime = Runtime()
    work = Backlog(chamber, runtime, leftovers=False)
    try:
        while work.step(POLL_S):
            pass
    finally:
        work.stop()
    if work.obstacles:
        return min(work.obstacles.values())
    alone = not is_held(chamber.folder, "service")
    if alone:
        set_alerts(chamber, "disk", disk_alerts(chamber, now()), now())
        set_alerts(chamber, "analysis", work.alerts(), now())
    if chamber.config.mqtt.host:
        _publish(chamber, alone)
    if alone:
        notifier = Notifier(chamber)
        while notifier.step(now()):
            runtime.pause(POLL_S)
        notifier.forget_sent()
    return ""


def _publish(chamber: Chamber, alone: bool) -> None:
    with chamber.transaction():
        queue_alerts(chamber)
        queue_discovery(chamber)
    troubles = publish_once(chamber, now())
    if alone and troubles is not None:
        set_alerts(chamber, "broker", troubles, now())
        if not troubles and backlog(chamber):
            publish_once(chamber, now())  # That the broker's alert has cleared.
    if waiting := backlog(chamber):
        why = " ".join(alert.text for alert in troubles or active_alerts(chamber, "broker"))
        log.warning("%d messages wait in the outbox. %s", waiting, why)
