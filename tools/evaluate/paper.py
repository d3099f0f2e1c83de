"""Tables 2, 3 and 4 and the training-size curve of Ubbens et al. 2018 (doi:10.1186/s13007-018-0273-z).

A1, from the same experiment, stands in for Ara2012. The synthetic sets come from our own rosette model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from chamberctl.pipeline.segment import Segmenter
from chamberctl.tools.evaluate.fine_tuning import held_out
from chamberctl.tools.evaluate.metrics import count_scores
from chamberctl.tools.evaluate.paper_counter import Counted, Counter
from chamberctl.tools.synthetic.lsystem import Line, emergence_day
from chamberctl.tools.synthetic.pot import Soil
from chamberctl.tools.synthetic.rosette import Rosette, paste, render
from chamberctl.tools.train.scenes import Labelled, read_scene

CANON, A1 = "Ara2013-Canon", "A1"
LEAF_RANGES = {"S1": (12, 20), "S2": (5, 13), "S12": (5, 20)}
RENDER_PX = 256
CURVE_SHARES = (0.1, 0.25, 0.5, 1.0)
AUGMENTATION = {CANON: "0.61 (0.52)", f"{CANON} + S2": "0.48 (0.58), 0.15 (0.82), 0.73, 0.92, 80"}
TRANSFERS = {
    "Table 3: generalisation": {
        (CANON, A1): "5.45 (2.04), -5.45 (2.04), 33.9, -4.79, 0",
        (A1, CANON): "5.39 (1.99), 5.39 (1.99), 33.13, -6.15, 0",
        ("S12", A1): "1.38 (1.03), -0.25 (1.7), 2.97, 0.42, 22",
        ("S12", CANON): "1.82 (1.38), 0.46 (2.24), 5.25, -0.33, 20",
    },
    "Table 4: interoperability": {
        ("S2", CANON): "1.29 (1.01), -0.02 (1.64), 2.7, 0.26, 24",
        (CANON, "S2"): "0.81 (0.54), 0.28 (0.93), 0.95, 0.82, 34",
        ("S1", A1): "1.70 (1.21), 0.67 (1.98), 4.39, 0.27, 25",
    },
}
"""The published figures by (training set, test set), in the order of HEADER."""
HEADER = (
    "| Training | Testing | AbsCountDiff | CountDiff | MSE | R2 | Agreement % | Published |\n"
    "|---|---|---|---|---|---|---|---|"
)

Pair = tuple[NDArray[np.uint8], int]


@dataclass(frozen=True)
class Size:
    """How large the experiments are. The defaults are the paper's sets."""

    synthetic: int = 1000
    side: int = 256
    steps: int = 10_000


def synthetic_set(name: str, count: int, seed: int) -> list[Pair]:
    """The paper's recipe: one line, leaf counts uniform in a range, scale 1:1 to 1:2, a plain background."""
    low, high = LEAF_RANGES[name]
    rng, line = np.random.default_rng([seed, low, high]), Line()
    pairs: list[Pair] = []
    while len(pairs) < count:
        plant, leaves = Rosette(line, int(rng.integers(1 << 31))), int(rng.integers(low, high + 1))
        age = rng.uniform(emergence_day(line, leaves - 1), emergence_day(line, leaves))
        sprite = render(plant, age, RENDER_PX / 2 / rng.uniform(1, 2) / plant.radius_mm(age))
        colour = rng.uniform(0, 255, 3) if name == "S12" and rng.random() < 0.5 else Soil().colour
        canvas = np.full((RENDER_PX, RENDER_PX, 3), colour, np.float32)
        paste(canvas, sprite, (RENDER_PX / 2, RENDER_PX / 2))
        if low <= sprite.leaf_count <= high:
            pairs.append((canvas.astype(np.uint8), sprite.leaf_count))
    return pairs


def _row(
    training: str,
    testing: str,
    predicted: Sequence[float] | NDArray[np.float32],
    data: Counted,
    published: str = "",
) -> str:
    s = count_scores(predicted, data.counts)
    return (
        f"| {training} | {testing} | {s.abs_count_diff:.2f} ({s.abs_count_diff_sd:.2f}) "
        f"| {s.count_diff:.2f} ({s.count_diff_sd:.2f}) | {s.mse:.2f} | {s.r2:.2f} "
        f"| {s.agreement_percent:.0f} | {published} |"
    )


def experiments(canon: Sequence[Labelled], a1: Sequence[Labelled], size: Size, seed: int) -> Iterator[str]:
    """Markdown, a line at a time as the networks finish."""
    scenes = {CANON: [read_scene(each) for each in canon], A1: [read_scene(each) for each in a1]}
    sets = {name: Counted.of(synthetic_set(name, size.synthetic, seed), size.side) for name in LEAF_RANGES}
    masked, ours, segmenter = {}, {}, Segmenter()
    for name, real in scenes.items():
        sets[name] = Counted.of([(each.image, int(each.leaves.max())) for each in real], size.side)
        masked[name] = Counted.of(
            [(each.image * each.owners[..., None], int(each.leaves.max())) for each in real], size.side
        )
        plants = [segmenter.single(each.image) for each in real]
        ours[name] = np.array([plant.leaf_count if plant else 0 for plant in plants], np.float32)

    yield f"Synthetic sets of {size.synthetic}, {size.side} px, {size.steps} steps a network, seed {seed}."
    yield f"\n### Table 2: augmentation\n\n{HEADER}"
    tested = np.array(held_out(range(len(canon)), seed))
    training, testing = sets[CANON][~tested], sets[CANON][tested]
    for (name, published), data in zip(AUGMENTATION.items(), (training, training + sets["S2"]), strict=True):
        counter = Counter(data, False, data is not training, size.steps, seed)
        yield _row(name, f"{CANON}, 20%", counter.count(testing), testing, published)
    yield _row("chamberctl", f"{CANON}, 20%", ours[CANON][tested], testing)

    counters = {
        name: Counter(data, True, name in LEAF_RANGES, size.steps, seed) for name, data in sets.items()
    }
    for title, rows in TRANSFERS.items():
        yield f"\n### {title}\n\n{HEADER}"
        for (source, target), published in rows.items():
            # As in the paper, true masks black out the soil for a network trained on synthetic plants.
            data = masked[target] if source in LEAF_RANGES else sets[target]
            yield _row(source, target, counters[source].count(data), data, published)
        for name, predicted in ours.items():
            yield _row("chamberctl", f"{name}, raw", predicted, sets[name])

    yield f"\n### Training-set size\n\n{HEADER}"
    unseen = Counted.of(synthetic_set("S12", size.synthetic // 5 + 1, seed + 1), size.side)
    for share in CURVE_SHARES:
        count = max(round(share * size.synthetic), 1)
        counter = (
            counters["S12"] if share == 1 else Counter(sets["S12"][:count], True, True, size.steps, seed)
        )
        for name, data in (masked | {"S12, unseen": unseen}).items():
            yield _row(f"S12, {count} pictures", name, counter.count(data), data)
