"""Which experiment a tray belongs to on a given day."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from chamberctl.daemon.store.chamber import Chamber

DEFAULT_EXPERIMENT = "default"
"""Holds everything from before a tray's first sowing."""


@dataclass(frozen=True)
class Sowing:
    experiment: str | None
    """None once the experiment has ended."""
    day: str | None


def sowing_of(chamber: Chamber, names: Sequence[str], day: date) -> Sowing:
    """The latest sowing up to that day of every tray, or of the tray with these names."""
    latest = chamber.row(
        f"SELECT experiment, day FROM sowings WHERE day <= ? "
        f"AND (tray IS NULL OR tray IN ({', '.join('?' * len(names))})) ORDER BY day DESC, id DESC",
        [day.isoformat(), *names],
    )
    experiment, sown_on = latest or (DEFAULT_EXPERIMENT, None)
    ended = chamber.row("SELECT 1 FROM experiments WHERE name = ? AND ended_on < ?", [experiment, str(day)])
    return Sowing(None, None) if ended else Sowing(experiment, sown_on)


def current_experiment(chamber: Chamber, tray: str | None, day: date) -> str | None:
    return sowing_of(chamber, [tray] if tray else [], day).experiment
