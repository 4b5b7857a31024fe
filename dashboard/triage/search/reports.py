"""Searches what Azure reported of failures: codes, messages and details, as a viewer may see them."""

import json
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from django.db.models import Count, Max, Min, QuerySet, TextField
from django.db.models.functions import Cast, Coalesce

from dashboard.base.times import parse_time
from dashboard.mirror.models import FailedAttempt, Job, Node, Task
from dashboard.mirror.problems import problem
from dashboard.triage.evidence import TASK
from dashboard.triage.exit_codes import cause_of, wrote_output
from dashboard.triage.models import SideTasks
from dashboard.triage.owners import PREPARATION
from dashboard.triage.search.hits import REPORT, Findings, Hit, Place, Scope
from dashboard.triage.search.terms import Terms
from dashboard.triage.side_tasks import failed_preparations
from dashboard.triage.start_tasks import FAILED as START_TASK

# Failures of one job with the same report count as one.
MAX_REPORTS = 200_000


class _Report(NamedTuple):
    place: Place
    failure_code: str
    exit_code: int | None
    # Azure's `failureInfo`, as JSON.
    info: str | None
    example: str
    first_at: datetime
    last_at: datetime
    number: int = 1


def search_reports(scope: Scope) -> tuple[Findings, set[tuple[Place, int | None]]]:
    """Also return the places and exit codes of which every failure matched."""
    findings = Findings()
    matched: set[tuple[Place, int | None]] = set()
    missed: set[tuple[Place, int | None]] = set()
    for place, code, exit_code, info, example, first_at, last_at, number in _reports(scope, findings.gaps):
        findings.seen[place] += number * wrote_output(code, exit_code)
        if line := _line_in(scope.terms, code, exit_code, info):
            hit = Hit(place, REPORT, code, exit_code, line, example, first_at, last_at, number, info=info)
            findings.hits.append(hit)
        (matched if line else missed).add((place, exit_code))
    return findings, matched - missed


def _line_in(terms: Terms, code: str, exit_code: int | None, info: str | None) -> str | None:
    """Return the report if it matches. It is one line, so that a search can name a code and a detail together."""
    if not terms.may_be_in(f"{code} {_exit_words(exit_code)} {info}"):
        return None
    decoded = msgspec.json.decode(info or "null")
    said = decoded if isinstance(decoded, dict) else {}
    details = (f"{name}: {value}" for name, value in problem(said).details)
    parts = [code, _exit_words(exit_code), str(said.get("message") or ""), *details]
    return terms.line_in(" · ".join(filter(None, parts)).replace("\n", " "))


@lru_cache(maxsize=1000)
def _exit_words(exit_code: int | None) -> str:
    if exit_code is None:
        return ""
    words = cause_of("", exit_code).words
    # A Windows code is worded in hexadecimal, and Azure gives it in decimal.
    return words if words.startswith(f"exit code {exit_code}") else f"{words} (exit code {exit_code})"


def _reports(scope: Scope, gaps: list[str]) -> Iterator[_Report]:
    jobs = Job.objects.visible_to(scope.access).filter(account__in=scope.accounts)
    tasks = Task.objects.visible_to(scope.access).filter(result="failure", state="completed")
    attempts = FailedAttempt.objects.visible_to(scope.access).filter(retried=False)
    for rows, name, time in (
        (tasks, "name", Coalesce("end_time", "state_transition_time", "changed_at")),
        (attempts, "task_key", Coalesce("end_time", "start_time", "job__changed_at")),
    ):
        ours = rows.filter(job__account__in=scope.accounts).alias(at=time).filter(scope.during("at"))
        yield from _of_tasks(ours, name, gaps)
    yield from filter(lambda report: scope.covers(report.last_at), (*_of_start_tasks(scope), *_of_preparations(jobs)))


def _of_tasks(rows: QuerySet[Any], name: str, gaps: list[str]) -> Iterator[_Report]:
    alike = rows.annotate(info=Cast("failure_info", TextField())).values_list(
        "job", "job__account", "job__key", "failure_code", "exit_code", "info"
    )
    counted = alike.annotate(example=Max(name), first=Min("at"), last=Max("at"), number=Count("*"))
    found = list(counted.order_by("-last")[: MAX_REPORTS + 1])
    if len(found) > MAX_REPORTS:
        gaps.append(
            f"Only the latest {MAX_REPORTS:,} different reports were searched. Choose fewer days or one account."
        )
    for _, account_id, key, *rest in found[:MAX_REPORTS]:
        yield _Report(Place(account_id, TASK, key), *rest)


def _of_start_tasks(scope: Scope) -> Iterator[_Report]:
    nodes = Node.objects.visible_to(scope.access).filter(pool__account__in=scope.accounts)
    failed = nodes.filter(properties__startTaskInfo__has_key="failureInfo")
    columns = ("pool__account", "pool__key", "name", "changed_at", "properties__startTaskInfo")
    for account_id, key, name, changed_at, run in failed.values_list(*columns):
        info, ended = run["failureInfo"] or {}, parse_time(run.get("endTime")) or changed_at
        place, code = Place(account_id, START_TASK, key), str(info.get("code", ""))
        yield _Report(place, code, run.get("exitCode"), json.dumps(info), name, ended, ended)


def _of_preparations(jobs: QuerySet[Job]) -> Iterator[_Report]:
    rows = SideTasks.objects.filter(job__in=jobs).select_related("job")
    for row in rows.only("failed_preparations", "job__account", "job__key"):
        place = Place(row.job.account_id, PREPARATION, row.job.key)
        for each in failed_preparations(row):
            info = json.dumps(each.info)
            yield _Report(place, each.code, each.exit_code, info, each.node, each.ended, each.ended)
