"""Rules about queued tasks that will not run until someone changes something."""

from django.utils.text import capfirst
from msgspec.structs import replace

from dashboard.base.urls import segment
from dashboard.base.words import count
from dashboard.mirror.engines import engine_of
from dashboard.mirror.models import Job, Pool
from dashboard.triage.context import RuleContext
from dashboard.triage.evidence import TASK, sample_evidence
from dashboard.triage.models import Severity
from dashboard.triage.remedy import Remedy, act, act_on_each, link_to
from dashboard.triage.rule import UNDECIDED, Finding, Verdict
from dashboard.triage.rules.common import edit_formula, grow, job_impact
from dashboard.triage.waiting.answer import also_waiting
from dashboard.triage.waiting.checks import pool_exists
from dashboard.triage.waiting.dependencies import dependencies_of, obstacle
from dashboard.triage.waiting.sizes import Misfit, misfits
from dashboard.triage.wording import agree


def pool_missing(context: RuleContext, job: Job) -> Verdict:
    # One that is disabled in order to be moved keeps its incident, for the next step.
    if not job.queued_tasks or (job.state != "active" and ("job-pool-missing", job.subject) not in context.incidents):
        return None
    check = pool_exists(context, job)
    if check.reason != "pool-missing":
        return None if check.made else UNDECIDED
    create = Remedy("Create the pool", "pool.create", values={"id": job.pool_name})
    deleting = job.pool_key in context.pools
    return Finding(
        severity=Severity.CRITICAL if job.state == "active" else Severity.NOTICE,
        summary=f"{count(job.queued_tasks, 'task')} of job {job.name} cannot run because {check.found}."
        f"{also_waiting(context, job, 'pool-missing')}",
        advice=f"Create a pool with the id {job.pool_name}{' once the old one has gone' * deleting}, and the "
        "tasks will start. Or move the job: disable it, edit its pool, and enable it again.",
        diagnosis="deleting" if deleting else "absent",
        since=check.since,
        affected=count(job.queued_tasks, "queued task"),
        impact=job.queued_tasks,
        remedies=_move(job) if deleting else [create, *_move(job)],
        shared_fault=f"missing {job.pool_key}",
    )


def tasks_too_large(context: RuleContext, job: Job) -> Verdict:
    pool = context.pools.get(job.pool_key)
    found = misfits(context, job, pool) if pool and job.queued_tasks else None
    if not (pool and found):
        return None
    first, number = found[0], min(job.queued_tasks, sum(misfit.tasks.number for misfit in found))
    whys = [f"{agree(each.tasks.number, 'it needs', 'each needs')} {each.needs}, and {each.but}" for each in found]
    more = "".join(f" Of {each.tasks.number:,} more, {why}." for each, why in zip(found[1:], whys[1:], strict=True))
    advice, remedies = _make_room(job, pool, first)
    return Finding(
        summary=f"{count(first.tasks.number, 'task')} of job {job.name} "
        f"{'cannot' if first.kind == 'nodes' else 'can never'} run: {whys[0]}.{more}"
        f"{also_waiting(context, job, 'too-large')}",
        advice=advice,
        diagnosis="" if first.kind == "slots" else first.kind,
        since=first.tasks.since,
        remedies=remedies,
        signature=(pool.key, first.kind, first.tasks.most),
        **job_impact(job, number),
    )


def _make_room(job: Job, pool: Pool, misfit: Misfit) -> tuple[str, list[Remedy]]:
    most = misfit.tasks.most
    if misfit.kind == "nodes":
        label = f"{'Hold at' if pool.enable_auto_scale else 'Grow to'} {count(most, 'node')}"
        remedies = [grow(label, pool, most - pool.target_nodes)]
        if not pool.enable_auto_scale:
            return f"Give the pool at least {most:,} nodes.", remedies
        advice = f"A formula counts such a task only once. Have it ask for {most:,} nodes, or hold the pool there."
        return advice, [*remedies, edit_formula(pool)]
    if misfit.kind == "slots":
        wanted = f"at least {most} slots per node, or add the tasks again with a lower requiredSlots"
        label, fixed = "Copy the pool, to give it more slots", "Neither number can"
    else:
        wanted = f"inter-node communication, one slot per node and at least {most:,} nodes"
        label, fixed = "Copy the pool, to change that", "Neither setting can"
    if engine := engine_of(job):
        return f"More nodes will not help. {engine} chooses the pool and the tasks' size, so correct that there.", []
    advice = f"More nodes will not help. Move the job to a pool with {wanted}. {fixed} be changed in place."
    return advice, [act(label, "pool.clone", pool), *_move(job)]


def _move(job: Job) -> list[Remedy]:
    """Offer the next steps in moving a job to another pool. Only a disabled job can be moved."""
    if job.state == "active":
        return [act("Disable the job, to move it", "job.disable", job, disableTasks="wait")]
    enable = replace(act("Then enable it", "job.enable", job), afterwards=True)
    return [act("Move the job", "job.edit", job), enable] if job.state == "disabled" else []


def tasks_blocked(context: RuleContext, job: Job) -> Verdict:
    found = dependencies_of(context, job)
    what = found and obstacle(context, job, found)
    if not (found and what):
        return None
    blocked, total = found.behind_failed or found.behind_missing, found.failed_total
    if found.failed:
        advice = f"Fix the cause if it lasts, then rerun {agree(total, 'it', 'them')}. The rest follow by themselves."
        label = f"Rerun {found.failed[0].name if total == 1 else count(len(found.failed_pks), 'task')}"
        remedies = [act_on_each(label, "task.rerun", found.failed_pks)]
    else:
        advice = "Add what is missing to the job. If the id is a mistake, delete the waiting tasks and add them again."
        remedies = [link_to("See the queued tasks", job.get_page_url("tasks", {"state": "active"}))]
    parents = [f"{job.subject}/tasks/{segment(parent.name)}" for parent in found.failed]
    return Finding(
        summary=f"{count(blocked, 'task')} of job {job.name} cannot start because "
        f"{agree(blocked, 'it depends', 'they depend')} on {what}.{also_waiting(context, job, 'blocked')}",
        advice=advice,
        diagnosis="failed" if found.failed else "missing",
        since=found.failed_since or found.missing_since,
        facts=[
            (parent.name, f"{capfirst(parent.cause or 'does not exist')}; holds up {count(parent.dependants, 'task')}")
            for parent in found.failed or found.missing
        ],
        evidence=sample_evidence(context.account, TASK, parents, found.failed_since) if found.failed_since else (),
        remedies=remedies,
        signature=() if found.failed else (job.pool_key, found.missing[0].name.lower()),
        **job_impact(job, blocked),
    )
