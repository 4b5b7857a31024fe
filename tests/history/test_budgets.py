import pytest
from django.core.exceptions import ValidationError

from dashboard.audit.models import Entry
from dashboard.history.budgets.manage import delete_budget, save_budget
from dashboard.history.budgets.serializers import BudgetParameters
from dashboard.history.models import Budget
from dashboard.teams.manage import delete_team


def test_a_team_has_one_budget_whose_changes_are_audited(add_team):
    team = add_team("red")
    for amount in (100, 100, 250.5):
        budget = save_budget(BudgetParameters.parse({"team": "RED", "amount": amount}), actor="ann")
    assert Budget.objects.get().amount == 250.5
    delete_budget(budget, actor="ann")
    assert [each.summary for each in Entry.objects.filter(team_pk=team.pk).order_by("pk")] == [
        "Set the budget of the team red to 100.00 USD a month.",
        "Set the budget of the team red from 100.00 to 250.50 USD a month.",
        "Deleted the budget of the team red, which was 250.50 USD a month.",
    ]
    with pytest.raises(ValidationError, match="already been deleted"):
        delete_budget(budget, actor="ann")


def test_a_budget_goes_with_its_team(add_team):
    team = add_team("red")
    save_budget({"team": "red", "amount": 1}, actor="ann")
    delete_team(team, actor="ann")
    assert not Budget.objects.exists()


def test_a_bad_budget_is_refused(add_team):
    add_team("red")
    for values, why in (
        ({"amount": 1}, "either a team or an account"),
        ({"team": "red", "account": "prod", "amount": 1}, "either a team or an account"),
        ({"account": "red", "amount": 1}, "no account named red"),
        *(({"team": "red", "amount": amount}, "Give an amount") for amount in (0, -1, 1e13, float("nan"))),
    ):
        with pytest.raises(ValidationError, match=why):
            save_budget(values, actor="ann")
