"""The form that makes or changes a workload. It speaks in days and clock times, and `save_workload` checks the rest."""

import re
from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.actions.parameters import Duration
from dashboard.base.times import parse_duration
from dashboard.base.words import span
from dashboard.web.forms.selections import IdListField, MetadataField, offer_teams, team_field
from dashboard.workloads.manage import MAX_NAME_LENGTH
from dashboard.workloads.models import Workload

_DAYS = {1: "Mon", 2: "Tue", 3: "Wed", 4: "Thu", 5: "Fri", 6: "Sat", 0: "Sun"}
_DAY = timedelta(days=1)
_DAILY = re.compile(r"(\d+) (\d+) \* \* (\*|[0-7](?:[,-][0-7])*)")
_CLOCK = re.compile(r"(?i)(?:by )?([01]?\d|2[0-3]):([0-5]\d)")
_LIMITS = ("start_within", "finish_within")


def _text(label: str, help_text: str = "", **attributes: str) -> forms.CharField:
    widget = forms.TextInput({"autocomplete": "off", **attributes})
    return forms.CharField(label=label, help_text=help_text, required=False, max_length=200, widget=widget)


class WorkloadForm(forms.Form):
    name = forms.CharField(max_length=MAX_NAME_LENGTH, widget=forms.TextInput({"autocomplete": "off"}))
    # A name, which `save_workload` looks up with the role that it needs.
    account = forms.CharField(widget=forms.Select)
    team = team_field("Takes in only this team's jobs.")
    jobs = IdListField("Ids, one to a line. * stands for any text.", rows=2, placeholder="nightly-*")
    pools = IdListField("Every job on these pools.", rows=2)
    metadata = MetadataField("Jobs that have one of these, or whose pool has.", rows=2, placeholder="team=risk")
    days = forms.TypedMultipleChoiceField(
        label="Due on", choices=_DAYS, coerce=int, required=False, widget=forms.CheckboxSelectMultiple
    )
    at = forms.TimeField(
        required=False, help_text="Leave it empty for no schedule.", widget=forms.TimeInput({"type": "time"}, "%H:%M")
    )
    schedule = _text("Or a cron schedule", "For anything else, such as 0 */6 * * *.", spellcheck="false")
    time_zone = _text("Time zone", list="zones")
    start_within = _text("Must start", "Such as by 02:30, or within 30 min.")
    finish_within = _text("Must finish", "Such as by 06:00, or within 4 h.")
    failures_allowed = forms.FloatField(
        label="Tasks that may fail, in percent", required=False, help_text="Up to this, a run raises no alert."
    )
    announce = forms.BooleanField(label="Tell alert channels of each finish", required=False)

    def __init__(self, data: Any, access: Access, accounts: list[Account], workload: Workload) -> None:
        """`workload` gives the values that it opens with. It need not be saved."""
        super().__init__(data, auto_id="%s", initial=_initial(workload))
        self.fields["account"].widget.choices = [(account.name, account.name) for account in accounts]
        fixed = ["name", "account"] * bool(workload.pk)
        fixed += ["team", "jobs", "pools", "metadata", "days", "at", "schedule"] * bool(workload.job_schedule)
        for name in fixed:
            del self.fields[name]
        if not workload.job_schedule:
            offer_teams(self, access, accounts)
        self._fixed = {"name": workload.name, "account": workload.account.name} if workload.pk else {}

    def clean(self) -> dict[str, Any]:
        values: dict[str, Any] = self.cleaned_data | self._fixed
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
        for name in _LIMITS:
            try:
                values[name] = _limit(values.get(name, ""), at)
            except ValidationError as error:
                self.add_error(name, error)
        return values | {"failures_allowed": values.get("failures_allowed") or 0}


def _limit(text: str, due: time | None) -> timedelta | None:
    """Read a length of time, or a time of day that comes after `due`."""
    if not text:
        return None
    if clock := _CLOCK.fullmatch(text):
        if due is None:
            raise ValidationError("A time of day needs the time at which it is due. Or give a length, such as 4 h.")
        return (timedelta(hours=int(clock[1]) - due.hour, minutes=int(clock[2]) - due.minute) % _DAY) or _DAY
    if (length := parse_duration(Duration.in_iso(text.lower().removeprefix("within ")))) is None:
        raise ValidationError("Give a time such as 06:00, or a length such as 90 min or 4 h.")
    return length


def _initial(workload: Workload) -> dict[str, Any]:
    values = {name: getattr(workload, name) for name in WorkloadForm.base_fields.keys() - {"account", "days", "at"}}
    values |= {
        "account": workload.account.name,
        "team": workload.limited_to,
        "days": list(_DAYS),
        "failures_allowed": f"{workload.failures_allowed:g}",
    }
    if daily := _DAILY.fullmatch(workload.schedule):
        values |= {"schedule": "", "at": time(int(daily[2]), int(daily[1])), "days": _days(daily[3])}
    for name in _LIMITS:
        limit = values[name]
        if daily and limit and limit < _DAY and not limit.seconds % 60:
            values[name] = f"by {datetime.combine(date.min, values['at']) + limit:%H:%M}"
        else:
            values[name] = f"within {span(limit, parts=4)}" if limit else ""
    return values


def _days(field: str) -> list[int]:
    ranges = [part.split("-") for part in field.replace("*", "0-6").split(",")]
    return [day % 7 for ends in ranges for day in range(int(ends[0]), int(ends[-1]) + 1)]
