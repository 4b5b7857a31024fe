"""Checks and saves an account's settings as a whole, for the API and for configuration files."""

from copy import copy
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import transaction

from dashboard.accounts.forms import NEEDED, AccountForm, defaults_for
from dashboard.accounts.models import Account
from dashboard.accounts.storage import parse_storage_accounts
from dashboard.accounts.switches import set_switch
from dashboard.actions.parameters import Values
from dashboard.base.crypto import DecryptionError, decrypt
from dashboard.base.words import listed
from dashboard.batch import normalize_url
from dashboard.batch.endpoints import endpoint_key
from dashboard.triage.failures.lost_output import allow_uploaded_logs

# These decide whom a secret is shown to, and as what.
_RECIPIENT = ("auth", "cloud", "tenant_id", "client_id")
_CONNECTION = (*_RECIPIENT, "azure_name", "api_version")


def check_account(values: Values, account: Account | None = None, connect: bool = True) -> Values:
    """Return the values for `save_account`, or raise ValidationError. A new or changed connection is tried."""
    errors: dict[str, Any] = {}
    form = None
    try:
        if fields := _changed_connection(account, values) if account else values:
            form = AccountForm(fields, instance=copy(account), connect=connect)
            errors = {
                name.replace(NON_FIELD_ERRORS, "non_field_errors"): list(said) for name, said in form.errors.items()
            }
    except ValidationError as error:
        error.update_error_dict(errors)
    try:
        storage = parse_storage_accounts(form.instance if form else account or Account(), values["storage_accounts"])
    except ValidationError as error:
        errors["storage_accounts"] = error
    if errors:
        raise ValidationError(errors)
    return values | {"form": form, "storage_accounts": storage}


@transaction.atomic
def save_account(checked: Values, account: Account | None = None, *, actor: str) -> Account:
    """Save what `check_account` returned for this account, or for a new one."""
    saved: Account = checked["form"].save(actor=actor) if checked["form"] or not account else account
    set_switch(saved, "paused", checked["paused"], actor=actor)
    set_switch(saved, "read_only", checked["read_only"], actor=actor)
    if checked["storage_accounts"] != saved.storage_accounts:
        allow_uploaded_logs(saved, checked["storage_accounts"], actor=actor)
    return saved


def _changed_connection(account: Account, values: Values) -> Values | None:
    """Return the form's fields if the connection is to change. The stored secret is used only as it was before."""
    try:
        url = normalize_url(values["url"])
    except ValueError as error:
        raise ValidationError({"url": str(error)}) from None
    if endpoint_key(url) != endpoint_key(account.url):
        advice = "Another endpoint is another account: give it another name."
        raise ValidationError({"url": f"{account.name} is at {account.url}, and cannot move. {advice}"})
    defaults = defaults_for(account.name, account.url)
    fields = {name: values.get(name) or defaults.get(name, "") for name in (*_CONNECTION, "secret")}
    changed = [name for name in _CONNECTION if fields[name] != getattr(account, name)]
    uses_secret = fields["auth"] in NEEDED
    if not changed and not (uses_secret and fields["secret"] and not account.has_secret(fields["secret"])):
        return None
    if uses_secret and not fields["secret"] and account.encrypted_secret:
        if moved := [name for name in changed if name in _RECIPIENT]:
            raise ValidationError({"secret": f"The stored secret is not used with another {listed(moved)}."})
        try:
            fields["secret"] = decrypt(account.encrypted_secret)
        except DecryptionError as error:
            raise ValidationError({"secret": str(error)}) from None
    return fields
