"""The model of a camera's colour: undo its tone curve, then mix the channels.

It has no constant term and no powers of the channels. Black stays black, and a colour darker than
any patch is corrected like a brighter one of the same hue, so soil and dark leaves stay sane
however little of the card is usable.
"""

import numpy as np
from numpy.typing import NDArray

from chamberctl.calibration.colour_space import Colours, to_linear

TONE_CURVES = np.array(
    [
        (power, shoulder)
        for power in np.geomspace(0.6, 1.15, 12)
        for shoulder in (0, 0.25, 0.45, 0.6, 0.7, 0.78, 0.84, 0.88, 0.92)
    ]
)
"""(power, shoulder). (1, 0) is sRGB; a camera's JPEG is near (0.8, 0.8). More power crushes shadows."""

_USUAL_POWER = 0.85
_POWER_PENALTY = 0.2
_MIXING_PENALTY = 0.03
"""Both are about the error of a patch or two: they decide only what few patches leave open."""
_DARKEST_WEIGHED = 0.03
"""Light of the black patch. No channel is weighed as if darker."""


def undo_tone(srgb: Colours, power: float | Colours, shoulder: float | Colours) -> Colours:
    """Light, up to a factor, from a camera's values. The shoulder is Reinhard's roll-off of highlights."""
    linear = to_linear(srgb)
    return (linear / (1 - shoulder * linear)) ** power


def fit_models(
    seen: Colours, wanted: Colours, weights: NDArray[np.float64]
) -> tuple[Colours, Colours, Colours]:
    """One least-squares fit of n sRGB colours for each row of `weights` (k x n).

    Returns the tone curves (k x 2), the matrices (k x 3 x 3) and each fit's light for all n colours.
    """
    target = to_linear(wanted)
    # The squared slope of lightness: an error counts as much as it shows.
    visible = ((target + np.maximum(target, _DARKEST_WEIGHED).mean(axis=1, keepdims=True)) / 2) ** -1.16
    power, shoulder = TONE_CURVES.T[..., None, None]
    light = undo_tone(seen, power, shoulder)
    # With each channel at the target's level, the penalty on mixing means the same under any light.
    balance = target.mean(axis=0) / light.mean(axis=1, keepdims=True)
    light = light * balance

    weighed = weights[..., None] * visible
    normal = np.einsum("knc,tnij->ktcij", weighed, light[..., None] * light[..., None, :], optimize=True)
    moment = np.einsum("knc,tni->ktci", weighed * target, light, optimize=True)
    penalty = (_MIXING_PENALTY * (1 - np.eye(3)) + 1e-9)[..., None] * np.eye(3)
    matrices = np.linalg.solve(normal + penalty, moment[..., None])[..., 0]
    explained = (matrices * moment).sum(axis=(2, 3))
    best = (explained - _POWER_PENALTY * np.log(TONE_CURVES[:, 0] / _USUAL_POWER) ** 2).argmax(axis=1)
    chosen = matrices[np.arange(len(weights)), best]
    return TONE_CURVES[best], chosen * balance[best], light[best] @ chosen.transpose(0, 2, 1)
