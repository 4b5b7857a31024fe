"""The rule about a node that fails the tasks which its peers pass."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from heapq import nsmallest
from operator import attrgetter
from statistics import mode
from typing import Any

from django.db.models import Count, Q, Value

from dashboard.base.words import count
from dashboard.mirror.lookup import ids_in
from dashboard.mirror.models import USABLE_NODE_STATES, FailedAttempt, Job, Node, Task
from dashboard.triage.context import AFTERMATH, Key, RuleContext
from dashboard.triage.exit_codes import cause_of
from dashboard.triage.models import Failure, Severity
from dashboard.triage.remedy import Remedy, act, act_on_all
from dashboard.triage.rule import Finding, Verdict
from dashboard.triage.wording import share

MIN_FAILURES = 5
# A node is blamed when it fails this share of its latest tasks, and its peers pass as large a share of the same jobs.
NODE_OUTCOMES, NEARLY_ALL = 20, 0.8
PEER_OUTCOMES, FAILURES_SCREENED, MAX_SUSPECTS = 200, 2000, 20
# The failed share of a job's other tasks below which its failing nodes explain its failures.
FEW = 0.2
NODE_RULE = "node-failing-tasks"


def suspects(context: RuleContext) -> list[Node]:
    """List the nodes with the most of the account's latest failures, and those already under suspicion."""
    since, jobs = context.now - AFTERMATH, context.account.jobs.filter(unsettled=True)
    lately = Failure.objects.filter(account=context.account, failed_at__gt=since).order_by("-failed_at")
    earlier = FailedAttempt.objects.filter(job__in=jobs, end_time__gt=since).order_by("-end_time")
    counts: Counter[tuple[str, Any]] = Counter()
    for failures in (lately, earlier.exclude(node_name=None)):
        counts.update(failures.values_list("pool_name", "node_name")[:FAILURES_SCREENED])
    nodes = {node for node, failed in counts.most_common(MAX_SUSPECTS) if failed >= MIN_FAILURES}
    known = [ids_in(subject)[1] for rule, subject in context.incidents if rule == NODE_RULE]
    nodes |= {(ids["pool"], ids["node"]) for ids in known}
    keys = sorted({(pool.lower(), node.lower()) for pool, node in nodes if pool.lower() in context.pools})
    return [node for pool_key, key in keys for node in context.pools[pool_key].nodes.living().filter(key=key)]


def node_failing_tasks(context: RuleContext, node: Node) -> Verdict:
    if node.state not in USABLE_NODE_STATES or node.scheduling_state == "disabled":
        return None
    # What it did before its last reboot or reimage is not held against it.
    since = max(filter(None, (node.last_boot_time, context.now - AFTERMATH)))
    latest = _latest_on(node, since)
    failed = [task for task in latest if task.result == "failure"]
    if len(failed) < max(MIN_FAILURES, NEARLY_ALL * len(latest)):
        return None
    jobs = context.account.jobs.filter(pk__in=[pk for pk, _ in Counter(task.job for task in failed).most_common(3)])
    peers: Counter[str] = Counter()
    for job in jobs:
        peers.update(_elsewhere(job, node, failed[-1].end_time, failed[0].end_time))
    if peers["success"] < max(3, NEARLY_ALL * peers.total()):
        return None
    explained = [task for task in failed if task.failure_code or task.exit_code is not None]
    causes = [cause_of(task.failure_code, task.exit_code).words for task in explained]
    cause = mode(causes) if causes else "Azure retried them"
    to_rerun = Failure.objects.filter(job__in=list(jobs), node_name=node.name)
    by_job = dict(to_rerun.values_list("job").annotate(Count("pk")).order_by())
    sample = to_rerun.exclude(pattern=None).order_by("pk").values_list("evidence_pk", flat=True)[:1]
    lifetime = f"{node.total_tasks_succeeded:,} of {count(node.total_tasks_run, 'task')} succeeded"
    impact = max(sum(by_job.values()), len(failed))
    which = share(len(failed), len(latest), "task").replace("the ", "its last ").replace("all ", "all of its last ")
    return Finding(
        severity=Severity.WARNING,
        summary=f"A node of pool {node.pool.name} failed {which} ({cause}), while the other nodes passed "
        f"{peers['success'] * 100 // peers.total()}% of the same work.",
        advice="Drain it so that it takes no more tasks, then rerun what it failed. Draining leaves the pool a working "
        "node short; replacing the node keeps the pool's size.",
        since=failed[-1].end_time,
        affected=count(impact, "failed task"),
        impact=impact,
        facts=[
            ("Node", node.name),
            *([("Since it joined", lifetime)] if node.total_tasks_run else []),
            ("On other nodes", f"{peers['success']:,} of the last {peers.total():,} succeeded"),
        ],
        evidence=list(filter(None, sample)),
        remedies=[
            act("Drain the node", "node.drain", node),
            act("Replace it", "node.replace", node),
            *(_rerun(job, node, by_job[job.pk]) for job in jobs if job.pk in by_job and not job.finished),
        ],
    )


