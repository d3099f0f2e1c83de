"""The rules on exact, stored values. test_alert_simulation.py runs them on rendered photos."""

import pytest

from chamberctl.daemon.alerts.book import active_alerts
from chamberctl.daemon.alerts.rules import review
from support.stored import (
    LABELS,
    POTS,
    add_black_photo,
    add_event,
    add_photo,
    add_sheet,
    date_of,
    healthy,
    stored_chamber,
)

TRAY, OTHER = LABELS
FAULT_DAY = 6


@pytest.fixture
def chamber(tmp_path):
    with stored_chamber(tmp_path) as chamber:
        add_sheet(chamber)
        yield chamber


def run(chamber, days, step):
    """Every change of the active alerts, as (day, '+id' or '-id')."""
    changes = []
    for day in days:
        before = {alert.id for alert in active_alerts(chamber)}
        step(day)
        review(chamber)
        after = {alert.id for alert in active_alerts(chamber)}
        changes += [(day, f"+{name}") for name in sorted(after - before)]
        changes += [(day, f"-{name}") for name in sorted(before - after)]
    return changes


def grow(chamber, pot, days=range(14)):
    return run(chamber, days, lambda day: add_photo(chamber, day, pot))


def with_fault(fault, until=99):
    def pot(tray, cell, day):
        return (
            fault(day)
            if (tray, cell) == (TRAY, "B2") and FAULT_DAY <= day < until
            else healthy(tray, cell, day)
        )

    return pot


def area_on(day):
    return healthy(TRAY, "B2", day)["area_px"]


FAULTS = {
    "stalled": lambda day: healthy(TRAY, "B2", day, area_px=area_on(FAULT_DAY - 1)),
    "shrinking": lambda day: healthy(TRAY, "B2", day, area_px=round(area_on(5) * 0.9 ** (day - 5))),
    "yellowing": lambda day: healthy(TRAY, "B2", day, senescent_fraction=0.25),
    "purpling": lambda day: healthy(TRAY, "B2", day, purple_fraction=0.25),
    "gone": lambda day: "empty",
}


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_raises_one_alert_on_its_second_day(chamber, kind):
    assert grow(chamber, with_fault(FAULTS[kind])) == [(FAULT_DAY + 1, f"+{kind}-{TRAY}-B2")]
    (alert,) = active_alerts(chamber)
    assert f"{TRAY} B2 (Line-B)" in alert.message
    assert alert.since == f"{date_of(FAULT_DAY + 1)}T12:00:00Z"


@pytest.mark.parametrize("kind", FAULTS)
def test_an_alert_clears_when_the_plant_recovers(chamber, kind):
    changes = grow(chamber, with_fault(FAULTS[kind], until=10))
    assert changes == [(FAULT_DAY + 1, f"+{kind}-{TRAY}-B2"), (10, f"-{kind}-{TRAY}-B2")]


@pytest.mark.parametrize("kind", ["stalled", "shrinking", "gone"])
def test_one_odd_photo_raises_nothing(chamber, kind):
    assert grow(chamber, with_fault(FAULTS[kind], until=FAULT_DAY + 1)) == []


@pytest.mark.parametrize("event", ["harvested", "excluded", "replaced"])
def test_marking_a_plant_silences_it_at_once(chamber, event):
    grow(chamber, with_fault(FAULTS["gone"]), range(9))
    changes = run(chamber, [8], lambda day: add_event(chamber, TRAY, "B2", day + 1, event))
    assert changes == [(8, f"-gone-{TRAY}-B2")]


def test_an_alert_keeps_its_wording_so_that_it_is_published_once(chamber):
    grow(chamber, with_fault(FAULTS["shrinking"]), range(8))
    first = active_alerts(chamber)
    grow(chamber, with_fault(FAULTS["shrinking"]), range(8, 11))
    assert active_alerts(chamber) == first != []


def test_an_alert_outlasts_a_day_under_a_lid(chamber):
    pot = with_fault(lambda day: "covered" if day == 9 else FAULTS["yellowing"](day))
    assert len(grow(chamber, pot)) == 1


