"""Compare each plant with those that should look like it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import median

from chamberctl.daemon.alerts.history import Pot

MIN_GROUP = 3
"""The smallest group whose median is not moved by one odd plant."""
MAD_TO_SD = 1.4826
"""For a normal distribution."""


@dataclass(frozen=True)
class Comparison:
    value: float
    typical: float
    """The median of the plant's peers."""
    spread: float
    """The robust standard deviation of plants about their peers' median, over the whole chamber."""
    kin: bool
    """Whether the peers are of the plant's own accession."""

    @property
    def excess(self) -> float:
        return self.value - self.typical

    @property
    def peers(self) -> str:
        return "others of its accession" if self.kin else "the other plants"


def peer_groups(pots: Iterable[Pot], *, by_accession: bool = True) -> list[tuple[list[Pot], list[Pot], bool]]:
    """(plants, their peers, kin). Peers share a sowing, a treatment and, if enough do, an accession."""
    cohorts: dict[object, dict[str | None, list[Pot]]] = defaultdict(lambda: defaultdict(list))
    for pot in pots:
        cohorts[pot.experiment, pot.sown_on, pot.treatment][pot.accession if by_accession else None].append(
            pot
        )
    groups = []
    for accessions in cohorts.values():
        few: list[Pot] = []
        for accession, members in accessions.items():
            if accession and len(members) >= MIN_GROUP:
                groups.append((members, members, True))
            else:
                few += members
        everyone = [pot for members in accessions.values() for pot in members]
        if few and len(everyone) >= MIN_GROUP:
            groups.append((few, everyone, False))
    return groups


def compare(values: Mapping[Pot, float]) -> dict[Pot, Comparison]:
    """Plants with too few peers are left out."""
    typical: dict[Pot, tuple[float, bool]] = {}
    for members, peers, kin in peer_groups(values):
        typical |= dict.fromkeys(members, (median(values[peer] for peer in peers), kin))
    # The middle plant of a small group is its own median, which says nothing about the spread.
    residuals = [abs(values[pot] - middle) for pot, (middle, _) in typical.items() if values[pot] != middle]
    spread = MAD_TO_SD * median(residuals) if len(residuals) * 2 >= len(typical) > 0 else 0.0
    return {pot: Comparison(values[pot], middle, spread, kin) for pot, (middle, kin) in typical.items()}
