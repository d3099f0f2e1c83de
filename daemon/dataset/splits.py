"""Deal groups (plants or trays) into parts, so that each part gets its share of every class."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeVar

SPLITS = ("train", "validation", "test")
SHARES = (0.7, 0.15, 0.15)

Group = TypeVar("Group", str, int)


def deal(groups: Mapping[Group, Sequence[str]], shares: Sequence[float], seed: int) -> dict[Group, int]:
    """Each group, given with the classes of its plants, goes to the part that most lacks those classes."""
    order = sorted(groups)
    random.Random(seed).shuffle(order)
    dealt: Counter[str] = Counter()
    held: list[Counter[str]] = [Counter() for _ in shares]
    parts = {}
    for group in order:
        classes = Counter(groups[group])
        dealt += classes
        lack = [
            (
                round(sum(count * (share * dealt[name] - own[name]) for name, count in classes.items()), 9),
                share * dealt.total() - own.total(),
            )
            for share, own in zip(shares, held, strict=True)
        ]
        parts[group] = lack.index(max(lack))
        held[parts[group]] += classes
    return parts
