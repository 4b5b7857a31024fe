"""Reads the output of start tasks that failed or hang, and says what it shows."""

from collections import Counter
from datetime import datetime, timedelta
from typing import NamedTuple

from django.core.cache import cache
from django.utils import timezone

from dashboard.base.batches import grouped
from dashboard.mirror.models import USABLE_NODE_STATES, Node
from dashboard.mirror.problems import problem
from dashboard.triage.context import RuleContext
from dashboard.triage.evidence import Collector
from dashboard.triage.exit_codes import cause_of
from dashboard.triage.models import Evidence
from dashboard.triage.node_errors import UNKNOWN, NodeFault, fault_in_error, fault_in_exit_code, fault_in_output
from dashboard.triage.sick_nodes import failed_at, failed_start_tasks, retries, stuck_nodes

FAILED, RUNNING = "Start task", "Running start task"
# For each pool and exit code.
START_TASKS_SAMPLED = 3
# The output chooses the remedy, so the first alert waits this long for it.
TIME_TO_READ = timedelta(seconds=30)
# A start task that is about to count as hung is read this much earlier.
_READ_AHEAD = timedelta(minutes=1)
_MAX_SHOWN = 5


class Reading(NamedTuple):
    """What is known of some start tasks of one pool."""

    faults: dict[Node, NodeFault]
    # Ids of Evidence: one for each exit code and fault.
    evidence: list[int]
    # They wrote output, and none of it has been asked for yet.
    unread: bool


def collect_start_tasks(collector: Collector) -> None:
    context = RuleContext(collector.account)
    pools = (*failed_start_tasks(context).values(), *stuck_nodes(context, _READ_AHEAD).values())
    kinds = [alike for nodes in pools for alike in grouped(filter(_wrote_output, nodes), _exit_code).values()]
    began = timezone.now()
    try:
        # One of each first, as there may be more than the budget allows.
        for node in (alike[turn] for turn in range(START_TASKS_SAMPLED) for alike in kinds if turn < len(alike)):
            source, path = RUNNING if _is_running(node) else FAILED, "startup/stderr.txt"
            collector.read(node.subject, source, failed_at(node), _exit_code(node), path, tells=_names_a_fault)
    finally:
        if kinds:
            cache.set(_tried_key(context), began, TIME_TO_READ.total_seconds())


def start_task_cause(node: Node) -> str:
    if _is_running(node):
        return "it keeps failing, and is being retried"
    return cause_of(str(node.start_task_info.get("failureInfo", {}).get("code", "")), _exit_code(node)).words


def fault_in_codes(node: Node) -> NodeFault:
    """Find what Azure's own report of the node shows, without the output."""
    if _wrote_output(node):
        return fault_in_exit_code(_exit_code(node))
    # A node that is starting again may still report its last start task.
    error = node.errors[0] if node.errors else _has_booted(node) and node.start_task_info.get("failureInfo")
    return fault_in_error(problem(error)) if error else UNKNOWN


def read_start_tasks(context: RuleContext, nodes: list[Node]) -> Reading:
    """Find each node's fault. One that was not read takes the commonest of those that ended with its exit code."""
    stored = context.once(_stored)
    read = {node: found for node in nodes if (found := stored.get((node.subject, failed_at(node))))}
    shown = {node: fault_in_output(evidence.text) for node, evidence in read.items()}
    commonest = {
        exit_code: Counter(shown[node] for node in alike).most_common(1)[0][0]
        for exit_code, alike in grouped((node for node in read if not read[node].missed), _exit_code).items()
    }

    def fault_of(node: Node) -> NodeFault:
        if not _wrote_output(node):
            return fault_in_codes(node)
        fault = shown[node] if node in read and not read[node].missed else commonest.get(_exit_code(node), UNKNOWN)
        return fault_in_codes(node) if fault is UNKNOWN else fault

    with_text_last = sorted(read, key=lambda node: not read[node].missed)
    samples = {(_exit_code(node), fault_of(node)): read[node].pk for node in with_text_last}
    unread = not read and any(map(_wrote_output, nodes))
    return Reading({node: fault_of(node) for node in nodes}, sorted(samples.values())[:_MAX_SHOWN], unread)


def about_to_be_read(context: RuleContext, nodes: list[Node]) -> bool:
    """Tell whether these failures were seen only a moment ago, and nothing has tried to read their output since."""
    seen, tried = min(node.changed_at for node in nodes), cache.get(_tried_key(context))
    # A start task that is being retried has always just changed.
    if (tried and tried >= seen) or any(retries(node) and _is_running(node) for node in nodes):
        return False
    return timezone.now() - seen < TIME_TO_READ


def _tried_key(context: RuleContext) -> str:
    return f"start-tasks-tried-{context.account.pk}"


def _stored(context: RuleContext) -> dict[tuple[str, datetime], Evidence]:
    sick = (*context.once(failed_start_tasks).values(), *context.once(stuck_nodes).values())
    since = min(failed_at(node) for nodes in sick for node in nodes)
    rows = context.account.evidence.filter(source__in=(FAILED, RUNNING), failed_at__gte=since)
    return {(row.subject, row.failed_at): row for row in rows}


def _exit_code(node: Node) -> int | None:
    return None if _is_running(node) else node.start_task_info.get("exitCode")


def _is_running(node: Node) -> bool:
    info = node.start_task_info
    return node.state == "waitingforstarttask" or (str(info.get("state")).lower() == "running" and "result" not in info)


def _has_booted(node: Node) -> bool:
    return node.state in ("waitingforstarttask", "starttaskfailed", *USABLE_NODE_STATES)


def _wrote_output(node: Node) -> bool:
    """Tell whether a start task has run since the node's last boot. One with no exit code never ran."""
    return _has_booted(node) and (_is_running(node) or _exit_code(node) is not None)


def _names_a_fault(output: str) -> bool:
    return fault_in_output(output) is not UNKNOWN
