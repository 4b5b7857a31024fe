"""The form that makes or changes a maintenance window. `save_window` checks the rest."""

from datetime import UTC, date, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.core.exceptions import ValidationError

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.alerts.models import MAX_WINDOW, Window
from dashboard.alerts.windows import MAX_NAME_LENGTH, window_values
from dashboard.base.words import span
from dashboard.web.forms.schedules import CLOCK, ScheduleForm, clock_after, schedule_initial, text_field
from dashboard.web.forms.selections import IdListField, MetadataField, offer_teams, team_field
from dashboard.workloads.timetable import clean_zone


class WindowForm(ScheduleForm):
    name = forms.CharField(max_length=MAX_NAME_LENGTH, widget=forms.TextInput({"placeholder": "Image upgrade"}))
    # A name, which `save_window` looks up with the role that it needs.
    account = forms.CharField(widget=forms.Select)
    team = team_field("Silences only what this team owns.")
    everything = forms.BooleanField(label="Silence everything", required=False)
    pools = IdListField("With their nodes and jobs. Ids, one to a line. * stands for any text.", rows=2)
    jobs = IdListField("", rows=2)
    metadata = MetadataField("Pools and jobs that have one of these.", rows=2, placeholder="stage=test")
    repeats = forms.BooleanField(label="It repeats", required=False)
    starts_at = forms.DateField(label="Day", required=False, widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))
    duration = text_field("Ends", f"Such as at 06:00, or after 4 h. At most {span(MAX_WINDOW)}.")

    def __init__(self, data: Any, access: Access, accounts: list[Account], window: Window) -> None:
        """`window` gives the values that it opens with. It need not be saved."""
        super().__init__(data, auto_id="%s", initial=_initial(window))
        self.fields["account"].widget.choices = [(account.name, account.name) for account in accounts]
        self.fields["days"].label, self.fields["at"].label, self.fields["at"].help_text = "Days", "Starts at", ""
        self.fields["duration"].required = True
        offer_teams(self, access, accounts)
        if "team" in self.fields:
            self.fields["everything"].help_text = "All that the team owns or, with no team chosen, the whole account."

    def clean_time_zone(self) -> str:
        try:
            return clean_zone(self.cleaned_data["time_zone"] or "UTC")
        except ValueError as error:
            raise ValidationError(str(error)) from None

    def clean(self) -> dict[str, Any]:
        """Leave out what is typed in the fields that are hidden."""
        values = dict(self.cleaned_data)
        if values["everything"]:
            values |= {"pools": [], "jobs": [], "metadata": {}}
        if not values["repeats"]:
            return values | {"schedule": ""} | self._once(values.get("starts_at"), values.get("at"))
        at = self.read_schedule(values)
        if not (values.get("schedule") or self.errors.keys() & {"at", "days", "schedule"}):
            self.add_error("at", "Give the time at which it starts, or a cron schedule.")
        return values | {"starts_at": None, "duration": self.read_length("duration", at)}

    def _once(self, day: date | None, at: time | None) -> dict[str, Any]:
        for name, given in (("starts_at", day), ("at", at)):
            if given is None and name not in self.errors:
                self.add_error(name, "This field is required.")
        length = self.read_length("duration", at or time())
        if self.errors or not (day and at) or length is None:
            return {}
        zone = ZoneInfo(self.cleaned_data["time_zone"])
        local = datetime.combine(day, at, zone)
        if not date.min.year < day.year < date.max.year:
            raise ValidationError({"starts_at": "Enter a valid date."})
        start = local.astimezone(UTC)
        if start.astimezone(zone).time() != at:
            self.add_error("at", "The clocks skip that time on that day.")
        if CLOCK.fullmatch(self.cleaned_data["duration"]):
            # The clocks may change in between.
            length = (local + length).astimezone(UTC) - start
        return {"starts_at": start, "duration": length}


def _initial(window: Window) -> dict[str, Any]:
    values: dict[str, Any] = (
        window_values(window) | schedule_initial(window.schedule) | {"repeats": bool(window.schedule)}
    )
    on_the_clock = window.duration
    if window.starts_at:
        start, end = (each.astimezone(window.zone) for each in (window.starts_at, window.starts_at + window.duration))
        values |= {"starts_at": start.date(), "at": start.time()}
        on_the_clock = end - start
    clock = window.pk and on_the_clock == window.duration and clock_after(values["at"], window.duration)
    return values | {"duration": f"at {clock}" if clock else f"after {span(window.duration, parts=4)}"}
