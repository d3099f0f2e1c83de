"""A simulated dataset shaped like that of Taghavi Namin et al. 2018."""

from datetime import date, timedelta
from pathlib import Path

import cv2
import numpy as np

from chamberctl.daemon.cli.common import progress
from chamberctl.daemon.dataset.layouts import METADATA
from chamberctl.daemon.export.cells import csv_bytes
from chamberctl.daemon.store.folders import replacing_folder, require_unused
from chamberctl.tools.synthetic.line_pots import PITCH_PX, PX_PER_MM, pot_pictures
from chamberctl.tools.synthetic.lines import LINES

SOWN_ON = date(2026, 3, 2)


def simulate_lines(output: Path, plants: int, days: int, seed: int, *, masks: bool) -> None:
    """Without `masks`, whoever reads the dataset segments it, as real photos must be."""
    require_unused(output)
    rows = []
    with replacing_folder(output) as folder:
        for plant in progress(range(plants), plants, "Plants"):
            line = list(LINES)[plant % len(LINES)]
            for picture in pot_pictures(line, np.random.default_rng([seed, plant]), days):
                stem = f"plant{plant:03d}-{picture.age_days:02d}"
                files = {"file_name": (f"{stem}_rgb.png", picture.image[..., ::-1])}
                if masks:
                    files["mask_file_name"] = f"{stem}_label.png", picture.leaves
                for name, pixels in files.values():
                    (folder / name).write_bytes(cv2.imencode(".png", pixels)[1])
                rows.append(
                    {column: name for column, (name, _) in files.items()}
                    | {
                        "plant": f"simulated-{seed}/{plant:03d}",
                        "accession": line,
                        "day": str(SOWN_ON + timedelta(picture.age_days)),
                        "days_after_sowing": str(picture.age_days),
                        "mm_per_px": str(1 / PX_PER_MM),
                        "pitch_px": str(PITCH_PX),
                    }
                )
        (folder / METADATA).write_bytes(csv_bytes([rows[0], *(row.values() for row in rows)]))
