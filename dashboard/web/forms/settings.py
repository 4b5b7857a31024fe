"""The forms of the settings pages."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import QueryDict

from dashboard.access.groups import MAX_GROUP_LENGTH
from dashboard.access.models import Role, Team, User
from dashboard.access.people import check_new_name
from dashboard.access.roles import Access
from dashboard.access.tokens import highest_role
from dashboard.accounts.models import Account
from dashboard.accounts.storage import parse_storage_accounts
from dashboard.batch import scrub
from dashboard.web.forms.selections import IdListField, MetadataField

_ROLES = [(role.label, role.label.capitalize()) for role in Role]
_ROLES_EXPLAINED = "Viewers see states and errors. Operators also run the fleet. Admins also create, edit and delete."

# Takes a form's cleaned data.
Save = Callable[[dict[str, Any]], object]


def save_if_valid(form: forms.BaseForm, save: Save) -> bool:
    """Save the form if it is valid, and tell whether it was saved. What `save` refuses is shown on the form."""
    try:
        if form.is_valid():
            save(form.cleaned_data)
    except ValidationError as error:
        form.add_error(None, error)
    return form.is_valid()


def _role(choices: list[tuple[str, str]] = _ROLES, **options: Any) -> forms.Field:
    return forms.TypedChoiceField(choices=choices, coerce=Role.from_label, **options)


def _new_password(label: str) -> forms.Field:
    return forms.CharField(
        label=label,
        strip=False,
        max_length=1000,
        validators=[validate_password],
        widget=forms.PasswordInput({"autocomplete": "new-password"}, render_value=True),
        help_text="At least 8 characters.",
    )


def _add_team(form: forms.Form, teams: QuerySet[Team]) -> None:
    if teams.exists():
        form.fields["team"] = forms.ModelChoiceField(
            teams.order_by("key"), label="Limited to the team", empty_label="None", required=False, to_field_name="name"
        )


class GrantForm(forms.Form):
    """A role on one account or, left empty, on all of them. With a team, it is on what that owns there."""

    role = _role(help_text=_ROLES_EXPLAINED)
    account = forms.ModelChoiceField(
        Account.objects.order_by("name"), label="On", empty_label="All accounts", required=False, to_field_name="name"
    )

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        _add_team(self, Team.objects.all())


class FirstAdminForm(forms.Form):
    username = forms.CharField(
        label="Name", validators=[check_new_name], widget=forms.TextInput({"autocomplete": "off"})
    )
    password = _new_password("Password")


class UserForm(GrantForm, FirstAdminForm):
    """A new person, with their first role."""


class GroupRoleForm(GrantForm):
    group = forms.CharField(
        label="Group or app role",
        max_length=MAX_GROUP_LENGTH,
        help_text="As the provider sends it. For Entra ID that is a group's object id, or an app role's value.",
    )
    field_order = ["group"]


class RolesForm(forms.Form):
    """A person's roles: a choice for all accounts, for each account and team, and for any other that they have."""

    def __init__(self, data: Any, *, user: User) -> None:
        super().__init__(data)
        grants = user.grants.filter(group="").select_related("account", "team")
        held = {(grant.account, grant.team): grant.get_role_display() for grant in grants}
        self.places: dict[str, tuple[Account | None, Team | None]] = {"all": (None, None)}
        self.places |= {f"on-{each.name}": (each, None) for each in Account.objects.order_by("name")}
        self.places |= {f"team-{each}": (None, each) for each in Team.objects.order_by("key")}
        self.places |= {f"team-{team}-in-{account}": (account, team) for account, team in held if account and team}
        for name, (account, team) in self.places.items():
            label = f"Team {team}{f' in {account}' if account else ''}" if team else account and account.name
            self.fields[name] = _role(
                label=label or "All accounts",
                choices=[("", "As on all accounts" if label else "No role"), *_ROLES],
                initial=held.get((account, team)),
                required=False,
                help_text="" if label else f"{_ROLES_EXPLAINED} An admin of all accounts manages Batchdeck itself.",
            )

    def roles(self) -> dict[tuple[Account | None, Team | None], Role]:
        return {self.places[name]: role for name, role in self.cleaned_data.items() if role}


class TeamForm(forms.Form):
    name = forms.CharField(widget=forms.TextInput({"autocomplete": "off"}))
    metadata = MetadataField("One to a line. * stands for any text.", rows=2, placeholder="team=risk")
    pools = IdListField("Ids or patterns, one to a line.", rows=2, placeholder="risk-*")
    jobs = IdListField("Also selects job schedules.", rows=2, placeholder="var-*")


class NewPasswordForm(forms.Form):
    password = _new_password("New password")


class OwnPasswordForm(NewPasswordForm):
    current = forms.CharField(
        label="Current password",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password"}, render_value=True),
    )
    field_order = ["current", "password"]


class TokenForm(forms.Form):
    name = forms.CharField(label="What it is for", max_length=100, help_text="Such as Prometheus, or nightly scaling.")
    days = forms.TypedChoiceField(
        label="Expires",
        coerce=int,
        initial=90,
        choices=[(7, "In 7 days"), (30, "In 30 days"), (90, "In 90 days"), (365, "In a year"), (0, "Never")],
    )

    def __init__(self, data: Any, *, owner: User) -> None:
        super().__init__(data)
        self.fields["role"] = _role(
            choices=_ROLES[: highest_role(owner) or 0],
            help_text="On each account it has this role or yours, whichever is lower.",
            error_messages={"invalid_choice": "A token cannot have a higher role than yours."},
        )
        _add_team(self, Team.objects.filter(pk__in=[team.pk for team in Access(owner).teams]))


class TypedNameForm(forms.Form):
    """A confirmation by typing a name, for what cannot be undone."""

    def __init__(self, data: Any, *, name: str) -> None:
        super().__init__(data)
        self.name = name
        self.fields["name"] = forms.CharField(
            label=f"Type {name} to confirm", widget=forms.TextInput({"autocomplete": "off"})
        )

    def clean_name(self) -> None:
        if self.cleaned_data["name"].lower() != self.name.lower():
            raise ValidationError(f"That is not {self.name}.")


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=1000, required=False, help_text="Optional. It goes in the audit trail.")


class StorageAccountsForm(forms.Form):
    storage_accounts = forms.CharField(
        required=False,
        max_length=30_000,
        widget=forms.Textarea({"rows": 4, "spellcheck": "false", "autocapitalize": "off"}),
        help_text="One on each line: a name, or an endpoint such as https://name.blob.core.windows.net.",
    )

    def __init__(self, posted: QueryDict | None, *, account: Account) -> None:
        # A refused form shows what was typed, and that may be a URL with its signature.
        typed = None if posted is None else {"storage_accounts": scrub(posted.get("storage_accounts", ""))}
        super().__init__(typed, initial={"storage_accounts": "\n".join(account.storage_accounts)})
        self.account = account

    def clean_storage_accounts(self) -> list[str]:
        return parse_storage_accounts(self.account, self.cleaned_data["storage_accounts"].replace(",", " ").split())
