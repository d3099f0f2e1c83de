"""Every marked event, those after the last photo too."""

from chamberctl.daemon.export.table import Table

EVENT_COLUMNS = ("plant", "experiment", "tray", "cell", "day", "event", "reason", "camera")

_EVENTS = """
    WITH named AS (
        SELECT e.id, experiment, coalesce(t.first_label, e.tray) AS tray, cell, day, kind, reason
        FROM events e LEFT JOIN trays t ON e.tray = 'tray-' || t.id
        WHERE experiment = coalesce(?, experiment)
    )
    SELECT *, sum(kind = 'replaced') OVER (PARTITION BY experiment, tray, cell ORDER BY day) AS replacements
    FROM named ORDER BY day, experiment, tray, cell, id
"""


def event_rows(table: Table) -> list[tuple[str | None, ...]]:
    """Rows of `EVENT_COLUMNS`."""
    rows: list[tuple[str | None, ...]] = []
    for chamber in table.chambers:
        for event in chamber.query(_EVENTS, [table.selection.experiment]):
            pot = event["experiment"], event["tray"], event["cell"]
            plant = "/".join(pot) + (f".{event['replacements'] + 1}" if event["replacements"] else "")
            what = event["day"], event["kind"], event["reason"]
            if event["day"] <= table.selection.days[1]:
                rows.append((table.plant_id(chamber, event["tray"], plant), *pot, *what, chamber.name))
    return rows
