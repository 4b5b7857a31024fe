"""Works out a job's failure groups, so that a page only has to read them."""

from collections import Counter
from typing import Any

from django.db import transaction
from django.db.models import Count, Max, Min, Q

from dashboard.base.batches import grouped
from dashboard.mirror.models import Job, Task
from dashboard.triage.causes.signature import DETAILS, signature_of
from dashboard.triage.exit_codes import wrote_output
from dashboard.triage.failures.patterns import pattern_by_details, renew_patterns
from dashboard.triage.models import Evidence, FailureGroup

MAX_NODES_NAMED = 5


def regroup(job: Job) -> None:
    groups = list(job.failure_groups.all())
    if any(group.sample_id and not group.line_from for group in groups):
        groups = renew_patterns(job)
    by_kind = _cells_by_kind(job)
    unread_kinds = [kind for kind, cells in by_kind.items() if any(cell["pattern"] is None for cell in cells)]
    if never_started := [code for code, exit_code in unread_kinds if not wrote_output(code, exit_code)]:
        pattern_by_details(job, never_started)
        by_kind = _cells_by_kind(job)

    stored = {(group.failure_code, group.exit_code, group.pattern): group for group in groups}
    changed = []
    for kind, of_kind in by_kind.items():
        by_pattern = grouped(of_kind, lambda cell: cell["pattern"])
        alike = len(by_pattern.keys() - {None}) == 1
        unread = by_pattern.pop(None, []) if alike else []
        for pattern, own in by_pattern.items():
            group = stored.pop((*kind, pattern), None)
            # A group keeps its address when the first of its output is read.
            if group is None and None not in by_pattern:
                group = stored.pop((*kind, None), None)
            group = group or FailureGroup(job=job, failure_code=kind[0], exit_code=kind[1])
            before = dict(vars(group))
            group.pattern, group.takes_unread = pattern, alike
            _count(group, own + unread)
            _choose_sample(group, own)
            if vars(group) != before:
                changed.append(group)

    with transaction.atomic():
        for group in changed:
            group.save()
        if not stored:
            return
        superseded = [group.pk for key, group in stored.items() if key[2] is None and key[:2] in by_kind]
        FailureGroup.objects.filter(pk__in=superseded).delete()
        FailureGroup.objects.filter(pk__in=[group.pk for group in stored.values()]).update(count=0, read=0, readable=0)


def _cells_by_kind(job: Job) -> dict[tuple[str, int | None], list[Any]]:
    cells = job.failures.values("failure_code", "exit_code", "pattern", "node_name").annotate(
        number=Count("pk"),
        readable=Count("pk", filter=Q(pattern=None, missed="")),
        first=Min("failed_at"),
        last=Max("failed_at"),
        task=Max("task_pk"),
        evidence=Min("evidence_pk"),
        reason=Max("missed"),
    )
    return grouped(cells.order_by(), lambda cell: (cell["failure_code"], cell["exit_code"]))


def _count(group: FailureGroup, cells: list[Any]) -> None:
    nodes: Counter[str] = Counter()
    for cell in cells:
        nodes[cell["node_name"]] += cell["number"]
    group.count = nodes.total()
    del nodes[""]
    group.nodes, group.worst_nodes = len(nodes), [list(node) for node in nodes.most_common(MAX_NODES_NAMED)]
    has_output = wrote_output(group.failure_code, group.exit_code)
    read = [cell for cell in cells if cell["pattern"] is not None and not cell["reason"]]
    group.read = sum(cell["number"] for cell in read) * has_output
    group.readable = sum(cell["readable"] for cell in cells) * has_output
    group.first_at, group.last_at = min(cell["first"] for cell in cells), max(cell["last"] for cell in cells)
    group.missed = max(cell["reason"] for cell in cells)


def _choose_sample(group: FailureGroup, cells: list[Any]) -> None:
    if group.sample_id or group.line_from == DETAILS:
        return
    evidence = [cell["evidence"] for cell in cells if cell["evidence"] and cell["pattern"] is not None]
    sample = Evidence.objects.filter(pk__in=evidence[:20]).first() if evidence else None
    by_details = not wrote_output(group.failure_code, group.exit_code)
    if group.sample_task and not sample and not by_details:
        return
    latest = max(cells, key=lambda cell: cell["last"])
    task = Task.objects.filter(pk=latest["task"]).first() or Task(
        failure_code=group.failure_code, exit_code=group.exit_code
    )
    group.sample, group.sample_task = sample, sample.subject_name if sample else task.name
    if sample:
        group.quote(signature_of(task, sample.text, sample.path))
    elif by_details:
        group.quote(signature_of(task))
