"""Render the photo of any day of a simulated experiment, with its true answers."""

import math
from string import ascii_uppercase

import cv2
import numpy as np

from chamberctl.tools.synthetic import chamber_props as props
from chamberctl.tools.synthetic.chamber_camera import FOCAL_SHARE, Camera, Points, expose
from chamberctl.tools.synthetic.chamber_tray import (
    RIM,
    card_cell,
    cell_offset,
    day_number,
    growth,
    has_lids,
    label_cell,
    tray_picture,
)
from chamberctl.tools.synthetic.chamber_truth import Frame, Holds, TruePot, TrueTray
from chamberctl.tools.synthetic.experiment import Cell, Experiment
from chamberctl.tools.synthetic.experiment_state import ChamberState, TrayState, state_on
from chamberctl.tools.synthetic.lsystem import Line
from chamberctl.tools.synthetic.rosette import Rosette, overlap, paste, render
from chamberctl.tools.synthetic.stalk import draw_stalk
from chamberctl.tools.synthetic.texture import Field

_GAP = 0.25
"""Between neighbouring trays, in pitches."""
_MARGIN = 0.8
"""Wall shown round the shelf, in pitches: room for a bump."""
_LABEL_WIDTH = 0.94
_NEXT_CHAMBER = 90
"""The neighbours' trays are numbered from here."""


def render_frame(experiment: Experiment, day: float) -> Frame:
    """The photo at `day`, which may be fractional. No day depends on another having been rendered."""
    state = state_on(experiment, day)
    camera = _camera(experiment, state)
    shelf_map = camera.shelf_map()
    scene = _Scene(experiment, day, camera, shelf_map)
    present = sorted((tray.slot, tray.number) for tray in state.trays.values() if tray.slot is not None)
    placed = [(state.trays[number], divmod(slot, experiment.slot_grid[1])) for slot, number in present]
    trays = scene.draw([*placed, *_neighbours(experiment)])[: len(placed)]
    canvas = scene.canvas
    to_canvas = np.column_stack([np.eye(2), -canvas.corner_mm]) * canvas.px_per_mm
    pixels = cv2.transform(shelf_map, to_canvas)
    view = cv2.remap(cv2.convertScaleAbs(canvas.rgb), pixels, None, cv2.INTER_LINEAR)
    flicker = np.random.default_rng([experiment.seed, 12, day_number(day * 24 * 60)])
    photo = expose(view, experiment.cast, experiment.noise, flicker)
    foliage = cv2.remap(scene.foliage, pixels, None, cv2.INTER_NEAREST)
    return Frame(photo, tuple(trays), scene.card_corners, foliage, camera)


def _slot_mm(experiment: Experiment) -> Points:
    return np.asarray((np.array(experiment.shape[::-1]) + 2 * RIM + _GAP) * experiment.pitch_mm)


def _half_shelf_mm(experiment: Experiment) -> Points:
    return np.asarray(_slot_mm(experiment) * experiment.slot_grid[::-1] / 2)


def _camera(experiment: Experiment, state: ChamberState) -> Camera:
    px_per_mm = experiment.pitch_px / experiment.pitch_mm
    span = 2 * (_half_shelf_mm(experiment) * px_per_mm + _MARGIN * experiment.pitch_px)
    width, height = (16 * math.ceil(side / 16) for side in span)
    focal_px = FOCAL_SHARE * max(width, height)
    x, y, roll = state.bump
    return Camera(
        (width, height),
        focal_px * state.zoom,
        focal_px / px_per_mm,
        experiment.k1,
        (*experiment.tilt_deg, experiment.roll_deg + roll),
        (x * experiment.pitch_mm, y * experiment.pitch_mm),
    )


def _neighbours(experiment: Experiment) -> list[tuple[TrayState, Cell]]:
    rows, cols = experiment.slot_grid
    places = [(row, col) for row in range(rows) for col in (-1, cols) if experiment.neighbours]
    return [
        (TrayState(number, None, experiment.age_days, label=f"NEXT-{number}"), place)
        for number, place in enumerate(places, _NEXT_CHAMBER)
    ]


def _turned(points: Points, angle_deg: float) -> Points:
    return np.asarray(points @ cv2.getRotationMatrix2D((0, 0), angle_deg, 1)[:, :2])


