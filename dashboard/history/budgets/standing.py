"""Holds the month's cost and its forecast against a budget."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from dashboard.accounts.models import Account
from dashboard.history.budgets.forecast import Forecast, Forecasts, forecasts_of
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
    # By the primary key of each account that counts.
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
        parts, room = self.parts.values(), self.budget.amount - (self.forecast or self.spent)
        thin = f"Only {percent(self.observed)} of the month so far was observed."
        unseen = sum(part.spent * (1 / part.observed - 1) for part in parts if part.observed)
        surge = sum(part.surge for part in parts)
        doubts = {
            f"{figure(self.unpriced_hours)} node-hours have no price.": self.unpriced_hours,
            thin: self.observed < WELL_OBSERVED or unseen > room >= 0,
            **{sentence: True for part in parts for sentence in part.doubts},
            "The figures of some account are out of date.": not self.current,
            "At the pace of its latest day, it would pass the budget.": surge and surge + unseen > room >= 0,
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
