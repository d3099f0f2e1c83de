"""Open a folder for `run` and `capture`."""

from pathlib import Path

from chamberctl.daemon.config import CONFIG_FILE
from chamberctl.daemon.store.chamber import Chamber


def open_for_photos(folder: Path) -> Chamber:
    """A photo can be measured later but not taken later, so the folder need not be calibrated yet."""
    meant = (folder / CONFIG_FILE).is_file() or (folder.is_dir() and not any(folder.iterdir()))
    return Chamber(folder, create=meant)
