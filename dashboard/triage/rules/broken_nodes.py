"""Rules about nodes that are paid for but cannot work."""

from datetime import timedelta

from django.utils.text import capfirst

from dashboard.base.batches import grouped
from dashboard.base.times import earliest_of
from dashboard.base.words import count
from dashboard.mirror.models import USABLE_NODE_STATES, Node, Pool
from dashboard.mirror.problems import Problem, problem
from dashboard.triage.context import RuleContext
from dashboard.triage.node_errors import DISK_FULL, UNKNOWN, NodeFault, fault_in_error
from dashboard.triage.remedy import act
from dashboard.triage.rule import UNDECIDED, Finding, Verdict
from dashboard.triage.rules.common import commands, error_facts, generalized, pool_impact, subnet_of
from dashboard.triage.rules.node_remedies import FIX, REBOOT, REPLACE, Case, recovering
from dashboard.triage.sick_nodes import (
    MANY_RETRIES,
    UNUSABLE,
    failed_at,
    failed_start_tasks,
    retries,
    stuck_nodes,
    unusable_nodes,
)
from dashboard.triage.start_tasks import about_to_be_read, fault_in_codes, read_start_tasks, start_task_cause
from dashboard.triage.wording import agree, clause, roughly, share, short, some

# A Spot node can show as unusable just before it shows as preempted.
PREEMPTION_LAG = timedelta(minutes=5)
_NO_ERROR = "No error given"
_BILLED = "Azure bills for such nodes too."
_NETWORK = (
    "Check the subnet's security group, routes, firewall and DNS: nodes must reach BatchNodeManagement on port 443."
)
_DOING = {
    "creating": "being created",
    "waitingforstarttask": "in the start task",
    "reimaging": "being reimaged",
    "upgradingos": "upgrading the OS",
}


def start_task_failed(context: RuleContext, pool: Pool) -> Verdict:
    rule, stopped = "start-task-failed", pool.node_states.get("starttaskfailed", 0)
    nodes = context.once(failed_start_tasks).get(pool.pk)
    if not nodes:
        return UNDECIDED if stopped else recovering(context, rule, pool)
    reading = read_start_tasks(context, nodes)
    if reading.unread and about_to_be_read(context, nodes):
        return UNDECIDED
    at_work = sum(node.state in USABLE_NODE_STATES for node in nodes)
    failed, by_cause = max(stopped + at_work, len(nodes)), grouped(nodes, start_task_cause)
    suspect, edit = "Read the start task's output, and correct it.", act("Edit the start task", "pool.edit", pool)
    case = Case(context, rule, pool, failed_start_tasks, REBOOT, suspect, edit)
    treatment = case.treat(reading.faults, failed, unread=reading.unread)
    cause = _commonest(grouped((node for node in nodes if reading.faults[node] == treatment.fault), start_task_cause))
    mostly = "" if len(by_cause) == len(set(reading.faults.values())) == 1 else "most often "
    told_by_codes = treatment.fault in map(fault_in_codes, nodes)
    shown = "" if told_by_codes else _apparently(treatment.fault)
    meanwhile, impact = _BILLED, pool_impact(context, pool, failed)
    if not stopped:
        meanwhile = "As waitForSuccess is off, tasks run there without what it sets up."
        impact |= {"affected": f"Tasks still run on {count(at_work, 'node')}", "impact": at_work}
    return Finding(
        summary=f"The start task failed on {_share(failed, pool)}: {mostly}{cause}{shown}.",
        advice=f"{treatment.step.advice} {meanwhile}",
        diagnosis=treatment.diagnosis,
        since=min(map(failed_at, nodes)),
        facts=_by_cause(by_cause, failed),
        evidence=reading.evidence,
        remedies=treatment.remedies,
        signature=(cause, context.once(_start_commands).get(pool.pk)),
        **impact,
    )


def nodes_stuck(context: RuleContext, pool: Pool) -> Verdict:
    rule, nodes = "nodes-stuck", context.once(stuck_nodes).get(pool.pk)
    if not nodes:
        return recovering(context, rule, pool)
    by_state = grouped(nodes, lambda node: _DOING.get(node.state, node.state))
    doing = _commonest(by_state)
    nodes = by_state[doing]
    reading, number, since = read_start_tasks(context, nodes), len(nodes), max(map(failed_at, nodes))
    if reading.unread and about_to_be_read(context, nodes):
        return UNDECIDED
    in_start_task, most_retries = nodes[0].state == "waitingforstarttask", max(map(retries, nodes))
    if in_start_task:
        retried = most_retries >= MANY_RETRIES
        why = f": it keeps failing, and has been retried {most_retries:,} times" if retried else ": it probably hangs"
        suspect = "Read the start task's output" + (
            ", and correct it." if retried else ": it may wait for input, or run a service that never exits."
        )
        case = Case(context, rule, pool, stuck_nodes, REBOOT, suspect, act("Edit the start task", "pool.edit", pool))
        signature = doing, retried, context.once(_start_commands).get(pool.pk)
    else:
        why, suspect = "", f"Check the pool's image, packages and containers. {_NETWORK}"
        case = Case(context, rule, pool, stuck_nodes, REPLACE, suspect)
        signature = doing, False, subnet_of(pool).lower()
    treatment = case.treat(reading.faults, number, unread=reading.unread)
    return Finding(
        summary=f"{capfirst(_share(number, pool))} {agree(number, 'has', 'have')} been {doing} for "
        f"{roughly(context.age(since))}{why}{_apparently(treatment.fault)}.",
        advice=f"{treatment.step.advice} {_BILLED}",
        diagnosis=treatment.diagnosis,
        since=min(map(failed_at, nodes)),
        facts=_by_cause(by_state, number),
        evidence=reading.evidence,
        remedies=treatment.remedies,
        signature=signature,
        **pool_impact(context, pool, number),
    )


