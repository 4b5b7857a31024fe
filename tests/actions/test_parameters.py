import pytest
from rest_framework.serializers import ValidationError

from dashboard.actions.parameters import UNLIMITED, Duration


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("15 min", "PT15M"),
        ("90m", "PT1H30M"),
        ("1.5 Hours", "PT1H30M"),
        ("7 d", "P7D"),
        ("pt2h", "PT2H"),
        ("0:15:00", "PT15M"),
        ("1 day, 2:00:00", "P1DT2H"),
        ("7 days, 0:00:00", "P7D"),
        ("7.00:00:00", "P7D"),
        ("00:00:01.5", "PT1.5S"),
        ("10675199 days, 2:48:05.477581", UNLIMITED),
        ("10675199.02:48:05.4775807", UNLIMITED),
        ("P10675199DT2H48M5.477581S", UNLIMITED),
        (UNLIMITED, UNLIMITED),
    ],
)
def test_a_duration_is_taken_as_people_or_azure_write_it(typed, sent):
    assert Duration().run_validation(typed) == sent


@pytest.mark.parametrize("typed", ["15", "2 months", "P1M", "-5 min", "15:00", "0:75:00", "-1 day, 23:00:00"])
def test_a_duration_without_a_clear_length_is_refused(typed):
    with pytest.raises(ValidationError, match="15 min"):
        Duration().run_validation(typed)
