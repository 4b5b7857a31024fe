"""Parts of findings that several families of rules share."""

import re
from typing import Any

from django.db.models import QuerySet

from dashboard.actions.models import Hold
from dashboard.base.words import count
from dashboard.mirror.models import Job, Pool
from dashboard.mirror.problems import Problem
from dashboard.quotas.usage import QuotaUsage
from dashboard.triage.causes.signature import masked
from dashboard.triage.context import RuleContext
from dashboard.triage.models import Severity
from dashboard.triage.remedy import Remedy, act
from dashboard.triage.wording import clause, some

_MAX_FACT_LENGTH = 2000
_WORD = re.compile(r"([\w-]+)")


def pool_impact(context: RuleContext, pool: Pool, nodes_lost: int) -> dict[str, Any]:
    """Return the severity, `affected` and impact of a fault that keeps so many nodes from a pool."""
    queues = [job.active_tasks for job in context.jobs_on(pool) if job.state == "active" and job.active_tasks]
    queued, stopped = sum(queues), not pool.usable_nodes
    held_up = f"{'Stops' if stopped else 'Slows'} {count(queued, 'queued task')} in {count(len(queues), 'job')}"
    return {
        "severity": Severity.CRITICAL if queued and stopped else Severity.WARNING,
        "affected": held_up if queued else "No task is waiting",
        "impact": nodes_lost + (queued if stopped else queued * nodes_lost // (nodes_lost + pool.usable_nodes)),
    }


def job_impact(job: Job, tasks: int) -> dict[str, Any]:
    """Return the severity, `affected` and impact of a fault that holds up some of a job's queued tasks."""
    stopped = job.state == "active" and not job.running_tasks
    severity = Severity.CRITICAL if stopped else Severity.WARNING
    return {"severity": severity, "affected": count(tasks, "queued task"), "impact": tasks}


def error_facts(error: Problem) -> list[tuple[str, str]]:
    facts = [("Error code", error.code), ("Azure says", error.message or error.meaning), *error.details]
    return [(name, text[:_MAX_FACT_LENGTH]) for name, text in facts]


def generalized(text: str, name: str) -> str:
    """Mask the subject's name, ids and numbers in Azure's words, for a signature."""
    return masked(text[:_MAX_FACT_LENGTH], name if name in text else "")


def holds(context: RuleContext) -> dict[int, Hold]:
    """Load, by pool, the holds, and the formulas that are saved while autoscale is off."""
    pools = [pool for pool in context.living_pools if not pool.enable_auto_scale]
    return {hold.pool_id: hold for hold in Hold.objects.filter(pool__in=pools).select_related("ends_with")}


def has_formula(context: RuleContext, pool: Pool) -> bool:
    """Tell whether a formula sets the pool's size, even if it is off while some nodes are removed."""
    hold = None if pool.enable_auto_scale else context.once(holds).get(pool.pk)
    return pool.enable_auto_scale or (hold is not None and hold.suspends)


def subnet_of(pool: Pool) -> str:
    return str(pool.properties.get("networkConfiguration", {}).get("subnetId") or "")


def commands(rows: QuerySet[Any], task: str) -> dict[int, str]:
    """Return, by pool or job, the command line of its task of this name, without its own id. Only for a signature."""
    found = {}
    for row in rows.only("account", "name", "properties", "encrypted_properties"):
        line = str(row.properties_for(operator=True).get(task, {}).get("commandLine", ""))
        found[row.pk] = "".join("<id>" if word == row.name else word for word in _WORD.split(line))
    return found


def quota_noun(usage: QuotaUsage) -> str:
    return usage.label if usage.family else clause(usage.label)


def quota_fact(usage: QuotaUsage) -> tuple[str, str]:
    used = f"{usage.used:,} used" + (", limit unknown" if usage.limit is None else f" of {usage.limit:,}")
    holders = [f"{name} ({amount:,})" for name, _, amount in sorted(usage.holders, key=lambda holder: -holder[2])]
    return usage.label, f"{used}, by {some(holders, most=5)}" if holders else used


def edit_formula(pool: Pool, label: str = "Edit the formula", **values: str) -> Remedy:
    return act(label, "pool.enableautoscale", pool, **values)


def resize(label: str, pool: Pool, dedicated: int, spot: int, **values: str) -> Remedy:
    """Offer a resize in which nodes that must go finish their tasks first."""
    sizes = {"targetDedicatedNodes": dedicated, "targetLowPriorityNodes": spot}
    if dedicated < pool.current_dedicated_nodes or spot < pool.current_low_priority_nodes:
        values["nodeDeallocationOption"] = "taskcompletion"
    return act(label, "pool.resize", pool, **sizes, **values)


def grow(label: str, pool: Pool, more: int) -> Remedy:
    """Offer more nodes: Spot if the pool has no other kind, and as a hold if it has a formula, on or saved."""
    dedicated, spot = pool.target_dedicated_nodes, pool.target_low_priority_nodes
    dedicated, spot = (0, spot + more) if spot and not dedicated else (dedicated + more, spot)
    if pool.enable_auto_scale or hasattr(pool, "hold"):
        return act(label, "pool.hold", pool, targetDedicatedNodes=dedicated, targetLowPriorityNodes=spot)
    return resize(label, pool, dedicated, spot)


def size_facts(pool: Pool) -> list[tuple[str, str]]:
    sizes = (
        ("Dedicated nodes", pool.current_dedicated_nodes, pool.target_dedicated_nodes),
        ("Spot nodes", pool.current_low_priority_nodes, pool.target_low_priority_nodes),
    )
    return [
        ("VM size", pool.vm_size),
        *((label, f"{has:,} of {wants:,} wanted") for label, has, wants in sizes if has or wants),
        ("Able to run tasks", f"{pool.usable_nodes:,}"),
    ]
