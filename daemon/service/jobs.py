"""What runs in the backlog's child processes. Each job imports only what it needs."""

from datetime import datetime
from pathlib import Path

from chamberctl.daemon.store.chamber import Chamber

REPORTED = "reported"
"""The fact that tells which state of the chamber the report shows."""


def adopt(folder: Path, now: datetime) -> None:
    from chamberctl.daemon.service.adopt import adopt_all

    with Chamber(folder) as chamber:
        adopt_all(chamber, now)


def analyse(folder: Path, frame_id: int) -> None:
    """Also links any analysis that a kill has left waiting."""
    from chamberctl.daemon.analyse import analyse_pending

    with Chamber(folder) as chamber:
        analyse_pending(chamber, only=[frame_id])


def report(folder: Path, state: str) -> None:
    from chamberctl.daemon.report.write import write_report

    with Chamber(folder) as chamber:
        write_report([chamber])
        with chamber.transaction():
            chamber.set_fact(REPORTED, state)
