"""Cells that several live lists have."""

from typing import Any

from django.http import HttpRequest
from django.utils.safestring import SafeString

from dashboard.access.roles import access_of
from dashboard.actions.catalog import ACTIONS
from dashboard.actions.submit import forbidden
from dashboard.actions.targets import AnyTarget
from dashboard.mirror.states import TASK_STATES, Status, named
from dashboard.web.components.links import action_url
from dashboard.web.components.markup import NOTHING, badge, html, joined

_STATES = TASK_STATES | {
    "succeeded": Status("Succeeded", "ok"),
    "failed": Status("Failed", "bad"),
    "missing": Status("Not in the job", "bad"),
}


def state_badge(state: str | None) -> SafeString:
    return badge(state_status(state)) if state else NOTHING


def state_status(state: str | None) -> Status:
    return named(state or "", _STATES)


def with_note(lead: Any, note: Any = "", tone: str = "") -> SafeString:
    return joined([lead, html('<span class="note {}">{}</span>', tone, note) if note else ""])


def dialog_url(request: HttpRequest, name: str, target: AnyTarget, **filled_in: str) -> str:
    """Return the address of an action's dialog, or nothing if the reader may not use it."""
    action = ACTIONS[name]
    return "" if forbidden(access_of(request), action, target) else action_url(action, target, **filled_in)
