"""The list of bulk actions, and one's progress."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from django.db.models import Case, Exists, OuterRef, QuerySet, When
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.safestring import SafeString
from django.views.decorators.http import require_POST

from dashboard.access.roles import access_of
from dashboard.actions.catalog import ACTIONS
from dashboard.actions.models import WENT_WRONG, Result, State
from dashboard.base.words import count
from dashboard.bulk import run
from dashboard.bulk.filters import BulkFilterSet, ItemFilterSet
from dashboard.bulk.models import Bulk, Item
from dashboard.mirror.lookup import name_and_parent
from dashboard.mirror.states import Status
from dashboard.web.components.frame import Link, Shows
from dashboard.web.components.lists import ListPage, list_page
from dashboard.web.components.markup import BarSegment, badge, name_link, with_note
from dashboard.web.components.tables import Column
from dashboard.web.views.actions.operations import ACTIVITY, ASKED, BY, RESULTS, STATUSES

# In the order of the progress bar.
_ITEM_STATES: dict[str, Status] = {
    **{state: STATUSES[state] for state in (State.SUCCEEDED, *WENT_WRONG)},
    Item.SKIPPED: Status("Skipped", "wait"),
    Item.STARTED: STATUSES[State.ACCEPTED],
    State.CANCELLED: STATUSES[State.CANCELLED],
    Item.WAITING: Status("Waiting", "quiet"),
}


def _title(bulk: Bulk) -> str:
    action = ACTIONS[bulk.action]
    return f"{action.label}: {count(bulk.total, action.target.noun)}"


def _with_outcomes(bulks: QuerySet[Bulk]) -> QuerySet[Bulk]:
    """Annotate them with what `_status` needs."""
    items = Item.objects.filter(bulk=OuterRef("pk"))

    def any_task(*results: str) -> Case:
        found = Exists(items.filter(state=State.SUCCEEDED, operation__result__in=results))
        return Case(When(action="task.rerun", then=found), default=False)

    return bulks.select_related("account").annotate(
        went_wrong=Exists(items.filter(state__in=WENT_WRONG)),
        failed_again=any_task(Result.FAILED),
        pending=any_task(Result.PENDING),
    )


def _status(bulk: Any) -> Status:
    if bulk.state != "finished":
        return Status("Cancelled", "quiet") if bulk.cancelled_at else Status("Under way", "busy")
    if bulk.failed_again or bulk.went_wrong:
        return Status("Some failed again" if bulk.failed_again else "Some went wrong", "bad")
    return Status("Waiting for the tasks", "busy") if bulk.pending else Status("Finished", "quiet")


def _what(bulk: Bulk) -> SafeString:
    return with_note(name_link(bulk.get_absolute_url(), _title(bulk)), bulk.account.name, bulk.description)


def _item(item: Item) -> SafeString:
    name, parent = name_and_parent(item.subject)
    named = name_link(item.operation.get_absolute_url(), name) if item.operation else name or "No longer known"
    return with_note(named, parent, item.latest_message)


def _shares(counts: dict[str, int], results: dict[str, int]) -> list[BarSegment]:
    """Build the progress bar. A task that was queued again counts by its result."""
    states = {state: number for state, number in counts.items() if not (results and state == State.SUCCEEDED)}
    return [
        *(BarSegment(*status, results.get(result, 0), f"?result={result}") for result, status in RESULTS.items()),
        *(BarSegment(*status, states.get(state, 0), f"?state={state}") for state, status in _ITEM_STATES.items()),
    ]


_BULKS = ListPage(
    noun="bulk action",
    filterset_class=BulkFilterSet,
    columns=[
        Column("Action", _what, "action", "lead"),
        Column[Bulk]("State", lambda bulk: badge(_status(bulk))),
        BY,
        ASKED,
    ],
)
_ITEMS = ListPage(
    noun="target",
    filterset_class=ItemFilterSet,
    template="bulk/progress.html",
    shortcuts={"Went wrong": {"state": ",".join(WENT_WRONG)}, "Skipped": {"state": Item.SKIPPED}},
    columns=[
        Column("Target", _item, "position", "lead"),
        Column[Item]("State", lambda item: badge(RESULTS.get(item.result) or _ITEM_STATES[item.state]), "state"),
    ],
)
_RERUN_SHORTCUTS: dict[str, dict[str, str]] = {
    "Failed again": {"result": Result.FAILED},
    "Not rerun": {"state": ",".join((*WENT_WRONG, Item.SKIPPED, State.CANCELLED))},
}


def bulk_list(request: HttpRequest) -> HttpResponseBase:
    names = ("id", "created_at", "user_name", "action", "description", "total", "reason", "state")
    return list_page(
        request,
        _BULKS,
        _with_outcomes(Bulk.objects.visible_to(access_of(request))),
        ACTIVITY,
        exported=lambda bulk: {name: getattr(bulk, name) for name in names},
        shows=Shows.WORK,
    )


def bulk_detail(request: HttpRequest, bulk: UUID) -> HttpResponseBase:
    access = access_of(request)
    found = get_object_or_404(_with_outcomes(Bulk.objects.visible_to(access)), pk=bulk)
    counts, results = found.count_states(), found.count_results()
    waiting, is_open = counts.get(Item.WAITING, 0), not (found.finished_at or found.cancelled_at)
    context = {
        "bulk": found,
        "title": _title(found),
        "status": _status(found),
        "crumbs": [Link("Bulk actions", reverse("bulk-list"))],
        "shares": _shares(counts, results),
        "done": found.total - waiting - counts.get(Item.STARTED, 0) - results.get(Result.PENDING, 0),
        "seconds_left": 60 * (waiting // run.per_minute()),
        "can_cancel": is_open and run.may_stop(access, found),
    }
    return list_page(
        request,
        replace(_ITEMS, shortcuts=_RERUN_SHORTCUTS) if results else _ITEMS,
        found.items_with_results(),
        context,
        exported=lambda item: {
            "subject": item.subject,
            "state": item.state,
            "message": item.latest_message,
            "result": item.result,
        },
        account=found.account,
        shows=Shows.WORK,
    )


@require_POST
def cancel(request: HttpRequest, bulk: UUID) -> HttpResponse:
    found = get_object_or_404(Bulk.objects.visible_to(access_of(request)), pk=bulk)
    run.stop(access_of(request), found)
    return redirect(found)
