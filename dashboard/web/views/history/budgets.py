"""The budgets page: each budget with this month's cost and forecast, and the dialogs that change them."""

from functools import partial

from django import forms
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils import timezone
from django.utils.safestring import SafeString

from dashboard.access.roles import access_of, admin_access
from dashboard.history.budgets import manage
from dashboard.history.budgets.serializers import BudgetSerializer
from dashboard.history.budgets.standing import Standing, State, standings
from dashboard.history.figures import money
from dashboard.history.models import Budget
from dashboard.history.prices.table import table_currency
from dashboard.mirror.states import Status
from dashboard.web.components.dialogs import form_dialog, posted, row_buttons
from dashboard.web.components.export import csv_response
from dashboard.web.components.frame import HtmxRequest, Shows, show
from dashboard.web.components.links import here_with
from dashboard.web.components.markup import badge, html, with_note
from dashboard.web.components.tables import Column, table
from dashboard.web.forms.budgets import AmountForm, BudgetForm
from dashboard.web.views.history.usage import usage_frame

_STATUSES = {
    State.SPENT: Status("Over budget", "bad"),
    State.FORECAST_OVER: Status("Forecast to pass it", "wait"),
    State.WITHIN: Status("Within budget", "ok"),
    State.UNKNOWN: Status("Not known", "quiet"),
}
_WARNS = "An incident is raised when the month's cost, or its forecast, passes it. Nothing is stopped."


def budget_list(request: HttpRequest) -> HttpResponseBase:
    access, currency = access_of(request), table_currency()
    rows = standings(Budget.objects.visible_to(access).by_holder())
    if request.GET.get("format") == "csv":
        return csv_response("budgets", BudgetSerializer.stream(rows))
    columns: list[Column[Standing]] = [
        Column("For", lambda row: with_note(html("<b>{}</b>", row.budget.holder.name), row.budget.kind), css="lead"),
        Column("State", lambda row: with_note(badge(_STATUSES[row.state]), " ".join(row.doubts)), css="reason"),
        Column(f"So far, {currency}", lambda row: _amount(row, row.spent), css="num"),
        Column(f"Forecast, {currency}", lambda row: _amount(row, row.forecast), css="num"),
        Column(f"Budget, {currency}", lambda row: html("<b>{}</b>", money(row.budget.amount)), css="num"),
    ]
    if access.manages_dashboard:
        buttons = {"budget-edit": "Edit", "budget-delete": "Delete"}
        columns.append(Column("Change", lambda row: row_buttons(buttons, budget=row.pk), css="changes"))
    context = {
        "table": rows and table(columns, rows),
        "month": f"{timezone.now():%B %Y}",
        "csv": here_with(request, format="csv"),
    }
    return show(request, "history/budgets.html", usage_frame(request) | context, shows=Shows.MIRROR, live=False)


def _amount(row: Standing, amount: float | None) -> SafeString:
    lacks = bool(row.doubts)
    if amount is None or (lacks and not amount):
        return html('<span class="faint">Unknown</span>')
    return html("<small>at least</small> {}" if lacks else "{}", money(amount))


def add(request: HtmxRequest) -> HttpResponse:
    access = admin_access(request)
    return _dialog(request)(
        BudgetForm(posted(request), access),
        lambda given: manage.save_budget({"amount": given["amount"], **given["holder"]}, actor=access.name),
        heading="Set a monthly budget",
        text=_WARNS,
        button="Save",
        done="The budget has been saved.",
    )


def edit(request: HtmxRequest, budget: int) -> HttpResponse:
    access = admin_access(request)
    found = manage.find_budget(access, budget)
    return _dialog(request)(
        AmountForm(posted(request), initial={"amount": f"{found.amount:.2f}".removesuffix(".00")}),
        lambda given: manage.save_budget({found.kind: found.holder.name, **given}, actor=access.name),
        heading=f"Change the budget of {found}",
        text=_WARNS,
        button="Save",
        done="The budget has been saved.",
    )


def delete(request: HtmxRequest, budget: int) -> HttpResponse:
    access = admin_access(request)
    found = manage.find_budget(access, budget)
    return _dialog(request)(
        forms.Form(posted(request)),
        lambda _: manage.delete_budget(found, actor=access.name),
        heading=f"Delete the budget of {found}",
        text="Nothing will warn of its cost any more. Its usage and chargeback stay.",
        button="Delete",
        danger=True,
        done="The budget has been deleted.",
    )


def _dialog(request: HtmxRequest) -> partial[HttpResponse]:
    return partial(form_dialog, request, back="budget-list", **usage_frame(request))
