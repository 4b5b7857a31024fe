"""The dialog that previews a bulk action and starts it."""

from contextlib import suppress
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRedirect
from rest_framework.serializers import ValidationError

from dashboard.access.models import Role
from dashboard.access.roles import access_of
from dashboard.accounts.models import Account
from dashboard.actions.action import Action
from dashboard.actions.parameters import Values
from dashboard.actions.submit import Blocked, forbidden, validate_parameters
from dashboard.base.filters import COMMON_PARAMETERS
from dashboard.base.paging import BadQuery
from dashboard.bulk import run
from dashboard.bulk.effects import effects_of
from dashboard.bulk.select import Preview, Selection, bulk_action, describe_filters, matching, preview
from dashboard.web.components.frame import HtmxRequest, show
from dashboard.web.forms.action_fields import form_fields, shown_values, typed_values

MAX_EFFECTS = 12


@require_http_methods(["GET", "POST"])
def from_list(request: HtmxRequest, account: str, action_name: str) -> HttpResponse:
    """Open the dialog from a list. The query holds its filters, `within`, and the `ticked` rows or `all=true`."""
    access = access_of(request)
    owner, action = access.account(account, Role.OPERATOR), bulk_action(action_name)
    filters = {name: value for name, value in request.GET.dict().items() if name not in COMMON_PARAMETERS}
    within, ticked, everything = (filters.pop(name, "") for name in ("within", "ticked", "all"))
    try:
        targets = matching(access, owner, action, within, {"deleted": "include"} if ticked else filters)
    except BadQuery as error:
        return _answer(request, owner, {"action": action, "refusal": str(error)}, 400)
    if ticked:
        pks = [int(pk) for pk in ticked.split(",") if pk.isdecimal() and len(pk) < 18]
        targets, filters = targets.filter(pk__in=pks), {"ticked": "by hand"}
    elif everything != "true":
        context = {"action": action, "nothing_ticked": True, "matches": targets.count()}
        return _answer(request, owner, context, 200 if request.method == "GET" else 400)
    elif access.team_filter:
        filters["team"] = access.team_filter.name
    return bulk_dialog(request, action, owner, targets, description=describe_filters(within, filters))


def bulk_dialog(
    request: HtmxRequest,
    action: Action[Any],
    account: Account,
    targets: QuerySet[Any],
    *,
    description: str,
    initial: Values | None = None,
) -> HttpResponse:
    """Preview and freeze the targets on a GET, and start on the frozen ones on a POST."""
    access = access_of(request)
    if refusal := forbidden(access, action, account):
        raise PermissionDenied(refusal)
    values, errors, selection = typed_values(action, request.POST or initial or {}), {}, None
    options_changed = request.htmx.target == "effect"
    if request.method == "POST":
        try:
            selection = Selection.from_signed(account, request.POST.get("selection", ""))
            if not options_changed:
                reason, typed = request.POST.get("reason", ""), request.POST.get("confirm", "")
                page = run.start(access, account, selection, values, reason=reason, typed=typed).get_absolute_url()
                return HttpResponseClientRedirect(page) if request.htmx else redirect(page)
        except ValidationError as error:
            errors = dict(error.detail)  # type: ignore[arg-type]
        except Blocked as error:
            refusal = str(error)
    if options_changed:
        return render(request, "bulk/effects.html", _effects(selection, values) if selection else {"expired": refusal})
    try:
        found = Preview.of(selection) if selection else preview(action, targets, description)
    except BadQuery as error:
        return _answer(request, account, {"action": action, "refusal": str(error)}, 400)
    total, fields = found.count, form_fields(action, values, errors)
    context = _effects(found.selection, shown_values(action, fields)) | {
        "action": action,
        "preview": found,
        "signed": found.selection.signed(account),
        "more": total - len(found.sample),
        "seconds": 60 * (max(0, total - 1) // run.per_minute()),
        "fields": fields,
        "errors": errors,
        "refusal": refusal,
    }
    return _answer(request, account, context, 409 if refusal else 400 if errors else 200)


def _effects(selection: Selection, values: Values) -> dict[str, Any]:
    """Build the context of `bulk/effects.html`."""
    effects = []
    with suppress(ValidationError):
        effects = effects_of(selection, validate_parameters(selection.action, values))
    return {
        "effects": effects[:MAX_EFFECTS],
        "more_effects": len(effects[MAX_EFFECTS:]),
        "total": len(selection.pks),
        "noun": selection.action.target.noun,
    }


def _answer(request: HtmxRequest, account: Account, context: dict[str, Any], status: int) -> HttpResponse:
    context |= {"noun": context["action"].target.noun, "account": account, "title": "Bulk action"}
    if request.htmx:
        return render(request, "bulk/form.html", context, status=status)
    return show(request, "bulk/form_page.html", context, account=account, live=False, status=status)
