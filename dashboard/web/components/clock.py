"""Times of day as people say them, in the reader's zone."""

import math
from datetime import datetime, timedelta

from django.utils import timezone
from django.utils.safestring import SafeString

from dashboard.base import words
from dashboard.web.components.markup import html, time_tag

# Up to how far ahead a range is rounded to how many seconds.
_ROUNDING = ((timedelta(minutes=30), 60), (timedelta(hours=6), 300), (timedelta(days=2), 900), (timedelta.max, 3600))


def day_and_time(time: datetime) -> SafeString:
    """It has no "on", since it follows words such as "needed by" and "not before"."""
    return time_tag(time, f"{_day(time).removeprefix('on ')} at {timezone.localtime(time):%H:%M}")


def between(earliest: datetime, latest: datetime) -> SafeString:
    """Word a range by the clock, such as "today between 14:10 and 15:40"."""
    first, last = _rounded(earliest, latest)
    clock = [time_tag(time, f"{timezone.localtime(time):%H:%M}") for time in (first, last)]
    if first <= timezone.now():
        return html("by {} {}", clock[1], _day(last))
    if _day(first) == _day(last):
        return html("{} between {} and {}", _day(first), *clock)
    return html("between {} {} and {} {}", clock[0], _day(first), clock[1], _day(last))


def from_now(earliest: datetime, latest: datetime) -> str:
    """Word a range by its distance, such as "in 40 min to 1 h 10 min"."""
    step = _step(latest)
    least, most = ((time - timezone.now()).total_seconds() / step for time in (earliest, latest))
    longest = words.span(max(1, math.ceil(most)) * step)
    return f"in {words.span(int(least) * step)} to {longest}" if least >= 1 else f"within {longest}"


def _step(latest: datetime) -> int:
    return next(seconds for reach, seconds in _ROUNDING if latest - timezone.now() < reach)


def _rounded(earliest: datetime, latest: datetime) -> tuple[datetime, datetime]:
    """Round a range outwards, so that what is shown holds all that it does."""
    step = _step(latest)
    early, late = earliest.timestamp() % step, step - latest.timestamp() % step
    return earliest - timedelta(seconds=early), latest + timedelta(seconds=late)


def _day(time: datetime) -> str:
    day = timezone.localdate(time)
    ahead = (day - timezone.localdate()).days
    near = {-1: "yesterday", 0: "today", 1: "tomorrow"}
    return near.get(ahead, f"on {day:%a} {words.day(day, year=abs(ahead) > 180)}")
