"""Status pages as those who are signed in see them: the list, a preview, and the forms."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from rest_framework import serializers

from dashboard.access.models import Role
from dashboard.access.roles import access_of
from dashboard.actions.parameters import error_messages
from dashboard.base.selection import clean_patterns
from dashboard.mirror.states import Status
from dashboard.status import manage
from dashboard.status.filters import StatusPageFilterSet
from dashboard.status.models import StatusPage
from dashboard.status.selection import chosen_jobs, unmatched
from dashboard.status.serializers import DEFAULT_DAYS, StatusPageExportSerializer
from dashboard.upkeep.verdict import current_board
from dashboard.web.components.dialogs import posted
from dashboard.web.components.export import csv_line
from dashboard.web.components.frame import Link, show
from dashboard.web.components.lists import ListPage, list_page
from dashboard.web.components.markup import NOTHING, ago, badge, name_link, with_note
from dashboard.web.components.tables import Column
from dashboard.web.forms.selections import split_ids
from dashboard.web.forms.status_pages import StatusPageForm

MAX_MATCHES_NAMED = 12
_TERMS = ((1, "1 day"), (7, "7 days"), (30, "30 days"), (90, "90 days"), (365, "a year"))
_STATES = {
    "published": Status("Published", "ok"),
    "expired": Status("Link expired", "wait"),
    "private": Status("Not published", "quiet"),
}


def _title_cell(page: StatusPage) -> str:
    shown = ", ".join([*([page.workload.name] if page.workload else []), *page.jobs, *page.pools])
    return with_note(name_link(page.get_absolute_url(), page.title), shown)


_PAGES = ListPage(
    noun="status page",
    filterset_class=StatusPageFilterSet,
    template="status/list.html",
    columns=[
        Column("Page", _title_cell, "title", "lead"),
        Column[StatusPage]("Link", lambda page: badge(_STATES[page.state])),
        Column[StatusPage]("Account", lambda page: page.account.name),
        Column[StatusPage](
            "Expires", lambda page: ago(page.link_expires_at) if page.published else NOTHING, "link_expires_at", "num"
        ),
        Column[StatusPage]("Made", lambda page: ago(page.created_at), "-created_at", "num wide"),
    ],
)


def page_list(request: HttpRequest) -> HttpResponseBase:
    access = access_of(request)
    pages = StatusPage.objects.visible_to(access).select_related("account", "workload", "team")
    context = {"title": "Status pages", "may_add": bool(access.accounts_with(Role.OPERATOR))}
    return list_page(request, _PAGES, pages, context, exported=csv_line(StatusPageExportSerializer()))


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    access, page = access_of(request), _find_page(request, pk)
    is_admin = access.has(Role.ADMIN, page)
    context = {
        "title": page.title,
        "crumbs": _crumbs(),
        "page": page,
        "state": _STATES[page.state],
        "board": current_board(page, access),
        "unmatched": unmatched(access, page.account, page.jobs),
        "may_change": manage.may_change(access, page),
        "is_admin": is_admin,
        "link": is_admin and manage.link_url(request, page),
        "terms": _TERMS,
        "default_days": DEFAULT_DAYS,
    }
    return show(request, "status/detail.html", context, account=page.account, about=page)


def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    access = access_of(request)
    page = None if pk is None else _find_page(request, pk)
    if page:
        manage.require_right_to_change(access, page)
        names = {"account": page.account.name, "workload": page.workload and page.workload.name, "team": page.team}
        form = StatusPageForm(posted(request), access, [page.account], initial=model_to_dict(page) | names)
    elif accounts := access.accounts_with(Role.OPERATOR):
        form = StatusPageForm(posted(request), access, accounts, initial=request.GET.dict())
    else:
        raise PermissionDenied("Making a status page needs the operator role on an account.")
    title = f"Edit {page.title}" if page else "New status page"
    if form.is_valid():
        try:
            return redirect(manage.save_page(access, form.cleaned_data, page))
        except ValidationError as error:
            form.add_error(None, error)
    context = {"title": title, "crumbs": _crumbs(), "page": page, "form": form}
    return show(request, "status/edit.html", context, live=False, status=400 if form.errors else 200)


def matches(request: HttpRequest) -> HttpResponse:
    """Show which jobs the ids typed so far match, and which pools can be added."""
    access = access_of(request)
    account = access.account(request.GET.get("account", ""), Role.OPERATOR)
    pools = account.pools.visible_to(access).living().order_by("key")
    context: dict[str, Any] = {"pools": pools.values_list("name", flat=True)}
    try:
        ids = clean_patterns("jobs", split_ids(request.GET.get("jobs", "")))
    except ValidationError as error:
        context["error"] = " ".join(error.messages)
    else:
        names = (
            chosen_jobs(account, StatusPage(jobs=ids))
            .visible_to(access)
            .order_by("-creation_time")
            .values_list("name", flat=True)
        )
        context |= {"names": names[:MAX_MATCHES_NAMED], "total": names.count()}
        context["unmatched"] = unmatched(access, account, ids)
    return render(request, "status/matches.html", context)


@require_POST
def publish(request: HttpRequest, pk: int) -> HttpResponse:
    page = _find_page(request, pk)
    try:
        manage.publish(access_of(request), page, {"days": request.POST.get("days")})
    except serializers.ValidationError as error:
        messages.error(request, " ".join(error_messages(error.detail)))
    return redirect(page)


@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    page = manage.revoke(access_of(request), _find_page(request, pk))
    messages.success(request, "The link no longer works. Publishing again makes a new one.")
    return redirect(page)


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    page = _find_page(request, pk)
    manage.require_right_to_change(access_of(request), page)
    if request.method == "POST":
        manage.delete_page(access_of(request), page)
        messages.success(request, f"Deleted the status page “{page.title}”.")
        return redirect("status-page-list")
    context = {"title": f"Delete {page.title}", "crumbs": _crumbs(), "page": page}
    return show(request, "status/delete.html", context, live=False)


def _find_page(request: HttpRequest, pk: int) -> StatusPage:
    return get_object_or_404(StatusPage.objects.visible_to(access_of(request)).select_related("account"), pk=pk)


def _crumbs() -> list[Link]:
    return [Link("Status pages", reverse("status-page-list"))]
