"""A sheet to fill in or correct: every pot seen, with what is already known of it."""

import sys
from pathlib import Path

from chamberctl.daemon.export.cells import csv_bytes
from chamberctl.daemon.export.output import output_file
from chamberctl.daemon.export.workbook import write_sheets
from chamberctl.daemon.sheet.importing import stored_pots
from chamberctl.daemon.sheet.layout import check_experiment, newest_experiment, tray_aliases, tray_cells
from chamberctl.daemon.sheet.placing import Place
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.trays_seen import trays_seen
from chamberctl.models.errors import ChamberError

COLUMNS = ("tray", "cell", "accession", "treatment", "sown_on")


def write_template(chamber: Chamber, output: Path | None, experiment: str | None = None) -> None:
    pots = _pots(chamber, experiment)
    header = list(dict.fromkeys([*COLUMNS, *(name for pot in pots for name in pot)]))
    rows = [[pot.get(name) for name in header] for pot in pots]
    if output is None:
        sys.stdout.buffer.write(csv_bytes([header, *rows]))
        return
    if output.is_file():
        raise ChamberError(f"{output} already exists, and may have been filled in. Name a new file.")
    with output_file(output, [chamber]) as path, path.open("wb") as file:
        if output.suffix.lower() == ".xlsx":
            write_sheets(file, {"plants": (header, rows)})
        else:
            # Without the byte order mark, Excel reads UTF-8 as its own code page.
            file.write("\ufeff".encode() + csv_bytes([header, *rows]))


def _pots(chamber: Chamber, experiment: str | None) -> list[dict[str, str]]:
    check_experiment(chamber, experiment)
    trays = trays_seen(chamber, experiment)
    if not trays:
        raise ChamberError(
            "No tray has been seen yet. Run `chamberctl calibrate` or `chamberctl capture` first."
        )
    sql = "SELECT time FROM tray_links WHERE tray_sighting_id = ?"
    last_seen = {tray: chamber.value(sql, [tray.tray_sighting_id]) for tray in trays}
    newest = max(time or "" for time in last_seen.values())
    pots = []
    for tray in trays:
        current = experiment or newest_experiment(chamber, tray_aliases(tray))
        if last_seen[tray] in (None, newest) or (current and tray.experiment == current):
            known = stored_pots(chamber, Place(current, tray.name, tray)) if current else {}
            pots += [
                {"tray": tray.name, "cell": cell, **known.get(cell, {})}
                for cell, holds in tray_cells(chamber, tray).items()
                if cell in known or holds not in ("label", "card")
            ]
    return pots
