"""Trays of random speckle: the cheapest thing that has a look of its own."""

import cv2
import numpy as np

from chamberctl.pipeline.fingerprint import fingerprint
from chamberctl.pipeline.identity import SeenTray
from chamberctl.pipeline.plant import Plant

PITCH = 24


def speckle(soil, shape=(5, 4)):
    grey = np.random.default_rng(soil).integers(0, 255, (shape[0] * PITCH, shape[1] * PITCH), np.uint8)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def tray(soil, slot, *, turns=0, label=None, label_cell=None, plants=0, lids=False, shape=(5, 4)):
    """A sighting of the tray whose look is `soil` (a seed or a picture), which `turns` would set upright.

    `label_cell` is in the tray's own orientation, `plants` is each plant's width in pixels.
    """
    picture = soil if isinstance(soil, np.ndarray) else speckle(soil, shape)
    centres = (np.stack(np.meshgrid(range(shape[1]), range(shape[0])), axis=-1) + 0.5) * PITCH - 0.5
    own = np.rot90(np.arange(shape[0] * shape[1]).reshape(shape), -turns).ravel()
    label_cell = label_cell or ((0, shape[1] - 1) if label else None)
    in_label = own == (np.ravel_multi_index(label_cell, shape) if label_cell else -1)
    square = np.ones((plants, plants), np.uint8)
    found = [
        Plant((int(x) - plants // 2, int(y) - plants // 2), square, 1, 0.0) if plants and not taken else None
        for (x, y), taken in zip(centres.reshape(-1, 2), in_label, strict=True)
    ]
    look = fingerprint(
        np.ascontiguousarray(np.rot90(picture, -turns)), centres, PITCH, found, in_label | lids
    )
    seen_cell = divmod(int(in_label.argmax()), shape[1]) if label_cell else None
    return SeenTray(centres + np.array([slot * (shape[1] + 0.5) * PITCH, 0]), label, seen_cell, look)


def outcome(links):
    """Each link as (id, turns), 'new' or 'doubt'."""
    return ["doubt" if link.doubt else "new" if link.new else (link.tray_id, link.turns) for link in links]
