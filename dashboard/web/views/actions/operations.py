"""The activity list, and one operation's progress."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.safestring import SafeString
from django.views.decorators.http import require_POST

from dashboard.access.roles import access_of
from dashboard.actions.catalog import ACTIONS
from dashboard.actions.filters import OperationFilterSet, ResultFilterSet
from dashboard.actions.models import UNFINISHED, WENT_WRONG, ActionRequest, Operation, Result, State, TaskResult
from dashboard.actions.submit import Blocked, cancel
from dashboard.audit.models import Entry
from dashboard.batch import explain
from dashboard.mirror.lookup import name_and_parent
from dashboard.mirror.states import Status
from dashboard.web.components.frame import ACTIVITY_TABS, Link, Shows, show
from dashboard.web.components.lists import ListPage, list_page
from dashboard.web.components.markup import ago, badge, html, name_link, with_note
from dashboard.web.components.tables import Column
from dashboard.web.views.actions.retry import retry_url

STATUSES: dict[str, Status] = {
    State.QUEUED: Status("Queued", "wait"),
    State.SENDING: Status("Sending", "wait"),
    State.ACCEPTED: Status("Under way", "busy"),
    State.SUCCEEDED: Status("Succeeded", "ok"),
    State.FAILED: Status("Failed", "bad"),
    State.CANCELLED: Status("Cancelled", "quiet"),
    State.EXPIRED: Status("Expired", "bad"),
    State.UNKNOWN: Status("Outcome unknown", "bad"),
}
# A rerun that succeeded has only queued its task, so it is shown by what became of that.
RESULTS: dict[str, Status] = {
    Result.SUCCEEDED: Status("Ran and succeeded", "ok"),
    Result.FAILED: Status("Failed again", "bad"),
    Result.UNKNOWN: Status("Result not known", "wait"),
    Result.PENDING: Status("Queued or running", "busy"),
}


def _status(operation: Operation) -> Status:
    return RESULTS.get(operation.result) or STATUSES[operation.state]


def title(operation: Operation) -> str:
    return ACTIONS[operation.action].title


def _what(operation: Operation) -> SafeString:
    link = html('<a class="name" href="{}">{}</a>', operation.get_absolute_url(), title(operation))
    return with_note(link, operation.message)


def _target(operation: Operation) -> SafeString:
    if not operation.subject:
        return name_link(operation.get_subject_url(), operation.account.name)
    name, parent = name_and_parent(operation.subject)
    return with_note(name_link(operation.get_subject_url(), name), parent, operation.account.name)


BY = Column[ActionRequest]("By", lambda asked: with_note(asked.user_name, asked.reason), css="wide")
ASKED = Column[ActionRequest]("Asked", lambda asked: ago(asked.created_at), "-created_at", "num")
ACTIVITY = {"base": "page.html", "title": "Activity", "tabs": ACTIVITY_TABS}

_OPERATIONS = ListPage(
    noun="operation",
    filterset_class=OperationFilterSet,
    shortcuts={
        "Under way": {"state": ",".join(UNFINISHED)},
        "Went wrong": {"state": ",".join(WENT_WRONG)},
        "Failed again": {"result": Result.FAILED},
    },
    columns=[
        Column("Operation", _what, "action", "lead"),
        Column[Operation]("State", lambda operation: badge(_status(operation)), "state"),
        Column("Target", _target, "subject"),
        replace(BY, ordering="user"),
        ASKED,
    ],
)
_RESULT_TONES = {"unsent": "quiet", "added": "ok", "failed": "bad", "unknown": "wait"}
_RESULTS = ListPage(
    noun="task",
    filterset_class=ResultFilterSet,
    shortcuts={"Added": {"status": "added"}, "Not added": {"status": "failed,unknown,unsent"}},
    columns=[
        Column[TaskResult]("Task", lambda row: row.name, "id", "lead"),
        Column[TaskResult]("Result", lambda row: badge(Status(row.get_status_display(), _RESULT_TONES[row.status]))),
        Column[TaskResult]("Why", lambda row: with_note(row.message, row.error_code)),
    ],
)
_EXPORTED = (
    *("id", "created_at", "user_name", "action", "subject", "parameters", "reason"),
    *("state", "message", "finished_at", "result"),
)


def operation_list(request: HttpRequest) -> HttpResponseBase:
    return list_page(
        request,
        _OPERATIONS,
        Operation.objects.visible_to(access_of(request)).select_related("account"),
        ACTIVITY,
        exported=lambda row: {"account": row.account.name} | {name: getattr(row, name) for name in _EXPORTED},
        shows=Shows.WORK,
    )


def operation_detail(request: HttpRequest, operation: UUID) -> HttpResponse:
    context = _progress(request, operation) | {"crumbs": [Link("Activity", reverse("operation-list"))]}
    return show(request, "actions/operation.html", context, shows=Shows.WORK)


def task_results(request: HttpRequest, operation: UUID) -> HttpResponseBase:
    found = _get_operation(request, operation)
    crumbs = [
        Link("Activity", reverse("operation-list")),
        Link(title(found), found.get_absolute_url()),
        Link("Results", request.path),
    ]
    return list_page(
        request,
        _RESULTS,
        found.results.defer("encrypted_definition"),
        {"base": "page.html", "title": "Result for each task", "crumbs": crumbs},
        exported=lambda row: {"id": row.name, "status": row.status, "code": row.error_code, "message": row.message},
    )


def progress(request: HttpRequest, operation: UUID) -> HttpResponse:
    return render(request, "actions/progress_dialog.html", _progress(request, operation))


@require_POST
def cancel_operation(request: HttpRequest, operation: UUID) -> HttpResponse:
    found = _get_operation(request, operation)
    try:
        cancel(access_of(request), found)
    except Blocked as error:
        messages.error(request, str(error))
    return redirect(found)


def _get_operation(request: HttpRequest, pk: UUID) -> Operation:
    operations: QuerySet[Operation] = Operation.objects.visible_to(access_of(request)).select_related("account")
    return get_object_or_404(operations, pk=pk)


def _progress(request: HttpRequest, pk: UUID) -> dict[str, Any]:
    access, operation = access_of(request), _get_operation(request, pk)
    action = ACTIONS[operation.action]
    return {
        "operation": operation,
        "title": action.title,
        "status": _status(operation),
        "following": not operation.finished or operation.result == Result.PENDING,
        "target_link": _target(operation),
        "has_results": "tasks" in operation.parameters,
        "created": action.creates if operation.state == State.SUCCEEDED else None,
        "explanation": explain(operation.error_code),
        "steps": Entry.objects.filter(operation_id=pk).order_by("pk"),
        "retry_url": retry_url(access, operation),
        "can_cancel": operation.can_be_cancelled and access.has(action.role, operation),
    }
