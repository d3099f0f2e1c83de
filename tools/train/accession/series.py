"""A dataset in memory: each plant's frames in the order of its days."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from chamberctl.models.accession import Floats, Framing

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Views:
    """What `plant_view` gives, for every frame. Sides are in the dataset's unit of length."""

    pixels: NDArray[np.uint8]
    sides: Floats


@dataclass(frozen=True)
class Series:
    classes: tuple[str, ...]
    labels: Indices
    """Of each plant."""
    owners: Indices
    """The plant of each frame, ascending. The other arrays also have a row a frame."""
    days: Floats
    """Since sowing if `dated`, else since the plant's first frame."""
    dated: NDArray[np.bool_]
    areas: Floats
    views: Mapping[Framing, Views]
    hand_crafted: Floats
    """No columns unless they were asked for."""

    @property
    def frame_labels(self) -> Indices:
        return self.labels[self.owners]

    @property
    def is_last(self) -> NDArray[np.bool_]:
        """Whether each frame ends its plant's sequence."""
        last: NDArray[np.bool_] = np.diff(self.owners, append=-1) != 0
        return last

    @property
    def ages(self) -> Floats:
        """NaN where the sowing date is not known."""
        return np.where(self.dated, self.days, np.nan).astype(np.float32)

    def frames(self, plants: Indices) -> Indices:
        return np.flatnonzero(np.isin(self.owners, plants))

    def sequences(self, plants: Indices) -> Indices:
        """A row of frames for each plant, filled up with -1."""
        starts, ends = np.searchsorted(self.owners, plants), np.searchsorted(self.owners, plants, "right")
        frames = starts[:, None] + np.arange((ends - starts).max())
        return np.where(frames < ends[:, None], frames, -1)