def nodes_to_blame(context: RuleContext, job: Job, by_node: dict[str, int], failed: int, finished: int) -> list[Key]:
    """List the failing nodes, if without them the job would be fine. `by_node` counts its latest failures."""
    pool = context.pools.get(job.pool_key)
    nodes = {(NODE_RULE, Node(pool=pool, name=name).subject): n for name, n in by_node.items()} if pool else {}
    blamed = {key: n for key, n in nodes.items() if key in context.open_keys or key in context.once(_blamed_lately)}
    theirs = sum(blamed.values())
    return list(blamed) if failed - theirs < max(MIN_FAILURES, FEW * (finished - theirs)) else []


def _blamed_lately(context: RuleContext) -> set[Key]:
    lately = Q(resolved_at=None) | Q(resolved_at__gt=context.now - AFTERMATH)
    return set(context.account.incidents.filter(lately, rule=NODE_RULE).values_list("rule", "subject"))


def _latest_on(node: Node, since: datetime) -> list[Any]:
    """List the attempts that ended on the node, newest first, whether or not their tasks have run again since."""
    here = Q(node_name=node.name, pool_name=node.pool.name, end_time__gt=since, job__account=node.pool.account_id)
    columns = ("job", "result", "failure_code", "exit_code", "end_time")
    ended = [
        attempt
        for rows in (Task.objects.all(), FailedAttempt.objects.annotate(result=Value("failure")))
        for attempt in rows.filter(here).order_by("-end_time").values_list(*columns, named=True)[:NODE_OUTCOMES]
    ]
    return sorted(ended, key=attrgetter("end_time"), reverse=True)[:NODE_OUTCOMES]


def _elsewhere(job: Job, node: Node, first: datetime, last: datetime) -> Iterator[str]:
    """Yield the results of the job's other nodes, nearest in time to the last of this node's failures."""
    others = job.tasks.filter(result__in=("success", "failure"), state_transition_time__isnull=False)
    latest = others.exclude(node_name=node.name).order_by("-state_transition_time")[:PEER_OUTCOMES]
    by_node: dict[str | None, list[tuple[Any, str]]] = {}
    for name, at, result in latest.values_list("node_name", "state_transition_time", "result"):
        by_node.setdefault(name, []).append((at, result))
    # Peers that failed at the same time, and passed only on another try, did no better.
    earlier = job.failed_attempts.filter(node_name__in=by_node, end_time__gte=first).order_by("end_time")
    for name, at in earlier.values_list("node_name", "end_time")[:FAILURES_SCREENED]:
        by_node[name].append((at, "failure"))
    # A second bad node fails fast, so each peer gets the same small say.
    for results in by_node.values():
        yield from (result for _, result in nsmallest(MIN_FAILURES, results, key=lambda each: abs(each[0] - last)))


def _rerun(job: Job, node: Node, number: int) -> Remedy:
    label = f"Rerun its {count(number, 'failure')} in {job.name}"
    return act_on_all(label, "task.rerun", job, afterwards=True, result="failure", node_id=node.name)
