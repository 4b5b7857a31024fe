"""The rule about a team or an account that has passed its monthly budget, or is forecast to."""

from datetime import datetime

from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.base.urls import reverse_cached
from dashboard.history.budgets.forecast import CURRENT_FOR, Forecasts, stored_forecasts
from dashboard.history.budgets.standing import Standing, State, standing_of
from dashboard.history.figures import money
from dashboard.history.models import Budget, MonthSoFar
from dashboard.history.prices.table import table_currency
from dashboard.triage.context import RuleContext
from dashboard.triage.models import Incident, Severity
from dashboard.triage.remedy import link_to
from dashboard.triage.rule import UNDECIDED, Finding, Verdict

RULE = "over-budget"


def budgets(context: RuleContext) -> list[Budget]:
    """List the account's own budget, and every team's."""
    return list(Budget.objects.filter(Q(account=context.account) | Q(account=None)).select_related("team", "account"))


def over_budget(context: RuleContext, budget: Budget) -> Verdict:
    now, known = timezone.now(), context.incidents.get((RULE, budget.subject))
    # Each month has an incident of its own.
    if known and known.opened_at < _month_start(now):
        return None
    forecasts, current = context.once(_this_month)
    is_current = all(fresh for pk, fresh in current.items() if budget.account_id in (None, pk))
    standing = standing_of(budget, context.once(_currency), forecasts, current=is_current)
    amount = f"{budget.amount:,.2f} {standing.currency}".replace(".00 ", " ")
    if standing.state is State.UNKNOWN:
        # What was said of another amount no longer holds.
        return UNDECIDED if known and known.diagnosis.endswith(f" of {amount}") else None
    if standing.state is State.WITHIN or not (known or _is_told_here(context, standing)):
        return None
    least, month, who = "at least " * bool(standing.doubts), f"{now:%B}", f"{budget.kind.title()} {budget.holder.name}"
    spent = f"{least}{money(standing.spent)} {standing.currency}"
    forecast = f"{least}{money(standing.forecast)} {standing.currency}" if standing.forecast else ""
    summary = f"{who} is forecast to cost {forecast} in {month}, over its budget of {amount}."
    if standing.state is State.SPENT:
        summary = f"{who} has cost {spent} so far in {month}, over its budget of {amount}."
    facts = {"Budget": amount, "So far": spent, "Forecast": forecast, "Not known": " ".join(standing.doubts)}
    chosen = {"range": "month", **({"team": budget.team.key} if budget.team else {"account": budget.holder.name})}
    return Finding(
        severity=Severity.WARNING,
        summary=summary,
        advice="See which pools cost the most and how much of that is waste, or raise the budget. "
        "These are estimates from the price table, not the bill.",
        diagnosis=f"{standing.state} of {amount}",
        facts=[(label, text) for label, text in facts.items() if text],
        remedies=[
            link_to("See the usage", reverse_cached("usage-pools", chosen)),
            link_to("See the budgets", reverse("budget-list")),
        ],
    )


def _is_told_here(context: RuleContext, standing: Standing) -> bool:
    """Tell whether a new incident belongs in this account. A team has one, in the account where it spends the most."""
    if standing.budget.account_id:
        return True
    followed = context.once(_followed)
    dearest = max(followed, key=lambda pk: (standing.parts[pk].spent if pk in standing.parts else 0, pk))
    elsewhere = Incident.objects.filter(
        account__in=followed, rule=RULE, subject=standing.budget.subject, resolved_at=None
    )
    return dearest == context.account.pk and not elsewhere.exists()


def _this_month(context: RuleContext) -> tuple[dict[int, Forecasts], dict[int, bool]]:
    """Load the accounts' forecasts for this month, and tell for each unpaused account whether they are current."""
    now = timezone.now()
    rows = MonthSoFar.objects.filter(made_at__gte=_month_start(now)).in_bulk()
    current = {pk: pk in rows and now - rows[pk].made_at < CURRENT_FOR for pk in context.once(_followed)}
    return {pk: stored_forecasts(row.forecasts) for pk, row in rows.items()}, current


def _followed(context: RuleContext) -> set[int]:
    return {context.account.pk, *Account.objects.filter(paused=False).values_list("pk", flat=True)}


def _currency(context: RuleContext) -> str:
    return table_currency()


def _month_start(now: datetime) -> datetime:
    return now.replace(day=1, hour=0, minute=0, second=0, microsecond=0)
