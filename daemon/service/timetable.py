"""When photos are due. Pure: every time in and out is an aware datetime, and slots are in UTC."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from itertools import count

from chamberctl.daemon.config import Schedule
from chamberctl.daemon.store.times import start_of

DAY = timedelta(days=1)
NOON = time(12)


@dataclass(frozen=True)
class Timetable:
    schedule: Schedule
    zone: tzinfo

    @property
    def window(self) -> timedelta:
        return timedelta(minutes=self.schedule.late_minutes)

    def on(self, day: date) -> tuple[datetime, ...]:
        """A local day's slots, in order."""
        return _slots(self.schedule, self.zone, day)

    def after(self, moment: datetime) -> datetime:
        today = moment.astimezone(self.zone).date()
        return next(slot for n in count(-1) for slot in self.on(today + n * DAY) if slot > moment)

    def until(self, moment: datetime) -> Iterator[datetime]:
        """The slots up to and including this moment, latest first, without end."""
        today = moment.astimezone(self.zone).date()
        latest = None
        for n in count(-1):
            for slot in reversed(self.on(today - n * DAY)):
                if slot <= moment and (latest is None or slot < latest):
                    yield (latest := slot)

    def open_slot(self, moment: datetime) -> datetime | None:
        """The slot that a photo taken now would fill. It closes after the window, or when the next opens."""
        slot = next(self.until(moment))
        return slot if moment - slot <= self.window else None


@lru_cache(maxsize=8)
def _slots(schedule: Schedule, zone: tzinfo, day: date) -> tuple[datetime, ...]:
    """A time that the autumn change repeats is its first; one that spring skips is an hour later."""

    def at(day: date, clock: time) -> datetime:
        return datetime.combine(day, clock, zone).astimezone(UTC)

    if not schedule.every_minutes:
        return tuple(sorted({at(day, clock) for clock in schedule.at or (NOON,)}))
    if schedule.between:
        first, last = schedule.between
        start, end = at(day, first), at(day + DAY * (last < first), last)
    else:
        start = start_of(day, zone).astimezone(UTC)
        end = start_of(day + DAY, zone).astimezone(UTC) - timedelta(seconds=1)
    step = timedelta(minutes=schedule.every_minutes)
    return tuple(start + n * step for n in range(max(0, (end - start) // step) + 1))
