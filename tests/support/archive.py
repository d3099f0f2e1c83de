"""A small simulated photo archive and a chamber calibrated for it, made once in each test process."""

import shutil
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from sqlite3 import connect

from chamberctl.daemon.demo import photograph
from chamberctl.tools.synthetic.experiment import Event
from support.chambers import SMALL, simulated_chamber

EXPERIMENT = replace(
    SMALL,
    ungerminated=0.15,
    events=(Event(2, "swap", tray=0, other=1), Event(3, "turn", tray=1), Event(3, "hide_label", tray=1)),
)
DAYS = range(5)
ARRIVAL_IDS = {"frame_id", "analysis_id", "measurement_id", "tray_sighting_id"}


@dataclass(frozen=True)
class Archive:
    photos: list[Path]
    calibrated: Path

    @classmethod
    def make(cls, folder):
        (folder / "photos").mkdir()
        photos = [folder / "photos" / f"sim_2026_03_{12 + day}_12_00_00_00.jpg" for day in DAYS]
        for day, path in zip(DAYS, photos, strict=True):
            path.write_bytes(photograph(EXPERIMENT, day))
        simulated_chamber(folder / "calibrated", EXPERIMENT, days=()).close()
        return cls(photos, folder / "calibrated")

    def chamber(self, folder):
        return Path(shutil.copytree(self.calibrated, folder))


def table(folder, sql):
    with closing(connect(folder / "chamber.db")) as connection:
        cursor = connection.execute(sql)
        return [dict(zip([column[0] for column in cursor.description], row, strict=True)) for row in cursor]


def observations(folder):
    """Everything but the ids that number rows in order of arrival."""
    rows = table(folder, "SELECT * FROM observations ORDER BY time, position, cell")
    return [{name: value for name, value in row.items() if name not in ARRIVAL_IDS} for row in rows]
