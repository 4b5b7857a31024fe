"""Finds the run of failures that a node is in, if it is in one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from dashboard.base.times import latest_of
from dashboard.mirror.models import Node
from dashboard.triage.bad_nodes.attempts import Attempt, ended, running
from dashboard.triage.context import AFTERMATH, RuleContext

# A node is failing while this share of its latest tasks failed. No more than so many are looked at.
NEARLY_ALL, NODE_OUTCOMES = 0.8, 20
# After so many successes in a row it is failing no longer.
RECOVERY = 3
# A task that looks to be running may have failed since it was read.
_READ_LAG = timedelta(seconds=60)


@dataclass(frozen=True)
class Record:
    """A node's latest tasks, nearly all of which failed."""

    node: Node
    # Newest first.
    failures: Sequence[Attempt]
    passed: int

    @cached_property
    def failed(self) -> int:
        return sum(each.tasks for each in self.failures)

    @cached_property
    def began(self) -> datetime:
        return min(each.began for each in self.failures)

    @property
    def last_failure(self) -> datetime:
        return self.failures[0].ended

    @cached_property
    def time_to_fail(self) -> timedelta:
        """How long a task must have been running to have got past the point at which these failed."""
        if seen := [each.took for each in self.failures if each.kind is not None]:
            return 2 * max(seen) + _READ_LAG
        waves = max(1, self.failed // self.node.pool.task_slots_per_node)
        return 2 * (self.last_failure - self.began) / waves + _READ_LAG


def record_of(context: RuleContext, node: Node, until: datetime | None = None, least: int = 1) -> Record | None:
    """Return the longest stretch of the node's latest tasks that nearly all failed, if at least `least` did."""
    # What it did before its last reboot or reimage is not held against it.
    since = latest_of((node.last_boot_time, context.now - AFTERMATH)) or context.now
    latest = ended(node.pool, (since, until or context.now + AFTERMATH), NODE_OUTCOMES, node_name=node.name)
    if not any(each.failed for each in latest[:RECOVERY]):
        return None
    record, failures, passed = None, list[Attempt](), 0
    for attempt in latest:
        if not attempt.failed:
            passed += attempt.tasks
            continue
        failures.append(attempt)
        longer = Record(node, tuple(failures), passed)
        if longer.failed >= NEARLY_ALL * (longer.failed + passed):
            record = longer
        if longer.failed + passed >= NODE_OUTCOMES and longer.failed >= NODE_OUTCOMES * NEARLY_ALL:
            break
    return None if record is None or record.failed < least or _is_at_work(context, record) else record


def _is_at_work(context: RuleContext, record: Record) -> bool:
    """Tell whether the node has since taken tasks that did not fail like the others."""
    lasting = [
        each
        for each in context.once(running, record.node.pool)
        if each.node == record.node.name and each.began >= record.began and each.took > record.time_to_fail
    ]
    # A deleted task can look to be running for long after it failed, so only those that the node has room for count.
    beside = min(len(lasting), record.node.running_tasks_count - 1)
    if record.node.running_tasks_count and any(each.began >= record.last_failure for each in lasting):
        return True
    return record.failed < NEARLY_ALL * (record.failed + record.passed + beside)
