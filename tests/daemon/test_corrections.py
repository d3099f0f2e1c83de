import shutil
from dataclasses import replace
from datetime import date

import pytest

from chamberctl.daemon.alerts.book import active_alerts
from chamberctl.daemon.corrections import assign_tray, end_experiment, start_experiment
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.models.errors import ChamberError
from chamberctl.tools.synthetic.experiment import Event
from support.archive import table
from support.chambers import SMALL, chamberctl, simulated_chamber


@pytest.fixture
def chamber(ingested, tmp_path):
    with Chamber(shutil.copytree(ingested, tmp_path / "chamber")) as opened:
        yield opened


def by_day(chamber, column, tray):
    return [
        row[0]
        for row in chamber.rows(
            f"SELECT {column} FROM tray_observations WHERE tray = ? ORDER BY time", [tray]
        )
    ]


def test_staggered_sowings_keep_experiments_apart_and_leave_measurements_alone(chamber):
    measurements = table(chamber.folder, "SELECT * FROM measurements")
    chamberctl("-C", chamber.folder, "experiment", "start", "a b'", "--date", "2026-03-13", "--tray", "t1")
    start_experiment(chamber, "a b'", date(2026, 3, 14), ["T02"], [])
    chamberctl("-C", chamber.folder, "experiment", "end", "--date", "2026-03-15")
    assert by_day(chamber, "experiment", "T01") == ["default", "a b'", "a b'", "a b'", None]
    assert by_day(chamber, "experiment", "T02") == ["default", "default", "a b'", "a b'", None]
    growing = "SELECT DISTINCT day FROM observations WHERE tray = 'T02' AND relative_growth_rate IS NOT NULL"
    assert sorted(row[0] for row in chamber.rows(growing)) == ["2026-03-13", "2026-03-15"]
    assert table(chamber.folder, "SELECT * FROM measurements") == measurements


def test_a_mistyped_start_is_put_right_by_saying_it_again(chamber):
    start_experiment(chamber, "x", date(2026, 3, 13), [], [])
    start_experiment(chamber, "x", date(2026, 3, 15), [], [])
    assert by_day(chamber, "experiment", "T01") == ["default"] * 3 + ["x"] * 2


@pytest.mark.parametrize(("day", "expected"), [(10, ["Col"] * 5), (14, ["Col", "Col", None, None, None])])
def test_a_sheet_imported_early_follows_only_the_plants_it_describes(chamber, day, expected):
    chamber.insert("sheet", {"experiment": "default", "tray": "T01", "cell": "A1", "accession": "Col"})
    start_experiment(chamber, "x", date(2026, 3, day), [], [])
    rows = chamber.rows("SELECT accession FROM observations WHERE tray = 'T01' AND cell = 'A1' ORDER BY time")
    assert [row[0] for row in rows] == expected


def test_mistakes_name_their_cause_and_change_nothing(chamber):
    start_experiment(chamber, "x", date(2026, 3, 13), [], [])
    for mistake, cause in [
        (lambda: start_experiment(chamber, "y", date(2026, 3, 14), ["T09"], []), "No tray is called T09"),
        (lambda: end_experiment(chamber, "y", date(2026, 3, 14)), "no experiment y"),
        (lambda: end_experiment(chamber, "x", date(2026, 3, 1)), "began on 2026-03-13"),
        (lambda: assign_tray(chamber, 3, "T01", date(2026, 3, 14), 0, new=False), "position 3"),
        (lambda: assign_tray(chamber, 1, "T01", date(2026, 3, 14), 1, new=False), "square"),
        (lambda: assign_tray(chamber, 1, "T01", date(2026, 3, 14), 0, new=True), "already a tray"),
    ]:
        with pytest.raises(ChamberError, match=cause):
            mistake()
    assert by_day(chamber, "experiment", "T01") == ["default"] + ["x"] * 4


def test_two_trays_with_one_label_wait_unassigned_until_a_person_settles_it(tmp_path):
    experiment = replace(SMALL, events=(Event(1, "duplicate_label", tray=1, other=0, days=9),))
    with simulated_chamber(tmp_path / "chamber", experiment) as chamber:
        names = "SELECT tray FROM tray_observations WHERE position = ? ORDER BY time"
        assert [row[0] for row in chamber.rows(names, [2])] == ["T02", None, None]
        assert any("trays assign" in alert.remedy for alert in active_alerts(chamber))
        assert chamber.value("SELECT count(area_px) FROM observations WHERE flags LIKE '%unassigned%'") > 0

        for position in (1, 2):
            chamberctl(
                "-C", chamber.folder, "trays", "assign", position, f"T0{position}", "--date", "2026-03-13"
            )

        assert [[row[0] for row in chamber.rows(names, [n])] for n in (1, 2)] == [["T01"] * 3, ["T02"] * 3]
        assert not any("trays assign" in alert.remedy for alert in active_alerts(chamber))


def test_a_label_that_arrives_late_names_the_earlier_rows_too(tmp_path):
    with simulated_chamber(tmp_path / "chamber", replace(SMALL, labels_from=2)) as chamber:
        assert by_day(chamber, "position", "T02") == [2, 2, 2]


def test_a_harvested_tray_asks_whether_a_new_experiment_began(tmp_path):
    experiment = replace(SMALL, age_days=16, events=(Event(1, "harvest", tray=1),))
    with simulated_chamber(tmp_path / "chamber", experiment, days=(0, 1)) as chamber:
        assert any("experiment start" in alert.remedy for alert in active_alerts(chamber))
        start_experiment(chamber, "next", date(2026, 3, 13), ["T02"], [])
        assert not any("experiment start" in alert.remedy for alert in active_alerts(chamber))
