"""What to do about stuck tasks. Terminating one fails it, and whatever waits for it acts on that before any rerun."""

from collections.abc import Collection

from msgspec.structs import replace

from dashboard.base.words import count
from dashboard.mirror.engines import engine_of
from dashboard.mirror.models import USABLE_NODE_STATES, Job, Node, Task
from dashboard.triage.remedy import Remedy, act, act_on_each
from dashboard.triage.wording import agree

# Advice, and its buttons.
Cure = tuple[str, list[Remedy]]

_NEXT_TIME = "A maxWallClockTime on the tasks would end this by itself next time."


def restart_slow(job: Job, tasks: list[Task]) -> Cure:
    them, harm = agree(len(tasks), "it", "them"), _harm_of_failing(job, tasks)
    if not harm:
        return f"If the log has stopped, terminate {them}, then rerun {them}. {_NEXT_TIME}", _fail_and_rerun(tasks)
    names = {task.node_name for task in tasks if task.node_name}
    nodes = nodes_running_only(job, names, [task.pk for task in tasks])
    if len(nodes) == len(names):
        how = f"reboot {agree(len(nodes), 'its node', 'their nodes')}"
        remedies = [act_on_each(f"Reboot {count(len(nodes), 'node')}", "node.reboot", nodes)]
    elif job.state == "active" and job.running_tasks == len(tasks):
        how = "disable the job and enable it again"
        disable = act("Disable the job", "job.disable", job, disableTasks="requeue")
        remedies = [disable, replace(act("Then enable it", "job.enable", job), afterwards=True)]
    else:
        how, remedies = f"drain {agree(len(names), 'its node', 'their nodes')}, and reboot once the other tasks end", []
    return f"If the log has stopped, {how}: that starts {them} again without a failure. {harm}", remedies


def end_lost(job: Job, tasks: list[Task]) -> Cure:
    them = agree(len(tasks), "it", "them")
    if harm := _harm_of_failing(job, tasks):
        return f"Terminating {them} ends the wait, and the work must then be submitted again. {harm}", [_fail(tasks)]
    return f"Terminate {them}, then rerun {them}. {_NEXT_TIME}", _fail_and_rerun(tasks)


def end_retries(job: Job, tasks: list[Task]) -> Cure:
    them = agree(len(tasks), "it", "them")
    advice = f"Fix the cause, so that the next attempt passes. Or terminate {them} to end the retries."
    return f"{advice} {_harm_of_failing(job, tasks) or 'A maxTaskRetryCount would limit them next time.'}", [
        _fail(tasks)
    ]


def nodes_running_only(job: Job, names: Collection[str], task_pks: Collection[int] = ()) -> list[int]:
    """List those of these nodes of the job's pool that work, and run no task but these."""
    running = Task.objects.living().filter(node_name__in=names, end_time=None, state="running")
    others = running.filter(job__account=job.account_id, job__gone_at=None).exclude(pk__in=task_pks)
    keys = {name.lower() for name in set(names).difference(others.values_list("node_name", flat=True))}
    nodes = Node.objects.living().filter(pool__account=job.account_id, pool__key=job.pool_key, key__in=keys)
    return list(nodes.filter(state__in=USABLE_NODE_STATES).values_list("pk", flat=True))


def _harm_of_failing(job: Job, tasks: list[Task]) -> str:
    """Say what terminating these tasks would set off. Return "" if they could simply be rerun."""
    engine, them = engine_of(job), agree(len(tasks), "it", "them")
    if engine or job.deleted_tasks or "jobManagerTask" in job.properties:
        client = engine or "the job's client"
        return f"If you terminate {them}, {client} sees a failure and may end its run. It would not see a rerun."
    ends_on_failure = str(job.properties.get("onTaskFailure")).lower() == "performexitoptionsjobaction"
    if ends_on_failure or (job.ends_with_its_tasks and not job.queued_tasks):
        return f"If you terminate {them}, the job may end, and then nothing can be rerun."
    if job.listed_tasks == len(tasks):
        return f"The job has no other task, so if you terminate {them}, its client may take the job to have failed."
    return ""


def _fail(tasks: list[Task]) -> Remedy:
    return act_on_each(f"Terminate {count(len(tasks), 'task')}", "task.terminate", (task.pk for task in tasks))


def _fail_and_rerun(tasks: list[Task]) -> list[Remedy]:
    label = f"Then rerun {agree(len(tasks), 'it', 'them')}"
    return [_fail(tasks), replace(_fail(tasks), label=label, action="task.rerun", afterwards=True)]
