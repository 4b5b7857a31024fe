"""The rule about nodes that fail the tasks which their peers pass."""

from dataclasses import replace
from statistics import mode

from django.db.models import Count

from dashboard.base.words import count
from dashboard.mirror.models import Node, Pool, Task
from dashboard.mirror.tally.books import FAILURE
from dashboard.mirror.tally.habits import deletes
from dashboard.triage.bad_nodes.judge import NODE_RULE, judge, takes_tasks
from dashboard.triage.bad_nodes.peers import Comparison
from dashboard.triage.bad_nodes.record import Record
from dashboard.triage.context import RuleContext
from dashboard.triage.exit_codes import cause_of
from dashboard.triage.failures.rerun import why_not_rerun
from dashboard.triage.models import Failure, Severity
from dashboard.triage.remedy import Remedy, act, act_on_all, act_on_each
from dashboard.triage.rule import UNDECIDED, Finding, Verdict
from dashboard.triage.wording import agree, short

_MAX_NODES_NAMED, _MAX_RERUNS = 10, 3


def node_failing_tasks(context: RuleContext, node: Node) -> Verdict:
    found = context.once(judge, node.pool)
    if not takes_tasks(node) or node.name in found.excused:
        return None
    if node.name not in found.blamed:
        # It still fails, and its peers have had nothing to compare with lately.
        return UNDECIDED
    return replace(context.once(_finding, node.pool), impact=found.failing[node.name].failed)


def _finding(context: RuleContext, pool: Pool) -> Finding:
    """Describe the pool's bad nodes together, so that whichever leads their fold speaks and acts for all."""
    found = context.once(judge, pool)
    records = [
        record
        for name, record in found.failing.items()
        if takes_tasks(record.node) and name not in found.excused
        if name in found.blamed or (NODE_RULE, record.node.subject) in context.incidents
    ]
    nodes, peers = [record.node for record in records], max(found.blamed.values(), key=lambda each: each.good)
    failed, passed = sum(record.failed for record in records), sum(record.passed for record in records)
    who, their = ("A node", "its") if len(nodes) == 1 else (count(len(nodes), "node"), "their")
    which = f"{f'{failed:,}' if passed else 'all'} of {their} last {count(failed + passed, 'task')}"
    reruns, kept = _reruns(context, pool, nodes)
    samples = Failure.objects.filter(job__in={each.job for record in records for each in record.failures})
    samples = samples.filter(node_name__in=[node.name for node in nodes], missed="").exclude(evidence_pk=None)
    advice, remedies = _remedies(pool, nodes)
    # A node that fails fast empties the queue, unless Azure is giving its tasks another try.
    destroys_work = found.take_most and pool.queued_tasks and any(job.failed_tasks for job in context.jobs_on(pool))
    return Finding(
        severity=Severity.CRITICAL if destroys_work else Severity.WARNING,
        summary=f"{who} of pool {pool.name} failed {which} ({_cause(records)}), while {_contrast(peers)}.",
        advice=advice + f" Then rerun what {agree(len(nodes), 'it', 'they')} failed." * bool(reruns),
        since=min(record.failures[-1].ended for record in records),
        affected=count(max(kept, failed), "failed task"),
        facts=[*map(_fact, records[:_MAX_NODES_NAMED]), ("On other nodes", _elsewhere(peers))],
        evidence=list(filter(None, samples.order_by("pk").values_list("evidence_pk", flat=True)[:1])),
        remedies=[*remedies, *reruns],
        shared_fault=f"bad nodes {pool.key}",
    )


def _cause(records: list[Record]) -> str:
    failures = [each for record in records for each in record.failures]
    told = [each for each in failures if each.failure_code or each.exit_code is not None]
    if causes := [cause_of(each.failure_code, each.exit_code).words for each in told]:
        return "most often " * (len(set(causes)) > 1) + mode(causes)
    return "Azure retried them" if any(each.kind for each in failures) else "inferred from Azure's counts for each node"


def _contrast(peers: Comparison) -> str:
    work = "the same work" if peers.same_work else "their work"
    if peers.passed:
        return f"the other nodes passed {peers.passed * 100 // (peers.passed + peers.failed)}% of {work}"
    return f"the other nodes have been running {work} for much longer"


def _elsewhere(peers: Comparison) -> str:
    counts = ((peers.passed, "succeeded"), (peers.outlasted, "still running"), (peers.failed, "failed"))
    return "Of the tasks compared, " + ", ".join(f"{number:,} {what}" for number, what in counts if number)


def _fact(record: Record) -> tuple[str, str]:
    node = record.node
    lifetime = f"; {node.total_tasks_succeeded:,} of {node.total_tasks_run:,} succeeded since it joined"
    latest = f"Failed {record.failed:,} of its last {record.failed + record.passed:,}"
    return f"Node {short(node.name)}", latest + lifetime * bool(node.total_tasks_run)


def _remedies(pool: Pool, nodes: list[Node]) -> tuple[str, list[Remedy]]:
    """Offer what takes the nodes out of service. Draining must leave the pool able to work, and to scale."""
    it, takes = agree(len(nodes), "it", "them"), agree(len(nodes), "it takes", "they take")

    def offer(verb: str, action: str) -> Remedy:
        if len(nodes) > 1:
            return act_on_each(f"{verb} {count(len(nodes), 'node')}", action, (node.pk for node in nodes))
        return act(f"{verb} {'it' if remedies else 'the node'}", action, nodes[0])

    remedies: list[Remedy] = []
    others = pool.nodes.living().filter(state__in=("idle", "running")).exclude(scheduling_state="disabled")
    scales = pool.enable_auto_scale
    if not others.exclude(pk__in=[node.pk for node in nodes]).exists():
        advice = f"Replace {it}. Draining would stop the pool, as no other node is taking tasks."
    elif scales and pool.allocation_state == "steady":
        advice = f"Replace {it}. Autoscale would count a drained node as capacity, and add none in its place."
    else:
        remedies.append(offer("Drain", "node.drain"))
        advice = f"Drain {it} so that {takes} no more tasks. "
        if scales:
            advice += f"Replace {it} once the pool has stopped resizing: autoscale counts a drained node as capacity."
        else:
            advice += f"That leaves the pool {count(len(nodes), 'working node')} short; replacing keeps its size."
    remedies.append(offer("Replace", "node.replace"))
    if not all(node.is_dedicated for node in nodes):
        advice += " A Spot node is replaced only if Azure has one to spare."
    return advice, remedies


def _reruns(context: RuleContext, pool: Pool, nodes: list[Node]) -> tuple[list[Remedy], int]:
    """Offer to rerun what the nodes failed, where its client would take notice, and count it."""
    jobs = {job.pk: job for job in context.jobs_on(pool) if job.listed_failed_tasks}
    names = [node.name for node in nodes]
    failed = Task.objects.living().filter(job__in=jobs, result="failure", node_name__in=names)
    by_job = list(failed.values_list("job").annotate(tasks=Count("pk")).order_by("-tasks", "job"))
    open_jobs = [
        (jobs[pk], tasks) for pk, tasks in by_job if not (why_not_rerun(jobs[pk]) or deletes(jobs[pk], FAILURE))
    ]
    filters = {"result": "failure", "node_id": ",".join(names)}
    remedies = [
        act_on_all(
            f"Rerun {agree(len(nodes), 'its', 'their')} {count(tasks, 'failure')} in {job.name}",
            "task.rerun",
            job,
            afterwards=True,
            **filters,
        )
        for job, tasks in open_jobs[:_MAX_RERUNS]
    ]
    return remedies, sum(tasks for _, tasks in by_job)
