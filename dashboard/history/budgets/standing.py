"""Holds the month's cost and its forecast against a budget."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from dashboard.accounts.models import Account
from dashboard.history.budgets.forecast import MIN_OBSERVED_HOURS, Forecast, Forecasts, forecasts_of
from dashboard.history.figures import figure, percent
from dashboard.history.models import Budget
from dashboard.history.prices.table import table_currency

# With less of the month observed, a forecast under the budget says nothing.
WELL_OBSERVED = 0.9


class State(StrEnum):
    SPENT = "spent"
    FORECAST_OVER = "forecast_over"
    WITHIN = "within"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Standing:
    budget: Budget
    currency: str
    # By the primary key of each account in which it has been used.
    parts: Mapping[int, Forecast]
    # False if some account's part is missing or out of date.
    current: bool = True

    @property
    def pk(self) -> int:
        return self.budget.pk

    @property
    def spent(self) -> float:
        return sum(part.spent for part in self.parts.values())

    @property
    def forecast(self) -> float | None:
        """The cost by the end of the month. An account that has no forecast yet adds only what is spent."""
        if all(part.by_month_end is None for part in self.parts.values()):
            return None
        return sum(part.by_month_end or part.spent for part in self.parts.values())

    @property
    def unpriced_hours(self) -> float:
        return sum(part.unpriced_hours for part in self.parts.values())

    @property
    def observed(self) -> float:
        return min((part.observed for part in self.parts.values()), default=0)

    @property
    def doubts(self) -> list[str]:
        """Why the month may cost more than its forecast, as sentences."""
        parts = self.parts.values()
        doubts = {
            f"{figure(self.unpriced_hours)} node-hours have no price.": self.unpriced_hours,
            f"Only {percent(self.observed)} of the month so far was observed.": self.observed < WELL_OBSERVED,
            f"A forecast needs {MIN_OBSERVED_HOURS} observed hours of this month before today.": any(
                part.by_month_end is None for part in parts
            ),
            "Past usage is still being assigned to teams.": self.budget.team_id
            and any(part.provisional for part in parts),
            "The figures of some account are out of date.": not self.current,
        }
        return [sentence for sentence, holds in doubts.items() if holds]

    @property
    def state(self) -> State:
        if self.spent > self.budget.amount:
            return State.SPENT
        if (self.forecast or 0) > self.budget.amount:
            return State.FORECAST_OVER
        return State.UNKNOWN if self.doubts else State.WITHIN


def standing_of(budget: Budget, currency: str, forecasts: Mapping[int, Forecasts], *, current: bool = True) -> Standing:
    """Gather a budget's parts from the forecasts of accounts, which are by their primary keys."""
    key = str(budget.team_id or "")
    parts = {pk: own[key] for pk, own in forecasts.items() if key in own and budget.account_id in (None, pk)}
    for pk, own in forecasts.items() if budget.team_id else ():
        # A team that was charged nothing there may yet have run something unseen, or have a past to claim.
        whole = own[""]
        if pk not in parts and (whole.provisional or not any(key in each for each in forecasts.values())):
            parts[pk] = whole._replace(spent=0, by_month_end=whole.by_month_end and 0, unpriced_hours=0)
    return Standing(budget, currency, parts, current)


def standings(budgets: Sequence[Budget]) -> list[Standing]:
    """Work out afresh how these budgets stand."""
    if not budgets:
        return []
    currency, accounts, forecasts = table_currency(), list(Account.objects.all()), cache(forecasts_of)
    return [
        standing_of(
            budget, currency, {each.pk: forecasts(each) for each in accounts if budget.account_id in (None, each.pk)}
        )
        for budget in budgets
    ]
