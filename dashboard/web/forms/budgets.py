"""The forms that set a budget. `save_budget` checks the amount."""

from typing import Any

from django import forms

from dashboard.access.roles import Access
from dashboard.history.prices.table import table_currency


class AmountForm(forms.Form):
    amount = forms.FloatField()

    def __init__(self, data: Any, **options: Any) -> None:
        super().__init__(data, **options)
        self.fields["amount"].label = f"Amount for each month, in {table_currency()}"


class BudgetForm(AmountForm):
    """Its `holder` is cleaned to the name of a `team` or of an `account`."""

    holder = forms.TypedChoiceField(
        label="For", coerce=lambda value: dict([value.split(":")]), help_text="This replaces any budget that it has."
    )

    field_order = ("holder", "amount")

    def __init__(self, data: Any, access: Access) -> None:
        super().__init__(data)
        holders: dict[str, list[Any]] = {"team": access.teams, "account": access.accounts}
        field: Any = self.fields["holder"]
        field.choices = [
            (f"{kind}:{each.name}", f"The {kind} {each.name}") for kind in holders for each in holders[kind]
        ]
