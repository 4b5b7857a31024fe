"""A run's failures by cause, across its jobs."""

from dataclasses import dataclass

from dashboard.base.batches import grouped
from dashboard.triage.models import FailureGroup
from dashboard.workloads.models import Run, Step

_MAX_GROUPS = 500


@dataclass(frozen=True)
class RunFailure:
    """The failure groups of a run's jobs that have one cause. `group` is the largest."""

    group: FailureGroup
    tasks: int
    # The labels of the steps that it is in.
    steps: list[str]

    def line_for(self, *, operator: bool) -> str:
        return self.group.line if operator or self.group.line_is_public else ""


def failures_of(run: Run) -> list[RunFailure]:
    """List the causes, the commonest first."""
    steps = {step.job_id: step for step in run.members if step.failed_tasks}
    groups = FailureGroup.objects.filter(job__in=steps, count__gt=0).select_related("job__account").order_by("-count")
    counted = [(group, _tasks_in(group, steps[group.job_id])) for group in groups[:_MAX_GROUPS]] if steps else []
    by_cause = grouped(
        (each for each in counted if each[1]), lambda each: (each[0].failure_code, each[0].exit_code, each[0].pattern)
    )
    found = [
        RunFailure(
            alike[0][0],
            sum(tasks for _, tasks in alike),
            list(dict.fromkeys(steps[group.job_id].label for group, _ in alike)),
        )
        for alike in by_cause.values()
    ]
    return sorted(found, key=lambda each: -each.tasks)


def _tasks_in(group: FailureGroup, step: Step) -> int:
    """Count the group's failures that belong to the step. An everlasting job has those of other runs too."""
    if step.since is None:
        return group.count
    if group.last_at < step.since or group.first_at > step.changed_at:
        return 0
    return group.failures.filter(failed_at__range=(step.since, step.changed_at)).count()
