"""A chamber folder as format 1 left it, kept as text: two simulated days, without pictures.

`python tests/support/format_1.py` writes it again, which is right only while format 1 is unreleased.
"""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from chamberctl.daemon.analyse import analyse_pending
from chamberctl.daemon.demo import calibrate_simulated, noon, photograph
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.originals import keep_photo
from chamberctl.tools.synthetic.experiment import Experiment

STORED = Path(__file__).with_suffix("")
EXPERIMENT = Experiment(shape=(3, 3), trays=1, pitch_px=100, age_days=11)
_FILES = ("chamber.toml", "calibrations/1.json")


def restore(folder):
    shutil.copytree(STORED, folder)
    with closing(sqlite3.connect(folder / "chamber.db")) as connection:
        connection.executescript((folder / "chamber.sql").read_text(encoding="utf-8"))
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA user_version = 1")
    return folder


def add_day(chamber, day):
    keep_photo(chamber, photograph(EXPERIMENT, day), noon(chamber, day), "camera")
    analyse_pending(chamber)


def _write(folder):
    (folder / "chamber.toml").write_text('name = "gc1"\n\n[schedule]\ntimezone = "Australia/Canberra"\n')
    with Chamber(folder, create=True) as chamber:
        calibrate_simulated(chamber, EXPERIMENT)
        for day in (0, 1):
            add_day(chamber, day)
        chamber.connection.executescript(
            """
            DELETE FROM vectors WHERE rowid > 1;
            INSERT INTO sheet (experiment, tray, cell, accession) VALUES ('default', 'T01', 'A1', 'Col-0');
            INSERT INTO slots (time, state, frame_id, recorded_at) SELECT time, 'taken', id, time FROM frames;
            """
        )
        (STORED / "calibrations").mkdir(parents=True, exist_ok=True)
        (STORED / "chamber.sql").write_text("\n".join(chamber.connection.iterdump()) + "\n", encoding="utf-8")
    for name in _FILES:
        shutil.copy(folder / name, STORED / name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        _write(Path(scratch))
