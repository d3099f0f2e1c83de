"""Decide which known tray each tray in a frame is."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from chamberctl.pipeline.fingerprint import unpack
from chamberctl.pipeline.identity_types import (
    Assignment,
    KnownTray,
    SeenTray,
    TrayLink,
    cell_names,
    possible_turns,
    turn_cell,
)
from chamberctl.pipeline.likeness import likeness

__all__ = ["Assignment", "KnownTray", "SeenTray", "TrayLink", "cell_names", "link_trays"]


def link_trays(
    seen: Sequence[SeenTray],
    known: Sequence[KnownTray],
    time: datetime,
    pitch_px: float,
    assignments: Sequence[Assignment] = (),
) -> list[TrayLink]:
    """One link for each seen tray."""
    links = {a.position: TrayLink(a.tray_id, a.tray_id is None, a.turns, None) for a in assignments}
    for index, tray in enumerate(seen):
        if index in links:
            continue
        free = [k for k in known if k.id not in {link.tray_id for link in links.values()}]
        look = unpack(tray.fingerprint)
        options = [
            (
                likeness(look.turned(turns), unpack(k.last.fingerprint).turned(k.turns)).score
                + 20 * (tray.label is not None and tray.label == k.label)
                + 6 * (turns == k.turns and np.abs(tray.centres - k.last.centres).mean() < pitch_px),
                k.id,
                turns,
            )
            for k in free
            for turns in possible_turns(tray.shape)
        ]
        if options and max(options)[0] > 4:
            links[index] = TrayLink(max(options)[1], False, max(options)[2], None)
        else:
            links[index] = TrayLink(None, True, _first_turns(tray), None)
    return [links[index] for index in range(len(seen))]


def _first_turns(tray: SeenTray) -> int:
    if tray.label_cell is None:
        return 0
    cells = {turns: turn_cell(tray.shape, tray.label_cell, turns) for turns in possible_turns(tray.shape)}
    return min(cells, key=lambda turns: (cells[turns][0], -cells[turns][1]))
