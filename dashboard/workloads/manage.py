"""Makes, changes and deletes workloads. Pages, the API and `batchdeck apply` all come through here."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F
from django.http import Http404
from django.shortcuts import get_object_or_404
from django.utils import timezone

from dashboard.access.models import Role
from dashboard.access.roles import Access
from dashboard.access.teams import team_to_own
from dashboard.actions.submit import Blocked
from dashboard.audit.trail import record
from dashboard.base.sql import serialized
from dashboard.base.words import listed, span
from dashboard.workloads.follow import fill
from dashboard.workloads.job_schedules import RESERVED_NAMES, free_name
from dashboard.workloads.models import Run, RunState, Workload
from dashboard.workloads.owners import assign_workloads
from dashboard.workloads.timetable import clean_timetable

MAX_NAME_LENGTH = 100
LONGEST_LIMIT = timedelta(days=90)
_NAME = re.compile(rf"[A-Za-z0-9][\w.-]{{0,{MAX_NAME_LENGTH - 1}}}", re.ASCII)
_SELECTION, _TIMETABLE = ("jobs", "pools", "metadata"), ("schedule", "time_zone")
# Within this time, a new schedule is taken to correct a mistake, so it applies to past runs too.
_BEING_SET_UP = timedelta(days=1)


def find_workload(access: Access, name: str, role: Role = Role.VIEWER) -> Workload:
    workloads = Workload.objects.visible_to(access).select_related("account")
    if workload := _NAME.fullmatch(name) and workloads.filter(key=name.lower()).first():
        access.require(role, workload)
        return workload
    raise Http404(f"You have no workload named {name}.")


def find_run(access: Access, name: str, pk: int) -> Run:
    """Find a run, with its steps and the ids of their jobs."""
    run = get_object_or_404(find_workload(access, name).runs.visible_to(access), pk=pk)
    steps = run.steps.visible_to(access).select_related("job__account").order_by("started_at", "pk")
    run.members = list(steps.defer("job__properties", "job__encrypted_properties"))
    return run


def save_workload(
    access: Access, values: Mapping[str, Any], workload: Workload | None = None, *, with_runs: bool = True
) -> Workload:
    """Make or change a workload, or raise ValidationError. `values` has the account's name, and the fields to set.

    Without `with_runs`, its runs are left for a worker to work out.
    """
    account = access.account(values["account"], Role.OPERATOR)
    with serialized("workloads"):
        before = _locked(workload) if workload else None
        workload = _locked(workload) if workload else Workload(account=account)
        if before:
            access.require(Role.OPERATOR, before)
        for name in values.keys() - {"account", "team"}:
            setattr(workload, name, values[name])
        # That of a job schedule goes with the schedule.
        if not workload.job_schedule:
            workload.team = workload.limited_to = team_to_own(access, account, values.get("team"), Role.OPERATOR)
        _check(workload, before)
        if workload.account != account:
            raise ValidationError({"account": "A workload cannot move to another account."})
        if before:
            _drop_outdated_runs(workload, before)
        else:
            _claim_name(workload)
        workload.saved_by, workload.filled, workload.revision = access.name, False, workload.revision + 1
        workload.save()
        _assign(workload)
        event, verb = ("changed", "Changed") if before else ("added", "Made")
        _record(access, workload, event, f"{verb} the workload {workload.name}: {_terms(workload)}.")
    if with_runs:
        fill(workload)
        _assign(workload)
    return workload


def _assign(workload: Workload) -> None:
    assign_workloads(Workload.objects.filter(pk=workload.pk))
    workload.refresh_from_db(fields=["team"])


def forget_usual(access: Access, workload: Workload) -> None:
    """Have the workload learn what is usual from its latest run on, as when a step has been dropped."""
    access.require(Role.OPERATOR, workload)
    with transaction.atomic():
        latest = workload.runs.exclude(started_at=None).order_by("-at").first()
        changes = {"usual_since": latest.at if latest else timezone.now(), "revision": F("revision") + 1}
        Workload.objects.filter(pk=workload.pk).update(filled=False, **changes)
        _record(
            access, workload, "relearned", f"Had the workload {workload.name} forget what its earlier runs were like."
        )
    workload.refresh_from_db()
    fill(workload)


def delete_workload(access: Access, workload: Workload) -> None:
    """Delete it with its runs, or raise Blocked."""
    access.require(Role.OPERATOR, workload)
    with transaction.atomic():
        if reason := why_kept(_locked(workload)):
            raise Blocked(reason)
        _record(access, workload, "deleted", f"Deleted the workload {workload.name}.")
        workload.delete()


def why_kept(workload: Workload) -> str | None:
    if workload.job_schedule and workload.account.schedules.living().filter(key=workload.job_schedule).exists():
        return "It stands for a Batch job schedule, and is kept for as long as that is."
    if pages := list(workload.status_pages.all()):
        titles = [f"“{page.title}”" for page in pages if page.team_id == workload.team_id]
        return f"A status page shows it{': ' * bool(titles)}{listed(titles)}. Change or delete that first."
    return None


def _locked(workload: Workload) -> Workload:
    return get_object_or_404(Workload.objects.select_for_update(), pk=workload.pk)


def _check(workload: Workload, before: Workload | None) -> None:
    errors: dict[str, Any] = {}
    try:
        workload.clean()
    except ValidationError as error:
        error.update_error_dict(errors)
    errors |= clean_timetable(workload)
    errors = dict(_faults(workload, before)) | errors
    if errors:
        raise ValidationError(errors)
    workload.name, workload.key = before.name if before else workload.name, workload.name.lower()


def _faults(workload: Workload, before: Workload | None) -> list[tuple[str, str]]:
    start, finish = workload.start_within, workload.finish_within
    fixed = [name for name in (*_SELECTION, "schedule") if before and getattr(before, name) != getattr(workload, name)]
    tests = [
        ("name", not _NAME.fullmatch(workload.name), f"Use up to {MAX_NAME_LENGTH} letters, digits, dots, - and _."),
        ("name", workload.name.lower() in RESERVED_NAMES, "That name is the address of another page."),
        ("name", before and before.key != workload.name.lower(), "A workload cannot be renamed."),
        ("jobs", workload.selects_nothing, "Choose some jobs, by their ids, their pools or their metadata."),
        ("start_within", start and not (workload.schedule or workload.job_schedule), "This needs a schedule."),
        (
            "start_within",
            start and finish and start > finish,
            "A run cannot be allowed longer to start than to finish.",
        ),
        ("failures_allowed", not 0 <= workload.failures_allowed <= 100, "Give a percentage from 0 to 100."),
        *((name, workload.job_schedule, "Batch's job schedule sets this.") for name in fixed),
        *(
            (
                name,
                limit is not None and not timedelta() < limit <= LONGEST_LIMIT,
                f"Give more than 0, and at most {span(LONGEST_LIMIT)}.",
            )
            for name, limit in (("start_within", start), ("finish_within", finish))
        ),
    ]
    return [(field, message) for field, is_fault, message in tests if is_fault]


def _claim_name(workload: Workload) -> None:
    """Refuse a name that is taken, unless Batchdeck itself chose it: then its own workload makes way."""
    with suppress(Workload.DoesNotExist):
        holder = Workload.objects.get(key=workload.key)
        if holder.saved_by or holder.account != workload.account:
            raise ValidationError({"name": f"There is already a workload named {holder.name}."})
        name = free_name(holder.name, holder.account)
        Workload.objects.filter(pk=holder.pk).update(name=name, key=name.lower())


def _drop_outdated_runs(workload: Workload, before: Workload) -> None:
    """Drop the runs that the change would have made differently, if the mirror can still work them out."""
    now = timezone.now()
    reselected, retimed = (
        any(getattr(workload, name) != getattr(before, name) for name in names) for names in (_SELECTION, _TIMETABLE)
    )
    # Limiting it to the team that has all its jobs changes no run.
    reselected |= workload.limited_to_id not in (before.limited_to_id, before.team_id or 0)
    is_new = now - workload.created_at < _BEING_SET_UP
    if reselected or (retimed and (is_new or not before.schedule)):
        since = None if is_new else now - timedelta(days=settings.KEEP_TASKS_DAYS)
        (workload.runs.filter(at__gt=since) if since else workload.runs.all()).delete()
        workload.next_due_at = since
    elif retimed:
        workload.runs.filter(current=True, state__in=(RunState.EXPECTED, RunState.MISSED)).delete()
        workload.next_due_at = now


def _terms(workload: Workload) -> str:
    due = f"due at {workload.schedule} in {workload.time_zone}" if workload.schedule else ""
    limits = {"start": workload.start_within, "finish": workload.finish_within}
    within = [f"to {verb} within {span(limit)}" for verb, limit in limits.items() if limit]
    only = f"of the team {workload.limited_to}" if workload.limited_to else ""
    return ", ".join(filter(None, (workload.describe(operator=False), only, due, *within)))


def _record(access: Access, workload: Workload, event: str, summary: str) -> None:
    record(access.name, f"workload.{event}", summary, account=workload.account, team_pk=workload.team_id)
