"""The check of whether a job's preparation task keeps its tasks off the nodes."""

from statistics import mode
from typing import TypeVar

from dashboard.mirror.models import USABLE_NODE_STATES, Job, Pool
from dashboard.triage.context import RuleContext
from dashboard.triage.exit_codes import cause_of
from dashboard.triage.side_tasks import FailedPreparation, HungPreparation, failed_preparations, hung_preparations
from dashboard.triage.waiting.checks import NOT_YET, Check
from dashboard.triage.wording import roughly, share

Preparation = TypeVar("Preparation", FailedPreparation, HungPreparation)


def waits_for_preparation(job: Job) -> bool:
    task = job.properties.get("jobPreparationTask")
    return bool(task) and task.get("waitForSuccess") is not False


def barring_preparations(context: RuleContext, job: Job) -> list[FailedPreparation]:
    """List the failed preparation tasks on nodes that are still in the pool."""
    return _on_nodes(context, job, failed_preparations(context.side_tasks.get(job.pk)))


def hanging_preparations(context: RuleContext, job: Job) -> list[HungPreparation]:
    """List the preparation tasks that hang on working nodes, the longest first."""
    hung = hung_preparations(context.side_tasks.get(job.pk), context.skew) if waits_for_preparation(job) else []
    return sorted(_on_nodes(context, job, hung, state__in=USABLE_NODE_STATES), key=lambda each: each.started)


def _on_nodes(context: RuleContext, job: Job, runs: list[Preparation], **such: object) -> list[Preparation]:
    pool = context.pools.get(job.pool_key)
    if not (runs and pool):
        return []
    there = pool.nodes.living().filter(key__in=[run.node.lower() for run in runs], **such)
    keys = set(there.values_list("key", flat=True))
    return [run for run in runs if run.node.lower() in keys]


def how_it_hangs(context: RuleContext, hung: list[HungPreparation], nodes: int) -> str:
    """Word it to follow "the preparation task"."""
    where = share(len(hung), nodes, "node")
    if all(each.loops for each in hung):
        return f"keeps failing and being retried on {where}"
    return f"has been running for {'up to ' * (len(hung) > 1)}{roughly(context.age(hung[0].started))} on {where}"


def preparation(context: RuleContext, job: Job, pool: Pool) -> Check:
    if not waits_for_preparation(job):
        has_one = "jobPreparationTask" in job.properties
        return Check("Preparation", "tasks do not wait for it" if has_one else "the job has no preparation task")
    if job.pk not in context.side_tasks:
        return Check("Preparation", NOT_YET, made=False)
    failures, hung = context.once(barring_preparations, job), context.once(hanging_preparations, job)
    said = [how_it_hangs(context, hung, pool.usable_nodes)] if hung else []
    if failures:
        cause = mode(cause_of(failure.code, failure.exit_code).words for failure in failures)
        said.append(f"failed on {share(len(failures), pool.usable_nodes, 'node')}: {cause}")
    if not said:
        return Check("Preparation", "it has failed on no node")
    found, everywhere = (
        f"the job's preparation task {', and '.join(said)}",
        len(failures) + len(hung) >= pool.usable_nodes,
    )
    since = min([*(failure.ended for failure in failures), *(each.started for each in hung)])
    return Check("Preparation", found, "preparation", everywhere, since, ("job-preparation-failed", job.subject))
