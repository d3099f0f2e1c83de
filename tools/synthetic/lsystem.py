"""How a rosette develops: the parametric L-system of Ubbens et al. 2018 (doi:10.1186/s13007-018-0273-z).

    Seed     ->  Leaf(0) Leaf(1) Apex(2)          the cotyledons
    Apex(n)  ->  Leaf(n) Apex(n + 1)              once a plastochron, turning by the divergence angle

As in the paper, a leaf's length is a function of its node times a function of its age. Here shape,
inclination and colour depend on both as well.
"""

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from chamberctl.tools.synthetic.texture import Colour, log_uniform, mix, vary

GOLDEN_ANGLE = 137.5
FIRST_TURNS = (180.0, 90.0, 180.0, 100.0, 160.0, 140.0)
"""The cotyledons and the first two leaves are crossed pairs; the spiral settles after them."""
FIRST_LEAVES_DAY = 3.5
PURPLE: Colour = (80, 60, 68)
BRONZE: Colour = (135, 92, 72)
YELLOW: Colour = (185, 170, 60)
PALE: Colour = (165, 170, 115)
BLEACHED: Colour = (150, 145, 120)


@dataclass(frozen=True)
class Line:
    """What the plants of one accession share. The defaults resemble Col-0."""

    leaf_length_mm: float = 32.0
    """Final length of an adult leaf, petiole included."""
    juvenile_share: float = 0.45
    """Final length of the first leaves against an adult one."""
    cotyledon_scale: float = 1.0
    frailty: float = 0.0
    """The chance that a cotyledon shrivels and bleaches in its second week."""
    petiole_share: float = 0.45
    petiole_width_mm: float = 1.0
    blade_aspect: float = 0.58
    """Width over length of an adult blade. Juvenile blades are rounder."""
    widest_at: float = 0.52
    """Where along an adult blade it is widest; over 0.6 is spatulate."""
    pointedness: float = 0.55
    """0.5 is an ellipse, 0.9 a lance."""
    serration: float = 0.08
    """Depth of the teeth against the blade's half width."""
    lobing: float = 0.0
    """Depth of broad lobes against the blade's half width."""
    smooth_until: float = 0.0
    """Teeth and lobes begin with the leaves that are more adult than this."""
    curl: float = 0.3
    """0 to 1: how much leaves bend, roll and buckle."""
    sprawl: float = 0.1
    """0 to 1: how far the plant leans to one side, as on a long hypocotyl."""
    bushy: bool = False
    """Side shoots fill the rosette with small leaves in no order."""
    inclination_deg: float = 15.0
    plastochron_days: float = 1.3
    expansion_days: float = 13.0
    """From a leaf's emergence to nine tenths of its length: the growth rate."""
    emerging_share: float = 0.09
    """A leaf can first be told from the apex at this share of its final length."""
    lifespan_days: float = 45.0
    """The age at which a leaf starts to yellow."""
    colour: Colour = (84, 140, 52)
    purple: float = 0.0
    """0 to 1: anthocyanin, strongest in old leaves."""
    anthocyanin: Colour = PURPLE
    petiole_colour: Colour = PALE
    petiole_tint: float = 0.0
    """0 to 1: how far a petiole takes that colour where it leaves the stem."""
    veins: float = 0.3
    hairs: float = 0.2
    bolting_day: float = math.inf


@dataclass(frozen=True)
class Leaf:
    """One leaf on one day, as seen from above."""

    node: int
    seed: int
    azimuth_deg: float
    petiole_mm: float
    blade_mm: float
    width_mm: float
    petiole_width_mm: float
    adult: float
    """0 for a cotyledon, 1 for a leaf of fully adult shape."""
    grown: float
    colour: Colour
    senescence: float


