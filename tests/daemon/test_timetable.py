from datetime import UTC, date, datetime, time, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chamberctl.daemon.config import Schedule
from chamberctl.daemon.service.timetable import Timetable

BERLIN = ZoneInfo("Europe/Berlin")
SPRING, AUTUMN = date(2027, 3, 28), date(2027, 10, 31)


def clocks(schedule, day):
    return [f"{slot.astimezone(BERLIN):%H:%M%z}" for slot in Timetable(schedule, BERLIN).on(day)]


def test_noon_stays_at_noon_over_both_clock_changes():
    assert clocks(Schedule(), SPRING) == ["12:00+0200"]
    assert clocks(Schedule(), AUTUMN) == ["12:00+0100"]


def test_a_skipped_or_repeated_time_is_one_slot():
    night = Schedule(at=(time(2, 30),))
    assert clocks(night, SPRING) == ["03:30+0200"]
    assert clocks(night, AUTUMN) == ["02:30+0200"]


@pytest.mark.parametrize(("day", "hours"), [(SPRING, 23), (date(2027, 6, 1), 24), (AUTUMN, 25)])
def test_an_interval_is_elapsed_time(day, hours):
    assert len(clocks(Schedule(every_minutes=60), day)) == hours


def test_an_interval_may_be_limited_to_a_night():
    schedule = Schedule(every_minutes=120, between=(time(22), time(2)))
    assert clocks(schedule, date(2027, 1, 5)) == ["22:00+0100", "00:00+0100", "02:00+0100"]


def test_a_slot_closes_after_its_window_or_when_the_next_opens():
    timetable = Timetable(Schedule(at=(time(12), time(12, 20))), UTC)

    def open_at(*clock):
        slot = timetable.open_slot(datetime(2027, 1, 5, *clock, tzinfo=UTC))
        return slot and slot.time()

    assert [open_at(11, 59), open_at(12), open_at(12, 19)] == [None, time(12), time(12)]
    assert [open_at(12, 20), open_at(13, 20), open_at(13, 21)] == [time(12, 20), time(12, 20), None]


clock_times = st.times().map(lambda clock: clock.replace(microsecond=0, fold=0))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.builds(Schedule, at=st.lists(clock_times, min_size=1, max_size=4).map(tuple))
    | st.builds(
        Schedule,
        every_minutes=st.integers(20, 1440),
        between=st.just(()) | st.tuples(clock_times, clock_times),
    ),
    st.sampled_from(
        [
            ("Europe/Berlin", SPRING),
            ("Europe/Berlin", AUTUMN),
            ("Australia/Lord_Howe", date(2027, 4, 4)),
            ("America/Santiago", date(2027, 9, 5)),
            ("America/Santiago", date(2027, 4, 4)),
        ]
    ),
    st.integers(-200_000, 100_000),
)
def test_counting_forwards_and_backwards_meets_each_slot_once(schedule, change, seconds):
    timetable = Timetable(schedule, ZoneInfo(change[0]))
    start = datetime.combine(change[1], time(), UTC) + timedelta(seconds=seconds)
    forwards = [timetable.after(start)]
    while forwards[-1] < start + timedelta(days=3):
        forwards.append(timetable.after(forwards[-1]))
    *backwards, before = islice(timetable.until(forwards[-1]), len(forwards) + 1)
    assert backwards[::-1] == forwards
    assert before <= start
    assert all(timetable.open_slot(slot) == slot for slot in forwards)
    assert all(later - earlier <= timedelta(hours=25) for earlier, later in pairwise(forwards))
