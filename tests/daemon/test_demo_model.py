import json

import numpy as np

from chamberctl.daemon import demo
from chamberctl.daemon.accession.manage import install
from chamberctl.daemon.corrections import start_experiment
from chamberctl.models.accession import DEMO_MODEL, AccessionManifest
from chamberctl.tools.synthetic.lines import LINES
from support.chambers import add_days, simulated_chamber


def test_the_demo_model_names_only_made_up_lines():
    assert set(AccessionManifest.read(DEMO_MODEL).classes) == set(LINES)
    assert all(name.startswith("Sim-") for name in LINES)


def test_the_demo_model_still_recognises_the_demos_plants(tmp_path):
    """If this fails after a change to the simulator or the plant networks, run `chambertrain demo-model`."""
    with simulated_chamber(tmp_path, demo.EXPERIMENT, days=()) as chamber:
        start_experiment(chamber, "demo", demo.SOWN_ON, [], [])
        demo.import_true_sheet(chamber, demo.EXPERIMENT)
        install(chamber, DEMO_MODEL)
        add_days(chamber, demo.EXPERIMENT, (2, 7, 12, 17))
        rows = chamber.rows(
            "SELECT * FROM observations WHERE holds = 'plant' AND day = (SELECT max(day) FROM frames)"
        )
    assert len(rows) > 30
    assert np.mean([row["predicted_accession"] == row["accession"] for row in rows]) > 0.75
    assert np.mean([json.loads(row["probabilities"])[row["accession"]] for row in rows]) > 0.65
