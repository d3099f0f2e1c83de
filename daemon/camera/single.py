"""One photo that is not stored, for calibrating and for mounting the camera."""

import logging
import tempfile
from pathlib import Path

from chamberctl.daemon.camera.photographer import in_turn
from chamberctl.daemon.camera.spool import Sitting
from chamberctl.daemon.config import load_config
from chamberctl.daemon.store.chamber import DATABASE_FILE
from chamberctl.daemon.store.times import now

log = logging.getLogger(__name__)


def take_photo(folder: Path) -> bytes:
    """A JPEG that decodes, taken with the folder's settings. The folder need not exist."""
    with tempfile.TemporaryDirectory() as scratch:
        sitting = Sitting.by_hand(Path(scratch), now())
        # Only a real chamber folder can have a service to take turns with.
        home = folder if (folder / DATABASE_FILE).exists() else Path(scratch)
        with in_turn(home.absolute(), load_config(folder).camera) as photographer:
            shot = photographer.photograph(sitting, None)
        for warning in shot.camera.warnings if shot.camera else ():
            log.warning("%s", warning.text)
        return next(take for take in sitting.takes() if take.sha256 == shot.sha256).photo.read_bytes()
