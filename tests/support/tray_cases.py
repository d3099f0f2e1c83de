"""Real and simulated chamber photos with their true cell centres."""

from functools import cache

import numpy as np

from chamberctl.tools.evaluate.tray_variations import TrayPhoto, reduced
from chamberctl.tools.evaluate.trays import score
from chamberctl.tools.synthetic.chamber import render_frame
from chamberctl.tools.synthetic.experiment import Experiment
from support.photos import answers, photo


def experiment(**options):
    return Experiment(**{"pitch_px": 48, **options})


@cache
def simulated(plan, day=0):
    frame = render_frame(plan, day)
    return TrayPhoto(
        frame.photo, plan.shape, plan.pitch_px, [tray.centres.reshape(-1, 2) for tray in frame.trays]
    )


@cache
def real(pattern):
    known = answers(pattern)
    trays = [np.array(tray["centres"], float) for tray in known["trays"]]
    return reduced(TrayPhoto(photo(pattern), tuple(known["tray"]), known["pitch_px"], trays))


def assert_all_found(case, geometry, poses):
    result = score(case, geometry, poses)
    assert (result.found, result.wrong, result.doubtful) == (len(case.trays), 0, 0)
    assert result.cells_on_centre == result.cells
