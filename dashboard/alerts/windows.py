"""Makes, changes and deletes maintenance windows. Pages, the API and `batchdeck apply` all come through here."""

from collections.abc import Mapping
from datetime import UTC, timedelta
from itertools import pairwise
from typing import Any

from django.core.exceptions import ValidationError
from django.shortcuts import get_object_or_404
from django.utils import timezone

from dashboard.access.models import Role
from dashboard.access.roles import Access
from dashboard.access.teams import team_to_own
from dashboard.alerts.models import IS_OVER, MAX_WINDOW, Window
from dashboard.audit.trail import record
from dashboard.base.sql import serialized
from dashboard.base.words import span
from dashboard.triage.models import Incident
from dashboard.workloads.timetable import Timetable, clean_timetable

MAX_NAME_LENGTH, MAX_PLANNED = 100, 100
MIN_DURATION, MAX_NOTICE = timedelta(minutes=1), timedelta(days=366)
_STARTS_COMPARED = 200
_FIELDS = ("name", "everything", "pools", "jobs", "metadata", "starts_at", "schedule", "time_zone", "duration")


def find_window(access: Access, pk: int, role: Role = Role.VIEWER) -> Window:
    window = get_object_or_404(Window.objects.visible_to(access).select_related("account", "team"), pk=pk)
    access.require(role, window)
    return window


def window_over(access: Access, incident: Incident) -> Window | None:
    """Return the window that silences an incident, if this person may know of it."""
    if incident.window_pk and incident.in_maintenance:
        return Window.objects.visible_to(access).filter(pk=incident.window_pk).first()
    return None


def save_window(
    access: Access, values: Mapping[str, Any], window: Window | None = None, *, may_be_over: bool = False
) -> Window:
    """Make or change a window from the values of a `WindowChoicesSerializer`, or raise ValidationError.

    Times that have passed are taken for a mistake unless `may_be_over`, as they may be in an old configuration file.
    """
    account = access.account(values["account"], Role.OPERATOR)
    with serialized("windows"):
        before = find_window(access, window.pk, Role.OPERATOR) if window else None
        window = Window.objects.get(pk=window.pk) if window else Window(account=account)
        if window.account != account:
            raise ValidationError({"account": "A window cannot move to another account."})
        for name in _FIELDS:
            setattr(window, name, values[name])
        window.team = team_to_own(access, account, values.get("team"), Role.OPERATOR)
        _check(window, before, may_be_over=may_be_over)
        if before and window_values(before) == window_values(window):
            return window
        window.saved_by = access.name
        window.save()
        _record(access, window, *(("changed", "Changed") if before else ("added", "Made")))
    return window


def delete_window(access: Access, window: Window) -> None:
    """Delete a window. If it is open, what is still wrong alerts now."""
    access.require(Role.OPERATOR, window)
    with serialized("windows"):
        if Window.objects.filter(pk=window.pk).delete()[0]:
            _record(access, window, "deleted", "Deleted")


def window_values(window: Window) -> dict[str, Any]:
    """Return the values that would leave a window as it is."""
    place = {"name": window.name, "account": window.account.name, "team": window.team.name if window.team else None}
    return place | {name: getattr(window, name) for name in _FIELDS}


def _check(window: Window, before: Window | None, *, may_be_over: bool) -> None:
    errors: dict[str, Any] = clean_timetable(window)
    try:
        window.clean()
    except ValidationError as error:
        error.update_error_dict(errors)
    is_retimed = not before or (before.starts_at, before.duration) != (window.starts_at, window.duration)
    if not errors.keys() & {"schedule", "time_zone"}:
        errors |= _timing_fault(window, may_be_over=may_be_over or not is_retimed)
    # Among one team's, so that a refusal tells nothing of another's.
    others = Window.objects.filter(account=window.account, team=window.team).exclude(pk=window.pk)
    if not window.name.isprintable():
        errors["name"] = "Use one line of plain text."
    elif window.name.lower() in map(str.lower, others.values_list("name", flat=True)):
        errors["name"] = f"There is already a window named {window.name}."
    elif others.exclude(IS_OVER).count() >= MAX_PLANNED:
        errors["name"] = f"There can be at most {MAX_PLANNED} windows that are not over. Delete one first."
    if window.selects_nothing and not window.everything:
        errors["pools"] = "Choose pools, jobs or metadata, or else everything."
    elif window.everything and not window.selects_nothing:
        errors["everything"] = "Choose everything or a selection, not both."
    if errors:
        raise ValidationError(errors)


def _timing_fault(window: Window, *, may_be_over: bool) -> dict[str, str]:
    now, start = timezone.now(), window.starts_at
    if bool(start) == bool(window.schedule):
        return {"starts_at": f"Give a start or a schedule{', not both' if start else ''}."}
    if not MIN_DURATION <= window.duration <= MAX_WINDOW:
        return {"duration": f"A window lasts from {span(MIN_DURATION)} to {span(MAX_WINDOW)}."}
    if start and start > now + MAX_NOTICE:
        return {"starts_at": "That is more than a year away."}
    if start and start + window.duration <= now and not may_be_over:
        return {"starts_at": "It would already be over."}
    if window.schedule:
        starts = Timetable(window.schedule, UTC).up_to(now, most=_STARTS_COMPARED)
        gap = min((later - earlier for later, earlier in pairwise(starts)), default=timedelta.max)
        if window.duration >= gap:
            return {"duration": f"It must end before it starts again, which can be after {span(gap)}."}
    return {}


def _record(access: Access, window: Window, event: str, verb: str) -> None:
    summary = f"{verb} the maintenance window {window}: {window.describe(operator=False)}. {window.timing}."
    record(access.name, f"window.{event}", summary, account=window.account, team_pk=window.team_id)
