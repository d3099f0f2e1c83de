"""The alert rules and `plants mark` on rendered photos, through the path that real ones take."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import simplejpeg

from chamberctl.daemon.alerts.book import active_alerts
from chamberctl.daemon.analyse import analyse_pending
from chamberctl.daemon.demo import import_true_sheet, noon
from chamberctl.daemon.sheet.marking import mark
from chamberctl.daemon.store.originals import keep_photo
from chamberctl.tools.synthetic.chamber import render_frame
from chamberctl.tools.synthetic.experiment import Event, Experiment
from chamberctl.tools.synthetic.lines import LINES
from support.chambers import SMALL, add_days, simulated_chamber

BASE = Experiment(shape=(4, 3), pitch_px=100, lines=tuple(LINES.values())[:2])
HEALTHY = replace(
    BASE,
    age_days=6,
    lids_until=2,
    seedlings=2,
    events=(
        *(Event(5, "thin", tray) for tray in (0, 1)),
        Event(7, "swap", 0, other=1),
        Event(8, "turn", 1),
        Event(9, "vanish", 0, (1, 1)),
        *(Event(10, "bolt", 0, cell) for cell in ((0, 0), (2, 1))),
        Event(12, "harvest", 1),
    ),
)
HEALTHY_MARKS = {5: ("T01", "all", "thinned"), 9: ("T01", "B2", "harvested"), 12: ("T02", "all", "harvested")}
"""Nobody marks the second tray's thinning."""
FAULT_DAY = 4
FAULTY = replace(
    BASE,
    age_days=9,
    events=(
        Event(FAULT_DAY, "stall", 0, (1, 1)),
        Event(FAULT_DAY, "yellow", 0, (2, 0)),
        Event(FAULT_DAY, "vanish", 0, (3, 1)),
        Event(7, "out", 1),
    ),
)


def alert_days(folder, experiment, days, marks):
    """The days on which each alert stood."""
    stood = {}
    with simulated_chamber(folder, experiment, days=()) as chamber:
        import_true_sheet(chamber, experiment)
        for day in range(days):
            if day in marks:
                mark(chamber, *marks[day], day=noon(chamber, day).date())
            add_days(chamber, experiment, [day])
            for alert in active_alerts(chamber):
                stood.setdefault(alert.id, []).append(day)
    return stood


def test_lids_thinning_shuffles_harvests_and_bolting_raise_nothing(tmp_path):
    assert alert_days(tmp_path, HEALTHY, 15, HEALTHY_MARKS) == {}


def test_planted_faults_are_caught_within_two_days_and_fire_once(tmp_path):
    stood = alert_days(tmp_path, FAULTY, 9, {})
    assert stood.pop("tray_missing-T02") == [7]
    assert stood.keys() == {"stalled-T01-B2", "yellowing-T01-A3", "gone-T01-B4"}
    for days in stood.values():
        assert days[0] == pytest.approx(FAULT_DAY + 1, abs=1)
        assert days == list(range(days[0], 9))


def test_blurred_dark_and_cardless_photos_each_raise_their_own_alert(tmp_path):
    def without_card(frame):
        return cv2.fillConvexPoly(frame.photo, frame.card_corners.astype(np.int32), (60, 50, 60))

    spoilt = {
        "lights_off": lambda frame: frame.photo // 30,
        "card_lost": without_card,
        "out_of_focus": lambda frame: cv2.GaussianBlur(frame.photo, (0, 0), 2.5),
        None: lambda frame: frame.photo,
    }
    with simulated_chamber(tmp_path, days=[0]) as chamber:
        for day, (kind, spoil) in enumerate(spoilt.items(), start=1):
            jpeg = simplejpeg.encode_jpeg(spoil(render_frame(SMALL, day)))
            keep_photo(chamber, jpeg, noon(chamber, day), "simulator")
            analyse_pending(chamber)
            assert [alert.kind for alert in active_alerts(chamber)] == ([kind] if kind else [])
