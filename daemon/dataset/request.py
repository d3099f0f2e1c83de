"""What to export. The command line imports this, so it stays light."""

from dataclasses import dataclass
from typing import Literal

from chamberctl.daemon.dataset.splits import SHARES

Layout = Literal["imagefolder", "paper", "cvppp", "coco"]
SplitBy = Literal["plant", "tray"]

SKIPPED_FLAGS = ("several_plants", "clipped")
"""Such a picture does not show one whole plant."""


@dataclass(frozen=True)
class Request:
    layout: Layout = "imagefolder"
    accessions: tuple[str, ...] = ()
    """Empty for all."""
    skipped_flags: tuple[str, ...] = SKIPPED_FLAGS
    split_by: SplitBy = "plant"
    stratify: str = "accession"
    shares: tuple[float, ...] = SHARES
    seed: int = 0
    mm_per_px: float | None = None
    """By default the camera's own, so that nothing is resampled."""
