"""A budget in the body of a request."""

from rest_framework import serializers

from dashboard.actions.parameters import Parameters


class BudgetParameters(Parameters):
    """The budget of either a team or an account."""

    team = serializers.CharField(required=False, max_length=100, help_text="A team's name.")
    account = serializers.CharField(required=False, max_length=100, help_text="An account's name.")
    amount = serializers.FloatField(help_text="For each UTC month, in the currency of the price table.")
