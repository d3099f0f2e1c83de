"""Sightings of simulated trays through the product's own path: calibration, finders and segmenter."""

import numpy as np

from chamberctl.calibration.arrays import Points
from chamberctl.pipeline.first_look import first_look
from chamberctl.pipeline.see import Models, see, take_view
from chamberctl.tools.benchmark.identity_sightings import Sighted
from chamberctl.tools.synthetic.chamber import render_frame
from chamberctl.tools.synthetic.chamber_truth import Frame, TrueTray
from chamberctl.tools.synthetic.experiment import Experiment


def sight_whole(experiment: Experiment, days: list[int], models: Models) -> list[Sighted]:
    rig = first_look(render_frame(experiment, days[0]).photo, experiment.shape, models).rig
    sighted = []
    for day in days:
        frame = render_frame(experiment, day)
        found = see(take_view(frame.photo, rig), rig, models).trays
        trusted = [tray for tray in found if "grid_doubtful" not in tray.flags]
        truth = tuple(_true_tray(frame, tray.photo_centres, experiment.pitch_px) for tray in trusted)
        matched = {tray.id for tray in truth if tray}
        lost = tuple(tray for tray in frame.trays if tray.id not in matched)
        sighted.append(Sighted(day, [tray.seen for tray in trusted], truth, lost))
    return sighted


def _true_tray(frame: Frame, centres: Points, pitch_px: float) -> TrueTray | None:
    """The tray whose every cell lies where these do."""
    near = (tray for tray in frame.trays if np.abs(tray.centres_as_seen - centres).max() < pitch_px / 2)
    return next(near, None)
