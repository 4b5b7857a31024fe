"""The rule about tasks that have started, but probably are not getting anywhere."""

from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Lower

from dashboard.base.times import latest_of
from dashboard.base.urls import segment
from dashboard.base.words import count, span
from dashboard.mirror.models import LIVING, MANY_RESTARTS, OFTEN_RESTARTED, UNFINISHED_JOB, Job, Node, Task
from dashboard.triage.context import RuleContext
from dashboard.triage.models import Severity
from dashboard.triage.remedy import link_to
from dashboard.triage.rule import UNDECIDED, Finding, Verdict
from dashboard.triage.rules.task_remedies import end_lost, end_retries, restart_slow
from dashboard.triage.stuck.slow import longest_running, running_tasks, suspects
from dashboard.triage.wording import agree, roughly, short

MAX_TASKS = 1000
# How long Azure and the mirror get to notice that a task has lost its node.
TIME_TO_REQUEUE = timedelta(minutes=10)
# Retries get this long to outlast a passing fault, unless there have been this many.
TIME_TO_RETRY, VERY_MANY_RETRIES = timedelta(minutes=10), 100
# A task has got further than before once an attempt has lasted this long, and this many times their mean.
LASTING, TIMES_THE_MEAN = timedelta(minutes=10), 3
_LOST_STATES = ("unusable", "unknown", "preempted")
_UNFINISHED = ("active", "preparing", "running")


def tasks_stuck(context: RuleContext, job: Job) -> Verdict:
    if not (job.running_tasks or job.queued_tasks):
        return None
    verdicts = [check(context, job) for check in (_lost, _restarting, _slow)]
    findings = [verdict for verdict in verdicts if isinstance(verdict, Finding)]
    alerts = [finding for finding in findings if finding.severity != Severity.NOTICE]
    return next(iter(alerts or findings), UNDECIDED if UNDECIDED in verdicts else None)


def without_a_node(job: Job, pool_pk: int, before: datetime) -> list[int]:
    """List the running tasks whose node left, or broke, before this time."""
    working = LIVING & (~Q(state__in=_LOST_STATES) | Q(state_transition_time__gt=before))
    nodes = Node.objects.filter(working | Q(gone_at__gt=before), pool=pool_pk, key=Lower(OuterRef("node_name")))
    tasks = running_tasks(job).filter(start_time__lt=before, node_name__isnull=False, pool_name__iexact=job.pool_key)
    return list(tasks.filter(~Exists(nodes)).values_list("pk", flat=True)[:MAX_TASKS])


