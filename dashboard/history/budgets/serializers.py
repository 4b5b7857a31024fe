"""A budget in the body of a request, and with its standing in an answer."""

from operator import attrgetter

from rest_framework import serializers

from dashboard.actions.parameters import Parameters
from dashboard.history.budgets.standing import Standing, State
from dashboard.history.serializers import Computed, ComputedSerializer

_AMOUNT = "For each UTC month, in the currency of the price table."


class AmountParameters(Parameters):
    amount = serializers.FloatField(help_text=_AMOUNT)


class BudgetParameters(Parameters):
    """The budget of either a team or an account."""

    team = serializers.CharField(required=False, max_length=100, help_text="A team's name.")
    account = serializers.CharField(required=False, max_length=100, help_text="An account's name.")
    amount = serializers.FloatField(help_text=_AMOUNT)


def _rounded(name: str, help_text: str) -> Computed:
    def compute(standing: Standing) -> float | None:
        value: float | None = getattr(standing, name)
        return value and round(value, 4)

    return serializers.FloatField(allow_null=True, help_text=help_text), compute


def _holder(kind: str) -> Computed:
    return serializers.CharField(
        allow_null=True
    ), lambda row: row.budget.holder.name if row.budget.kind == kind else None


class BudgetSerializer(ComputedSerializer):
    computed = {
        "id": (serializers.IntegerField(), attrgetter("pk")),
        "team": _holder("team"),
        "account": _holder("account"),
        "amount": (serializers.FloatField(), attrgetter("budget.amount")),
        "currency": (serializers.CharField(), attrgetter("currency")),
        "state": (serializers.ChoiceField([each.value for each in State]), attrgetter("state.value")),
        "spent": _rounded("spent", "This UTC month's cost so far, of the time that was observed and has a price."),
        "forecast": _rounded("forecast", "That cost by the end of the month. Null while too little has been observed."),
        "unpriced_hours": _rounded("unpriced_hours", "The node-hours that both leave out."),
        "observed": _rounded("observed", "The share of the month so far that was observed, from 0 to 1."),
        "doubts": (
            serializers.ListField(child=serializers.CharField(), help_text="Why the month may cost more."),
            attrgetter("doubts"),
        ),
    }
