"""The fields of a selection."""

import re
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from dashboard.access.models import Role
from dashboard.access.roles import Access, Share
from dashboard.accounts.models import Account


def split_ids(text: str) -> list[str]:
    return re.findall(r"[^\s,;]+", text)


class _LinesField(forms.Field):
    def __init__(self, help_text: str, **attributes: Any) -> None:
        widget = forms.Textarea({"cols": False, "spellcheck": "false", **attributes})
        super().__init__(required=False, widget=widget, help_text=help_text)


class IdListField(_LinesField):
    """A list of ids, typed one to a line or with commas."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> list[str]:
        return split_ids(value or "")


class MetadataField(_LinesField):
    """Names and values, typed as `name=value`, one to a line."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(f"{name}={text}" for name, text in value.items()) if isinstance(value, dict) else value

    def to_python(self, value: Any) -> dict[str, str]:
        pairs = [line.partition("=") for line in (value or "").splitlines() if line.strip()]
        if bare := next((name for name, equals, _ in pairs if not equals), None):
            raise ValidationError(f"“{bare[:80]}” needs a value, as in team=risk. * stands for any value.")
        metadata = {name.strip(): text for name, _, text in pairs}
        if len(metadata) < len(pairs):
            raise ValidationError("Give each name once.")
        return metadata


def team_field(help_text: str) -> forms.CharField:
    """Build a field for a team's name, which `team_to_own` looks up with the role that it needs."""
    return forms.CharField(required=False, widget=forms.Select, help_text=help_text)


def offer_teams(form: forms.Form, access: Access, accounts: list[Account]) -> None:
    """Give the form's `team` the teams on which they are an operator, or take it out if there are none."""
    names = [
        team.name for team in access.teams if any(access.has(Role.OPERATOR, Share(each, team.pk)) for each in accounts)
    ]
    anyone = [("", "Any")] * any(access.has(Role.OPERATOR, each) for each in accounts)
    if names:
        form.fields["team"].widget.choices = [*anyone, *((name, name) for name in names)]
    else:
        del form.fields["team"]
