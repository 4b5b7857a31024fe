"""Accounts, and the quotas that were typed in for them."""

from functools import partial
from typing import Any

from django.db import transaction
from rest_framework import serializers

from dashboard.access.roles import Access
from dashboard.accounts.forms import defaults_for
from dashboard.accounts.models import Account
from dashboard.accounts.remove import WHAT_GOES, remove_account, stop_account
from dashboard.actions.parameters import Values
from dashboard.configuration.connections import check_account, save_account
from dashboard.configuration.kind import Kind, Secret
from dashboard.configuration.serializers import AccountChoicesSerializer, TypedQuotasSerializer
from dashboard.quotas.limits import LABELS, save_typed_quotas
from dashboard.quotas.models import Quotas
from dashboard.upkeep.losses import losses


def _describe_account(account: Account) -> Values:
    usual = defaults_for(account.name, account.url)
    names = [name for name in AccountChoicesSerializer().names if name != "secret"]
    values = {name: getattr(account, name) for name in names}
    # The API version is always written, since a later release may prefer another.
    return values | {name: None for name in ("azure_name", "cloud") if values[name] == usual[name]}


def _delete_account(access: Access, account: Account) -> None:
    """Stop an account, and remove it once the transaction is over: its mirror is too large to go within one."""
    transaction.on_commit(partial(remove_account, account, actor=access.name, losses=losses(account)))
    stop_account(account)
    # These would hold on to the workloads and teams that they show.
    account.status_pages.all().delete()


def _account_losses(account: Account) -> list[str]:
    return [WHAT_GOES, "Applying an older file does not bring its history back.", *losses(account)]


def _stand_in(name: str) -> None:
    if not Account.objects.filter(name__iexact=name).exists():
        Account.objects.create(name=name)


ACCOUNTS = Kind(
    "accounts",
    "account",
    AccountChoicesSerializer,
    rows=Account.objects.all,
    describe=_describe_account,
    check=check_account,
    save=lambda access, checked, account: save_account(checked, account, actor=access.name),
    delete=_delete_account,
    losses=_account_losses,
    secret=Secret("secret", "encrypted_secret", "BATCHDECK_ACCOUNT_{}_SECRET"),
    stand_in=_stand_in,
)


class _QuotasEntry(TypedQuotasSerializer):
    account = serializers.CharField()


def _describe_quotas(quotas: Quotas) -> Values:
    families = {name: cores for name, cores in quotas.families.items() if cores is not None}
    sizes = {name: {fact: value for fact, value in size.items() if value} for name, size in quotas.sizes.items()}
    totals = {kind: getattr(quotas, kind) for kind in LABELS}
    return {"account": quotas.account.name, **totals, "families": families or None, "sizes": sizes or None}


def _save_quotas(access: Access, values: Values, _: Any) -> Quotas:
    account = access.account(values.pop("account"))
    save_typed_quotas(account, values, actor=access.name)
    return account.quotas.get(source=Quotas.Source.TYPED)


def _delete_quotas(access: Access, quotas: Quotas) -> None:
    save_typed_quotas(quotas.account, {}, actor=access.name)
    quotas.delete()


QUOTAS = Kind(
    "quotas",
    "account",
    _QuotasEntry,
    rows=lambda: Quotas.objects.filter(source=Quotas.Source.TYPED).select_related("account"),
    describe=_describe_quotas,
    save=_save_quotas,
    delete=_delete_quotas,
    identity={"account": str.lower},
    references={"account": ACCOUNTS},
)
