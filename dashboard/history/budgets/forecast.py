"""Forecasts what an account, and each team in it, will have cost by the end of the UTC month."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
from django.utils import timezone

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.history.charges.past import is_being_charged
from dashboard.history.models import Budget, MonthSoFar, Payer
from dashboard.history.periods import Grain, minute_of
from dashboard.history.scope import Scope
from dashboard.history.usage import Usage, UsageReport

# The pace is that of the month's last whole days, so that neither a night nor a weekend alone sets it.
PACE_DAYS, MIN_OBSERVED_HOURS = 7, 36


class Forecast(NamedTuple):
    """One account's part of a month's cost. Both amounts leave out time that has no price or was not observed."""

    spent: float
    # None while too little has been observed.
    by_month_end: float | None
    unpriced_hours: float
    # The share of the month so far.
    observed: float
    provisional: bool


# By a team's primary key as text, and under "" for the whole account. That is always there.
Forecasts = Mapping[str, Forecast]


def forecasts_of(account: Account) -> Forecasts:
    now, today = minute_of(timezone.now()), timezone.now().date()
    # A role on no team in particular is one on everything.
    report = UsageReport(Scope(Access.of_teams([None]), [account], today.replace(day=1), today))
    days = range(report.scope.minutes.start, now + 1, Grain.DAY)
    by_holder: dict[str, dict[int, Usage]] = defaultdict(lambda: defaultdict(Usage))
    by_holder[""] |= zip(days, report.periods, strict=False)
    teams = dict(Payer.objects.exclude(team=None).values_list("pk", "team"))
    for source in report.sources:
        for (day, payer, _), usage in report.charges(source).items():
            if payer in teams:
                by_holder[str(teams[payer])][day].include(usage)
    read = dict(account.samples.filter(grain=Grain.DAY, start__gte=days[0]).values_list("start", "minutes"))
    provisional = is_being_charged([account])
    return {key: _forecast(own, days, read, now, provisional) for key, own in by_holder.items()}


def _forecast(usages: dict[int, Usage], days: range, read: Mapping[int, int], now: int, provisional: bool) -> Forecast:
    """Forecast from each day's usage. `read` has the minutes of each day in which the account could be read."""
    month, lately = Usage.total_of(usages.values()), days[-1 - PACE_DAYS : -1]
    by_month_end, minutes = None, sum(read.get(day, 0) for day in lately)
    if minutes >= MIN_OBSERVED_HOURS * 60:
        daily = sum(usages[day].priced() for day in lately) / minutes * Grain.DAY
        days_to_come = (Grain.MONTH.after(days[0]) - days[-1]) // Grain.DAY - 1
        # Today counts as a usual day until it has cost more, so the forecast does not swing with the hour.
        by_month_end = month.priced() + max(0, daily - usages[days[-1]].priced()) + daily * days_to_come
    observed = min(1, sum(read.values()) / max(1, now - days[0]), month.observed if month.expected else 1)
    return Forecast(month.priced(), by_month_end, month.unpriced_hours(), observed, provisional)


def store_forecasts(account: Account) -> None:
    """Work out the account's forecasts for the budget rule, which runs too often to do so itself."""
    if Budget.objects.exists():
        made_at = timezone.now()
        MonthSoFar(account=account, made_at=made_at, forecasts=forecasts_of(account)).save()


def stored_forecasts(stored: Any) -> Forecasts:
    return msgspec.convert(stored, dict[str, Forecast])
