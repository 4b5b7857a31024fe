"""Reads the command lines of a job that has a slow task, to learn which tasks do the same work. None is stored."""

import re
from contextlib import suppress
from datetime import timedelta
from itertools import islice

from django.utils import timezone

from dashboard.accounts.budget import Share
from dashboard.accounts.connect import CALL_FAILURES, connected
from dashboard.accounts.models import Account
from dashboard.base.isolation import run_each
from dashboard.batch import BatchClient, BatchError, NotFound, datetime_literal
from dashboard.mirror.engines import Engine, engine_of
from dashboard.mirror.models import Job
from dashboard.mirror.parse import Object
from dashboard.mirror.task_kinds import kind_of
from dashboard.triage.context import RuleContext
from dashboard.triage.evidence import TIME_LIMIT_SECONDS
from dashboard.triage.models import CommandKinds
from dashboard.triage.stuck.likeness import shapes
from dashboard.triage.stuck.slow import LATEST, READ_AFTER, commands_read_at, suspects

MOST_LISTED, LONGEST_READ = 2000, 5
READ_EVERY = timedelta(minutes=10)
_SELECT = "id,commandLine,resourceFiles"
_MAX_LENGTH = 4000
# A word with this in it holds a date or an id. A short number may be that of a step.
_VARIES = re.compile(r"\d{4}|[0-9a-f]{12}")


def read_commands(account: Account) -> bool:
    """Read the jobs that have a slow task, unless that was done lately. Return True if there are more."""
    if account.paused:
        return False
    context = RuleContext(account)

    def is_due(job: Job) -> bool:
        found = suspects(context, job) if job.running_tasks and context.tasks_known(job) else []
        if not all(attempt.checked for attempt, _ in found):
            return True
        return bool(found) and timezone.now() - context.once(commands_read_at)[job.pk] > READ_EVERY

    def read(job: Job) -> None:
        with suppress(*CALL_FAILURES):
            _read(job, context.skew)
            done.append(job)

    done: list[Job] = []
    jobs = list(filter(is_due, context.unfinished_jobs))
    return run_each(read, jobs, seconds=TIME_LIMIT_SECONDS) and bool(done)


def _read(job: Job, skew: timedelta) -> None:
    row = CommandKinds(job=job, read_at=timezone.now())
    # A minute to spare, as a task's start and its change of state are stamped apart.
    before = datetime_literal(row.read_at + skew - READ_AFTER + timedelta(minutes=1))
    try:
        with connected(job.account, Share.EVIDENCE) as client:
            running = _listed(client, job, f"state eq 'running' and stateTransitionTime le {before}")
            # These two run every step with one command.
            succeeded = {} if engine_of(job) in (Engine.NEXTFLOW, Engine.TES) else _succeeded(client, job)
    except BatchError as error:
        # The tasks are then judged without their commands, rather than never.
        if error.cause not in ("refused", "service"):
            raise
    else:
        found = shapes(succeeded | running, succeeded)
        numbers = {shape: number for number, shape in enumerate(set(found.values()))}
        row.running, row.succeeded = ({key: numbers[found[key]] for key in keys} for keys in (running, succeeded))
        row.complete = len(running) < MOST_LISTED
    row.save()


def _succeeded(client: BatchClient, job: Job) -> dict[str, list[str]]:
    """Read the latest tasks that succeeded, and the longest, which may be all there is of a rare kind."""
    passed = job.tasks.living().filter(result="success", state_transition_time__isnull=False)
    latest = list(passed.order_by("-state_transition_time").values_list("state_transition_time", flat=True)[:LATEST])
    if not latest:
        return {}
    since = datetime_literal((latest[-1] or job.changed_at) - timedelta(seconds=1))
    found = _listed(client, job, f"executionInfo/result eq 'success' and stateTransitionTime ge {since}")
    for task in passed.filter(run_seconds__isnull=False).order_by("-run_seconds")[:LONGEST_READ]:
        if task.key not in found:
            with suppress(NotFound):
                found[task.key] = _words(client.get(f"/{task.subject}", select=_SELECT))
    return found


def _listed(client: BatchClient, job: Job, condition: str) -> dict[str, list[str]]:
    tasks = client.items(f"/{job.subject}/tasks", filter=condition, select=_SELECT)
    return {str(task.get("id")).lower(): _words(task) for task in islice(tasks, MOST_LISTED)}


def _words(task: Object) -> list[str]:
    """Return the task's resource files as one word, and then the words of its command line."""
    files = (
        str(file.get("httpUrl") or file.get("blobPrefix") or "").partition("?")[0]
        for file in task.get("resourceFiles") or ()
    )
    words = [" ".join(sorted(files)), *str(task.get("commandLine") or "")[:_MAX_LENGTH].split()]
    return [kind_of(word) if _VARIES.search(word) else word for word in words]
