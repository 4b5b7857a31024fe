"""The form that adds or changes an alert channel. `save_channel` checks the rest."""

from typing import Any

from django import forms

from dashboard.access.roles import Access
from dashboard.alerts.channels import MAX_NAME_LENGTH, MAX_URL_LENGTH, channel_values
from dashboard.alerts.models import REMINDERS, SEVERITIES, Channel
from dashboard.workloads.models import Workload


def _names(label: str) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(label=label, required=False, widget=forms.CheckboxSelectMultiple)


class ChannelForm(forms.Form):
    name = forms.CharField(max_length=MAX_NAME_LENGTH, help_text="Such as On-call or #batch-alerts.")
    url = forms.CharField(
        label="URL",
        max_length=MAX_URL_LENGTH,
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false"}),
        help_text="Stored encrypted, and never shown again.",
    )
    least_severity = forms.ChoiceField(label="Send", choices=SEVERITIES)
    all_accounts = forms.BooleanField(
        label="From all accounts, including those added later", required=False, initial=True
    )
    accounts = _names("From these accounts")
    narrowed = forms.BooleanField(label="Only for some teams or workloads", required=False)
    teams = _names("For these teams")
    workloads = _names("For these workloads")
    remind_minutes = forms.TypedChoiceField(
        label="Remind until acknowledged", choices=REMINDERS, coerce=int, initial=60
    )
    paused = forms.BooleanField(label="Paused: start no new alerts", required=False)

    def __init__(self, data: Any, access: Access, channel: Channel | None, team: str = "") -> None:
        """A new channel opens with `team` chosen."""
        initial = channel_values(channel) if channel else {"all_teams": not team, "teams": [team]}
        super().__init__(data, initial=initial | {"narrowed": not initial["all_teams"]})
        fields: dict[str, Any] = self.fields
        workloads = Workload.objects.visible_to(access).only("name").order_by("key")
        offered: dict[str, Any] = {"accounts": access.accounts, "teams": access.teams, "workloads": workloads}
        for name, rows in offered.items():
            fields[name].choices = [(row.name, row.name) for row in rows]
        if channel:
            fields["url"].required = False
            fields["url"].help_text = f"Leave it empty to keep the stored {channel.kind} URL."
        else:
            fields["paused"].widget = forms.HiddenInput()

    def clean(self) -> dict[str, Any]:
        """Drop the ticks in a list that is hidden."""
        values: dict[str, Any] = self.cleaned_data | {"all_teams": not self.cleaned_data["narrowed"]}
        hidden = ["accounts"] * values["all_accounts"] + ["teams", "workloads"] * values["all_teams"]
        return values | {name: [] for name in hidden}
