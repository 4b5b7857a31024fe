"""One complete pass over an account, now, through the same polls that workers run."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from django.db import connection
from django.db.models import Q
from django.utils import timezone

from dashboard.accounts.budget import Share, rewind_budgets
from dashboard.accounts.models import Account
from dashboard.base.leases import claim_one
from dashboard.mirror.freshness import ACCOUNT_WIDE
from dashboard.mirror.models import Poll
from dashboard.mirror.sync.poll_run import PollRun
from dashboard.mirror.sync.run import run
from dashboard.mirror.sync.schedule import rewind_polls, start_polling
from dashboard.mirror.tally.ledger import catch_up

THREADS = 16


class Observer:
    """A listener to how a pass is going. It is called from several threads."""

    def planned(self, kind: str, polls: int) -> None: ...

    def read(self, kind: str, items: int) -> None: ...

    def finished(self, kind: str) -> None: ...


def sync_account(account: Account, observer: Observer | None = None, *, threads: int = THREADS) -> list[str]:
    """Run each poll once, and return what failed, in sentences. One thread means the caller's own connection."""
    observer = observer or Observer()
    start_polling(account)
    if rewind_polls():
        rewind_budgets()
    began_at = timezone.now()
    problems = _run_all(account, ACCOUNT_WIDE, observer, threads)
    if not account.polls.filter(ACCOUNT_WIDE, error="").exists():
        return problems[:1]
    below = Q(kind__in=(Poll.Kind.NODES, Poll.Kind.TASKS, Poll.Kind.OLD_TASKS), due_at__isnull=False)
    problems += _run_all(account, below, observer, threads)
    catch_up(account, began_at)
    return problems


def _run_all(account: Account, which: Q, observer: Observer, threads: int) -> list[str]:
    found = list(account.polls.filter(which).order_by("due_at").values_list("pk", "kind"))
    # Nodes come first, so that every task which they count has its row. Old jobs come last, the newest first.
    found.sort(key=lambda poll: poll[1] != Poll.Kind.NODES)
    polls = [(pk, kind) for pk, kind in found if kind != Poll.Kind.OLD_TASKS]
    polls += [(pk, Poll.Kind.TASKS.value) for pk, kind in reversed(found) if kind == Poll.Kind.OLD_TASKS]
    for kind in dict.fromkeys(kind for _, kind in polls):
        observer.planned(kind, sum(kind == other for _, other in polls))

    def run_one(poll: tuple[int, str]) -> str:
        pk, kind = poll
        try:
            problem = _run_when_free(account, pk, lambda items: observer.read(kind, items))
        finally:
            if threads > 1:
                connection.close()
        observer.finished(kind)
        return problem

    if threads == 1:
        return list(filter(None, map(run_one, polls)))
    pool = ThreadPoolExecutor(threads)
    try:
        return list(filter(None, pool.map(run_one, polls)))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _run_when_free(account: Account, pk: int, on_page: Callable[[int], None]) -> str:
    while (poll := claim_one(Poll, pk)) is None:
        if not Poll.objects.filter(pk=pk).exists():
            return ""
        time.sleep(0.1)
    poll.account = account
    run(PollRun(poll, Share.COMMANDS, on_page=on_page))
    problem = poll.error or poll.warning
    return problem and f"{account.name}, {poll}: {problem}"