def _lost(context: RuleContext, job: Job) -> Verdict:
    pool = context.pools.get(job.pool_key)
    if not pool or longest_running(context, job) < TIME_TO_REQUEUE:
        return None
    if not context.nodes_known(pool):
        return UNDECIDED
    # In steps of five minutes, so that the answer can be reused.
    before = context.now - TIME_TO_REQUEUE
    before = before.replace(minute=before.minute // 5 * 5, second=0, microsecond=0)
    lost = context.ask(without_a_node, job, pool.pk, before)
    tasks = _listed(running_tasks(job).filter(pk__in=lost)) if lost else []
    if not tasks:
        return None
    advice, remedies = end_lost(job, tasks)
    return Finding(
        severity=Severity.WARNING,
        summary=f"{_stuck(job, tasks)}: {agree(len(tasks), 'its', 'their')} node has left the pool or stopped "
        "answering.",
        advice=advice,
        diagnosis="lost",
        since=tasks[0].start_time,
        affected=count(len(tasks), "running task"),
        impact=len(tasks),
        facts=_places(tasks),
        remedies=remedies,
        causes=[("nodes-unusable", pool.subject)],
        signature=(job.pool_key,),
    )


def _slow(context: RuleContext, job: Job) -> Verdict:
    found = [(each, usual, context.age(each.start).total_seconds()) for each, usual in suspects(context, job)]
    overdue = [(each, usual, seconds) for each, usual, seconds in found if seconds >= usual.notice_after]
    starts = {each.pk: each.start for each, *_ in overdue if each.checked}
    tasks = [task for task in _listed(running_tasks(job).filter(pk__in=starts)) if task.start_time == starts[task.pk]]
    if not tasks:
        return None if all(each.checked for each, *_ in found) else UNDECIDED
    pks = {task.pk for task in tasks}
    sure = [entry for entry in overdue if entry[0].pk in pks and entry[2] >= (entry[1].alert_after or float("inf"))]
    if sure:
        pks = {each.pk for each, *_ in sure}
        tasks = [task for task in tasks if task.pk in pks]
    _, usual, seconds = next(entry for entry in overdue if entry[0].pk == tasks[0].pk)
    number = len(tasks)
    others = "the job's other tasks" if usual.alert_after is None else f"tasks like {agree(number, 'it', 'them')}"
    advice, remedies = restart_slow(job, tasks)
    doubt = "" if sure else "It may only have more to do. " if number == 1 else "They may only have more to do. "
    return Finding(
        severity=Severity.WARNING if sure else Severity.NOTICE,
        summary=f"{_stuck(job, tasks, sure=bool(sure))}: {agree(number, 'it has run for', 'they have run for up to')} "
        f"{roughly(seconds)}, while {others} take about {span(usual.median)}.",
        advice=doubt + advice,
        diagnosis="slow",
        since=tasks[0].start_time,
        affected=count(number, "running task"),
        impact=number,
        facts=[
            ("Compared with", f"{usual.compared:,} that finished, of which the longest took {span(usual.longest)}"),
            *_places(tasks),
        ],
        remedies=[link_to("See the log", tasks[0].get_absolute_url()), *remedies],
        signature=("slow", job.pool_key) if sure else (),
    )


def _often_restarted(context: RuleContext) -> set[int]:
    tasks = Task.objects.filter(OFTEN_RESTARTED, job=OuterRef("pk"), state__in=_UNFINISHED, gone_at=None)
    return set(context.account.jobs.filter(UNFINISHED_JOB, Exists(tasks)).values_list("pk", flat=True))


def _restarting(context: RuleContext, job: Job) -> Verdict:
    if job.state != "active" or job.pk not in context.once(_often_restarted):
        return None
    often = job.tasks.filter(OFTEN_RESTARTED, state__in=_UNFINISHED, gone_at=None)
    looping = [task for task in often.order_by("-retry_count", "-requeue_count")[:MAX_TASKS] if _loops(context, task)]
    retried = [task for task in looping if task.retry_count >= MANY_RESTARTS]
    tasks = retried or looping
    if not tasks:
        return None
    first, number = tasks[0], len(tasks)
    pool = f"pools/{segment(job.pool_name)}"
    has, up_to = agree(number, "it has", "they have"), "up to " * (number > 1)
    if retried:
        why = f"{has} failed and been retried {up_to}{first.retry_count:,} times"
        advice, remedies = end_retries(job, tasks)
    else:
        why = f"{has} been interrupted and queued again {up_to}{first.requeue_count:,} times"
        advice, remedies = (
            (
                "Each attempt starts from the beginning. Use dedicated nodes if Spot nodes are being taken back, and "
                "taskcompletion if the pool is scaling in."
            ),
            [],
        )
    return Finding(
        severity=Severity.WARNING,
        summary=f"{_stuck(job, tasks)}: {why}.",
        advice=advice,
        diagnosis="retried" if retried else "requeued",
        since=first.creation_time,
        affected=count(number, "task"),
        impact=number,
        facts=[(task.name, f"Retries: {task.retry_count:,}. Requeues: {task.requeue_count:,}") for task in tasks[:5]],
        remedies=[link_to("See the task", first.get_absolute_url()), *remedies],
        causes=[("tasks-failing", job.subject)] if retried else [("spot-preempted", pool), ("scale-in-requeues", pool)],
        signature=("retried" if retried else "requeued", job.pool_key),
    )


def _loops(context: RuleContext, task: Task) -> bool:
    if context.age(task.creation_time) < TIME_TO_RETRY and task.retry_count < VERY_MANY_RETRIES:
        return False
    if task.state != "running":
        return True
    restarted = latest_of((task.last_retry_time, task.last_requeue_time)) or context.now
    mean = (restarted - (task.creation_time or restarted)) / (task.retry_count + task.requeue_count)
    return context.age(task.start_time) < max(LASTING, TIMES_THE_MEAN * mean)


def _listed(tasks: QuerySet[Task]) -> list[Task]:
    ordered = tasks.order_by("start_time", "key")
    return list(ordered.only("job", "name", "node_name", "start_time", "gone_at")[:MAX_TASKS])


def _stuck(job: Job, tasks: list[Task], *, sure: bool = True) -> str:
    who = f"Task {tasks[0].name}" if len(tasks) == 1 else count(len(tasks), "task")
    verb = f"{agree(len(tasks), 'is', 'are')} probably" if sure else "may be"
    return f"{who} of job {job.name} {verb} stuck"


def _places(tasks: list[Task]) -> list[tuple[str, str]]:
    return [(task.name, f"On {short(task.node_name or 'no node')}") for task in tasks[:5]]