def random_line(rng: np.random.Generator, dense_share: float = 0.3) -> Line:
    """Any accession or mutant, from long-stalked and open to dense and spatulate."""
    dense = rng.random() < dense_share
    length = rng.uniform(20, 45)
    green = mix((124, 170, 30), (70, 138, 72), rng.random() ** 1.4)
    return Line(
        leaf_length_mm=length,
        juvenile_share=rng.uniform(0.3, 0.7) if dense else rng.uniform(0.36, 0.8),
        petiole_share=rng.uniform(0.12, 0.4) if dense else rng.triangular(0.37, 0.47, 0.64),
        petiole_width_mm=length * (rng.uniform(0.035, 0.07) if dense else log_uniform(rng, 0.018, 0.05)),
        blade_aspect=rng.uniform(0.32, 0.58) if dense else rng.uniform(0.46, 0.7),
        widest_at=rng.uniform(0.5, 0.7) if dense else rng.uniform(0.43, 0.6),
        pointedness=0.42 + 0.45 * rng.random() ** 2.5,
        serration=(0.16 if dense else 0.3) * rng.random() ** 1.3,
        curl=rng.random() ** 1.5,
        sprawl=rng.random() ** 2.5 * (0.4 if dense else 1.15),
        inclination_deg=rng.uniform(5, 30),
        plastochron_days=rng.uniform(0.7, 1.3) if dense else rng.uniform(1.1, 1.9),
        expansion_days=rng.uniform(14, 22) if dense else rng.uniform(9.5, 17),
        emerging_share=rng.uniform(0.05, 0.105),
        lifespan_days=log_uniform(rng, 20, 90),
        colour=vary(rng, green, 0.1, 0.05),
        purple=rng.uniform(0.2, 1.3) if rng.random() < (0.35 if dense else 0.06) else 0.0,
        veins=rng.random() ** 1.5,
        hairs=rng.random() ** 2,
        lobing=max(rng.uniform(-0.15, 0.2 if dense else 0.5), 0),
        anthocyanin=vary(rng, mix(PURPLE, BRONZE, rng.random() ** 2), 0.15, 0.03),
        bushy=dense and rng.random() < 0.25,
        smooth_until=rng.triangular(0, 0.45, 0.65),
        cotyledon_scale=rng.triangular(0.55, 1, 1.2),
        frailty=0.0 if rng.random() < 0.7 else 0.4,
        petiole_colour=vary(rng, mix(PALE, BRONZE, rng.random() ** 2), 0.12, 0.03),
        petiole_tint=rng.random() ** 1.5,
    )


def emergence_day(line: Line, node: int) -> float:
    """The plastochron shortens as the apex enlarges."""
    if node < 4:
        return (-3.0, -3.0, FIRST_LEAVES_DAY, FIRST_LEAVES_DAY + 0.2)[node]
    later = node - 4
    return FIRST_LEAVES_DAY + line.plastochron_days * (3 + 0.85 * later + 2 * (1 - math.exp(-later / 4)))


def develop(line: Line, seed: int, age_days: float) -> Iterator[Leaf]:
    """The leaves at `age_days` after germination, oldest first. A seed gives the same plant on every day."""
    if age_days < 0:
        return
    rng = np.random.default_rng(seed)
    azimuth, node = rng.uniform(0, 360), 0
    handedness, disorder = rng.choice((-1, 1)), rng.uniform(2, 7) + 7 * line.curl**2
    lean = 0.55 * line.sprawl * cmath.exp(1j * rng.uniform(0, math.tau))
    while (born := emergence_day(line, node)) <= min(age_days, line.bolting_day):
        leaf = _leaf(line, node, age_days - born, azimuth + rng.normal(0, disorder), rng)
        yield _leaning(_shrivelled(leaf, line.frailty, age_days) if node < 2 else leaf, lean)
        azimuth += handedness * (FIRST_TURNS[node] if node < len(FIRST_TURNS) else GOLDEN_ANGLE)
        azimuth += rng.normal(0, 2)
        node += 1


