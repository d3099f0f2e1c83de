"""Recreate the picture that an analysis measured."""

import json

from chamberctl.calibration.arrays import Image
from chamberctl.calibration.colour import ColourFit
from chamberctl.daemon.decode import load_photo
from chamberctl.daemon.store.calibrations import stored_rig
from chamberctl.daemon.store.chamber import Chamber


def corrected_plane(chamber: Chamber, analysis_id: int) -> Image:
    ((path, version, colour),) = chamber.rows(
        "SELECT f.path, a.calibration, a.colour FROM analyses a JOIN frames f ON f.id = a.frame_id "
        "WHERE a.id = ?",
        [analysis_id],
    )
    plane = stored_rig(chamber, version).geometry.rectify(load_photo(chamber.folder / path))
    return ColourFit.from_dict(json.loads(colour)).apply(plane, in_place=True) if colour else plane
