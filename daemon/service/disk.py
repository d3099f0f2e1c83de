"""Warn of a full disk while there is time to act."""

import shutil
from datetime import datetime, timedelta
from pathlib import Path

from chamberctl.daemon.alerts.book import Alert, active_alerts
from chamberctl.daemon.service.timetable import Timetable
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.times import stamp

WARNING_DAYS = 14
"""Longer than most holidays."""
FLOOR_BYTES = 10**9
"""Other programs fill disks too."""
OVERHEAD = 1.3
"""Previews, masks and rows, on top of each original."""
RECOVERY = 1.2
"""The alert clears only with this much more room, so that it does not come and go."""


def reference_photo(chamber: Chamber, now: datetime) -> Path | None:
    """The analysed photo nearest to this time yesterday, when the lights were as they should be now."""
    path = chamber.value(
        """
        SELECT path FROM frames WHERE state = 'analysed'
        ORDER BY abs(julianday(time) - julianday(?)) LIMIT 1
        """,
        [stamp(now - timedelta(days=1))],
    )
    return chamber.folder / path if path else None


def photo_bytes(photo: Path | None) -> int:
    """With its RAW file."""
    return sum(file.stat().st_size for file in photo.parent.glob(f"{photo.stem}.*")) if photo else 0


def disk_alerts(chamber: Chamber, now: datetime) -> list[Alert]:
    free = shutil.disk_usage(chamber.folder).free
    slots = len(Timetable(chamber.config.schedule, chamber.zone).on(now.date()))
    daily = OVERHEAD * slots * photo_bytes(reference_photo(chamber, now))
    needed = max(FLOOR_BYTES, WARNING_DAYS * daily) * (RECOVERY if active_alerts(chamber, "disk") else 1)
    if free >= needed:
        return []
    lasts = f", enough for about {free // daily:.0f} days of photos" if free < WARNING_DAYS * daily else ""
    message = f"The disk has {free / 1e9:.1f} GB free{lasts}."
    return [
        Alert("disk", "low_disk", message, "Free some space, or move the chamber folder to a larger disk.")
    ]
