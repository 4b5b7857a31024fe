"""Whether "no incident is open" means that all is well: the account must be both read and checked."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from django.utils import timezone

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.base.clock import future_cutoff
from dashboard.mirror.freshness import Freshness, account_freshness
from dashboard.status.board import Board, board_of
from dashboard.status.models import StatusPage
from dashboard.upkeep.heartbeats import outage
from dashboard.upkeep.models import PeriodicRun

REVIEW, FOLLOW = "review incidents", "follow workloads"
REVIEW_OVERDUE = timedelta(minutes=1)


def current_board(page: StatusPage, access: Access | None) -> Board:
    return board_of(page, access, stopped=outage() is not None, checked=not triage_problems([page.account]))


def untrusted(accounts: Sequence[Account], freshness: Mapping[int, Freshness] | None = None) -> set[int]:
    """Return the keys of the accounts of which no good news may be given just now."""
    if outage():
        return {account.pk for account in accounts}
    unread = {pk for pk, fresh in (freshness or account_freshness(accounts)).items() if not fresh.keeps_up}
    return unread | triage_problems(accounts).keys()


def triage_problems(accounts: Sequence[Account]) -> dict[int, str]:
    """Return, by account, why its incidents may be out of date however fresh its data is."""
    runs = {
        (run.account_id, run.name): run
        for run in PeriodicRun.objects.filter(name__in=(REVIEW, FOLLOW), account__in=accounts)
    }
    problems = {}
    for account in accounts:
        run, following = runs.get((account.pk, REVIEW)), runs.get((account.pk, FOLLOW))
        if run and run.error:
            problems[account.pk] = f"Incidents could not be checked in full. {run.error}"
        elif not (run and run.succeeded_at):
            problems[account.pk] = "Incidents are being checked for the first time."
        elif not timezone.now() - REVIEW_OVERDUE <= run.succeeded_at <= future_cutoff():
            problems[account.pk] = "The check for incidents is overdue."
        elif following and following.error:
            problems[account.pk] = f"Workloads could not be checked in full. {following.error}"
    return problems
