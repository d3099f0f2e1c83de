"""Does a frame cost more as the store fills? `chambertrain ageing`."""

import statistics
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from chamberctl.daemon.accession.manage import install
from chamberctl.daemon.analyse import chamber_recipe, job_for, settle
from chamberctl.daemon.store.analyses import add_analysis
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.originals import keep_photo
from chamberctl.daemon.worker import analyse_photo
from chamberctl.models.accession import DEMO_MODEL
from chamberctl.tools.benchmark.timing import CHAMBERCTL, timed

START = datetime(2020, 1, 1, 12, tzinfo=UTC)


def ageing(photo: Path, tray: str, days: int) -> str:
    """Seeing knows nothing of the past, so it is timed once and its result is stored for every day."""
    with tempfile.TemporaryDirectory() as scratch:
        timed(CHAMBERCTL, "-C", scratch, "calibrate", photo, "--tray", tray, "--pitch", 66)
        with Chamber(Path(scratch)) as chamber:
            install(chamber, DEMO_MODEL)
            frame_id, _ = keep_photo(chamber, photo.read_bytes(), START, "ingest")
            job = job_for(chamber, frame_id, chamber_recipe(chamber))
            analyse_photo(job)
            start = time.perf_counter()
            analysis = analyse_photo(job)
            seeing, storing = time.perf_counter() - start, []
            for day in range(1, days + 1):
                start = time.perf_counter()
                frame_id, _ = keep_photo(chamber, str(day).encode(), START + timedelta(day), "ingest")
                with chamber.transaction():
                    add_analysis(chamber, frame_id, analysis)
                    settle(chamber)
                storing.append(time.perf_counter() - start)
    early, late = statistics.median(storing[1:4]), statistics.median(storing[-9:])
    return (
        f"Seeing: {seeing:.2f} s. Storing and linking: {early:.3f} s on day 3, {late:.3f} s on day {days}. "
        f"The whole frame: {(seeing + late) / (seeing + early) - 1:+.1%}."
    )
