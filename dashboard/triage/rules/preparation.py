"""The rule about a job's preparation task that fails or hangs."""

from statistics import mode

from dashboard.base.words import count, span
from dashboard.mirror.models import Job
from dashboard.triage.context import RuleContext
from dashboard.triage.evidence import sample_evidence
from dashboard.triage.exit_codes import cause_of
from dashboard.triage.models import Severity
from dashboard.triage.remedy import act_on_each, link_to
from dashboard.triage.rule import Finding, Verdict
from dashboard.triage.rules.common import commands
from dashboard.triage.rules.task_remedies import nodes_running_only
from dashboard.triage.side_tasks import preparation_source
from dashboard.triage.waiting.answer import also_waiting
from dashboard.triage.waiting.preparation import (
    barring_preparations,
    hanging_preparations,
    how_it_hangs,
    waits_for_preparation,
)
from dashboard.triage.wording import share, short, some


def preparation_failed(context: RuleContext, job: Job) -> Verdict:
    if job.state != "active" or not (job.queued_tasks or job.running_tasks):
        return None
    findings = filter(None, (_failed(context, job), _hanging(context, job)))
    return max(findings, key=lambda finding: (finding.severity == Severity.CRITICAL, finding.impact), default=None)


def _hanging(context: RuleContext, job: Job) -> Finding | None:
    hung = context.once(hanging_preparations, job)
    if not hung:
        return None
    pool, names = context.pools[job.pool_key], [each.node for each in hung]
    preparing = job.tasks.living().filter(state="preparing").count()
    if not (preparing or job.queued_tasks):
        return None
    stopped, usual = preparing >= job.running_tasks, hung[0].usual_seconds
    held_up = preparing + job.queued_tasks * stopped
    nodes = nodes_running_only(job, names)
    advice = "Read its output to see what it waits for. " + (
        "" if usual else "Fix that first: it has passed on no node. "
    )
    advice += "A reboot makes a node run it again."
    advice += " Nodes that are running other tasks are left out." if len(nodes) < len(names) else ""
    return Finding(
        severity=Severity.CRITICAL if stopped else Severity.WARNING,
        summary=f"The preparation task of job {job.name} {how_it_hangs(context, hung, pool.usable_nodes)} of pool "
        f"{pool.name}{f', and took at most {span(usual)} on the others' if usual else ''}."
        f"{also_waiting(context, job, 'preparation')}",
        advice=advice,
        diagnosis="hangs",
        since=hung[0].started,
        affected=count(held_up, "waiting task"),
        impact=held_up,
        facts=[("Nodes", some(list(map(short, names))))],
        remedies=[
            link_to("See where it runs", job.get_page_url("jobpreparationandreleasetaskstatus", {"state": "running"})),
            *([act_on_each(f"Reboot {count(len(nodes), 'node')}", "node.reboot", nodes)] if nodes else ()),
        ],
        signature=("hangs", context.once(_preparation_commands).get(job.pk)),
    )


def _failed(context: RuleContext, job: Job) -> Finding | None:
    failures = context.once(barring_preparations, job) if job.queued_tasks else []
    if not failures:
        return None
    pool, number = context.pools[job.pool_key], len(failures)
    which = share(number, sum(pool.node_states.values()), "node")
    causes = [cause_of(failure.code, failure.exit_code).words for failure in failures]
    bars = waits_for_preparation(job)
    # Batch runs it only where it has a task to place, so nodes that were never tried prove nothing.
    everywhere = bars and not job.running_tasks
    advice = "Fix what it needs first: its command cannot be changed in this job. " if everywhere else ""
    advice += "A reimage makes a node run it again. "
    advice += "Until then those nodes take none of this job's tasks." if bars else "Tasks run there regardless."
    nodes = pool.nodes.living().filter(key__in=[failure.node.lower() for failure in failures])
    pks = nodes.values_list("pk", flat=True)
    since = min(failure.ended for failure in failures)
    return Finding(
        severity=Severity.CRITICAL if everywhere else Severity.WARNING,
        summary=f"The preparation task of job {job.name} failed on {which} "
        f"of pool {pool.name}: {'most often ' * (len(set(causes)) > 1)}{mode(causes)}."
        f"{also_waiting(context, job, 'preparation')}",
        advice=advice,
        diagnosis="all" if everywhere else "few",
        since=since,
        affected=count(job.queued_tasks, "queued task"),
        impact=job.queued_tasks if everywhere else number,
        facts=[("Nodes", some([short(failure.node) for failure in failures]))],
        evidence=sample_evidence(
            context.account, preparation_source(job), [failure.subject for failure in failures[:200]], since
        ),
        # Other jobs' tasks may be running there.
        remedies=[
            act_on_each(f"Reimage {count(number, 'node')}", "node.reimage", pks, nodeReimageOption="taskcompletion")
        ],
        signature=(mode(causes), context.once(_preparation_commands).get(job.pk)),
    )


def _preparation_commands(context: RuleContext) -> dict[int, str]:
    failed = [pk for pk, row in context.side_tasks.items() if row.failed_preparations or row.hung_preparations]
    return commands(context.account.jobs.filter(pk__in=failed), "jobPreparationTask")
