"""The form that makes or changes a workload. It speaks in days and clock times, and `save_workload` checks the rest."""

from typing import Any

from django import forms

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.base.words import span
from dashboard.web.forms.schedules import ScheduleForm, clock_after, schedule_initial, text_field
from dashboard.web.forms.selections import IdListField, MetadataField, offer_teams, team_field
from dashboard.workloads.manage import MAX_NAME_LENGTH
from dashboard.workloads.models import Workload

_LIMITS = ("start_within", "finish_within")


class WorkloadForm(ScheduleForm):
    name = forms.CharField(max_length=MAX_NAME_LENGTH, widget=forms.TextInput({"autocomplete": "off"}))
    # A name, which `save_workload` looks up with the role that it needs.
    account = forms.CharField(widget=forms.Select)
    team = team_field("Takes in only this team's jobs.")
    jobs = IdListField("Ids, one to a line. * stands for any text.", rows=2, placeholder="nightly-*")
    pools = IdListField("Every job on these pools.", rows=2)
    metadata = MetadataField("Jobs that have one of these, or whose pool has.", rows=2, placeholder="team=risk")
    start_within = text_field("Must start", "Such as by 02:30, or within 30 min.")
    finish_within = text_field("Must finish", "Such as by 06:00, or within 4 h.")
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
        at = self.read_schedule(values)
        values |= {name: self.read_length(name, at) for name in _LIMITS}
        return values | {"failures_allowed": values.get("failures_allowed") or 0}


def _initial(workload: Workload) -> dict[str, Any]:
    values = {name: getattr(workload, name) for name in WorkloadForm.base_fields.keys() - {"account", "days", "at"}}
    values |= {
        "account": workload.account.name,
        "team": workload.limited_to,
        **schedule_initial(workload.schedule),
        "failures_allowed": f"{workload.failures_allowed:g}",
    }
    for name in _LIMITS:
        limit = values[name]
        if limit and (clock := clock_after(values["at"], limit)):
            values[name] = f"by {clock}"
        else:
            values[name] = f"within {span(limit, parts=4)}" if limit else ""
    return values
