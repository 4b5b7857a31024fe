"""Forecasts what an account, and each team in it, will have cost by the end of the UTC month."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, NamedTuple

import msgspec
from django.db.models import Exists, OuterRef
from django.utils import timezone

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.history.charges.past import is_being_charged
from dashboard.history.models import Budget, MonthSoFar, Payer, PoolSample
from dashboard.history.periods import Grain, minute_of
from dashboard.history.scope import Scope
from dashboard.history.usage import Usage, UsageReport

# The pace is that of the last whole days, whichever month they are in, so that a weekend alone does not set it.
PACE_DAYS = 7
# Enough to warn. To reassure it takes this share of those days.
MIN_OBSERVED_HOURS, WELL_PACED = 36, 0.7
# A day that costs this many usual ones may be the start of a new pace.
SURGE = 1.5
CURRENT_FOR = timedelta(minutes=15)


class Forecast(NamedTuple):
    """One account's part of a month's cost. The amounts leave out time that has no price or was not observed."""

    spent: float
    # None while too little has been observed.
    by_month_end: float | None
    # How much more that would be if every day to come were like an unusually dear today or yesterday.
    surge: float
    unpriced_hours: float
    # The share of the month so far.
    observed: float
    # What else it may lack, as sentences.
    doubts: list[str]


# By a team's primary key as text, and under "" for the whole account.
Forecasts = Mapping[str, Forecast]


def forecasts_of(account: Account) -> Forecasts:
    now = timezone.now()
    first = min(now.date().replace(day=1), now.date() - timedelta(days=PACE_DAYS))
    # A role on no team in particular is one on everything.
    report = UsageReport(Scope(Access.of_teams([None]), [account], first, now.date()))
    days = report.scope.minutes[:: Grain.DAY]
    charged: dict[int, dict[int, Usage]] = defaultdict(lambda: defaultdict(Usage))
    for source in report.sources:
        for (day, payer, _), usage in report.charges(source).items():
            charged[payer][day].include(usage)
    read = dict(account.samples.filter(grain=Grain.DAY, start__gte=days[0]).values_list("start", "minutes"))
    unread, stale = _owners_of_unread(account), [f"Some of {account.name} has not been read lately."]
    assigning = ["Past usage is still being assigned to teams."] * is_being_charged([account])
    found = {"": _forecast(dict(zip(days, report.periods, strict=True)), read, minute_of(now), stale * bool(unread))}
    for payer, team in Payer.objects.exclude(team=None).values_list("pk", "team"):
        # Nothing charged may mean nothing seen, so every account counts, unless it was paused on purpose.
        if payer in charged or not account.paused:
            doubts = assigning + stale * bool(unread & {team, None})
            found[str(team)] = _forecast(charged[payer], read, minute_of(now), doubts)
    return found


def _owners_of_unread(account: Account) -> set[int | None]:
    """Find the teams whose pools have had no sample lately. None is for what any team may be paying for."""
    since = timezone.now() - CURRENT_FOR
    lately = {"grain": Grain.MINUTE, "start__gte": minute_of(since)}
    if not account.samples.filter(**lately).exists():
        return {None}
    sampled = Exists(PoolSample.objects.filter(pool=OuterRef("pk"), **lately))
    return set(account.pools.living().filter(~sampled, creation_time__lt=since).values_list("team", flat=True))


def _forecast(usages: Mapping[int, Usage], read: Mapping[int, int], now: int, doubts: list[str]) -> Forecast:
    """Forecast from each day's usage. `read` has the minutes of each day in which the account could be read."""
    first, today = Grain.MONTH.start_of(now), Grain.DAY.start_of(now)

    def added_up(start: int, stop: int) -> tuple[Usage, int, float]:
        """Return the usage of some days, their minutes that were read, and the share that was observed."""
        usage = Usage.total_of(each for day, each in usages.items() if start <= day < stop)
        minutes = sum(each for day, each in read.items() if start <= day < stop)
        return usage, minutes, min(1, minutes / (stop - start), usage.observed if usage.expected else 1)

    month, _, observed = added_up(first, max(now, today + 1))
    week, minutes, week_observed = added_up(today - PACE_DAYS * Grain.DAY, today)
    by_month_end, surge = None, 0.0
    if minutes < MIN_OBSERVED_HOURS * 60:
        doubts = [*doubts, f"A forecast needs {MIN_OBSERVED_HOURS} observed hours in the week before today."]
    else:
        daily, days_to_come = week.priced() / minutes * Grain.DAY, (Grain.MONTH.after(first) - today) // Grain.DAY - 1
        latest = [usages[day].priced() if day in usages else 0 for day in (today, today - Grain.DAY)]
        # Today counts as a usual day until it has cost more, so the forecast does not swing with the hour.
        by_month_end = month.priced() + max(0, daily - latest[0]) + daily * days_to_come
        surge = (max(latest) - daily) * days_to_come if max(latest) > SURGE * daily else 0
        if week_observed < WELL_PACED or (week.unpriced and not month.unpriced):
            doubts = [*doubts, "Too little is known of the week that sets the pace."]
    return Forecast(month.priced(), by_month_end, surge, month.unpriced_hours(), observed, doubts)


def store_forecasts(account: Account) -> None:
    """Work out the account's forecasts for the budget rule, which runs too often to do so itself."""
    if Budget.objects.exists():
        made_at = timezone.now()
        MonthSoFar(account=account, made_at=made_at, forecasts=forecasts_of(account)).save()


def stored_forecasts(stored: Any) -> Forecasts:
    return msgspec.convert(stored, dict[str, Forecast])
