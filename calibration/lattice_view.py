"""Fit the camera's tilt, and its lens where none is known, so that the pots form even rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.arrays import Points
from chamberctl.calibration.geometry import Geometry, project
from chamberctl.calibration.lattice_packing import Layout, as_complex
from chamberctl.calibration.lattice_period import Period
from chamberctl.calibration.lens import Lens

PRIOR_SPREADS = np.array([0.25, 0.25, 10, 10, 0.3, 0.15, 0.04, 0.3, 0.03, 0.03])
"""How far each of `View.terms` is expected to be from zero. What the pots cannot tell stays there."""

CAMERA_TERMS = 5
"""The first terms place the camera; the rest describe a lens that was not given."""

WIDEST_PLANE = 0.7
"""The plane reaches at most this share of the photo's width and height from the photo's middle."""

NEIGHBOUR_NOISE = 0.04
"""Pitches by which the step to the next pot is uncertain at the least; some steps cross a gap."""

NEIGHBOUR_CAUTION = 3.0
"""Steps across a gap err together, and would pass for tilt; so single pots move the view less readily."""

ROUNDS, SETTLED = 8, 2e-3
"""The most Gauss-Newton steps, and the step that ends them sooner. The fit is nearly linear."""


@dataclass(frozen=True)
class View:
    """Maps photo pixels to the floor, measured in pitches from the point under the photo's middle.

    `terms` are: tilt about x and y, roll, log of the camera's height in pitches, log of the cells' aspect;
    then k1 and k2 for a radius of 1 at the photo's corner, log of the focal length's change, and the
    optical centre's offset in the same radius. `misfit` is the median error of the last fit, in pitches.
    """

    base: Lens
    fits_lens: bool
    terms: Points
    misfit: float = 0.0

    @classmethod
    def guess(cls, size: tuple[int, int], lens: Lens | None, period: Period) -> "View":
        base = lens.resized(size) if lens else replace(Lens.ideal(size), source="the tray lattice")
        terms = np.zeros(len(PRIOR_SPREADS))
        terms[2:5] = (
            -period.angle,
            np.log(base.focal_px[0] / period.pitch),
            np.log(period.across / period.down),
        )
        return cls(base, lens is None, terms)

    @property
    def aspect(self) -> float:
        return float(np.exp(self.terms[4]))

    @property
    def lens(self) -> Lens:
        if not self.fits_lens:
            return self.base
        k1, k2, zoom, x, y = self.terms[CAMERA_TERMS:].tolist()
        corner = float(np.hypot(*self.base.size)) / 2
        focal = self.base.focal_px[0] * float(np.exp(zoom))
        centre = (self.base.centre[0] + x * corner, self.base.centre[1] + y * corner)
        distortion = (k1 * (focal / corner) ** 2, k2 * (focal / corner) ** 4)
        return Lens(self.base.size, (focal, focal), centre, distortion, self.base.source)

    @property
    def homography(self) -> NDArray[np.float64]:
        tilt = cv2.Rodrigues(np.array([*self.terms[:2], 0.0]))[0]
        roll = cv2.Rodrigues(np.array([0.0, 0.0, self.terms[2]]))[0]
        height = np.exp(self.terms[3] + self.terms[7])
        return np.asarray(np.diag([height, height, 1.0]) @ roll @ tilt)

    def through(self, lens: Lens) -> "View":
        """About the same view, with a known lens in place of a fitted one."""
        lens = lens.resized(self.base.size)
        terms = np.pad(self.terms[:CAMERA_TERMS], (0, len(PRIOR_SPREADS) - CAMERA_TERMS))
        terms[3] += np.log(lens.focal_px[0] / self.base.focal_px[0])
        return View(lens, False, terms)

    def plausible(self, period: Period) -> bool:
        """Whether a fit that began at `period` is still a camera above a shelf; on clutter it runs away."""
        zoom = np.exp(self.terms[3]) * period.pitch / self.base.focal_px[0]
        return bool((np.abs(self.terms) < 5 * PRIOR_SPREADS).all() and 1 / 1.5 < zoom < 1.5)

    def to_floor(self, pixels: Points) -> Points:
        return project(self.homography, self.lens.to_rays(pixels))

    def geometry(self, pitch_px: float, keep: Points) -> Geometry:
        """A plane that holds all the photo, bar what tilt and lens stretch far out, and the pixels `keep`."""
        size = np.array(self.base.size)
        steps = np.linspace(0, 1, 9)
        floor = self.to_floor(np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) * size - 0.5)
        reach = WIDEST_PLANE * size * np.exp(self.terms[3]) / self.base.focal_px[0]
        middle = self.to_floor(size / 2)
        low, high = middle - reach, middle + reach
        if len(keep):
            kept = self.to_floor(keep.reshape(-1, 2))
            low, high = np.minimum(low, kept.min(axis=0) - 2), np.maximum(high, kept.max(axis=0) + 2)
        low, high = np.maximum(low, floor.min(axis=0)), np.minimum(high, floor.max(axis=0))
        to_plane = np.array([[pitch_px, 0, -low[0] * pitch_px], [0, pitch_px, -low[1] * pitch_px], [0, 0, 1]])
        width, height = np.ceil((high - low) * pitch_px).astype(int).tolist()
        homography = tuple((to_plane @ self.homography).ravel().tolist())
        return Geometry(self.base.size, self.lens, (width, height), pitch_px, homography, self.aspect)


def unit_cell(aspect: float, pitch: float = 1.0) -> tuple[float, float]:
    """The steps across and down whose mean is `pitch`."""
    return 2 * pitch * aspect / (1 + aspect), 2 * pitch / (1 + aspect)


def fit_to_neighbours(view: View, first: Points, second: Points, axis: NDArray[np.intp]) -> View:
    """From photo positions of pots and of the next pot across (axis 0) or down (1), whatever their trays."""

    def misfit(trial: View) -> NDArray[np.complex128]:
        start, end = as_complex(trial.to_floor(np.array([first, second])))
        across, down = unit_cell(trial.aspect)
        return np.asarray(np.log((end - start) / np.where(axis, 1j * down, across)))

    return _fit(view, misfit, NEIGHBOUR_NOISE, NEIGHBOUR_CAUTION)


def fit_to_trays(view: View, trays: Sequence[Points], turned: Sequence[bool], least_noise: float) -> View:
    """From each tray's pots in the photo (down x across x 2, NaN where unseen). Trays are rigid and alike.

    `turned` marks the trays that stand at right angles to the rest. `least_noise` is in pitches.
    """
    known = [~np.isnan(tray[..., 0]) for tray in trays]
    pixels = np.concatenate([tray[mask] for tray, mask in zip(trays, known, strict=True)])
    single_lines = min(trays[0].shape[:2]) == 1
    ends = np.cumsum([mask.sum() for mask in known])[:-1]

    def misfit(trial: View) -> NDArray[np.complex128]:
        errors, angles = [], []
        for found, mask, turn in zip(
            np.split(as_complex(trial.to_floor(pixels)), ends), known, turned, strict=True
        ):
            cell = unit_cell(1.0 if single_lines else 1 / trial.aspect if turn else trial.aspect)
            model = Layout(mask.shape[1], mask.shape[0], cell).offsets()[mask]
            model, centred = model - model.mean(), found - found.mean()
            factor = np.vdot(model, centred) / np.vdot(model, model)
            errors.append((centred - model * factor / abs(factor)) / abs(factor))
            angles.append(np.angle(factor))
        # Roll changes no tray's shape; it is set so that the trays stand straight on the whole.
        return np.append(np.concatenate(errors), np.mean(angles))

    return _fit(view, misfit, least_noise)


def _fit(
    view: View, misfit: Callable[[View], NDArray[np.complex128]], least_noise: float, caution: float = 1.0
) -> View:
    """Gauss-Newton with Cauchy weights, so that a plant off its pot's middle counts for little."""
    count = len(PRIOR_SPREADS) if view.fits_lens else CAMERA_TERMS
    nudges = 1e-4 * np.eye(len(PRIOR_SPREADS))[:count]
    for _ in range(ROUNDS):
        errors = misfit(view)
        noise = max(float(np.median(np.abs(errors))), least_noise)
        weights = 1 / (noise**2 + np.abs(errors) ** 2 / 2)
        slopes = (
            np.array([misfit(replace(view, terms=view.terms + nudge)) - errors for nudge in nudges]) / 1e-4
        )
        weighted, prior = slopes.conj() * weights, (PRIOR_SPREADS[:count] / caution) ** -2.0
        step = np.linalg.solve(
            (weighted @ slopes.T).real + np.diag(prior), (weighted @ errors).real + prior * view.terms[:count]
        )
        view = replace(view, terms=view.terms - np.pad(step, (0, len(PRIOR_SPREADS) - count)))
        if np.abs(step).max() < SETTLED:
            break
    return replace(view, misfit=float(np.median(np.abs(misfit(view)))))