def _shrivelled(leaf: Leaf, frailty: float, age_days: float) -> Leaf:
    rng = np.random.default_rng([leaf.seed, 1])
    if rng.random() >= frailty:
        return leaf
    progress = float(np.interp(age_days, (7, 11), (0, 1)))
    petiole, blade, width, green = 1 - progress * rng.uniform(0, (0.5, 0.7, 0.7, 1))
    return replace(
        leaf,
        petiole_mm=leaf.petiole_mm * petiole,
        blade_mm=leaf.blade_mm * blade,
        width_mm=leaf.width_mm * width,
        colour=mix(vary(rng, BLEACHED, 0.2, 0.04), leaf.colour, green),
    )


def _leaning(leaf: Leaf, lean: complex) -> Leaf:
    """Leaves swing towards the side that the plant leans to; those on the far side are foreshortened."""
    seen = cmath.exp(1j * math.radians(leaf.azimuth_deg)) + lean
    return replace(
        leaf,
        azimuth_deg=math.degrees(cmath.phase(seen)),
        petiole_mm=leaf.petiole_mm * abs(seen),
        blade_mm=leaf.blade_mm * min(abs(seen), 1) ** 0.4,
    )


def _leaf(line: Line, node: int, age_days: float, azimuth: float, rng: np.random.Generator) -> Leaf:
    cotyledon = node < 2
    adult = min(max(node - 3, 0) / 7, 1.0) ** 0.8
    final = (
        rng.uniform(0.42, 0.66) * line.juvenile_share * line.cotyledon_scale
        if cotyledon
        else 1 - (1 - line.juvenile_share) * (1 - adult) ** 1.3
    )
    final *= line.leaf_length_mm * math.exp(rng.normal(0, 0.08 + 0.08 * line.sprawl))
    odds = line.emerging_share / (1 - line.emerging_share)
    progress = (age_days * math.exp(rng.normal(0, 0.08)) / line.expansion_days) ** 0.85
    grown = 1 / (1 + (odds / 9) ** progress / odds)
    length = final * grown
    # The petiole lengthens after the blade, and young leaves stand more upright.
    petiole = length * min(line.petiole_share * rng.normal(1.1 - 0.12 * adult, 0.09), 0.74)
    petiole *= min(0.12 + 1.15 * grown, 1.0)
    if line.bushy and node > 5:
        petiole, azimuth = length * rng.uniform(0, 0.65), azimuth + rng.normal(0, 40)
        length = petiole + length * rng.uniform(0.25, 0.45)
    round_aspect = rng.normal(0.84 if cotyledon else 0.95, 0.09)
    aspect = (
        round_aspect + (line.blade_aspect * rng.normal(1, 0.09) - round_aspect) * adult**0.5 * grown**0.15
    )
    tilt = line.inclination_deg + rng.normal(0, 6 + 8 * line.curl) + 20 * (1 - grown) ** 3
    foreshortening = math.cos(math.radians(min(tilt, 60)))
    roll = 1 - 0.5 * line.curl * rng.random() ** 4
    # A cotyledon can wither to a thread, and the youngest leaf can stand almost upright.
    withers, upright = rng.random() < 0.08 + 0.3 * line.sprawl, rng.uniform(0.45, 1.2)
    if cotyledon and withers:
        roll *= float(np.interp(age_days, (10, 14), (1, 0.15)))
    foreshortening *= float(np.interp(grown, (0.08, 0.2), (min(upright, 1), 1)))
    senescence = min(max(age_days / (line.lifespan_days * rng.uniform(0.8, 1.2)) - 1, 0) * 3, 1.0)
    colour = mix(
        line.colour, line.anthocyanin, min(line.purple * (0.25 + 0.75 * grown**2) * rng.uniform(0.7, 1.1), 1)
    )
    return Leaf(
        node=node,
        seed=int(rng.integers(1 << 31)),
        azimuth_deg=azimuth,
        petiole_mm=petiole * foreshortening,
        blade_mm=(length - petiole) * foreshortening,
        width_mm=(length - petiole) * aspect * roll * (1 - 0.35 * senescence),
        petiole_width_mm=line.petiole_width_mm * (0.5 + 0.5 * adult) * (0.65 + 0.35 * grown),
        adult=adult,
        grown=grown,
        colour=mix(colour, YELLOW, 0.8 * senescence),
        senescence=senescence,
    )
