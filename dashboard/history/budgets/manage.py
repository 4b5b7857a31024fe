"""Sets and deletes budgets. Pages, the API and `batchdeck apply` all come through here."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.http import Http404

from dashboard.access.models import Team
from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.audit.trail import record
from dashboard.base.sql import serialized
from dashboard.history.models import Budget
from dashboard.history.prices.table import table_currency

MIN_AMOUNT, MAX_AMOUNT = 0.01, 10**12


def find_budget(access: Access, pk: int) -> Budget:
    if budget := Budget.objects.visible_to(access).filter(pk=pk).first():
        return budget
    raise Http404(f"You have no budget {pk}.")


def save_budget(values: Mapping[str, Any], *, actor: str) -> Budget:
    """Set the `amount` of the `team` or `account` that is named, or raise ValidationError. Each has one budget."""
    if not MIN_AMOUNT <= values["amount"] <= MAX_AMOUNT:
        raise ValidationError({"amount": f"Give an amount from {MIN_AMOUNT} to {MAX_AMOUNT:,}."})
    # The lock of teams, so that the team is not deleted meanwhile.
    with serialized("teams"):
        holder = _holder(values.get("team"), values.get("account"))
        budget = Budget.objects.filter(**holder).first() or Budget(**holder)
        before, budget.amount = budget.amount, round(values["amount"], 2)
        if budget.amount != before:
            budget.save()
            change = f"from {before:,.2f} to" if before else "to"
            _record(actor, "changed" if before else "added", f"Set the budget of {budget} {change}", budget)
    return budget


def delete_budget(budget: Budget, *, actor: str) -> None:
    """Delete a budget, or raise ValidationError."""
    with serialized("teams"):
        if not Budget.objects.filter(pk=budget.pk).delete()[0]:
            raise ValidationError("This budget has already been deleted.")
        _record(actor, "deleted", f"Deleted the budget of {budget}, which was", budget)


def _holder(team: str | None, account: str | None) -> dict[str, Any]:
    if bool(team) == bool(account):
        raise ValidationError("Name either a team or an account.")
    kind, name = ("team", team) if team else ("account", account)
    rows: Any = (Team if team else Account).objects
    if found := rows.filter(name__iexact=name).first():
        return {kind: found}
    raise ValidationError({kind: f"There is no {kind} named {name}."})


def _record(actor: str, event: str, said: str, budget: Budget) -> None:
    summary = f"{said} {budget.amount:,.2f} {table_currency()} a month."
    record(actor, f"budget.{event}", summary, account=budget.account, team_pk=budget.team_id)