class _Scene:
    """The shelf while it is being drawn."""

    def __init__(self, experiment: Experiment, day: float, camera: Camera, shelf_map: Field) -> None:
        self.experiment, self.day, self.camera = experiment, day, camera
        px_per_mm = experiment.pitch_px / experiment.pitch_mm
        edge = np.concatenate([shelf_map[0], shelf_map[-1], shelf_map[:, 0], shelf_map[:, -1]]) * px_per_mm
        low, high = np.floor(edge.min(axis=0), dtype=np.float64) - 2, edge.max(axis=0) + 3
        width, height = (high - low).astype(int)
        self.canvas = props.Canvas(np.empty((height, width, 3), np.float32), low / px_per_mm, px_per_mm)
        self.foliage = np.zeros((height, width), np.uint16)
        self.card_corners: Points | None = None
        self.pots_drawn = 0

    def draw(self, placed: list[tuple[TrayState, Cell]]) -> list[TrueTray]:
        """Trays first, then plants, which reach over other trays, then what stands above the leaves."""
        experiment = self.experiment
        half = _half_shelf_mm(experiment) * (3 if experiment.neighbours else 1, 1)
        props.draw_room(self.canvas, half, np.random.default_rng([experiment.seed, 13]))
        poses = [(tray, *self._lay_tray(tray, place)) for tray, place in placed]
        trays = [self._plant(*pose) for pose in poses]
        for pose in poses:
            self._lay_label_and_card(*pose)
        props.reflect_in_back_wall(self.canvas, half)
        return trays

    def _lay_tray(self, tray: TrayState, place: Cell) -> tuple[Points, float]:
        """Returns the centres of its cells on the shelf, and its angle."""
        experiment = self.experiment
        rng = np.random.default_rng([experiment.seed, 14, tray.number, day_number(self.day)])
        x, y, twist = rng.normal(0, experiment.drift, 3) * (1, 1, 12) + tray.nudge
        middle = (cell_offset(experiment.slot_grid, place) * _slot_mm(experiment)) + np.array(
            [x, y]
        ) * experiment.pitch_mm
        angle = tray.angle_deg + twist
        picture = tray_picture(experiment, tray, self.day)
        self.canvas.lay(picture, middle, picture.shape[1] / self.canvas.px_per_mm, angle)
        cells = np.array([cell_offset(experiment.shape, cell) for cell in np.ndindex(experiment.shape)])
        return (middle + _turned(cells * experiment.pitch_mm, angle)).reshape(*experiment.shape, 2), angle

    def _plant(self, tray: TrayState, cells_mm: Points, angle: float) -> TrueTray:
        centres = self.camera.to_photo(cells_mm)
        pots = tuple(
            self._pot(tray, (row, col), cells_mm[row, col], centres[row, col], angle)
            for row, col in np.ndindex(self.experiment.shape)
        )
        turns = round(tray.angle_deg / 90) % 4
        return TrueTray(tray.number, tray.sowing, tray.label, tray.label_hidden, turns, pots, centres)

    def _pot(self, tray: TrayState, cell: Cell, centre_mm: Points, centre: Points, angle: float) -> TruePot:
        experiment, canvas = self.experiment, self.canvas
        self.pots_drawn += 1
        grown = growth(experiment, tray, cell, self.day, angle)
        holds: Holds = "plant" if grown.sprites else "empty"
        if cell == label_cell(experiment, tray):
            holds = "label" if tray.label else "empty"
        elif cell == card_cell(experiment, tray):
            holds = "card"
        elif has_lids(experiment, tray, self.day):
            holds = "covered"
        sprites = grown.sprites
        for stem, sprite in sprites:
            at = canvas.at(centre_mm + _turned(stem * experiment.pitch_mm, angle))
            paste(canvas.rgb, sprite, at)
            there, here = overlap(self.foliage.shape, sprite, at)
            self.foliage[there][sprite.alpha[here] > 0.5] = self.pots_drawn
            if grown.stalk_days:
                shoot = np.random.default_rng([experiment.seed, 15, tray.number, *cell])
                length_mm = min(12 * grown.stalk_days, 110)
                draw_stalk(canvas.rgb, shoot, at, length_mm * canvas.px_per_mm, canvas.px_per_mm)
        name = f"{ascii_uppercase[cell[1]]}{cell[0] + 1}"
        return TruePot(
            cell,
            name,
            holds,
            centre,
            f"{tray.number}/{tray.sowing}/{name}",
            grown.line,
            grown.age_days,
            area_mm2=sum(sprite.area_px for _, sprite in sprites) / canvas.px_per_mm**2,
            leaf_count=sum(sprite.leaf_count for _, sprite in sprites),
            plant_count=len(sprites),
            number=self.pots_drawn,
        )

    def _lay_label_and_card(self, tray: TrayState, cells_mm: Points, angle: float) -> None:
        experiment, canvas = self.experiment, self.canvas
        if tray.label and (cell := label_cell(experiment, tray)):
            self._lay_over_leaves(
                props.label_picture(tray.label), cells_mm[cell], _LABEL_WIDTH * experiment.pitch_mm, angle
            )
            if tray.label_hidden:
                fallen = Rosette(
                    Line(leaf_length_mm=0.5 * experiment.pitch_mm, petiole_share=0.2), tray.number
                )
                paste(canvas.rgb, render(fallen, 22, canvas.px_per_mm, angle), canvas.at(cells_mm[cell]))
        if cell := card_cell(experiment, tray):
            patch_mm = min(props.CARD_PATCH_MM, experiment.pitch_mm / 6)
            self._lay_over_leaves(
                props.card_picture(), cells_mm[cell], patch_mm * props.CARD_PATCHES_WIDE, angle
            )
            corners = np.array([(-3, -2), (3, -2), (3, 2), (-3, 2)]) * patch_mm
            self.card_corners = self.camera.to_photo(cells_mm[cell] + _turned(corners, angle))

    def _lay_over_leaves(
        self, picture: props.Picture, centre_mm: Points, width_mm: float, angle: float
    ) -> None:
        self.canvas.lay(picture, centre_mm, width_mm, angle)
        size = np.array([1, picture.shape[0] / picture.shape[1]]) * width_mm * self.canvas.px_per_mm
        outline = cv2.boxPoints((self.canvas.at(centre_mm), size, angle))
        cv2.fillConvexPoly(self.foliage, np.rint(outline).astype(np.int32), 0)
