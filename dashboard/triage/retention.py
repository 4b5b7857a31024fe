"""Drops the incidents, evidence and failure groups that have aged."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.base.batches import delete_in_steps, run_steps
from dashboard.triage.models import CommandKinds, Failure, FailureGroup, RuleCache, SideTasks


def forget_the_old(account: Account) -> bool:
    """Drop what has aged. Return True if there may be more."""
    now = timezone.now()
    old_evidence = now - timedelta(days=settings.KEEP_EVIDENCE_DAYS)
    evidence = account.evidence.filter(read_at__lt=old_evidence)
    # A group's error line is a quotation of the evidence, and goes with it.
    FailureGroup.objects.filter(sample__in=evidence).update(
        sample=None, encrypted_line="", missed="What was kept of it is past its retention."
    )

    def of_jobs(*conditions: Q) -> Exists:
        # A test of each row, so that the database starts from the rows and not from every job there has been.
        return Exists(account.jobs.filter(*conditions, pk=OuterRef("job")))

    closed, gone = Q(tasks_expired_at__isnull=False), Q(gone_at__isnull=False)
    FailureGroup.objects.filter(of_jobs(closed | gone), readable__gt=0).update(
        readable=0, missed="The job was deleted, or past its retention, before Batchdeck could read it."
    )
    ended = of_jobs(gone | Q(state="completed"), Q(changed_at__lt=now - timedelta(days=2)))
    old_tasks = now - timedelta(days=settings.KEEP_TASKS_DAYS)
    steps = delete_in_steps(
        evidence,
        account.incidents.filter(resolved_at__lt=now - timedelta(days=settings.KEEP_EVENTS_DAYS)),
        FailureGroup.objects.filter(of_jobs(), count=0, last_at__lt=old_evidence),
        Failure.objects.filter(of_jobs(closed), account=account, failed_at__lt=old_tasks),
        RuleCache.objects.filter(ended),
        SideTasks.objects.filter(ended),
        CommandKinds.objects.filter(of_jobs(), read_at__lt=now - timedelta(days=2)),
    )
    return run_steps(steps)
