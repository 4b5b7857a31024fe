"""Makes, changes and removes channels. Pages, the API and `batchdeck apply` all come through here."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models.functions import Lower

from dashboard.access.models import Team
from dashboard.accounts.models import Account
from dashboard.alerts.deliver import retry_now
from dashboard.alerts.models import Channel
from dashboard.alerts.services import NotSent, check_url
from dashboard.audit.trail import record
from dashboard.base.crypto import encrypt
from dashboard.base.sql import serialized
from dashboard.workloads.models import Workload

MAX_NAME_LENGTH, MAX_URL_LENGTH = 60, 2000
_SETTINGS = ("name", "least_severity", "remind_minutes", "paused")
_NAMED: dict[str, Any] = {"accounts": Account, "teams": Team, "workloads": Workload}


def save_channel(
    values: Mapping[str, Any],
    channel: Channel | None = None,
    *,
    actor: str,
    origin: str = "",
    may_get_nothing: bool = False,
) -> Channel:
    """Make or change a channel from the values of a `ChannelChoicesSerializer`, or raise ValidationError.

    An empty `url` keeps the stored one, and so does an empty `origin`. With `may_get_nothing`, it may be for no
    account or no team, as in the export of a channel whose last one was deleted.
    """
    with serialized("channels"):
        before = _present(channel) if channel else None
        channel = _present(channel) if channel else Channel()
        url = values["url"].strip("\"'<>")
        for name in _SETTINGS:
            setattr(channel, name, values[name])
        # Unless they are given, these follow from the lists.
        channel.all_accounts = values["all_accounts"] or (values["all_accounts"] is None and not values["accounts"])
        channel.all_teams = values["all_teams"] or (
            values["all_teams"] is None and not (values["teams"] or values["workloads"])
        )
        chosen = _check(channel, before, url, values, may_get_nothing)
        # The other columns are a worker's, which may have written them since they were read.
        columns = {*_SETTINGS, "all_accounts", "all_teams", "origin"}
        channel.origin = origin or channel.origin
        if url:
            channel.encrypted_url, channel.delivered_at = encrypt(url), None
            columns |= {"kind", "encrypted_url", "delivered_at"}
        channel.save(update_fields=columns if before else None)
        for field, rows in chosen.items():
            getattr(channel, field).set(rows)
        retry_now(channel)
        event, verb = ("channel.changed", "Changed") if before else ("channel.added", "Added")
        notes = (" It has a new URL." if url and before else "") + " It is paused." * channel.paused
        record(actor, event, f"{verb} the {channel.kind} alert channel {channel.name}. {channel.routing}.{notes}")
    return channel


def delete_channel(channel: Channel, *, actor: str) -> None:
    with serialized("channels"):
        if Channel.objects.filter(pk=channel.pk).delete()[0]:
            record(actor, "channel.removed", f"Removed the {channel.kind} alert channel {channel.name}.")


def channel_values(channel: Channel) -> dict[str, Any]:
    """Return the values that would leave a channel as it is."""
    lists = {field: sorted(row.name for row in getattr(channel, field).all()) for field in _NAMED}
    return {name: getattr(channel, name) for name in (*_SETTINGS, "all_accounts", "all_teams")} | lists


def _present(channel: Channel) -> Channel:
    if found := Channel.objects.filter(pk=channel.pk).first():
        return found
    raise ValidationError(f"{channel.name} has been removed.")


def _check(
    channel: Channel, before: Channel | None, url: str, values: Mapping[str, Any], may_get_nothing: bool
) -> dict[str, list[Any]]:
    """Raise ValidationError, or return the accounts, teams and workloads that `values` names."""
    errors, chosen = dict(_faults(channel, before, values, may_get_nothing)), {}
    if url or not before:
        try:
            channel.kind = check_url(url)
        except NotSent as error:
            errors["url"] = str(error) if url else "This is required."
    for field, model in _NAMED.items():
        try:
            chosen[field] = _find(model, values[field])
        except LookupError as error:
            errors[field] = f"There is no {field.removesuffix('s')} named {error.args[0][:100]}."
    if chosen.get("accounts"):
        for workload in chosen.get("workloads", ()):
            if workload.account not in chosen["accounts"]:
                errors["workloads"] = f"{workload} is in {workload.account.name}, which is not among its accounts."
    if errors:
        raise ValidationError(errors)
    return chosen


def _faults(
    channel: Channel, before: Channel | None, values: Mapping[str, Any], may_get_nothing: bool
) -> list[tuple[str, str]]:
    is_taken = Channel.objects.filter(name__iexact=channel.name).exclude(pk=channel.pk).exists()
    has_accounts, has_owners = bool(values["accounts"]), bool(values["teams"] or values["workloads"])
    # One whose last account, team or workload was deleted may stay as it is.
    lost_accounts = may_get_nothing or (before and not (before.all_accounts or before.accounts.exists()))
    lost_owners = may_get_nothing or (before and before.is_orphaned)
    tests = [
        ("name", not channel.name.isprintable(), "Use one line of plain text."),
        ("name", is_taken, f"There is already a channel named {channel.name}."),
        (
            "accounts",
            not (channel.all_accounts or has_accounts or lost_accounts),
            "Choose at least one account, or all of them.",
        ),
        ("accounts", channel.all_accounts and has_accounts, "Give these or all_accounts, not both."),
        (
            "teams",
            not (channel.all_teams or has_owners or lost_owners),
            "Choose at least one team or workload, or all of them.",
        ),
        ("teams", channel.all_teams and has_owners, "Give teams and workloads or all_teams, not both."),
    ]
    return [(field, message) for field, is_fault, message in tests if is_fault]


def _find(model: Any, names: Sequence[str]) -> list[Any]:
    """Load the rows with these names, in any case. Raise LookupError with the first that none has."""
    wanted = {name.lower(): name for name in names}
    rows = list(model.objects.alias(lower=Lower("name")).filter(lower__in=wanted))
    found = {row.name.lower() for row in rows}
    if missing := [name for key, name in wanted.items() if key not in found]:
        raise LookupError(missing[0])
    return rows
