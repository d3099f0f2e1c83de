"""The dataset card: README.md, with the front matter that the Hugging Face Hub reads."""

import html
import re
from collections import Counter

from chamberctl.daemon.dataset.plan import Plan
from chamberctl.daemon.dataset.request import Request
from chamberctl.daemon.dataset.splits import SPLITS
from chamberctl.daemon.store.analyses import software

_FRONT = """\
---
task_categories: [image-classification, image-segmentation]
annotations_creators: [machine-generated]
tags: [biology, plant-phenotyping, timeseries]
---
"""
_COLUMNS = """\
| Column of metadata.csv | Meaning |
|---|---|
| `file_name`, `mask_file_name` | The picture; its mask, with 1..n for the leaves of this pot's plant |
| `plant`, `run` | experiment/tray/cell; 1, then 2... each time the pot started afresh (thinned, resown) |
| `mm_per_px`, `pitch_px` | The picture's scale, and the distance between pots in it |
| the others | See `chamberctl export --format dictionary`. `_px` traits are at the chamber's own scale |
"""


def plain(text: str) -> str:
    """Users' text as Markdown that shows just that text."""
    return re.sub(r"[\\`*_\[\]|]", r"\\\g<0>", html.escape(" ".join(text.split()), quote=False))


def dataset_card(camera: str, plan: Plan, request: Request) -> str:
    counts = Counter((plan.strata[plant], split) for plant, split in plan.splits.items())
    scale = f"{plan.mm_per_px:.4g} mm a pixel" if plan.mm_per_px else f"{plan.pitch_px:.0f} pixels a pot"
    lines = [
        _FRONT,
        f"# Pot sequences from {plain(camera)}\n",
        *["**Simulated: these are not photos of real plants.**\n"] * plan.simulated,
        f"{plan.pictures.total()} pictures of {len(plan.splits)} plants, from chamberctl {software()}. "
        "Each is from the day's photo nearest noon, rectified, colour-corrected unless flagged otherwise, "
        f"and centred on the pot, at {scale}.\n",
        "**Masks, leaf counts and all traits are model-labelled**; no person checked them. "
        "Accessions and further sheet columns come from the lab's plant sheet.\n",
        f"## Plants\n\nSplit by {request.split_by} with seed {request.seed}. No plant is in two splits.\n",
        f"| {plain(request.stratify)} | {' | '.join(SPLITS)} |\n|---|---|---|---|",
        *(
            f"| {plain(name) or '(none)'} | {' | '.join(str(counts[name, split]) for split in SPLITS)} |"
            for name in sorted(set(plan.strata.values()))
        ),
        *(f"\nLeft out: {count} pictures {reason}." for reason, count in plan.left_out.items()),
        f"\n## Files\n\n{_COLUMNS}",
    ]
    return "\n".join(lines)
