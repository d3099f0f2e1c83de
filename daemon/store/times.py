"""Times as the store writes them: UTC, whole seconds, so that text order is time order."""

from datetime import UTC, date, datetime, time, tzinfo


def stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def now() -> datetime:
    return datetime.now(UTC)


def start_of(day: date, zone: tzinfo) -> datetime:
    return datetime.combine(day, time.min, zone)


def localised(moment: datetime, zone: tzinfo) -> datetime:
    """A time that states no offset is the chamber's local time."""
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)
