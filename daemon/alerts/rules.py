"""Decide from the stored photos which alerts about plants, trays and image quality stand."""

import sqlite3
from datetime import date, datetime

from chamberctl.daemon.accession.mislabelled import mislabelled_alerts
from chamberctl.daemon.alerts.book import Alert, active_alerts, set_alerts
from chamberctl.daemon.alerts.history import Pot, daily_photos, recent_pots, shifted
from chamberctl.daemon.alerts.photos import BLURRED_SHARE, DIM_SHARE, lights_off, photo_alerts, split_by_drop
from chamberctl.daemon.alerts.plants import plant_alerts
from chamberctl.daemon.alerts.trays import emptied_alert, emptied_trays, trays_in_doubt, trays_missing
from chamberctl.daemon.sheet.waiting import match_waiting_trays
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.experiments import sowing_of

GROUP = "review"


def review(chamber: Chamber) -> None:
    """Raise and clear alerts. Time is the newest photo's, so an archive is judged as on its last day."""
    newest = chamber.row("SELECT * FROM photos WHERE state IN ('analysed', 'rejected') ORDER BY time DESC")
    if newest is None:
        return
    with chamber.transaction():
        match_waiting_trays(chamber)
        set_alerts(chamber, GROUP, _standing(chamber, newest), datetime.fromisoformat(newest["time"]))


def _standing(chamber: Chamber, newest: sqlite3.Row) -> list[Alert]:
    active = {alert.id: alert for alert in active_alerts(chamber, GROUP)}
    lit, brightness = split_by_drop(daily_photos(chamber, newest), "brightness", DIM_SHARE)
    sharp, _ = split_by_drop(lit, "sharpness", BLURRED_SHARE)
    # Someone who ends an experiment in the morning should not wait for noon's photo.
    sql = "SELECT name FROM experiments WHERE ended_on IS NULL OR ended_on > ?"
    running = {row["name"] for row in chamber.query(sql, [shifted(newest["day"], 1)])}
    pots = [pot for pot in recent_pots(chamber, sharp) if pot.experiment in running]
    sql = "SELECT experiment FROM tray_observations WHERE frame_id = ? AND tray_id IS NULL"
    unnamed = [row[0] for photo in sharp[:1] for row in chamber.query(sql, [photo["frame_id"]])]
    in_doubt = not running.isdisjoint(unnamed)
    alerts = list(lights_off(chamber, newest, brightness, active))
    if not sharp or (_all_done(pots) and not in_doubt):
        # Nothing is seen to grow, but an experiment may have begun in the dark.
        sowing = sowing_of(chamber, (), date.fromisoformat(newest["day"]))
        unseen = not sharp or (sowing.day or "") > sharp[0]["day"]
        return alerts if unseen and sowing.experiment in running else []
    had_card = "card_lost" in active or any("no_card" not in photo["flags"].split() for photo in sharp)
    alerts += photo_alerts(lit, sharp, had_card)
    emptied = emptied_trays(chamber, sharp, pots)
    if emptied:
        alerts.append(emptied_alert(emptied, pots))
    if in_doubt:
        alerts += trays_in_doubt(chamber, sharp)
    # A tray in doubt, or a new one with nothing in it, may be the one that seems to be missing.
    missing = trays_missing(chamber, sharp[0], pots)
    alerts += [alert for alert in missing if alert.id in active or not (in_doubt or emptied)]
    pots = [pot for pot in pots if pot.tray_id not in emptied]
    alerts += mislabelled_alerts(chamber, pots)
    found, unjudged = plant_alerts(pots, active)
    # These keep their first wording: new figures every day would publish each of them again.
    kept = unjudged.union(alert.id for alert in found).intersection(active)
    return [
        *alerts,
        *(alert for alert in found if alert.id not in kept),
        *map(active.__getitem__, sorted(kept)),
    ]


def _all_done(pots: list[Pot]) -> bool:
    """No pot is in an experiment, or the last plant has been harvested. Bare soil alone may be just sown."""
    harvested = not pots or any(pot.finished for pot in pots)
    return harvested and not any(pot.in_use for pot in pots)