def test_a_plant_lost_weeks_before_an_archive_ends_is_gone_not_ungerminated(chamber):
    for day in range(26):
        add_photo(chamber, day, with_fault(FAULTS["gone"]))
    review(chamber)
    assert [alert.kind for alert in active_alerts(chamber)] == ["gone"]


def test_a_sown_pot_that_stays_bare_is_reported_and_an_unsown_one_is_not(chamber):
    chamber.db.execute("DELETE FROM sheet WHERE cell = 'C3'")

    def pot(tray, cell, day):
        late = 3 if cell == "A1" else 1
        bare = day < late or cell == "C3" or (tray, cell) == (TRAY, "B2")
        return "empty" if bare else healthy(tray, cell, day - late, leaf_count=2)

    assert grow(chamber, pot) == [(5, f"+not_germinated-{TRAY}-B2")]


def test_an_accession_or_treatment_that_differs_as_a_whole_raises_nothing(chamber):
    chamber.db.execute("""UPDATE sheet SET extra = '{"treatment": "drought"}' WHERE cell IN ('A1', 'A2')""")

    def pot(tray, cell, day):
        if cell in ("A1", "A2"):
            return healthy(tray, cell, min(day, 4), senescent_fraction=0.04 * day)
        return healthy(tray, cell, day, **({"purple_fraction": 0.6} if cell[0] == "B" else {}))

    assert grow(chamber, pot) == []


def test_without_a_sheet_a_plant_that_was_always_purple_is_not_purpling(chamber):
    chamber.db.execute("DELETE FROM sheet")

    def pot(tray, cell, day):
        purple = cell == "A1" or ((tray, cell) == (TRAY, "B2") and day >= FAULT_DAY)
        return healthy(tray, cell, day, purple_fraction=0.5 * purple)

    assert grow(chamber, pot) == [(FAULT_DAY, f"+purpling-{TRAY}-B2")]


def test_unmarked_thinning_and_bolting_are_not_shrinking(chamber):
    def pot(tray, cell, day):
        if cell == "A1" and day < FAULT_DAY:
            return healthy(tray, cell, day + 8, plant_count=3)
        if cell == "B1" and day > FAULT_DAY:
            return healthy(tray, cell, 2 * FAULT_DAY - day, flags="bolting")
        return healthy(tray, cell, day)

    assert grow(chamber, pot) == []


def test_a_failed_watering_raises_one_alert_for_the_chamber(chamber):
    changes = grow(chamber, lambda tray, cell, day: healthy(tray, cell, min(day, 16 - day)))
    assert changes == [(10, "+all_shrinking")]


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("out_of_focus", {"sharpness": 0.1}),
        ("lights_off", {"brightness": 12.0}),
        ("card_lost", {"flags": "no_card"}),
        ("scale_changed", {"flags": "scale_changed"}),
        (f"tray_missing-{OTHER}", {"trays": [TRAY]}),
        ("tray_in_doubt-2", {"trays": [TRAY, None]}),
    ],
)
def test_trouble_with_the_photos_fires_once_and_clears(chamber, name, fault):
    changes = run(chamber, range(12), lambda day: add_photo(chamber, day, **(fault if 4 <= day < 10 else {})))
    assert changes == [(4, f"+{name}"), (10, f"-{name}")]


def test_a_tray_in_doubt_names_the_command_and_the_first_day(chamber):
    run(chamber, range(5), lambda day: add_photo(chamber, day, trays=[TRAY, OTHER if day < 3 else None]))
    assert f"chamberctl trays assign 2 TRAY --date {date_of(3)}" in active_alerts(chamber)[0].remedy


def test_a_chamber_that_never_had_a_card_has_not_lost_it(chamber):
    assert run(chamber, range(3), lambda day: add_photo(chamber, day, flags="no_card")) == []


def test_emptied_trays_ask_about_a_new_experiment_instead_of_forty_gone_plants(chamber):
    def step(day):
        pot = healthy if day < 5 else lambda *_: "empty"
        add_photo(chamber, day, pot, tray_flags="tray_emptied" * (day == 5))

    assert run(chamber, range(12), step) == [(5, "+tray_emptied")]
    assert f"experiment start NAME --date {date_of(5)}" in active_alerts(chamber)[0].remedy
    for tray in LABELS:
        for cell in POTS:
            add_event(chamber, tray, cell, 5, "harvested")
    assert run(chamber, [12], lambda day: add_black_photo(chamber, day)) == [(12, "-tray_emptied")]


