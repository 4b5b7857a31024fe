"""The fields of a schedule, which speak in days and clock times and are stored as cron."""

import re
from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from dashboard.actions.parameters import Duration
from dashboard.base.times import parse_duration

_DAYS = {1: "Mon", 2: "Tue", 3: "Wed", 4: "Thu", 5: "Fri", 6: "Sat", 0: "Sun"}
_DAY = timedelta(days=1)
_DAILY = re.compile(r"(\d+) (\d+) \* \* (\*|[0-7](?:[,-][0-7])*)")
CLOCK = re.compile(r"(?i)(?:by |at )?([01]?\d|2[0-3]):([0-5]\d)")


def text_field(label: str, help_text: str = "", **attributes: str) -> forms.CharField:
    widget = forms.TextInput({"autocomplete": "off", **attributes})
    return forms.CharField(label=label, help_text=help_text, required=False, max_length=200, widget=widget)


class ScheduleForm(forms.Form):
    days = forms.TypedMultipleChoiceField(
        label="Due on", choices=_DAYS, coerce=int, required=False, widget=forms.CheckboxSelectMultiple
    )
    at = forms.TimeField(
        required=False, help_text="Leave it empty for no schedule.", widget=forms.TimeInput({"type": "time"}, "%H:%M")
    )
    schedule = text_field("Or a cron schedule", "For anything else, such as 0 */6 * * *.", spellcheck="false")
    time_zone = text_field("Time zone", list="zones")

    def read_schedule(self, values: dict[str, Any]) -> time | None:
        """Turn the `days` and `at` of these values into their `schedule`. Return `at`."""
        days, at = values.pop("days", ()), values.pop("at", None)
        if at and values.get("schedule"):
            self.add_error("schedule", "Give a time or a cron schedule, not both.")
        elif at and not days:
            self.add_error("days", "Choose at least one day.")
        elif at:
            weekdays = "*" if len(days) == len(_DAYS) else ",".join(map(str, sorted(days)))
            values["schedule"] = f"{at.minute} {at.hour} * * {weekdays}"
        elif 0 < len(days) < len(_DAYS) and "at" not in self.errors:
            self.add_error("at", "Give the time at which it is due on those days.")
        return at  # type: ignore[no-any-return]

    def read_length(self, name: str, due: time | None) -> timedelta | None:
        """Read a field that has a length of time, or a time of day that comes after `due`."""
        try:
            return _length(self.cleaned_data.get(name, ""), due)
        except ValidationError as error:
            self.add_error(name, error)
            return None


def _length(text: str, due: time | None) -> timedelta | None:
    if not text:
        return None
    if clock := CLOCK.fullmatch(text):
        if due is None:
            raise ValidationError("A time of day needs the time at which it is due. Or give a length, such as 4 h.")
        return (timedelta(hours=int(clock[1]) - due.hour, minutes=int(clock[2]) - due.minute) % _DAY) or _DAY
    if (length := parse_duration(Duration.in_iso(re.sub(r"(?i)^(within|after) ", "", text)))) is None:
        raise ValidationError("Give a time such as 06:00, or a length such as 90 min or 4 h.")
    return length


def schedule_initial(schedule: str) -> dict[str, Any]:
    """Return the `days`, `at` and `schedule` that stand for a cron expression."""
    if daily := _DAILY.fullmatch(schedule):
        return {"schedule": "", "at": time(int(daily[2]), int(daily[1])), "days": _days(daily[3])}
    return {"schedule": schedule, "at": None, "days": list(_DAYS)}


def clock_after(due: time | None, length: timedelta) -> str | None:
    """Write the time of day at which a length ends, if that says it exactly."""
    if due and length < _DAY and not length.seconds % 60:
        return f"{datetime.combine(date.min, due) + length:%H:%M}"
    return None


def _days(field: str) -> list[int]:
    ranges = [part.split("-") for part in field.replace("*", "0-6").split(",")]
    return [day % 7 for ends in ranges for day in range(int(ends[0]), int(ends[-1]) + 1)]
