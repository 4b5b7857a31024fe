"""Gives failures the patterns that take no call to Azure."""

from collections import defaultdict

from django.db import transaction

from dashboard.base.batches import batched
from dashboard.mirror.models import Job, Task
from dashboard.triage.causes.signature import reasons_in, signature_of
from dashboard.triage.models import Evidence, FailureGroup

ROWS_AT_ONCE = 5000


def pattern_by_details(job: Job, failure_codes: list[str]) -> None:
    """Tell apart, by Azure's details, the new failures with these codes whose program never started."""
    new = job.failures.filter(failure_code__in=failure_codes, exit_code=None, pattern=None)
    known: dict[tuple[str, ...], int] = {}
    for batch in batched(list(new.values_list("task_pk", flat=True)), ROWS_AT_ONCE):
        alike = defaultdict(list)
        for pk, failure_info in Task.objects.filter(pk__in=batch).values_list("pk", "failure_info"):
            if (reasons := reasons_in(failure_info)) not in known:
                known[reasons] = signature_of(Task(failure_info=failure_info)).pattern
            alike[known[reasons]].append(pk)
        for pattern, pks in alike.items():
            new.filter(task_pk__in=pks).update(pattern=pattern)


def renew_patterns(job: Job) -> list[FailureGroup]:
    """Find again the causes that an earlier version stored, so that new failures join them. Return the job's groups."""
    failures = list(job.failures.exclude(pattern=None))
    kept = Evidence.objects.in_bulk([failure.evidence_pk for failure in failures if failure.evidence_pk])
    tasks = Task.objects.in_bulk([failure.task_pk for failure in failures])
    for failure in failures:
        if (evidence := kept.get(failure.evidence_pk)) and (task := tasks.get(failure.task_pk)):
            failure.pattern = signature_of(task, evidence.text, evidence.path).pattern
    groups: dict[tuple[object, ...], FailureGroup] = {}
    for group in job.failure_groups.select_related("sample").order_by("-count", "pk"):
        if group.sample and not group.line_from:
            task = Task(name=group.sample_task, failure_code=group.failure_code, exit_code=group.exit_code)
            signature = signature_of(task, group.sample.text, group.sample.path)
            group.pattern = signature.pattern
            group.quote(signature)
        groups.setdefault((group.failure_code, group.exit_code, group.pattern), group)
    with transaction.atomic():
        job.failures.bulk_update(failures, ["pattern"], batch_size=500)
        job.failure_groups.exclude(pk__in=[group.pk for group in groups.values()]).delete()
        for group in groups.values():
            group.save()
    return list(groups.values())
