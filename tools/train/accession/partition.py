"""Part a dataset's plants into splits or folds."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from chamberctl.daemon.dataset.splits import SHARES, SPLITS, deal
from chamberctl.tools.train.accession.series import Indices
from chamberctl.tools.train.accession.sources import Picture


def _dealt(plants: Sequence[Picture], shares: Sequence[float], seed: int) -> Indices:
    groups = defaultdict(list)
    for plant in plants:
        groups[plant.plant].append(plant.label)
    parts = deal(groups, shares, seed)
    return np.array([parts[plant.plant] for plant in plants])


def splits(plants: Sequence[Picture], seed: int) -> list[Indices]:
    """Train, validation and test: as exported, else dealt now. A plant under two cameras is in one."""
    parts = _dealt(plants, SHARES, seed)
    exported = {plant.plant: SPLITS.index(plant.split) for plant in plants if plant.split in SPLITS}
    parts = np.array([exported.get(plant.plant, part) for plant, part in zip(plants, parts, strict=True)])
    return [np.flatnonzero(parts == part) for part in range(len(SPLITS))]


def folds(plants: Sequence[Picture], among: Indices, count: int, seed: int) -> list[tuple[Indices, Indices]]:
    """The plants to train on and those to hold out, for each fold, stratified by class."""
    parts = _dealt([plants[index] for index in among], [1 / count] * count, seed)
    return [(among[parts != part], among[parts == part]) for part in np.unique(parts)]
