"""Play an experiment's events up to a given day."""

import math
from dataclasses import dataclass, field

import numpy as np

from chamberctl.tools.synthetic.experiment import Cell, Event, Experiment

AWAY = None
_NUDGE, _BUMP, _ZOOM = 0.2, 0.5, 1.08


@dataclass
class TrayState:
    number: int
    slot: int | None
    age_at_sowing: float
    sown_on: int = 0
    sowing: int = 0
    angle_deg: float = 0.0
    """Clockwise on the screen; a whole number of quarter turns."""
    nudge: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """x and y in pitches, and degrees."""
    label: str | None = None
    label_hidden: bool = False
    home: int | None = None
    """The slot it returns to, if that is still free."""
    fates: dict[tuple[str, Cell | None], int] = field(default_factory=dict)
    """The day of each thing that befell a cell of this sowing, or (None) all of them."""

    def since(self, kind: str, cell: Cell) -> float:
        """The day on which `kind` befell the cell; infinite if it has not."""
        return min(self.fates.get((kind, cell), math.inf), self.fates.get((kind, None), math.inf))


@dataclass
class ChamberState:
    trays: dict[int, TrayState]
    bump: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """x and y in pitches, and degrees of roll."""
    zoom: float = 1.0


def state_on(experiment: Experiment, day: float) -> ChamberState:
    state = ChamberState({n: TrayState(n, n, experiment.age_days) for n in range(experiment.trays)})
    slots = math.prod(experiment.slot_grid)
    if experiment.trays > slots:
        raise ValueError(f"{experiment.trays} trays do not fit in {slots} slots")
    steps = [(event.day, True, index, event) for index, event in enumerate(experiment.events)]
    steps += [(e.day + e.days, False, index, e) for _, _, index, e in steps if e.kind == "out"]
    for when, begins, index, event in sorted(steps, key=lambda step: step[:3]):
        rng = np.random.default_rng([experiment.seed, 1, index])
        if when <= day and begins:
            _apply(state, event, slots, rng)
        elif when <= day and state.trays[event.tray].slot is AWAY:
            tray = state.trays[event.tray]
            free = _free_slots(state, slots)
            tray.slot = tray.home if tray.home in free else free[0]
    _label(state, experiment, day)
    return state


def _free_slots(state: ChamberState, slots: int) -> list[int]:
    free = sorted(set(range(slots)) - {tray.slot for tray in state.trays.values()})
    if not free:
        raise ValueError("a tray arrives and no slot is free: give the experiment more `slots`")
    return free


def _apply(state: ChamberState, event: Event, slots: int, rng: np.random.Generator) -> None:
    heading = rng.uniform(0, 2 * math.pi)
    x, y, twist = math.cos(heading), math.sin(heading), rng.uniform(-1, 1)
    if event.kind == "add":
        slot = int(rng.choice(_free_slots(state, slots)))
        state.trays[event.tray] = TrayState(event.tray, slot, event.amount or 0.0, sown_on=event.day)
    tray = state.trays[event.tray]
    match event.kind:
        case "nudge":
            reach = event.amount or _NUDGE
            tray.nudge = (reach * x, reach * y, 1.5 * twist)
        case "swap":
            other = state.trays[event.other]
            if AWAY not in (tray.slot, other.slot):
                tray.slot, other.slot = other.slot, tray.slot
        case "shuffle":
            present = [each for each in state.trays.values() if each.slot is not AWAY]
            for each, place in zip(present, rng.permutation(slots), strict=False):
                each.slot, each.nudge = int(place), (0.0, 0.0, 0.0)
        case "turn":
            tray.angle_deg = (tray.angle_deg + (event.amount or 180)) % 360
        case "out":
            tray.home, tray.slot = tray.slot, AWAY
        case "bump":
            reach = event.amount or _BUMP
            state.bump = (reach * x, reach * y, 2 * twist)
        case "zoom":
            state.zoom *= event.amount or _ZOOM
        case "resow":
            tray.sown_on, tray.sowing, tray.age_at_sowing, tray.fates = event.day, tray.sowing + 1, -2.0, {}
        case "thin" | "harvest" | "bolt" | "stall" | "yellow" | "vanish":
            tray.fates.setdefault((event.kind, event.cell), event.day)


def _label(state: ChamberState, experiment: Experiment, day: float) -> None:
    if experiment.labels_from is None or day < experiment.labels_from:
        return
    wears = {number: number for number in state.trays}
    for event in experiment.events:
        if event.day <= day < event.day + event.days:
            if event.kind == "hide_label":
                state.trays[event.tray].label_hidden = True
            if event.kind in ("duplicate_label", "swap_labels"):
                wears[event.tray] = event.other
            if event.kind == "swap_labels":
                wears[event.other] = event.tray
    for number, tray in state.trays.items():
        if number not in experiment.unlabelled:
            tray.label = experiment.label_format.format(wears[number] + 1)
