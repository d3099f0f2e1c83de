"""Account for every slot. What is due follows from the store and the clock, never from a timer's memory."""

from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile

from chamberctl.daemon.alerts.book import Alert, active_alerts
from chamberctl.daemon.camera.spool import sittings
from chamberctl.daemon.service.timetable import Timetable
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.times import stamp

EARLIEST = datetime(2026, 1, 1, tzinfo=UTC)
"""Before this program was written: a clock that shows less has not been set."""
CLOCK_SLACK = timedelta(minutes=5)
"""Time servers correct clocks by less than this all the time."""
MAX_MISSED = 20_000
"""Slots recorded for one gap: 54 years of noons, or 20 weeks of a photo every ten minutes."""
MISSED_ALERT_LASTS = timedelta(days=1)
"""At least this long, so that a person who looks daily sees it."""

_CURSOR, _TIMETABLE = "slots_checked_until", "slots_timetable"


def due_slot(chamber: Chamber, timetable: Timetable, now: datetime) -> datetime | None:
    """The slot to take now, if any. Only reads, so a locked database cannot delay a photo."""
    slot = timetable.open_slot(now) if now >= EARLIEST else None
    # In this order, because the worker records a sitting before it removes it.
    if slot is None or any(s.slot == slot and not s.is_open for s in sittings(chamber.folder)):
        return None
    done = chamber.value("SELECT 1 FROM slots WHERE time = ? AND state != 'missed'", [stamp(slot)])
    return None if done else slot


def record_missed(chamber: Chamber, timetable: Timetable, now: datetime) -> None:
    """Record the slots that have closed empty. Counting starts afresh when the schedule changes."""
    if now < EARLIEST:
        return
    closed = timetable.until(now)
    if timetable.open_slot(now):
        next(closed)
    latest = next(closed)
    schedule = timetable.schedule
    signature = repr((schedule.at, schedule.every_minutes, schedule.between, str(timetable.zone)))
    cursor = chamber.fact(_CURSOR) if chamber.fact(_TIMETABLE) == signature else None
    if cursor == stamp(latest):
        return
    waiting = {sitting.slot for sitting in sittings(chamber.folder) if sitting.takes()}
    unchecked = takewhile(lambda slot: stamp(slot) > (cursor or stamp(latest)), timetable.until(latest))
    faults = [alert.message for group in ("camera", "clock") for alert in active_alerts(chamber, group)]
    reason = next(iter(faults), "The service was not running, or the clock jumped.")
    with chamber.transaction():
        execute = chamber.connection.execute
        # A clock that was ahead has been put right, so those slots are still to come.
        execute("DELETE FROM slots WHERE time > ? AND state = 'missed'", [stamp(now)])
        for slot in sorted(set(islice(unchecked, MAX_MISSED)) - waiting):
            execute(
                "INSERT OR IGNORE INTO slots (time, state, reason, recorded_at) VALUES (?, 'missed', ?, ?)",
                [stamp(slot), reason, stamp(now)],
            )
        execute("REPLACE INTO facts VALUES (?, ?), (?, ?)", [_CURSOR, stamp(latest), _TIMETABLE, signature])


def slot_alerts(chamber: Chamber, now: datetime) -> list[Alert]:
    return _missed_alerts(chamber, now) + _useless_alerts(chamber)


def _useless_alerts(chamber: Chamber) -> list[Alert]:
    """The last photo was a repeat or of the wrong size. Darkness has an alert of its own."""
    last = chamber.row(
        """
        SELECT s.time, coalesce(s.reason, iif(f.state = 'rejected', f.reason, NULL)) AS reason
        FROM slots s JOIN frames f ON f.id = s.frame_id WHERE s.state != 'missed' ORDER BY s.id DESC LIMIT 1
        """
    )
    if not last or not last["reason"] or "black" in last["reason"]:
        return []
    message = f"The photo of {local_text(chamber, last['time'])} gave no new measurements. {last['reason']}"
    return [
        Alert("useless-photo", "useless_photo", message, "Check the camera with `chamberctl capture --test`.")
    ]


def _missed_alerts(chamber: Chamber, now: datetime) -> list[Alert]:
    """One alert, until a photo has been taken again and a day has passed."""
    missed = chamber.rows(
        """
        SELECT time, reason FROM slots
        WHERE state = 'missed' AND (
            recorded_at BETWEEN ? AND ?
            OR id > (SELECT coalesce(max(id), 0) FROM slots WHERE state != 'missed')
        )
        ORDER BY time
        """,
        [stamp(now - MISSED_ALERT_LASTS), stamp(now)],
    )
    if not missed:
        return []
    last = local_text(chamber, missed[-1]["time"])
    which = f"The photo of {last} was" if len(missed) == 1 else f"{len(missed)} photos up to {last} were"
    remedy = "Run `chamberctl doctor`; `chamberctl capture` takes a photo now."
    return [Alert("missed", "missed_photo", f"{which} missed. {missed[-1]['reason']}", remedy)]


def clock_alerts(chamber: Chamber, now: datetime) -> list[Alert]:
    last = chamber.value("SELECT time FROM slots WHERE state != 'missed' ORDER BY id DESC LIMIT 1")
    if now < EARLIEST:
        message = f"The computer's clock says it is {now.year}, so no photos are taken."
    elif last and last > stamp(now + CLOCK_SLACK):
        message = f"The computer's clock is behind the last photo, of {local_text(chamber, last)}."
    else:
        return []
    return [Alert("clock", "clock", message, "Set the clock: `sudo timedatectl set-ntp true`.")]


def local_text(chamber: Chamber, time: str) -> str:
    return f"{datetime.fromisoformat(time).astimezone(chamber.zone):%Y-%m-%d %H:%M %Z}"
