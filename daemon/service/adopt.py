"""Move finished sittings from incoming/ into the store. Safe to kill at any point and to run again."""

import hashlib
import logging
import shutil
from datetime import datetime, timedelta
from pathlib import Path

from chamberctl.daemon.camera.quality import Grade, Verdict, best, judge
from chamberctl.daemon.camera.spool import Sitting, sittings
from chamberctl.daemon.service.disk import reference_photo
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.files import write_durably
from chamberctl.daemon.store.originals import keep_photo, mark_unusable
from chamberctl.daemon.store.times import stamp

log = logging.getLogger(__name__)

ON_TIME = timedelta(minutes=2)
"""Room for a retake or a USB reset. Leaves hardly move in this time."""


def adopt_all(chamber: Chamber, now: datetime) -> None:
    for sitting in sittings(chamber.folder):
        if sitting.is_open:
            continue
        if takes := sitting.takes():
            reference = reference_photo(chamber, takes[0].time)
            verdicts = [judge(take, reference) for take in takes]
            with chamber.transaction():
                _adopt(chamber, sitting, verdicts, now)
        shutil.rmtree(sitting.path)


def _adopt(chamber: Chamber, sitting: Sitting, verdicts: list[Verdict], now: datetime) -> None:
    """The best take waits for analysis. The others are kept too, as rejected frames."""
    chosen, slot = best(verdicts), sitting.slot
    late = slot is not None and chosen.take.time - slot > ON_TIME
    flags = {
        "late": late,
        "poor_photo": chosen.grade == Grade.POOR,
        "settings_differ": sitting.settings_differ,
    }
    frame_id, new = _keep(chamber, chosen, " ".join(flag for flag, raised in flags.items() if raised))
    for other in verdicts:
        if other is not chosen:
            other_id, other_new = _keep(chamber, other, "")
            if other_new:
                mark_unusable(chamber, other_id, "rejected", f"retaken: {other.doubt or 'interrupted'}")
    state, reason = "late" if late else "taken", None
    if chosen.grade == Grade.BROKEN:
        state, reason = "missed", f"The photo is {chosen.doubt}."
        mark_unusable(chamber, frame_id, "rejected", reason)
    elif not new:
        reason = "The photo is identical to one already stored."
        log.warning("%s It was not stored again.", reason)
    if slot:
        chamber.connection.execute("DELETE FROM slots WHERE time = ? AND state = 'missed'", [stamp(slot)])
        chamber.connection.execute(
            "INSERT OR IGNORE INTO slots (time, state, frame_id, reason, recorded_at) VALUES (?, ?, ?, ?, ?)",
            [stamp(slot), state, frame_id, reason, stamp(now)],
        )


def _keep(chamber: Chamber, verdict: Verdict, flags: str) -> tuple[int, bool]:
    take = verdict.take
    frame_id, new = keep_photo(
        chamber, take.photo.read_bytes(), take.time, "camera", take.photo.suffix, flags
    )
    original: Path = chamber.folder / chamber.value("SELECT path FROM frames WHERE id = ?", [frame_id])
    for companion in take.companions:
        data = companion.read_bytes()
        path = original.with_suffix(companion.suffix)
        if path.exists() and path.read_bytes() != data:
            path = original.with_suffix(f".{hashlib.sha256(data).hexdigest()[:12]}{companion.suffix}")
        write_durably(path, data)
    # Originals are only written under the write lock, so these are what a kill has left.
    for partial in original.parent.glob(".*.partial.*"):
        partial.unlink()
    return frame_id, new
