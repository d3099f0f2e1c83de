"""A tray's cells, and the experiment that a sheet's rows for it belong to."""

import json
from datetime import date

from chamberctl.daemon.sheet.names import cell_order
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.experiments import sowing_of
from chamberctl.daemon.store.trays_seen import TraySeen, unlabelled_name
from chamberctl.models.errors import ChamberError


def tray_cells(chamber: Chamber, tray: TraySeen) -> dict[str, str]:
    """What each cell held when the tray was last seen, in the order A1, A2, ..."""
    if tray.tray_sighting_id is None:
        holds = json.loads(chamber.value("SELECT holds FROM calibration_trays WHERE tray_id = ?", [tray.id]))
    else:
        sql = "SELECT cell, holds FROM links l JOIN measurements ON id = measurement_id"
        holds = dict(
            chamber.connection.execute(f"{sql} WHERE l.tray_sighting_id = ?", [tray.tray_sighting_id])
        )
    return {cell: holds[cell] for cell in sorted(holds, key=cell_order)}


def tray_aliases(tray: TraySeen) -> tuple[str, str]:
    return tray.name, unlabelled_name(tray.id)


def newest_experiment(chamber: Chamber, names: tuple[str, ...]) -> str | None:
    """The tray's latest sowing, even one that starts tomorrow; None once that has ended."""
    return sowing_of(chamber, names, date.max).experiment


def last_experiment(chamber: Chamber, tray: TraySeen) -> str | None:
    """The latest one in which the tray was photographed."""
    sql = "SELECT experiment FROM tray_links WHERE tray_id = ? AND experiment IS NOT NULL ORDER BY time DESC"
    experiment: str | None = chamber.value(sql, [tray.id])
    return experiment


def check_experiment(chamber: Chamber, experiment: str | None) -> None:
    known = [row["name"] for row in chamber.query("SELECT name FROM experiments ORDER BY name")]
    if experiment is not None and experiment not in known:
        raise ChamberError(
            f"There is no experiment {experiment!r}. Choose from {', '.join(known)}, or begin it with "
            "`chamberctl experiment start`."
        )
