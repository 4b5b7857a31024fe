"""Keeps a Failure row for each task that is failed now, or was when it was deleted.

Jobs whose tasks have not moved cost nothing.
"""

from django.db import transaction
from django.db.models import Exists, F, Max, OuterRef, Q
from django.db.models.functions import Coalesce

from dashboard.accounts.models import Account
from dashboard.base.batches import batched
from dashboard.base.sql import adapt_time, insert_rows
from dashboard.mirror.models import LIVING, Job, Task
from dashboard.triage.failures.group import regroup
from dashboard.triage.models import Failure, GroupingState

# So that one transaction stays short when a hundred thousand tasks have failed.
ROWS_AT_ONCE = 10_000
_COLUMNS = ("task_pk", "task_digest", "failure_code", "exit_code", "pool_name", "node_name", "failed_at")
_SAME = Q(sorting__failed_tasks=F("failed_tasks")) & (
    Q(sorting__last_task_change=F("last_task_change")) | Q(last_task_change=None)
)
# Jobs with failures whose tasks have moved since they were last tracked.
UNTRACKED = (Q(failed_tasks__gt=0) | Q(sorting__failed_tasks__gt=0)) & Q(tasks_expired_at=None) & ~_SAME


def jobs_to_track(account: Account) -> list[tuple[Job, GroupingState]]:
    """List the jobs whose failures have changed, unfinished first, each with the state to save once it is tracked."""
    jobs = account.jobs.filter(UNTRACKED, unsettled=True)
    columns = ("pk", "failed_tasks", "last_task_change", "sorting__failed_tasks", "sorting__last_failure")
    rows = jobs.values_list(*columns)[:ROWS_AT_ONCE]
    failed = Task.objects.filter(job__in=[pk for pk, *_ in rows], result="failure")
    latest = dict(failed.values_list("job").annotate(Max("state_transition_time")).order_by())
    states, same = {}, []
    for pk, number, changed_at, *before in rows:
        states[pk] = GroupingState(pk, failed_tasks=number, last_task_change=changed_at, last_failure=latest.get(pk))
        # Mostly it is other tasks that moved. The same number of failures, and no newer one, is the same failures.
        if before == [number, latest.get(pk)]:
            same.append(states.pop(pk))
    GroupingState.objects.bulk_create(
        same, update_conflicts=True, update_fields=["last_task_change"], unique_fields=["job"]
    )
    changed = account.jobs.filter(pk__in=list(states)).only("account", "state", "gone_at")
    return [(job, states[job.pk]) for job in sorted(changed, key=lambda job: job.finished)]


def track(job: Job, state: GroupingState) -> None:
    # A deleted task whose id was added again has been rerun.
    added_again = Exists(Task.objects.filter(job=job, key=OuterRef("key"), pk__gt=OuterRef("pk")))
    standing = Task.objects.filter(LIVING | ~added_again)
    same_attempt = standing.filter(pk=OuterRef("task_pk"), digest=OuterRef("task_digest"))
    past = list(job.failures.filter(~Exists(same_attempt)).values_list("pk", flat=True))
    for pks in batched(past, ROWS_AT_ONCE):
        Failure.objects.filter(pk__in=pks).delete()
    new = list(
        standing.filter(~Exists(Failure.objects.filter(task_pk=OuterRef("pk"))), job=job, result="failure")
        # A task that is being retried can still show the result of its last attempt.
        .exclude(state__in=("active", "preparing", "running"))
        .annotate(failed_at=Coalesce("end_time", "state_transition_time", "changed_at"))
        .values_list("pk", "digest", *_COLUMNS[2:])
    )
    for batch in batched(new, ROWS_AT_ONCE):
        rows = [(*copied, node or "", adapt_time(at), job.account_id, job.pk, "") for *copied, node, at in batch]
        with transaction.atomic():
            insert_rows(Failure, (*_COLUMNS, "account_id", "job_id", "missed"), rows)
    regroup(job)
    state.save()
