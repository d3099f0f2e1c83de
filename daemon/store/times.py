"""Times as the store writes them: UTC, whole seconds, so that text order is time order."""

from datetime import UTC, date, datetime, time, tzinfo


def stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def now() -> datetime:
    return datetime.now(UTC)


def start_of(day: date, zone: tzinfo) -> datetime:
    return datetime.combine(day, time.min, zone)
