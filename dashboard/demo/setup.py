"""Populates the demo with people, teams, quotas, history, budgets, workloads and a status page."""

from collections.abc import Mapping
from datetime import timedelta

from django.contrib.auth.hashers import make_password
from django.utils import timezone

from dashboard.access.models import Role, Team, User
from dashboard.access.people import add_user
from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.audit.trail import COMMAND_LINE
from dashboard.demo.history import backfill
from dashboard.history.budgets.forecast import store_forecasts
from dashboard.history.budgets.manage import save_budget
from dashboard.history.budgets.standing import standings
from dashboard.history.models import Budget
from dashboard.mirror.models import UNFINISHED_JOB, Job
from dashboard.mirror.sync.foreground import sync_account
from dashboard.quotas.limits import save_typed_quotas
from dashboard.simulator import AccountQuotas
from dashboard.simulator.catalog import vm_size
from dashboard.simulator.load import Load
from dashboard.status.manage import link_path, publish, save_page
from dashboard.teams.manage import save_team
from dashboard.upkeep.run import run_after_sync
from dashboard.workloads.manage import save_workload

# The simulated company has more, which the teams page suggests.
_TEAMS = ("finance", "studio", "data", "media", "genomics")
# An operator of this team only, named after it.
MEMBER = _TEAMS[0]
# Each team's budget, as a multiple of its forecast.
_BUDGETS = {MEMBER: 0.85, "studio": 1.6}
_HOURS_TO_FINISH = {"nightly-var": 4, "settlement": 4, "fx-rates": 3}


def add_people(password: str) -> None:
    """Add one for each role, named after it, and the teams with one member. All have the same password."""
    teams = {name: save_team({"name": name, "metadata": {"team": name}}, actor=COMMAND_LINE) for name in _TEAMS}
    add_user(MEMBER, None, Role.OPERATOR, team=teams[MEMBER], actor=COMMAND_LINE)
    for role in Role:
        add_user(role.label, None, role, actor=COMMAND_LINE)
    # Hashing is slow on purpose, so it is done once.
    User.objects.update(password=make_password(password))


def populate(account: Account, quotas: AccountQuotas, loads: Mapping[str, Load]) -> None:
    sync_account(account, threads=1)
    enter_quotas(account, quotas)
    backfill(account, loads)
    add_workloads(account)
    run_after_sync(account)


def add_workloads(account: Account) -> None:
    """Make a workload of each daily run, due when its first began, and one of the Nextflow run."""
    admin = Access(User.objects.get(username=Role.ADMIN.label))
    for name, hours in _HOURS_TO_FINISH.items():
        if first := account.jobs.filter(key__startswith=f"{name}-").order_by("creation_time").first():
            due = first.creation_time or first.changed_at
            limits = {"start_within": timedelta(minutes=30), "finish_within": timedelta(hours=hours)}
            chosen = {"jobs": [f"{name}-*"], "schedule": f"{due.minute} {due.hour} * * *", **limits}
            save_workload(admin, {"account": account.name, "name": name, **chosen})
    if account.pools.filter(key__startswith="nf-pool-").exists():
        save_workload(admin, {"account": account.name, "name": "variant-calling", "pools": ["nf-pool-*"]})


def add_budgets() -> None:
    """Give one team a budget that it is forecast to pass and another an ample one, whatever the day of the month."""
    for each in standings([Budget(team=team, amount=0) for team in Team.objects.filter(name__in=_BUDGETS)]):
        name = each.budget.holder.name
        amount = float(f"{max(1, (each.forecast or 0) * _BUDGETS[name]):.2g}")
        save_budget({"team": name, "amount": amount}, actor=COMMAND_LINE)
    for account in Account.objects.all():
        store_forecasts(account)


def enter_quotas(account: Account, quotas: AccountQuotas) -> None:
    """Type in a demo account's quotas, as its admin would: the account's key cannot read them."""
    sizes = {name: vm_size(name) for name in account.pools.values_list("vm_size", flat=True)}
    values = {
        "pools": quotas.pools,
        "jobs": quotas.jobs,
        "dedicated": quotas.dedicated_cores,
        "spot": quotas.spot_cores,
        "families": {size.family: quotas.dedicated_cores for size in sizes.values()} | quotas.family_cores,
        "sizes": {name: {"cores": size.cores, "family": size.family} for name, size in sizes.items()},
    }
    save_typed_quotas(account, values, actor="admin")


def publish_example() -> str:
    """Publish a page about the longest run under way and the schedules on its pool. Return the link's path."""
    longest = Job.objects.filter(UNFINISHED_JOB, succeeded_tasks__gt=0).latest("active_tasks")
    scheduled = longest.account.jobs.filter(pool_key=longest.pool_key, key__contains=":")
    admin = Access(User.objects.get(username=Role.ADMIN.label))
    choices = {
        "account": longest.account.name,
        "title": "Today's production runs",
        "jobs": [longest.key, *sorted({f"{job.key.partition(':')[0]}:*" for job in scheduled})],
        "pools": [longest.pool_key],
        "needed_by": timezone.now().replace(minute=0, second=0, microsecond=0) + timedelta(days=1),
    }
    path = link_path(publish(admin, save_page(admin, choices), {}))
    assert path
    return path