def nodes_unusable(context: RuleContext, pool: Pool) -> Verdict:
    rule, broken = "nodes-unusable", sum(pool.node_states.get(state, 0) for state in UNUSABLE)
    if not broken:
        return recovering(context, rule, pool)
    nodes = context.once(unusable_nodes).get(pool.pk, [])
    if all(_may_be_preempted(context, node) for node in nodes):
        return UNDECIDED
    errors = {node: problem(node.errors[0]) if node.errors else None for node in nodes}
    faults = {node: fault_in_error(error) if error else UNKNOWN for node, error in errors.items()}
    by_code = grouped(nodes, lambda node: str(node.errors[0].get("code")) if node.errors else _NO_ERROR)
    # Of all that makes a node unusable, only packages can be edited while the pool has nodes.
    packages = any("package" in code.lower() for code in by_code)
    edit = act("Edit the pool's packages", "pool.edit", pool) if packages else None
    suspect = _NETWORK if _commonest(by_code) == _NO_ERROR else "Read Azure's details, and correct what they name."
    treatment = Case(context, rule, pool, unusable_nodes, REPLACE, suspect, edit).treat(faults, broken)
    error, them = next(errors[node] for node in nodes if faults[node] == treatment.fault), agree(broken, "it", "them")
    if treatment.fault is DISK_FULL:
        because = agree(broken, "its disk is full", "their disks are full")
    elif error:
        because = clause(error.meaning) + (_apparently(treatment.fault) if treatment.step.do == REBOOT else "")
    elif treatment.step.do == FIX:
        because = f"Batch cannot reach {them}, so the network is probably blocking it"
    else:
        because = f"Batch has lost contact with {them}"
    mostly = "" if len(by_code) == 1 else "in most cases "
    return Finding(
        summary=f"{capfirst(_share(broken, pool))} {agree(broken, 'is', 'are')} unusable: {mostly}{because}.",
        advice=f"{treatment.step.advice} {_BILLED}",
        diagnosis=treatment.diagnosis,
        since=earliest_of(node.state_transition_time for node in nodes),
        facts=_by_cause(by_code, broken) + (error_facts(error)[1:] if error else []),
        remedies=treatment.remedies,
        signature=_unusable_signature(pool, error),
        **pool_impact(context, pool, broken),
    )


def _start_commands(context: RuleContext) -> dict[int, str]:
    pools = [*context.once(failed_start_tasks), *context.once(stuck_nodes)]
    return commands(context.account.pools.filter(pk__in=pools), "startTask")


def _unusable_signature(pool: Pool, error: Problem | None) -> tuple[str, ...]:
    if error is None:
        return _NO_ERROR, subnet_of(pool).lower()
    # A disk is filled by its own pool's tasks.
    if error.code.lower() == "diskfull":
        return ()
    return error.code, *(generalized(value, pool.name) for _, value in error.details)


def _may_be_preempted(context: RuleContext, node: Node) -> bool:
    return not (node.is_dedicated or node.errors) and context.age(node.state_transition_time) < PREEMPTION_LAG


def _share(number: int, pool: Pool) -> str:
    return f"{share(number, sum(pool.node_states.values()), 'node')} of pool {pool.name}"


def _apparently(fault: NodeFault) -> str:
    return f", apparently from {fault.what}" if fault.what else ""


def _commonest(groups: dict[str, list[Node]]) -> str:
    return max(groups, key=lambda name: len(groups[name]))


def _by_cause(by_cause: dict[str, list[Node]], total: int) -> list[tuple[str, str]]:
    largest = sorted(by_cause.items(), key=lambda entry: -len(entry[1]))[:10]
    facts = [
        (capfirst(cause), f"{count(len(nodes), 'node')}: {some([short(node.name) for node in nodes])}")
        for cause, nodes in largest
    ]
    rest = total - sum(map(len, by_cause.values()))
    return facts + ([("Not examined", count(rest, "node"))] if rest > 0 else [])
