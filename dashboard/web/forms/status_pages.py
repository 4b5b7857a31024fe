"""The form that makes or changes a status page. Its rules are the model's and `manage.save_page`'s, as in the API."""

from typing import Any

from django import forms
from django.utils import timezone

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.status.models import MAX_TITLE_LENGTH
from dashboard.web.forms.selections import IdListField, MetadataField, offer_teams, team_field
from dashboard.workloads.models import Workload


class StatusPageForm(forms.Form):
    title = forms.CharField(
        max_length=MAX_TITLE_LENGTH,
        widget=forms.TextInput({"autocomplete": "off"}),
        error_messages={"required": "This field may not be blank."},
    )
    # A name, which `save_page` looks up with the role that it needs.
    account = forms.CharField(widget=forms.Select)
    team = team_field("A team's page shows only what that team sees, and its members can open it.")
    # A name too.
    workload = forms.CharField(
        required=False, widget=forms.Select, help_text="Shows its latest run and those before, in place of jobs."
    )
    jobs = IdListField(
        "Ids, one to a line. * stands for any text, and also takes in jobs that are submitted later.",
        rows=4,
        placeholder="nightly-*",
    )
    pools = IdListField("Optional. Shows how many of each pool's machines are available.", rows=2)
    metadata = MetadataField("Optional. Also shows the jobs and pools that have one of these.", rows=1)
    needed_by = forms.DateTimeField(
        required=False, widget=forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")
    )

    def __init__(self, data: Any, access: Access, accounts: list[Account], **options: Any) -> None:
        super().__init__(data, auto_id="%s", **options)
        self.fields["account"].widget.choices = [(account.name, account.name) for account in accounts]
        offer_teams(self, access, accounts)
        workloads = Workload.objects.visible_to(access).filter(account__in=accounts)
        names = workloads.order_by("key").values_list("name", flat=True)
        self.fields["workload"].widget.choices = [("", "None"), *((name, name) for name in names)]
        self.fields["needed_by"].help_text = (
            "Optional. The page then says whether the jobs will finish on time. "
            f"Time zone: {timezone.get_current_timezone_name()}."
        )
