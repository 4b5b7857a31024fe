"""Rules about formulas that fail, or that do harm."""

import re
from datetime import datetime, timedelta

from dashboard.base.times import parse_time
from dashboard.base.words import count
from dashboard.batch import MASK
from dashboard.formula.starters import LET_TASKS_FINISH
from dashboard.mirror.models import Event, Job, Pool
from dashboard.triage.context import RuleContext
from dashboard.triage.models import Severity
from dashboard.triage.pool_faults import evaluation_interval, formula_fault, formula_results
from dashboard.triage.rule import Finding, Verdict
from dashboard.triage.rules.common import edit_formula, error_facts, generalized, pool_impact

# A new pool has no samples yet.
TIME_TO_GATHER_SAMPLES = timedelta(minutes=30)
REQUEUE_WINDOW = timedelta(hours=1)
MIN_REQUEUES = 2

_OPTION = re.compile(r"\$NodeDeallocationOption\s*=\s*([^;\s][^;]*)", re.IGNORECASE)
_REQUEUE = re.compile(r"\$NodeDeallocationOption\s*=\s*requeue\b(?=\s*(?:;|\Z))", re.IGNORECASE)
_OPTIONS = ("requeue", "terminate", "taskcompletion", "retaineddata")
_COMMENT = re.compile(r"//.*")
_ADVICE = {
    "samples": "Test GetSamplePercent before calling GetSample, and give the formula a value to fall back on. "
    "Until it runs, the pool stays at its present size.",
    "error": "Correct the formula. Until it runs, the pool stays at its present size.",
    "silent": "Saving the formula again makes Azure run it at once. If it then stops again, tell Azure support.",
}


def autoscale_failed(context: RuleContext, pool: Pool) -> Verdict:
    fault = formula_fault(context, pool)
    if (
        fault is None
        or (fault.kind == "silent" and not pool.queued_tasks)
        or (fault.kind == "samples" and context.age(pool.creation_time) < TIME_TO_GATHER_SAMPLES)
    ):
        return None
    lines = _formula(pool).splitlines()
    facts = [(f"Line {fault.line}", lines[fault.line - 1].strip())] if 0 < fault.line <= len(lines) else []
    return Finding(
        summary=f"Pool {pool.name} is held at {count(pool.target_nodes, 'node')} because its autoscale formula "
        f"{fault.does}.",
        advice=_ADVICE[fault.kind],
        diagnosis=fault.kind,
        since=parse_time(pool.properties.get("autoScaleRun", {}).get("timestamp")),
        facts=facts + (error_facts(fault.error) if fault.error else []),
        remedies=[edit_formula(pool)],
        # Formulas made from one template differ only in their numbers.
        signature=(fault.kind, *(generalized(text, pool.name) for text in (fault.does, *dict(facts).values())))
        if fault.error
        else (fault.kind,),
        **pool_impact(context, pool, max(1, pool.usable_nodes)),
    )


def scale_in_requeues(context: RuleContext, pool: Pool) -> Verdict:
    fall = context.once(_falls).get(pool.pk)
    if not fall or _option(pool) != "requeue":
        return None
    first, before, after = fall
    # The fall was noticed some time after the run of the formula that caused it.
    since = (first + context.skew - evaluation_interval(pool)).replace(second=0, microsecond=0)
    by_job = {job.name: context.ask(requeued_since, job, since) or 0 for job in context.jobs_on(pool)}
    requeued = sum(by_job.values())
    # Preemption requeues tasks too.
    if requeued - pool.node_states.get("preempted", 0) * pool.task_slots_per_node < MIN_REQUEUES:
        return None
    return Finding(
        severity=Severity.WARNING,
        summary=f"Autoscale shrank pool {pool.name} from {before:,} to {count(after, 'node')} while they were busy, "
        f"so {count(requeued, 'running task')} had to start over.",
        advice=f"Set {LET_TASKS_FINISH}, so that a node leaves only when its tasks are done. Size the pool by "
        "$PendingTasks, which counts running tasks too, and not by $ActiveTasks.",
        since=first + context.skew,
        affected=f"{count(requeued, 'task')} requeued",
        impact=requeued,
        facts=[(f"Job {name}", f"{number:,} requeued") for name, number in by_job.items() if number][:10],
        remedies=[edit_formula(pool, "Let tasks finish first", **_corrected_formula(pool))],
        signature=(generalized(_formula(pool), pool.name),),
    )


def requeued_since(job: Job, since: datetime) -> int:
    return job.tasks.filter(state_transition_time__gte=since, last_requeue_time__gte=since).count()


def _falls(context: RuleContext) -> dict[int, tuple[datetime, int, int]]:
    """Find, by pool, when its target first fell of late, from what, and to what at the lowest."""
    pools = [
        pool
        for pool in context.living_pools
        if pool.enable_auto_scale and context.age(pool.allocation_state_transition_time) < REQUEUE_WINDOW
    ]
    events = Event.objects.filter(pool__in=pools, change="target", at__gt=context.now - context.skew - REQUEUE_WINDOW)
    falls: dict[int, tuple[datetime, int, int]] = {}
    for pk, at, *targets in events.order_by("at").values_list("pool", "at", "before", "after"):
        before, after = (sum((target or {}).values()) for target in targets)
        if after < before:
            first, highest, lowest = falls.get(pk, (at, before, after))
            falls[pk] = first, max(highest, before), min(lowest, after)
    return falls


def _formula(pool: Pool) -> str:
    return str(pool.properties.get("autoScaleFormula", ""))


def _option(pool: Pool) -> str:
    """Return what becomes of running tasks. Where the formula works that out, its last run tells."""
    *_, written = "requeue", *_OPTION.findall(_COMMENT.sub("", _formula(pool)))
    written = written.strip().lower()
    return written if written in _OPTIONS else formula_results(pool).get("$nodedeallocationoption", "").lower()


def _corrected_formula(pool: Pool) -> dict[str, str]:
    formula = _formula(pool).rstrip()
    if MASK in formula:
        return {}
    code = _COMMENT.sub("", formula).rstrip()
    if not _OPTION.search(code):
        # In front, where it needs no care for how the formula ends.
        return {"autoScaleFormula": f"{LET_TASKS_FINISH};\n{formula}"}
    mended = _REQUEUE.sub(LET_TASKS_FINISH, formula)
    if _OPTION.findall(_COMMENT.sub("", mended))[-1].strip() != "taskcompletion":
        # The last assignment wins.
        mended = f"{formula}\n{'' if code.endswith(';') else ';'}{LET_TASKS_FINISH};"
    return {"autoScaleFormula": mended}
