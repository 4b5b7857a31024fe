"""When a run or a maintenance window is due. A clock change neither skips nor doubles it, as with Debian's cron."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from difflib import get_close_matches
from functools import cache
from itertools import islice, takewhile
from typing import Any
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError

# A job may come this long before it is due.
_EARLY = timedelta(minutes=10)
_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_FIELDS = {
    "minute": "0 to 59",
    "hour": "0 to 23",
    "day-of-month": "1 to 31, and a day that the month has",
    "month": "1 to 12, or JAN to DEC",
    "day-of-week": "0 to 7, or SUN to SAT",
}


def clean_cron(text: str) -> str:
    """Return a cron expression as it is stored, or raise ValueError with its fault."""
    parts = _ALIASES.get(text.strip().lower(), text).split()
    if len(parts) != len(_FIELDS):
        raise ValueError(
            f"A cron schedule has 5 fields, and this has {len(parts)}. They are minute, hour, day of month, month and "
            "day of week, as in 0 2 * * 1-5."
        )
    try:
        if next(CronSim(" ".join(parts), datetime.now(UTC)), None) is None:
            raise ValueError("No date fits that day of month, month and day of week.")
    except CronSimError as error:
        field = str(error).removeprefix("Bad ")
        given = parts[list(_FIELDS).index(field)]
        raise ValueError(f"“{given}” is not a valid {field.replace('-', ' ')}. Use {_FIELDS[field]}.") from None
    return " ".join(parts)


def clean_zone(text: str) -> str:
    """Return a time zone's own spelling, or raise ValueError with the nearest names."""
    key = "_".join(text.lower().split())
    if key in _zones():
        return _zones()[key]
    near = [name for name in _zones() if name.endswith(f"/{key}")] or get_close_matches(key, _zones(), 1, 0.75)
    advice = f"Did you mean {_zones()[near[0]]}?" if near else "Give a name such as Europe/London or UTC."
    raise ValueError(f"There is no time zone “{text}”. {advice}")


def clean_timetable(row: Any) -> dict[str, Any]:
    """Rewrite a row's `schedule` and `time_zone` as they are stored. Return their faults, by field."""
    errors = {}
    for field, clean, default in (("schedule", clean_cron, ""), ("time_zone", clean_zone, "UTC")):
        try:
            text = getattr(row, field).strip()
            setattr(row, field, clean(text) if text else default)
        except ValueError as error:
            errors[field] = str(error)
    return errors


def zone_names() -> list[str]:
    return sorted(_zones().values())


@cache
def _zones() -> dict[str, str]:
    # These two are files beside the zones, and no places.
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime", "Factory"})}


@dataclass(frozen=True)
class Timetable:
    cron: str
    zone: tzinfo

    def __str__(self) -> str:
        return CronSim(self.cron, datetime.now(UTC)).explain()

    def after(self, time: datetime) -> datetime:
        # In the hour that a clock repeats, the library can answer with a time from its first pass.
        later = (each.astimezone(UTC) for each in CronSim(self.cron, time.astimezone(self.zone)))
        return next(each for each in later if each > time)

    def up_to(self, time: datetime, *, since: datetime | None = None, most: int = 1) -> list[datetime]:
        """List the last due times that are not after `time`, nor before `since`. The latest is first."""
        start = (time + timedelta(hours=1, seconds=1)).astimezone(self.zone)
        earlier = (each.astimezone(UTC) for each in CronSim(self.cron, start, reverse=True))
        past = (each for each in earlier if each <= time)
        return list(islice(takewhile(lambda each: since is None or each >= since, past), most))

    def due_for(self, time: datetime) -> datetime:
        """Return the due time that work which begins at this time belongs to."""
        [last], following = self.up_to(time), self.after(time)
        return following if following - time <= min(_EARLY, (following - last) / 4) else last
