"""Record what people did to plants."""

from collections.abc import Sequence
from datetime import date, timedelta

from chamberctl.daemon.alerts.rules import review
from chamberctl.daemon.sheet.layout import check_experiment, last_experiment, tray_aliases, tray_cells
from chamberctl.daemon.sheet.names import cell_name, fitting_trays
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.experiments import sowing_of
from chamberctl.daemon.store.linking import relink
from chamberctl.daemon.store.times import now, start_of
from chamberctl.daemon.store.trays_seen import TraySeen, trays_seen
from chamberctl.models.errors import ChamberError

EVERY = "all"
MAX_REASON = 1000

_OF_THE_POT = "experiment = ? AND tray IN (?, ?) AND cell = ?"


def mark(
    chamber: Chamber,
    tray_name: str,
    cell_names: str,
    kind: str,
    *,
    day: date | None = None,
    reason: str | None = None,
    experiment: str | None = None,
    undo: bool = False,
) -> list[str]:
    """Mark or unmark cells (with commas between, or 'all') of a tray (or 'all'). Returns a line a tray."""
    if reason and len(reason) > MAX_REASON:
        raise ChamberError(f"The reason is longer than the limit of {MAX_REASON} characters.")
    with chamber.transaction():
        check_experiment(chamber, experiment)
        today = _today(chamber)
        if day and day > max(today, now().date()) + timedelta(days=1):
            raise ChamberError(f"{day} has not come yet. Mark an event once it has happened.")
        lines, days = [], []
        for tray, own in _trays(chamber, tray_name, day, experiment):
            cells = _cells(chamber, tray, cell_names)
            pots = [(own, *tray_aliases(tray), cell) for cell in cells]
            if undo:
                changed = [when for pot in pots for when in _remove(chamber, pot, kind, day)]
            else:
                changed = [day or _default_day(chamber, tray, pot, kind, today) for pot in pots]
                for pot, when in zip(pots, changed, strict=True):
                    _remove(chamber, pot, kind, when)
                    event = {"experiment": own, "tray": tray.name, "cell": pot[-1], "kind": kind}
                    chamber.insert("events", event | {"day": when.isoformat(), "reason": reason})
            if changed:
                what = (
                    f"no longer marked {kind}"
                    if undo
                    else f"{kind} {'from' if kind == 'excluded' else 'on'} {min(changed)}"
                )
                lines.append(f"{tray.name} {', '.join(cells)}: {what} (experiment {own}).")
                days += changed
        if not days:
            raise ChamberError(
                "There is no such mark to undo. `chamberctl export --format events` lists them."
            )
        if kind != "excluded":  # The others start the plant's growth afresh.
            relink(chamber, start_of(min(days), chamber.zone))
        review(chamber)
    return lines


def _today(chamber: Chamber) -> date:
    """For an archive, the day of its last photo."""
    today = now().astimezone(chamber.zone).date()
    last = chamber.row("SELECT day, source FROM frames ORDER BY time DESC")
    newest = date.fromisoformat(last["day"]) if last else today
    return max(today, newest) if last and last["source"] == "camera" else newest


def _trays(
    chamber: Chamber, name: str, day: date | None, experiment: str | None
) -> list[tuple[TraySeen, str]]:
    """The trays meant, each with its experiment on that day, or else the one it was last seen in."""
    found = []
    for tray in trays_seen(chamber, experiment):
        own = experiment or sowing_of(chamber, tray_aliases(tray), day or _today(chamber)).experiment
        if own := own or (None if day else last_experiment(chamber, tray)):
            sql = "SELECT 1 FROM tray_links WHERE tray_id = ? AND experiment = ?"
            found.append((tray, own, not tray.tray_sighting_id or bool(chamber.row(sql, [tray.id, own]))))
    # Labels of earlier experiments would make T05 ambiguous for ever.
    present = {tray: own for tray, own, was_in_it in found if was_in_it} or {
        tray: own for tray, own, _ in found
    }
    if not present:
        raise ChamberError("No tray was in an experiment on that day. Check --date, or give --experiment.")
    fitting = list(present) if name.lower() == EVERY else fitting_trays(name, list(present))
    if not fitting or (len(fitting) > 1 and name.lower() != EVERY):
        cause = "Several trays fit" if fitting else "No tray fits"
        raise ChamberError(f"{cause} {name!r}. Choose from: {', '.join(t.name for t in fitting or present)}.")
    return [(tray, present[tray]) for tray in fitting]


def _cells(chamber: Chamber, tray: TraySeen, text: str) -> list[str]:
    pots = [cell for cell, holds in tray_cells(chamber, tray).items() if holds != "label"]
    if text.lower() == EVERY:
        return pots
    cells = [cell_name(part) or part for part in text.strip(", ").split(",")]
    for cell in cells:
        if cell not in pots:
            raise ChamberError(
                f"{tray.name} has no pot {cell!r}. Choose from: {', '.join(pots)}, or {EVERY}."
            )
    return list(dict.fromkeys(cells))


def _default_day(chamber: Chamber, tray: TraySeen, pot: Sequence[str], kind: str, today: date) -> date:
    """Today; but to exclude a plant with no date is to exclude its whole life."""
    if kind != "excluded":
        return today
    replaced = chamber.value(f"SELECT max(day) FROM events WHERE {_OF_THE_POT} AND kind = 'replaced'", pot)
    first = chamber.value(
        "SELECT day FROM frames WHERE time = "
        "(SELECT min(time) FROM tray_links WHERE tray_id = ? AND experiment = ?)",
        [tray.id, pot[0]],
    )
    return date.fromisoformat(replaced or first) if replaced or first else today


def _remove(chamber: Chamber, pot: Sequence[str], kind: str, day: date | None) -> list[date]:
    sql = f"DELETE FROM events WHERE {_OF_THE_POT} AND kind = ? AND day = coalesce(?, day) RETURNING day"
    return [
        date.fromisoformat(row["day"]) for row in chamber.rows(sql, [*pot, kind, day and day.isoformat()])
    ]
