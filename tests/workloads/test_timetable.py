from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.workloads.timetable import Timetable, clean_cron, clean_zone

# Lord Howe moves by half an hour, and Santiago at midnight.
CHANGES = [
    ("Europe/London", datetime(2027, 3, 28, 1, tzinfo=UTC)),
    ("Europe/London", datetime(2027, 10, 31, 1, tzinfo=UTC)),
    ("America/New_York", datetime(2027, 3, 14, 7, tzinfo=UTC)),
    ("America/New_York", datetime(2027, 11, 7, 6, tzinfo=UTC)),
    ("Australia/Lord_Howe", datetime(2027, 4, 3, 15, tzinfo=UTC)),
    ("America/Santiago", datetime(2027, 9, 5, 4, tzinfo=UTC)),
]


@settings(max_examples=150)
@given(st.sampled_from(CHANGES), st.sampled_from((0, 1, 2, 3)), st.sampled_from((0, 15, 30)), st.integers(-150, 150))
def test_a_clock_change_neither_skips_a_daily_run_nor_doubles_it(change, hour, minute, asked_after):
    zone, at = change
    timetable, asked = Timetable(f"{minute} {hour} * * *", ZoneInfo(zone)), at + timedelta(minutes=asked_after)
    forwards = [timetable.after(at - timedelta(days=3))]
    while len(forwards) < 6:
        forwards.append(timetable.after(forwards[-1]))

    assert all(timedelta(hours=23) <= later - earlier <= timedelta(hours=25) for earlier, later in pairwise(forwards))
    assert timetable.after(asked) == min(each for each in forwards if each > asked)
    assert timetable.up_to(asked, since=forwards[0], most=9)[::-1] == [each for each in forwards if each <= asked]


@pytest.mark.parametrize(("zone", "at"), CHANGES[:4])
def test_an_hourly_run_stays_hourly_through_a_clock_change(zone, at):
    due = Timetable("10 * * * *", ZoneInfo(zone)).up_to(at + timedelta(hours=3), most=6)
    assert [earlier - later for earlier, later in pairwise(due)] == [timedelta(hours=1)] * 5


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("0 2 * *", "has 5 fields, and this has 4"),
        ("0 0 2 * * *", "has 5 fields, and this has 6"),
        ("61 2 * * *", "“61” is not a valid minute. Use 0 to 59"),
        ("0 24 * * *", "“24” is not a valid hour"),
        ("0 2 30 2 *", "“30” is not a valid day of month"),
        ("0 2 * 13 *", "“13” is not a valid month"),
        ("0 2 * * Funday", "“Funday” is not a valid day of week"),
    ],
)
def test_a_bad_schedule_names_its_fault(text, fault):
    with pytest.raises(ValueError, match=fault):
        clean_cron(text)


@given(st.lists(st.text("0123456789*/,-LW#mon²", min_size=1, max_size=5), min_size=5, max_size=5))
def test_any_schedule_is_refused_in_words_or_has_a_next_and_a_last_time(parts):
    try:
        timetable = Timetable(clean_cron(" ".join(parts)), ZoneInfo("Europe/Paris"))
    except ValueError as error:
        assert "is not a valid" in str(error) or "No date" in str(error)  # noqa: PT017
    else:
        assert timetable.due_for(datetime.now(UTC))
        assert str(timetable)


def test_schedules_and_zones_are_taken_as_people_type_them():
    assert [clean_cron(text) for text in (" 0  2 * * mon-fri ", "@Daily")] == ["0 2 * * mon-fri", "0 0 * * *"]
    assert clean_zone("america/new york") == "America/New_York"
    for typed, advice in (("London", "Europe/London"), ("Europe/Berln", "Europe/Berlin"), ("../etc", "such as")):
        with pytest.raises(ValueError, match=advice):
            clean_zone(typed)
