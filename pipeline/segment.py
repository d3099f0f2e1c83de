"""Find each pot's plant, its outline and its leaves.

One network searches the trays at a coarse scale for rosettes. A second looks at each rosette close up, so
that a seedling and a full rosette reach it at much the same size.
"""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from chamberctl.calibration.arrays import Image, Points
from chamberctl.models.plant_nets import FINDER_PITCH_PX, exposure_level, load, model_folder
from chamberctl.pipeline.plant import Plant
from chamberctl.pipeline.segment_doubts import is_blur, is_confirmed, is_credible, is_speck, without_weeds
from chamberctl.pipeline.segment_find import Rosette, find_rosettes
from chamberctl.pipeline.segment_grabcut import grabcut
from chamberctl.pipeline.segment_leaves import CloseUp, close_up
from chamberctl.pipeline.segment_maps import cut
from chamberctl.pipeline.segment_merge import combine, settle, shared_windows

Method = Literal["network", "grabcut"]
MOST_WORKERS = 4
"""More would wait on the interpreter's lock."""
REACH_PITCHES = 1.2
"""How far from its pot's centre a leaf is looked for."""
STEM_PITCHES = 0.52
"""How far from its pot's centre a stem may stand."""
MIDDLE_PITCHES = 0.2
BOLTING_SHARE = 0.005
SEEDLING_SIDE_PX = 64
"""Seedlings that share a pot get no leaf traits, and there can be 600 in a frame."""
SINGLE_SIDES_PX = (128, 256, 512)
"""A single-plant photo has no known scale. It is searched at these sizes until a plant shows."""
SINGLE_VIEWS = 8
MOST_WIDENINGS = 3
RUN_OFF_SHARE = 0.06
LOOSE_SHARE = 0.62
"""A plant that fills less of its close-up than this, or that runs off it, is looked at again."""


