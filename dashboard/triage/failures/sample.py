"""Chooses whose error output to read: every failure of a job up to a limit, and beyond that a few of each kind."""

from collections import Counter
from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet, Sum
from django.db.models.functions import Lower
from django.utils import timezone

from dashboard.batch import Throttled
from dashboard.mirror.models import Job, Node, Task
from dashboard.triage.causes.signature import DETAILS, signature_of
from dashboard.triage.evidence import NODE_GONE, TASK, Collector
from dashboard.triage.failures.group import regroup
from dashboard.triage.failures.lost_output import may_have_uploads
from dashboard.triage.models import Failure, FailureGroup

MAX_READ_PER_JOB = 500
# Every kind of failure gets this many, even in a job that is past its limit.
MIN_READ_PER_KIND = 10
READ_AT_ONCE = 10
TOO_OLD = "It failed too long before Batchdeck first saw it."

# A failure code and an exit code.
Kind = tuple[str, int | None]


def read_samples(collector: Collector) -> None:
    """Read failed tasks' error output until done, or until the collector raises ReadLimitReached.

    Kinds with the fewest samples go first, so that one flood cannot starve the others.
    """
    jobs = collector.account.jobs.living().filter(pk=OuterRef("job"), tasks_expired_at=None)
    read: Counter[tuple[int, Kind]] = Counter()
    read_in_job: Counter[int] = Counter()
    wanted = set()
    kinds = FailureGroup.objects.filter(job__in=FailureGroup.objects.filter(Exists(jobs), readable__gt=0).values("job"))
    for pk, code, exit_code, done, readable in kinds.values_list("job", "failure_code", "exit_code").annotate(
        Sum("read"), Sum("readable")
    ):
        read[pk, (code, exit_code)] = done
        read_in_job[pk] += done
        if readable:
            wanted.add((pk, (code, exit_code)))
    touched: dict[int, Job] = {}
    try:
        while wanted := {
            key for key in wanted if read[key] < MIN_READ_PER_KIND or read_in_job[key[0]] < MAX_READ_PER_JOB
        }:
            pk, kind = key = min(wanted, key=lambda key: (read[key], -key[0]))
            if pk not in touched:
                touched[pk] = collector.account.jobs.get(pk=pk)
                _mark_unreadable(touched[pk])
            unread = _unread(touched[pk]).filter(failure_code=kind[0], exit_code=kind[1])
            # A digest is as good as a random number, so this samples evenly.
            batch = list(unread.order_by("task_digest")[: READ_AT_ONCE if read[key] else 2])
            try:
                for failure in batch:
                    _read(collector, touched[pk], failure)
            except Throttled:
                # The other jobs need not wait with this one.
                batch = []
            read[key] += len(batch)
            read_in_job[pk] += len(batch)
            if not batch:
                wanted.remove(key)
    finally:
        for job in touched.values():
            regroup(job)


def _unread(job: Job) -> QuerySet[Failure]:
    return job.failures.filter(pattern=None, missed="")


def _mark_unreadable(job: Job) -> None:
    """Mark the failures whose output the mirror already shows to be lost, so that no call is spent on them."""
    too_old = timezone.now() - timedelta(days=settings.KEEP_EVIDENCE_DAYS)
    _unread(job).filter(failed_at__lt=too_old).update(missed=TOO_OLD)
    pool = job.account.pools.living().filter(key=job.pool_key).select_related("poll").first()
    listed_at = (hasattr(pool, "poll") and pool.poll.synced_at) if pool else timezone.now()
    if listed_at and not may_have_uploads(job):
        there = Node.objects.living().filter(pool=pool.pk if pool else 0, key=Lower(OuterRef("node_name")))
        # A node that joined after the last listing is not gone.
        earlier = _unread(job).filter(pool_name__iexact=job.pool_key, failed_at__lt=listed_at - timedelta(minutes=15))
        earlier.filter(~Exists(there)).exclude(node_name="").update(missed=NODE_GONE)


def _read(collector: Collector, job: Job, failure: Failure) -> None:
    row = Failure.objects.filter(pk=failure.pk)
    task = Task.objects.filter(pk=failure.task_pk, digest=failure.task_digest).first()
    if task is None:
        row.update(missed="The task was rerun before Batchdeck could read it.")
        return
    task.job = job
    path = "fileuploaderr.txt" if failure.failure_code.lower().startswith("fileupload") else "stderr.txt"
    evidence = collector.read(task.subject, TASK, failure.failed_at, failure.exit_code, path, task)
    signature = signature_of(task, evidence.text, evidence.path)
    pattern = None if evidence.missed and signature.source != DETAILS else signature.pattern
    row.update(pattern=pattern, evidence_pk=evidence.pk, missed=evidence.missed)
