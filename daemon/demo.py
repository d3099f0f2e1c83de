"""Run a simulated experiment through the path that real photos take."""

import shlex
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from datetime import date, datetime, time, timedelta
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import simplejpeg

from chamberctl.daemon.accession.manage import install
from chamberctl.daemon.calibrate import save_calibration
from chamberctl.daemon.corrections import start_experiment
from chamberctl.daemon.decode import decode
from chamberctl.daemon.export.cells import csv_bytes
from chamberctl.daemon.ingest import Tally, ingest
from chamberctl.daemon.report.write import REPORT_FILE, write_report
from chamberctl.daemon.sheet.importing import import_sheet
from chamberctl.daemon.store.calibrations import calibration
from chamberctl.daemon.store.chamber import DATABASE_FILE, Chamber
from chamberctl.daemon.worker import Recipe, load_models
from chamberctl.daemon.workers import Workers
from chamberctl.models.accession import DEMO_MODEL
from chamberctl.models.errors import ChamberError
from chamberctl.pipeline.first_look import first_look
from chamberctl.tools.synthetic.chamber import render_frame
from chamberctl.tools.synthetic.experiment import Event, Experiment
from chamberctl.tools.synthetic.lines import LINES

DAYS = 22
"""As in Taghavi Namin et al. 2018."""
SOWN_ON = date(2026, 3, 2)
FIRST_DAY = SOWN_ON + timedelta(days=10)
EXPERIMENT = Experiment(
    pitch_mm=66,
    lines=tuple(LINES.values()),
    age_days=7,
    events=(Event(8, "swap", tray=0, other=1), Event(15, "turn", tray=1)),
)
_MARK = "simulated"


def run_demo(folder: Path, experiment: Experiment = EXPERIMENT, *, with_model: bool = True) -> Iterator[None]:
    """Yield as each day is drawn and as each is measured. Run again, it finishes what is missing."""
    with _open(folder) as chamber:
        if calibration(chamber) is None:
            calibrate_simulated(chamber, experiment)
        start_experiment(chamber, "simulated", SOWN_ON, [], [])
        import_true_sheet(chamber, experiment)
        if with_model:
            install(chamber, DEMO_MODEL)
        yield from simulate(chamber, experiment, range(DAYS), Workers.for_batch(DAYS))
        write_report([chamber])


def import_true_sheet(chamber: Chamber, experiment: Experiment) -> None:
    """Write the plant sheet that a person would have kept, and import it."""
    names = {line: name for name, line in LINES.items()}
    rows = [
        (tray.label or f"tray-{position}", pot.name, names.get(experiment.lines[pot.line], f"Sim-{pot.line}"))
        for position, tray in enumerate(render_frame(experiment, 0).trays, start=1)
        for pot in tray.pots
        if pot.holds not in ("label", "card")
    ]
    path = chamber.folder / "sheet.csv"
    path.write_bytes(csv_bytes([("tray", "cell", "accession"), *rows]))
    import_sheet(chamber, path)


def calibrate_simulated(chamber: Chamber, experiment: Experiment, day: int = 0) -> None:
    photo = photograph(experiment, day)
    look = first_look(decode(photo), experiment.shape, load_models(Recipe()))
    save_calibration(chamber, look.as_told(experiment.pitch_mm), photo, ".jpg", noon(chamber, day))


def simulate(
    chamber: Chamber, experiment: Experiment, days: Sequence[int], workers: Workers
) -> Iterator[None]:
    done = {row["day"] for row in chamber.rows("SELECT day FROM frames WHERE state = 'analysed'")}
    days = [day for day in days if noon(chamber, day).date().isoformat() not in done]
    with tempfile.TemporaryDirectory() as scratch:
        photos = [(noon(chamber, day), Path(scratch, f"{day}.jpg")) for day in days]
        with ProcessPoolExecutor(workers.processes, get_context("spawn")) as pool:
            draw = pool.map if workers.processes > 1 else map
            for (_, path), photo in zip(photos, draw(partial(photograph, experiment), days), strict=True):
                path.write_bytes(photo)
                yield
        yield from ingest(chamber, photos, workers, Tally(), "simulator")


def photograph(experiment: Experiment, day: float) -> bytes:
    jpeg: bytes = simplejpeg.encode_jpeg(render_frame(experiment, day).photo, quality=92)
    return jpeg


def noon(chamber: Chamber, day: int) -> datetime:
    return datetime.combine(FIRST_DAY + timedelta(days=day), time(12), chamber.zone)


def demo_summary(folder: Path) -> str:
    with Chamber(folder) as chamber:
        ((days, plants, rows),) = chamber.rows(
            "SELECT count(DISTINCT day), count(DISTINCT tray || cell), count(*) FROM observations "
            "WHERE holds = 'plant'"
        )
    command = f"chamberctl -C {shlex.quote(str(folder))}"
    return (
        f"Measured {plants} simulated plants on {days} days: {rows} rows. Explore them with\n"
        f"    {command} status\n    {command} export --output plants.csv\n"
        f"or open the report in a browser:\n{folder.absolute() / REPORT_FILE}"
    )


def _open(folder: Path) -> Chamber:
    """Simulated rows must never mix with real ones, so only an empty folder or an earlier demo will do."""
    refusal = ChamberError(f"{folder} is not empty. Name a new folder for the demo.")
    fresh = not folder.exists() or not any(folder.iterdir())
    if not fresh and not (folder / DATABASE_FILE).exists():
        raise refusal
    chamber = Chamber(folder, create=fresh)
    if fresh:
        chamber.set_fact(_MARK, "yes")
    elif not chamber.fact(_MARK):
        chamber.close()
        raise refusal
    return chamber
