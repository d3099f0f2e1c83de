"""Four made-up lines that overlap in looks and differ partly in growth. None stands for a real accession."""

import math
from dataclasses import replace

import numpy as np

from chamberctl.tools.synthetic.lsystem import Line
from chamberctl.tools.synthetic.texture import vary


def _paced(line: Line, pace: float) -> Line:
    """The same line, developing `pace` times as fast."""
    return replace(
        line, plastochron_days=line.plastochron_days / pace, expansion_days=line.expansion_days / pace
    )


LINES = {
    "Sim-Round": Line(leaf_length_mm=29, blade_aspect=0.70, petiole_share=0.40, colour=(98, 148, 46)),
    "Sim-Swift": _paced(
        Line(leaf_length_mm=29, blade_aspect=0.62, petiole_share=0.45, colour=(95, 146, 48)), 1.2
    ),
    "Sim-Slender": Line(
        leaf_length_mm=32, blade_aspect=0.50, petiole_share=0.51, serration=0.13, colour=(68, 126, 64)
    ),
    "Sim-Slow": _paced(
        Line(leaf_length_mm=31, blade_aspect=0.56, petiole_share=0.45, colour=(71, 128, 62)), 0.83
    ),
}

GERMINATION_DAYS = (3.0, 0.8)
"""Mean and standard deviation of the days from sowing to germination, the same for every line."""


def individual(line: Line, rng: np.random.Generator) -> Line:
    """One plant of a line: each differs a little in size, shape, colour and pace."""
    varied = replace(
        line,
        leaf_length_mm=line.leaf_length_mm * math.exp(rng.normal(0, 0.06)),
        blade_aspect=line.blade_aspect * math.exp(rng.normal(0, 0.06)),
        petiole_share=line.petiole_share + rng.normal(0, 0.02),
        serration=line.serration * math.exp(rng.normal(0, 0.25)),
        colour=vary(rng, line.colour, 0.05, 0.04),
    )
    return _paced(varied, math.exp(rng.normal(0, 0.04)))
