"""The monthly budgets of teams and accounts."""

from dashboard.configuration.kind import Kind, name_of
from dashboard.configuration.kinds.accounts import ACCOUNTS
from dashboard.configuration.kinds.teams import TEAMS
from dashboard.history.budgets.manage import delete_budget, save_budget
from dashboard.history.budgets.serializers import BudgetParameters
from dashboard.history.models import Budget

BUDGETS = Kind(
    "budgets",
    "budget",
    BudgetParameters,
    rows=lambda: Budget.objects.select_related("team", "account"),
    describe=lambda budget: {"team": name_of(budget.team), "account": name_of(budget.account), "amount": budget.amount},
    save=lambda access, values, _: save_budget(values, actor=access.name),
    delete=lambda access, budget: delete_budget(budget, actor=access.name),
    identity={"team": str.lower, "account": str.lower},
    references={"team": TEAMS, "account": ACCOUNTS},
)