class Segmenter:
    """`installed` is a folder whose `segment` and `leaves` subfolders, if any, replace the shipped models."""

    def __init__(self, method: Method = "network", installed: Path | None = None, threads: int = 0) -> None:
        self._method = method
        # Close-ups are small, so threads do better with one each than sharing each.
        self._workers = threads or min(os.cpu_count() or 1, MOST_WORKERS)
        self._finder_manifest, self._finder = load(model_folder("segment", installed), threads)
        self._leaf_manifest, self._leaf_net = load(model_folder("leaves", installed), 1)

    @property
    def checksums(self) -> dict[str, str]:
        return {"segment": self._finder_manifest.checksum, "leaves": self._leaf_manifest.checksum}

    def pots(self, plane: Image, centres: Points, pitch_px: float) -> list[Plant | None]:
        """The plant whose stem stands in each pot, with its leaves wherever they reach."""
        seen = np.flatnonzero(((centres >= 0) & (centres < plane.shape[1::-1])).all(axis=1))
        groups: list[list[Rosette]] = [[] for _ in centres]
        if len(seen):
            for index, group in zip(seen, self._search(plane, centres[seen], pitch_px), strict=True):
                groups[index] = group
        return self._plants(plane, groups, 1, pitch_px)

    def single(self, image: Image) -> Plant | None:
        """The main plant of a photo: large, and near the middle."""
        size = max(image.shape[:2])
        middle, level = np.array(image.shape[1::-1]) / 2, exposure_level(image)

        def prominence(rosette: Rosette) -> float:
            return (rosette.area_px + 1) * rosette.confidence * math.exp(-12 * rosette.off_centre**2)

        for side in SINGLE_SIDES_PX:
            found = find_rosettes(self._finder, self._finder_manifest.threshold, image, side / size, level)
            placed = (replace(each, off_centre=math.dist(each.stem, middle) / size) for each in found)
            if found := [each for each in placed if is_credible(each, size)]:
                (plant,) = self._plants(image, [[max(found, key=prominence)]], SINGLE_VIEWS, size)
                if plant:
                    return plant
            if side > size / 1.5:
                break
        return None

    def _search(self, plane: Image, centres: Points, pitch_px: float) -> list[list[Rosette]]:
        groups = self._rosettes_by_pot(plane, centres, pitch_px, REACH_PITCHES, FINDER_PITCH_PX)
        for index, centre in enumerate(centres):
            # A new seedling, or a bushy plant's leaves, can be too small for the first search.
            if not groups[index] and pitch_px > 1.5 * FINDER_PITCH_PX:
                (closer,) = self._rosettes_by_pot(plane, centre[None], pitch_px, 0.5, 2 * FINDER_PITCH_PX)
                # Anything large near the rim is the tip of a neighbour whose stem is out of this view.
                groups[index] = [
                    each for each in closer if is_speck(each, pitch_px) or each.off_centre < MIDDLE_PITCHES
                ]
        return groups

    def _rosettes_by_pot(
        self, plane: Image, centres: Points, pitch_px: float, reach: float, seen_pitch_px: int
    ) -> list[list[Rosette]]:
        corner = (centres.min(axis=0) - reach * pitch_px).clip(0).astype(int)
        right, bottom = (centres.max(axis=0) + reach * pitch_px).astype(int) + 1
        region = plane[corner[1] : bottom, corner[0] : right]
        side = round(pitch_px)
        pots = (
            cut(plane, x, y, side, side)
            for x, y in (centres - side / 2).astype(int)[:: 1 + len(centres) // 40]
        )
        level = float(np.median([exposure_level(pot) for pot in pots]))
        groups: list[list[Rosette]] = [[] for _ in centres]
        scale = seen_pitch_px / pitch_px
        for found in find_rosettes(self._finder, self._finder_manifest.threshold, region, scale, level):
            distances = np.hypot(*(centres - corner - found.stem).T)
            off_centre = float(distances.min()) / pitch_px
            placed = replace(found, stem=found.stem + corner, box=found.box + corner, off_centre=off_centre)
            if off_centre < STEM_PITCHES and is_credible(placed, pitch_px):
                groups[distances.argmin()].append(placed)
        return [without_weeds(group) for group in groups]

    def _plants(
        self, image: Image, groups: Sequence[Sequence[Rosette]], views: int, pitch_px: float
    ) -> list[Plant | None]:
        jobs = [(pot, rosette) for pot, group in enumerate(groups) for rosette in group]
        with ThreadPoolExecutor(self._workers) as pool:
            looks = pool.map(
                lambda job: self._look(image, job[1], views, len(groups[job[0]]) == 1, pitch_px), jobs
            )
            found = [
                (pot, seen)
                for (pot, rosette), seen in zip(jobs, looks, strict=True)
                if seen and is_confirmed(image, rosette, seen, pitch_px)
            ]
        by_pot: list[list[CloseUp]] = [[] for _ in groups]
        for (pot, _), seen in zip(found, settle([seen for _, seen in found]), strict=True):
            by_pot[pot].append(seen)
        return [
            combine(seen, image.shape, ["bolting"] if _is_bolting(group, pitch_px) else [])
            for seen, group in zip(by_pot, groups, strict=True)
        ]

    def _look(
        self, image: Image, rosette: Rosette, views: int, alone: bool, pitch_px: float
    ) -> CloseUp | None:
        trusted = is_blur(rosette, pitch_px)
        look = partial(close_up, self._leaf_net, self._leaf_manifest, image, rosette.stem, trusted=trusted)
        seen = _framed(look, image, rosette, views) if alone else look(rosette.box, side=SEEDLING_SIDE_PX)
        return _outlined_by_grabcut(image, seen) if seen and self._method == "grabcut" else seen


def _is_bolting(group: Sequence[Rosette], pitch_px: float) -> bool:
    return any(each.stalk_share > BOLTING_SHARE and not is_speck(each, pitch_px) for each in group)


def _framed(
    look: Callable[..., CloseUp | None], image: Image, rosette: Rosette, views: int
) -> CloseUp | None:
    """Look at a pot's only plant, and again where the box turns out not to fit it."""
    # A seedling's box is a few cells of the search, and may be too tight to know it by.
    seen = look(rosette.box) or look(rosette.box + 0.3 * rosette.size_px * np.array([[-1], [1]]))
    if seen is None:
        return None
    if views == 1:
        box, runs_off = _next_box(image, seen, RUN_OFF_SHARE)
        loose = (box[1] - box[0]).max() < LOOSE_SHARE * len(seen.leaves)
        return look(box) if runs_off or loose else seen
    # With no pot to go by, the first box can miss a whole leaf on a long petiole.
    for _ in range(MOST_WIDENINGS):
        box, runs_off = _next_box(image, seen, 0)
        if not runs_off or not (wider := look(box)):
            break
        seen = wider
    return look(_next_box(image, seen, RUN_OFF_SHARE)[0], views)


def _next_box(image: Image, seen: CloseUp, share: float) -> tuple[Points, bool]:
    """The plant's box, widened where it covers over `share` of the close-up's edge, and whether it was."""
    x, y, width, height = cv2.boundingRect(seen.leaves)
    box = np.array([[x, y], [x + width, y + height]], float) + seen.origin
    edges = np.array([[seen.leaves[:, side], seen.leaves[side]] for side in (0, -1)])
    runs_off = (edges > 0).mean(axis=2) > share
    box += runs_off * np.array([[-0.15], [0.15]]) * len(seen.leaves)
    return box.clip(0, image.shape[1::-1]), bool(runs_off.any())


def _outlined_by_grabcut(image: Image, seen: CloseUp) -> CloseUp:
    """GrabCut decides the outline within the close-up; each of its pixels joins the nearest leaf."""
    here, there = shared_windows(seen.origin, seen.leaves.shape, (0, 0), image.shape)
    mask = np.zeros(seen.leaves.shape, bool)
    mask[here] = grabcut(image[there])
    bare = (seen.leaves == 0).astype(np.uint8)
    _, zones = cv2.distanceTransformWithLabels(bare, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    nearest = np.zeros(zones.max() + 1, np.uint8)
    nearest[zones[bare == 0]] = seen.leaves[bare == 0]
    return replace(seen, leaves=nearest[zones] * mask)
