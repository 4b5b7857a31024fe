"""Decides which of a pool's nodes are to blame for their failures."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import comb
from typing import Any

from django.db.models import F, OuterRef, Q, QuerySet, Subquery, Sum, Value

from dashboard.base.batches import grouped
from dashboard.base.times import latest_of
from dashboard.mirror.engines import Engine, engine_of
from dashboard.mirror.lookup import ids_in
from dashboard.mirror.models import USABLE_NODE_STATES, FailedAttempt, Node, NodeLedger, Pool, Task, UnseenEnds
from dashboard.triage.bad_nodes.attempts import Attempt, ended, running
from dashboard.triage.bad_nodes.peers import SEVERAL, SHORTLY_BEFORE, Comparison, comparisons
from dashboard.triage.bad_nodes.record import NODE_OUTCOMES, RECOVERY, Record, record_of
from dashboard.triage.context import AFTERMATH, RuleContext
from dashboard.triage.models import Failure

NODE_RULE = "node-failing-tasks"
# The failures that it takes to blame a pool's nodes at all, and to count one among them.
MIN_FAILURES, MIN_ON_A_NODE = 5, 3
# The nodes' failures times the peers' successes, and the successes that it takes to blame most of a pool.
_MIN_WEIGHT, _TO_BLAME_MOST = 10, 10
# How likely it may be that tasks which fail at the pool's usual rate made such a run by chance.
_CHANCE, _MAX_USUAL_RATE = 0.05, 0.2
_FAILURES_SCREENED, _MAX_SUSPECTS = 2000, 50
_PEER_OUTCOMES, _MAX_PEERS, _MAX_JOBS = 200, 50, 20
_LONGEST_COUNT = timedelta(minutes=2)


@dataclass
class Judgement:
    """What is known of a pool's nodes that are failing their tasks. Each goes by its id."""

    failing: dict[str, Record] = field(default_factory=dict)
    blamed: dict[str, Comparison] = field(default_factory=dict)
    # What they fail also fails on other nodes.
    excused: set[str] = field(default_factory=set)
    # They get through more tasks than the rest of the pool does.
    take_most: bool = False


def takes_tasks(node: Node) -> bool:
    return node.state in USABLE_NODE_STATES and node.scheduling_state != "disabled"


def suspects(context: RuleContext) -> list[Node]:
    """List the nodes that are failing, among those with the most failures lately and those that have an incident."""
    found = [context.once(judge, context.pools[key]) for key in sorted(context.once(_candidates))]
    return [record.node for each in found for record in each.failing.values()]


def judge(context: RuleContext, pool: Pool) -> Judgement:
    candidates = context.once(_candidates).get(pool.key, ())
    until = _counted_until(context, pool) if candidates else None
    records = (context.once(record_of, node, until, MIN_ON_A_NODE) for node in candidates)
    failing = {record.node.name: record for record in records if record}
    if not failing:
        return Judgement()
    found, cited = Judgement(failing), context.once(blamed_lately)
    # The failures of a node that was blamed, and has been drained or replaced since, say nothing of the work.
    elsewhere = [
        each
        for each in _elsewhere(context, pool, failing)
        if each.node not in failing and not (each.failed and each.began < cited.get((pool.key, each.node), each.began))
    ]
    counters = pool.nodes.living().exclude(name__in=failing)
    usual = counters.aggregate(run=Sum("total_tasks_run", default=0), good=Sum("total_tasks_succeeded", default=0))
    nodes = max(sum(pool.node_states.values()), len(failing) + len({each.node for each in elsewhere}))
    together, are_few = sum(record.failed for record in failing.values()), 2 * len(failing) <= nodes
    for name, record in failing.items():
        for peers in comparisons(record, elsewhere, MIN_ON_A_NODE):
            if peers.fails_elsewhere:
                found.excused.add(name)
                break
            enough = together * peers.good >= _MIN_WEIGHT and (are_few or peers.good >= _TO_BLAME_MOST)
            if enough and _is_no_chance(record, peers, usual["run"], usual["good"], nodes):
                found.blamed[name] = peers
                break
    began = min(record.began for record in failing.values())
    found.take_most = together > sum(each.tasks for each in elsewhere if each.ended > began and not each.running)
    accused = [(NODE_RULE, record.node.subject) in context.incidents for record in failing.values()]
    # Most of a pool failing is the work's fault, unless the rest have clearly passed it.
    if not (are_few or all(accused)):
        found.excused |= failing.keys() - found.blamed.keys()
    if not any(accused) and sum(failing[name].failed for name in found.blamed) < MIN_FAILURES:
        found.blamed.clear()
    return found


def blamed_lately(context: RuleContext) -> dict[tuple[str, str], datetime]:
    """Return until when each node was blamed in the last day, by its pool's key and its id."""
    lately = Q(resolved_at=None) | Q(resolved_at__gt=context.now - AFTERMATH)
    rows = context.account.incidents.filter(lately, rule=NODE_RULE).order_by(F("resolved_at").asc(nulls_last=True))
    ends = rows.values_list("subject", "resolved_at")
    return {_place(subject): at + context.skew if at else context.now for subject, at in ends}


