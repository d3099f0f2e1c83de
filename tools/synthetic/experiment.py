"""The plan of a simulated experiment: the rig, the sowing and what people do to it.

experiment = Experiment(seed=1, events=(Event(7, "turn", tray=1),))
frame = chamber.render_frame(experiment, day=9)
"""

from dataclasses import dataclass
from typing import Literal

from chamberctl.tools.synthetic.lsystem import Line

Cell = tuple[int, int]
"""(row, col) in a tray's own orientation."""

Kind = Literal[
    "nudge",  # The tray is pushed `amount` pitches (default 0.2) and slightly askew.
    "swap",  # The tray changes places with tray `other`.
    "shuffle",  # Every tray goes to a random slot.
    "turn",  # The tray is turned by 180 degrees, or by `amount` if it is square.
    "out",  # The tray is away for `days`.
    "add",  # A tray numbered `trays` or higher arrives in a free slot, with plants `amount` days old.
    "hide_label",  # A leaf lies over the label for `days`.
    "duplicate_label",  # The tray carries the label of tray `other` for `days`.
    "swap_labels",  # The tray and tray `other` carry each other's labels for `days`.
    "bump",  # The camera is knocked so that the picture moves about `amount` pitches (default 0.5).
    "zoom",  # The picture grows by the factor `amount` (default 1.08).
    "thin",  # Every pot of the tray, or `cell` alone, is thinned to one seedling.
    "harvest",  # Every plant of the tray is cut; the soil stays.
    "resow",  # The tray gets fresh soil and new seed.
    "bolt",  # The plant in `cell` sends up a flower stalk.
    "stall",  # The plant in `cell` stops growing.
    "yellow",  # The plant in `cell` turns yellow over three days.
    "vanish",  # The plant in `cell` is gone.
]


@dataclass(frozen=True)
class Event:
    """Something that happens just before the photo of `day`. Trays are numbered from 0."""

    day: int
    kind: Kind
    tray: int = 0
    cell: Cell | None = None
    other: int = 0
    days: int = 1
    amount: float | None = None


@dataclass(frozen=True)
class Experiment:
    """Everything that decides the photos. The same plan gives the same pixels."""

    seed: int = 0
    shape: tuple[int, int] = (5, 4)
    trays: int = 2
    """How many stand in the chamber on day 0, filling the slots in reading order."""
    slots: tuple[int, int] | None = None
    """Rows and columns of places for trays; by default one row of `trays`."""
    pitch_mm: float = 70.0
    pitch_px: float = 130.0
    """In the middle of the photo."""
    events: tuple[Event, ...] = ()

    lines: tuple[Line, ...] = (Line(),)
    """Dealt to the pots in equal numbers, at random."""
    age_days: float = 4.0
    """Mean days since germination on day 0; negative for bare soil."""
    ungerminated: float = 0.0
    """Share of pots in which nothing comes up."""
    seedlings: int = 1
    """Plants in each pot until it is thinned."""
    disc_mm: float | None = None
    """The diameter of a flat green disc that lies in each pot in place of a plant."""
    lids_until: int = 0
    """Each tray's pots are under lids for this many days from its sowing."""

    labels_from: int | None = 0
    """The day on which the labels arrive; None for never."""
    label_cell: Cell | None = None
    """By default the top right one."""
    unlabelled: tuple[int, ...] = ()
    label_format: str = "T{:02d}"
    """Given the tray's number counted from 1."""
    card: bool = True
    """A 24-patch card lies in the bottom right cell of tray 0."""
    neighbours: bool = False
    """The next chamber's trays show at both sides, cut by the edge."""

    k1: float = -0.08
    """Radial distortion, at a focal length of 0.8 of the photo's long side."""
    tilt_deg: tuple[float, float] = (2.5, -1.5)
    roll_deg: float = 0.6
    cast: tuple[float, float, float] = (1.0, 0.72, 1.1)
    """Gains of the lamps on linear red, green and blue; the default is a mild purple."""
    noise: float = 2.0
    """SD of the sensor's noise, in pixel values."""
    drift: float = 0.02
    """SD, in pitches, of where a tray stands from one day to the next."""

    @property
    def slot_grid(self) -> tuple[int, int]:
        return self.slots or (1, self.trays)