def test_an_idle_chamber_raises_nothing_and_ending_an_experiment_clears_its_alerts(chamber):
    grow(chamber, with_fault(FAULTS["gone"]), range(9))
    end = "UPDATE experiments SET ended_on = ?"
    assert len(run(chamber, [9], lambda day: chamber.db.execute(end, [date_of(day)]))) == 1
    assert run(chamber, [9, 10], lambda day: add_black_photo(chamber, day)) == []
    assert run(chamber, [11, 12], lambda day: add_photo(chamber, day, trays=[None], experiment=None)) == []


def hourly(chamber, hours, lights):
    """Night frames are black, or now and then dim enough to lose the card, the focus and a tray."""

    def step(hour):
        day = hour / 24 - 0.5
        if lights(hour):
            add_photo(chamber, day)
        elif hour % 3:
            add_black_photo(chamber, day)
        else:
            add_photo(chamber, day, trays=[None], brightness=9.0, sharpness=0.05, flags="no_card")

    return run(chamber, [half / 2 for half in range(2 * hours)], step)


def test_night_frames_and_a_drifting_dusk_raise_nothing(chamber):
    assert hourly(chamber, 60, lambda hour: 6 <= hour % 24 <= 18 - hour // 24 / 2) == []


def test_lights_that_fail_by_day_are_reported_at_once_and_only_once(chamber):
    changes = hourly(chamber, 84, lambda hour: 6 <= hour % 24 <= 18 and not 34 <= hour < 80)
    assert changes == [(34, "+lights_off"), (80, "-lights_off")]


def test_a_daily_black_photo_means_the_lights_are_off(chamber):
    changes = run(
        chamber, range(5), lambda day: (add_black_photo if day in (2, 3) else add_photo)(chamber, day)
    )
    assert changes == [(2, "+lights_off"), (4, "-lights_off")]


def test_a_review_reads_no_more_on_day_200_than_on_day_40(chamber):
    steps = {}
    for day in range(201):
        add_photo(chamber, day, trays=[TRAY])
        if day in (40, 200):
            counted = []
            chamber.connection.set_progress_handler(lambda: counted.append(1), 100)  # noqa: B023
            review(chamber)
            chamber.connection.set_progress_handler(None, 0)
            steps[day] = len(counted)
    assert steps[200] <= 1.05 * steps[40]


def test_lights_left_off_for_a_new_experiment_are_reported(chamber):
    add_photo(chamber, 0, experiment=None)
    assert run(chamber, [1], lambda day: add_black_photo(chamber, day)) == []
    chamber.insert("experiments", {"name": "next"})
    chamber.insert("sowings", {"experiment": "next", "day": date_of(2)})
    assert run(chamber, [2], lambda day: add_black_photo(chamber, day)) == [(2, "+lights_off")]


def test_a_chamber_that_has_never_been_lit_is_reported_by_day_and_not_by_night(chamber):
    assert run(chamber, [-0.4, 0], lambda day: add_black_photo(chamber, day)) == [(0, "+lights_off")]


def test_specks_that_come_and_go_in_a_bare_pot_do_not_make_its_alert_flap(chamber):
    def pot(tray, cell, day):
        if tray == TRAY and (cell == "A1" or (cell == "B2" and day >= 3)):
            return healthy(tray, cell, day, area_px=14) if day in (6, 7, 10) else "empty"
        return healthy(tray, cell, day)

    assert grow(chamber, pot) == [(1, f"+not_germinated-{TRAY}-A1"), (4, f"+gone-{TRAY}-B2")]


def test_recalibrating_accepts_lights_that_were_dimmed_on_purpose(chamber):
    chamber.insert("calibrations", {"version": 2, "created_at": "", "applies_from": "", "path": ""})

    def step(day):
        add_photo(chamber, day, brightness=90.0 if day < 3 else 25.0, calibration=1 if day < 5 else 2)

    assert run(chamber, range(8), step) == [(3, "+lights_off"), (5, "-lights_off")]
