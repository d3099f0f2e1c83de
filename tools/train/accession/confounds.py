"""Notice when a model could learn a tray, a camera or a sowing in place of the class."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from chamberctl.tools.train.accession.sources import Picture

COINCIDING = 0.9
"""A few strays do not undo a confound."""


def confounds(plants: Sequence[Picture]) -> Iterator[str]:
    """A warning for each class that nearly has its trays, or its cameras, to itself."""
    for what in ("camera", "tray"):
        places: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for plant in plants:
            if getattr(plant, what):
                places[plant.camera, getattr(plant, what)][plant.label] += 1
        for label, total in sorted(Counter(plant.label for plant in plants).items()):
            own = {
                name: held[label]
                for (_, name), held in places.items()
                if held[label] >= COINCIDING * held.total()
            }
            alone = sum(held[label] for held in places.values() if held[label] >= COINCIDING * held.total())
            if alone >= COINCIDING * total:
                yield (
                    f"{label} coincides with the {what} {', '.join(sorted(own))}: the model may learn "
                    f"the {what}, and its scores would not show it. Mix the classes within each {what}."
                )
