"""Train the model that `chamberctl demo` installs, by the loop that a lab would follow."""

import tempfile
from dataclasses import replace
from pathlib import Path

from chamberctl.daemon import demo
from chamberctl.daemon.cli.common import progress
from chamberctl.daemon.corrections import start_experiment
from chamberctl.daemon.dataset.request import Request
from chamberctl.daemon.dataset.write import export_dataset
from chamberctl.daemon.export.selection import Selection
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.folders import replacing_folder
from chamberctl.daemon.workers import Workers
from chamberctl.models.accession import AccessionManifest
from chamberctl.models.manifest import CARD
from chamberctl.tools.train.accession.settings import PRESETS
from chamberctl.tools.train.accession.train import train

SEEDS = (101, 102, 103, 104)
"""A sowing each, and none is the demo's own."""
EVERY_DAYS = 3
"""More plants are worth more than more days of the same ones."""
PREFACE = """\
# The demo's accession model

**It knows only four simulated lines with made-up names, and says nothing true about a real plant.**
`chambertrain demo-model` rebuilds it from simulated chambers; do that when the simulator or the plant
networks change. No real photo of a plant was trained on, and every score below is simulated.

Its frozen layers are the first four stages of MobileNetV4 (Qin et al. 2024), with Ross Wightman's ImageNet-1k
weights from timm (Apache-2.0).

#"""


def train_demo_model(output: Path) -> AccessionManifest:
    with tempfile.TemporaryDirectory() as scratch:
        datasets = [_sowing(Path(scratch), seed) for seed in progress(SEEDS, len(SEEDS), "Sowings")]
        with replacing_folder(output) as folder:
            manifest = train(datasets, folder, "accession", PRESETS["default"], seed=0).manifest
            (folder / CARD).write_text(
                PREFACE + (folder / CARD).read_text(encoding="utf-8"), encoding="utf-8"
            )
    return manifest


def _sowing(scratch: Path, seed: int) -> Path:
    experiment = replace(demo.EXPERIMENT, seed=seed, events=())
    with Chamber(scratch / f"chamber-{seed}", create=True) as chamber:
        demo.calibrate_simulated(chamber, experiment)
        start_experiment(chamber, f"sowing-{seed}", demo.SOWN_ON, [], [])
        demo.import_true_sheet(chamber, experiment)
        list(demo.simulate(chamber, experiment, range(seed % EVERY_DAYS, demo.DAYS, EVERY_DAYS), Workers()))
        export_dataset(chamber, scratch / f"dataset-{seed}", Selection(), Request())
    return scratch / f"dataset-{seed}"
