import json

import pytest
from PIL import Image

from chamberctl.models.errors import ChamberError
from chamberctl.tools.evaluate.trays import evaluate_trays
from support.tray_cases import experiment, simulated


def test_a_tray_a_cell_along_from_its_answer_counts_as_wrong(tmp_path, capsys):
    case = simulated(experiment())
    Image.fromarray(case.photo).save(tmp_path / "a.png")
    trays = [{"centres": case.trays[0].tolist()}, {"centres": (case.trays[1] + (0, case.pitch_px)).tolist()}]
    answers = tmp_path / "answers.json"
    answers.write_text(json.dumps({"a.png": {"tray": [5, 4], "pitch_px": case.pitch_px, "trays": trays}}))
    evaluate_trays(answers, variations=1)
    lines = capsys.readouterr().out.splitlines()
    assert (
        lines[1] == "From nothing: 1/2 trays, 1 wrong (1 with no doubt), 0 doubtful, "
        "20/40 centres within a quarter pitch"
    )
    assert [line.split(":")[0] for line in lines[2:]] == ["Found again", "Remounted", "Bumped"]


def test_a_file_that_is_not_answers_is_refused(tmp_path):
    (tmp_path / "answers.json").write_text('{"a.png": {"tray": [5, 4]}}')
    with pytest.raises(ChamberError, match="pitch_px"):
        evaluate_trays(tmp_path / "answers.json")
