"""The photo that stands for a day: of those taken with the lights on, the one nearest local noon."""

import sqlite3
from datetime import date, datetime, time

from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.times import stamp

LIT_SHARE = 0.5
"""A photo under this share of the usual brightness shows night or twilight, not the growth lights."""

_BEST_FIRST = f"""
    SELECT *, abs(strftime('%s', time) - strftime('%s', :noon)) AS from_noon_s FROM photos
    WHERE day = :day AND brightness >= {LIT_SHARE} * (SELECT max(brightness) FROM photos WHERE day = :day)
    ORDER BY from_noon_s, time, sha256
"""


def noon(chamber: Chamber, day: str) -> str:
    return stamp(datetime.combine(date.fromisoformat(day), time(12), chamber.zone))


def lit_photos(chamber: Chamber, day: str) -> list[sqlite3.Row]:
    """The day's analysed rows of the `photos` view, nearest noon first, with `from_noon_s`."""
    return chamber.rows(_BEST_FIRST, {"day": day, "noon": noon(chamber, day)})


def daily_photo(chamber: Chamber, day: str) -> sqlite3.Row | None:
    """The first of `lit_photos`."""
    return chamber.row(f"{_BEST_FIRST} LIMIT 1", {"day": day, "noon": noon(chamber, day)})
