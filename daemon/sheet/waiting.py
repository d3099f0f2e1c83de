"""A sheet may name a tray T05 before the camera has read the label CH36L-T05. Join the two once it has."""

from chamberctl.daemon.sheet.names import fitting_trays
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.trays_seen import trays_seen, unlabelled_name


def match_waiting_trays(chamber: Chamber) -> None:
    """Give a tray with no rows in the sheet those of the one waiting name that fits it and no other tray."""
    trays = [tray for tray in trays_seen(chamber) if tray.experiment]
    for experiment in {tray.experiment for tray in trays}:
        own = [tray for tray in trays if tray.experiment == experiment]
        sql = "SELECT 1 FROM sheet WHERE experiment = ? AND tray IN (?, ?)"
        unlisted = [t for t in own if not chamber.row(sql, [experiment, t.name, unlabelled_name(t.id)])]
        if not unlisted:
            continue
        names = chamber.rows("SELECT DISTINCT tray FROM sheet WHERE experiment = ?", [experiment])
        fits = {name: fitting_trays(name, own) for (name,) in names}
        for tray in unlisted:
            waiting = [name for name, fitting in fits.items() if fitting == [tray]]
            if len(waiting) == 1:
                chamber.connection.execute(
                    "UPDATE sheet SET tray = ? WHERE experiment = ? AND tray = ?",
                    [tray.name, experiment, waiting[0]],
                )
