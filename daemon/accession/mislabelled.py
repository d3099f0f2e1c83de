"""Plants that the model, confidently and for days, takes for something other than the sheet says."""

import json
import shlex
from collections.abc import Iterable
from datetime import date

from chamberctl.daemon.accession.installed import accession_folder
from chamberctl.daemon.accession.predict import day_before, sequence_model
from chamberctl.daemon.alerts.book import Alert
from chamberctl.daemon.alerts.history import Pot
from chamberctl.daemon.alerts.plants import alert_id
from chamberctl.daemon.store.chamber import Chamber

KIND = "possibly_mislabelled"
LASTING_DAYS = 3
CONFIDENT = 0.97
"""Among a chamber's 150 plants a calibrated 0.9 would be wrong about several. A model calibrated on a few
dozen plants never claims 0.99."""


def mislabelled_alerts(chamber: Chamber, pots: Iterable[Pot]) -> list[Alert]:
    """One for each such pot in use. The wording holds no figures, so it stays the same from day to day."""
    folder = accession_folder(chamber)
    if folder is None:
        return []
    manifest = sequence_model(folder).manifest
    alerts = []
    for pot in pots:
        verdict = _lasting_verdict(chamber, pot, manifest.target) if pot.in_use else None
        if verdict and verdict[0] in manifest.classes:
            listed, seen = verdict
            message = f"{pot.tray} {pot.cell} is listed as {listed}, but looks and grows like {seen}."
            command = f"chamberctl plants mark {shlex.quote(pot.tray)} {pot.cell} excluded"
            remedy = f"Check its label. Import a corrected sheet, or end this alert with `{command}`."
            alerts.append(Alert(alert_id(KIND, pot.tray, pot.cell), KIND, message, remedy))
    return alerts


def _lasting_verdict(chamber: Chamber, pot: Pot, target: str) -> tuple[str | None, str] | None:
    """What the sheet says and what the model says instead, if it has said so on each of its last days."""
    day, verdicts = date.max.isoformat(), set()
    for _ in range(LASTING_DAYS):
        step = day_before(chamber, pot.tray_id, pot.cell, day)
        if step is None or step["day"] < pot.last_marked("replaced"):
            return None
        ((experiment, accession, extra, seen, probabilities),) = chamber.rows(
            "SELECT experiment, accession, extra, predicted_accession, probabilities FROM observations "
            "WHERE measurement_id = ?",
            [step["measurement_id"]],
        )
        listed = accession if target == "accession" else json.loads(extra or "{}").get(target)
        if (
            experiment != pot.experiment
            or seen in (None, listed)
            or json.loads(probabilities)[seen] < CONFIDENT
        ):
            return None
        day = step["day"]
        verdicts.add((listed, seen, step["since"]))
    return verdicts.pop()[:2] if len(verdicts) == 1 else None