def _counted_until(context: RuleContext, pool: Pool) -> datetime | None:
    """Return up to when deleted successes are in the tally. After that, a healthy node can show failures alone."""
    if not any(job.deleted_succeeded_tasks or engine_of(job) is Engine.NEXTFLOW for job in context.jobs_on(pool)):
        return None
    at = NodeLedger.objects.filter(pool=pool).values_list("counted_at", flat=True).first()
    return latest_of((at and at + context.skew, context.now - _LONGEST_COUNT))


def _is_no_chance(record: Record, peers: Comparison, run: int, succeeded: int, nodes: int) -> bool:
    usual = min(_MAX_USUAL_RATE, (run - succeeded) / max(1, run))
    rate = max(usual, (peers.failed + 0.5) / (peers.good + peers.failed + 1))
    failed = min(record.failed, NODE_OUTCOMES)
    passed = record.passed * failed // record.failed
    return (run + nodes) * comb(failed + passed, failed) * rate**failed < _CHANCE


def _elsewhere(context: RuleContext, pool: Pool, failing: dict[str, Record]) -> list[Attempt]:
    """List what the pool's other nodes did with the same jobs and, if those are several, with any other."""
    failures = [each for record in failing.values() for each in record.failures]
    began, end = min(each.began for each in failures), context.now + AFTERMATH
    jobs = [job for job, _ in Counter(each.job for each in failures).most_common(_MAX_JOBS)]
    others: dict[str, Any] = {"job__in": jobs, "apart_from": list(failing)}
    found = [
        *ended(pool, (began - SHORTLY_BEFORE, began), _PEER_OUTCOMES // 4, **others),
        *ended(pool, (began, end), _PEER_OUTCOMES, newest=False, **others),
    ]
    if len({(each.job, each.kind) for each in failures}) >= SEVERAL:
        peers = pool.nodes.living().exclude(name__in=failing).order_by("-state_transition_time")
        names = list(peers.values_list("name", flat=True)[:_MAX_PEERS])
        found += [
            each
            for each in ended(pool, (began, end), _PEER_OUTCOMES, newest=False, node_name__in=names)
            if each.job not in jobs
        ]
    return [*found, *context.once(running, pool)]


def _candidates(context: RuleContext) -> dict[str, list[Node]]:
    """List, by pool, the nodes that have an incident, and those that have done little since several failures."""
    last_failures = _screened(context)
    accused = {_place(subject) for rule, subject in context.incidents if rule == NODE_RULE}
    places = {place for place in (*last_failures, *accused) if place[0] in context.pools}
    pools = {context.pools[key].pk: context.pools[key] for key, _ in places}
    since_then = Task.objects.filter(node_name=OuterRef("name"), end_time__isnull=False).order_by("-end_time")
    keys = {name.lower() for _, name in places}
    nodes: QuerySet[Any] = Node.objects.living().filter(pool__in=pools, key__in=keys)
    nodes = nodes.annotate(recovered=Subquery(since_then.values("end_time")[RECOVERY - 1 : RECOVERY]))
    found = []
    for node in nodes.defer("properties", "encrypted_properties").order_by("key"):
        node.pool = pools[node.pool_id]
        place = node.pool.key, node.name
        if place in accused or (place in places and not (node.recovered and node.recovered > last_failures[place])):
            found.append(node)
    return grouped(found, lambda node: node.pool.key)


def _screened(context: RuleContext) -> dict[tuple[str, str], datetime]:
    """Find the nodes with the most of the account's latest failures, by pool and id, and the last failure of each."""
    since, jobs = context.now - AFTERMATH, context.account.jobs.filter(unsettled=True)
    deleting = [job for job in context.jobs if job.inferred_failed_tasks]
    sources: list[tuple[QuerySet[Any], str, Any]] = [
        (Failure.objects.filter(account=context.account), "failed_at", Value(1)),
        (FailedAttempt.objects.filter(job__in=jobs), "end_time", Value(1)),
        (UnseenEnds.objects.filter(job__in=deleting, result="failure"), "before", "tasks"),
    ]
    counts: Counter[tuple[str, str]] = Counter()
    last: dict[tuple[str, str], datetime] = {}
    for rows, time, number in sources:
        latest = rows.filter(**{f"{time}__gt": since}).order_by(f"-{time}")
        for pool, node, at, tasks in latest.values_list("pool_name", "node_name", time, number)[:_FAILURES_SCREENED]:
            if node:
                counts[place := (pool.lower(), node)] += tasks
                last[place] = max(at, last.get(place, at))
    return {place: last[place] for place, failed in counts.most_common(_MAX_SUSPECTS) if failed >= MIN_ON_A_NODE}


def _place(subject: str) -> tuple[str, str]:
    ids = ids_in(subject)[1]
    return ids["pool"].lower(), ids["node"]
