"""Puts saved formulas and sizes back: when a hold's time is up or its run has ended, or when a removal did not.

A restart loses none.
"""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from itertools import takewhile

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.actions.catalog.hold import END_HOLD, HOLD, is_running
from dashboard.actions.catalog.pool_state import REMOVALS
from dashboard.actions.confirm import SETTLE_WITHIN, follow
from dashboard.actions.models import Hold, Operation, State, unfinished_on
from dashboard.actions.submit import read_only, submit_automatic
from dashboard.base.isolation import run_each
from dashboard.mirror.watch import poll_of

# How long the pool's page offers a formula that was not put back.
OFFERED_FOR = timedelta(days=7)
_MAX_SHARING = 20


def end_holds(account: Account) -> None:
    ours = Exists(account.pools.filter(pk=OuterRef("pool")))
    run_each(partial(_end_if_due, account), Hold.objects.filter(ours).values_list("pk", flat=True))


@transaction.atomic
def _end_if_due(account: Account, pk: int) -> None:
    hold = Hold.objects.select_for_update().filter(pk=pk).first()
    if hold is None or unfinished_on(hold.pool, HOLD.name, END_HOLD.name, *REMOVALS).exists():
        return
    pool, now = hold.pool, timezone.now()
    lapsed_at = hold.lapsed and hold.ends_with and hold.ends_with.finished_at
    if pool.gone_at or (lapsed_at and now > lapsed_at + OFFERED_FOR):
        hold.delete()
    elif pool.enable_auto_scale:
        _drop_once_confirmed(hold)
    elif _is_over(hold) and not (hold.lapsed or read_only(account)):
        why = "The pool was held" if hold.former_targets else "Autoscale was off"
        hold.ends_with = submit_automatic(END_HOLD, pool, f"{why} for what {hold.user_name} asked.")
        hold.save(update_fields=["ends_with"])


def _is_over(hold: Hold) -> bool:
    if timezone.now() >= hold.until or not hold.targets:
        return True
    began_at = hold.began_with.created_at if hold.began_with else hold.until
    if not hold.workload or is_running(hold.pool, hold.workload, since_before=began_at):
        return False
    return not any(
        is_running(hold.pool, each.parameters["workload"], since_before=each.created_at)
        for each in _holds_for_runs(hold)
        if timezone.now() < each.created_at + timedelta(hours=each.parameters["hours"])
    )


def _holds_for_runs(hold: Hold) -> Iterator[Operation]:
    """Yield the latest requests to hold the pool for a run. Two late runs can share a pool, and so its one hold."""
    asked = hold.pool.account.operations.filter(subject=hold.pool.subject, action__in=(HOLD.name, END_HOLD.name))
    done = asked.filter(state=State.SUCCEEDED).order_by("-created_at")
    return takewhile(lambda each: each.parameters.get("workload"), done[:_MAX_SHARING])


def _drop_once_confirmed(hold: Hold) -> None:
    """Drop a hold whose pool shows autoscale on, unless that may date from before it was turned off."""
    polls, operation = poll_of(hold.pool), hold.began_with
    if operation and operation.finished_at:
        # Where the operation came to nothing, its request to turn autoscale off may still arrive.
        settled_at = operation.finished_at + (timedelta() if hold.targets else SETTLE_WITHIN)
        if not polls.filter(synced_at__gt=settled_at).exists():
            return follow(operation, polls)
    hold.delete()
