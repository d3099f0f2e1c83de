"""run, capture, status, doctor and backup."""

import json
from pathlib import Path
from typing import Annotated

import typer

from chamberctl.daemon.cli import values
from chamberctl.daemon.cli.common import chamber_folder, open_chamber
from chamberctl.daemon.cli.photos import Json


def run(context: typer.Context) -> None:
    """The service: photograph on schedule, measure, store and publish, until stopped.

    \b
    Example:
        chamberctl -C /var/lib/chamberctl/gc35r run
    """
    from chamberctl.daemon.service.journal import log_to_stderr
    from chamberctl.daemon.service.loop import Service

    log_to_stderr()
    Service.serve(chamber_folder(context))


def capture(
    context: typer.Context,
    test: Annotated[
        bool, typer.Option("--test", help="Store nothing; report focus, exposure, framing and labels.")
    ] = False,
    tray: Annotated[
        str | None, typer.Option(metavar="ROWSxCOLUMNS", help="With --test, before the first calibration.")
    ] = None,
) -> None:
    """Do the daily job once, now, publishing included. It fills no slot of the schedule.

    \b
    Examples:
        chamberctl capture
        chamberctl capture --test --tray 5x4
    """
    if tray and not test:
        raise typer.BadParameter("--tray goes with --test. Otherwise the calibration gives the trays.")
    if test:
        shape = values.grid(tray) if tray else None
        from chamberctl.daemon.camera.mounting import mounting_report

        print("\n".join(mounting_report(chamber_folder(context), shape)))
        return
    from chamberctl.daemon.service.once import capture_once
    from chamberctl.daemon.service.opening import open_for_photos

    with open_for_photos(chamber_folder(context)) as chamber:
        print(capture_once(chamber))


def status(context: typer.Context, as_json: Json = False) -> None:
    """Show the last and next photo, alerts, and photos that were missed or gave no measurements.

    \b
    Example:
        chamberctl status
    """
    from chamberctl.daemon.service.status import full_status, status_lines
    from chamberctl.daemon.store.times import now

    with open_chamber(context) as chamber:
        state = full_status(chamber, now())
        print(json.dumps(state) if as_json else "\n".join(status_lines(chamber, state)))


def doctor(context: typer.Context) -> None:
    """Check settings, store, camera, clock, disk, calibration, models and broker. Exits with 1 on a fault.

    \b
    Example:
        chamberctl doctor
    """
    from chamberctl.daemon.service.doctor import examine

    failed = False
    for name, finding in examine(chamber_folder(context)):
        print(f"{finding.level:<5} {name:<12} {finding.text}", flush=True)
        failed |= finding.level == "FAIL"
    raise typer.Exit(int(failed))


def backup(
    context: typer.Context,
    target: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or an earlier backup.")],
) -> None:
    """Copy the chamber folder consistently, even while the service runs. Again, it copies only what is new.

    \b
    Example:
        chamberctl backup /mnt/archive/gc35r
    """
    from chamberctl.daemon.service.backup import back_up

    with open_chamber(context) as chamber:
        print(f"Copied the database and {back_up(chamber, target)} files to {target}")
