"""The last check before an idle job is terminated: the rule's own, and then what Azure says now."""

from datetime import datetime
from itertools import islice

from dashboard.actions.action import Refused, SendContext
from dashboard.actions.parameters import Values
from dashboard.base.words import span
from dashboard.batch import BatchClient, NotFound, datetime_literal
from dashboard.mirror.idle_jobs import IdleJobs, left_after
from dashboard.mirror.models import UNFINISHED_JOB, Job, Pool
from dashboard.mirror.parse import Object

MAX_SIBLINGS_READ, MAX_NODES_READ = 3, 1000
_OF_NODES = "id,stateTransitionTime,lastBootTime,totalTasksRun,recentTasks"
_UNFINISHED = " or ".join(f"state eq '{state}'" for state in ("active", "preparing", "running"))


def body_if_left(context: SendContext[Job]) -> Values:
    """Return the body, or refuse if the job has work or something may come back to it."""
    if why := _why_kept(context.client, context.target):
        raise Refused(f"The job was left alone, because {why}.")
    return {"terminateReason": "Idle"}


def _why_kept(client: BatchClient, job: Job) -> str:
    # The clock that stamped the tasks is Azure's. Its counts can lag, so the tasks themselves are read.
    now = client.request("GET", f"/{job.subject}", query={"$select": "id"}).service_time
    if _has_task(client, job, _UNFINISHED):
        return "it has queued or running tasks"
    since = now - left_after(job)
    if _has_task(client, job, f"creationTime ge {datetime_literal(since)}"):
        return f"it has received a task in the last {span(left_after(job))}"
    if _has_task(client, job, _changed_since(since)):
        return f"one of its tasks has ended in the last {span(left_after(job))}"
    if not job.tasks_read:
        return "its tasks have not been read yet"

    def nodes_of(pool: Pool) -> list[Object]:
        nodes = client.items(f"/{pool.subject}/nodes", select=_OF_NODES)
        try:
            return list(islice(nodes, MAX_NODES_READ))
        except NotFound:
            return []

    jobs = job.account.jobs.filter(UNFINISHED_JOB).defer("properties", "encrypted_properties")
    pools = {pool.key: pool for pool in job.account.pools.living().defer("encrypted_properties")}
    idle = IdleJobs(list(jobs), pools, now, nodes_of)
    if why := idle.why_kept(job):
        return why
    for sibling in idle.possible_siblings(job)[:MAX_SIBLINGS_READ]:
        if _has_task(client, sibling, _changed_since(now - left_after(sibling))):
            return f"its Nextflow run may still be going, in job {sibling.name}"
    return ""


def _changed_since(time: datetime) -> str:
    return f"stateTransitionTime ge {datetime_literal(time)}"


def _has_task(client: BatchClient, job: Job, condition: str) -> bool:
    try:
        return any(client.items(f"/{job.subject}/tasks", filter=condition, select="id", query={"maxresults": "1"}))
    except NotFound:
        return False
