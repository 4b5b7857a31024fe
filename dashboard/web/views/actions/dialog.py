"""An action's form: in a dialog over the page it was opened from, or as a page of its own."""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from rest_framework.serializers import ValidationError

from dashboard.access.limits import MAX_BODY_BYTES
from dashboard.access.roles import access_of
from dashboard.accounts.connect import CALL_FAILURES
from dashboard.accounts.models import Account
from dashboard.actions.action import Action
from dashboard.actions.documents import MAX_TASKS, MAX_UPLOAD_MB
from dashboard.actions.exports import Remarks
from dashboard.actions.models import Operation
from dashboard.actions.parameters import error_messages
from dashboard.actions.submit import Blocked, blocked, forbidden, require_allowed, submit, validate_parameters
from dashboard.actions.targets import AnyTarget, account_of
from dashboard.web.components.frame import HtmxRequest, show
from dashboard.web.components.links import action_url
from dashboard.web.forms.action_fields import errors_by_input, form_fields, shown_values, typed_values, with_suggestions
from dashboard.web.forms.definition import DefinitionInput, initial_input, parameters_in, posted_input
from dashboard.web.views.actions.operations import progress
from dashboard.web.views.actions.retry import load_form, save_form
from dashboard.web.views.resources.common import resource_at, resource_context, show_resource


@never_cache
@require_http_methods(["GET", "POST"])
def dialog(request: HtmxRequest, action: Action[Any], **ids: str) -> HttpResponse:
    access = access_of(request)
    target = access.account(ids["account"]) if action.target is Account else resource_at(request, action.target, ids)
    if request.method == "POST" and request.htmx.target != "effect":
        require_allowed(access, action, target)
        return _submit(request, action, target)
    if refusal := forbidden(access, action, target):
        raise PermissionDenied(refusal)
    return _open(request, action, target) if request.method == "GET" else _preview(request, action, target)


def _open(request: HtmxRequest, action: Action[Any], target: AnyTarget) -> HttpResponse:
    refusal, retry = blocked(action, target), request.GET.get("retry")
    try:
        if retry and (again := load_form(access_of(request), action, target, retry)):
            return _form(request, action, target, again[0], refusal=refusal, **again[1])
        form_data = DefinitionInput() if refusal else initial_input(action, target)
        form_data.typed |= action.initial(target) | typed_values(action, request.GET)
    except CALL_FAILURES as error:
        refusal = f"The {target.noun} cannot be read from Azure. {error}"
        return _form(request, action, target, None, refusal=refusal, status=424)
    notes = ["What was typed for the earlier try is not kept."] if retry else []
    shown = None if refusal and action.opens_with else form_data
    return _form(request, action, target, shown, refusal=refusal, notes=notes)


def _preview(request: HtmxRequest, action: Action[Any], target: AnyTarget) -> HttpResponse:
    """Render what the form would do. It is posted, because what was typed may be secret."""
    try:
        context = {"effects": _effects(request, action, target, posted_input(action, request))}
    except ValidationError as error:
        context = {"unready": error_messages(error.detail)[:3] if action.inputs is not None else []}
    return render(request, "actions/effect.html", context)


def _submit(request: HtmxRequest, action: Action[Any], target: AnyTarget) -> HttpResponse:
    form_data = posted_input(action, request)
    try:
        if action.typed_confirmation and request.POST.get("confirmation", "").strip().lower() != target.name.lower():
            raise ValidationError({"confirmation": [f"Type {target.name} to confirm."]})
        operation = submit(
            access_of(request),
            action,
            target,
            parameters_in(action, form_data, request),
            reason=request.POST.get("reason", ""),
            idempotency_key=request.POST.get("key", ""),
            if_match=form_data.etag,
        )
    except ValidationError as error:
        return _form(request, action, target, form_data, errors=error.detail, status=400)
    except Blocked as error:
        return _form(request, action, target, form_data, refusal=str(error), status=409)
    save_form(operation, action, form_data)
    return progress(request, operation.pk) if request.htmx else redirect(operation)


def _form(
    request: HtmxRequest,
    action: Action[Any],
    target: AnyTarget,
    form_data: DefinitionInput | None,
    *,
    errors: Any = None,
    refusal: str | None = None,
    earlier: Operation | None = None,
    notes: Sequence[str] = (),
    status: int = 200,
) -> HttpResponse:
    """Render the form or, without `form_data`, only the refusal. `earlier` is the try that this corrects."""
    account, errors = account_of(target), errors or {}
    by_input = errors_by_input(action, errors)
    context: dict[str, Any] = {
        "action": action,
        "target": target,
        "owner": account,
        "url": action_url(action, target),
        "form_data": form_data,
        "errors": by_input,
        "other_errors": by_input.get("", []),
        "refusal": access_of(request).mask(account.pk, refusal),
        "limits": {"tasks": MAX_TASKS, "megabytes": MAX_UPLOAD_MB},
        "reason": request.POST.get("reason") or (earlier.reason if earlier else request.GET.get("reason", "")),
        "earlier_try": earlier,
        "notes": notes,
        # Both clicks of a double click carry this, so they make one operation.
        "key": uuid.uuid4(),
    }
    if form_data:
        if len(form_data.text) > MAX_BODY_BYTES:
            # Too much to send back.
            form_data.text = ""
        fields = form_fields(action, form_data.typed, errors)
        context["fields"] = [
            with_suggestions(field, access_of(request), account, has_image=bool(form_data.original)) for field in fields
        ]
        if action.inputs is None:
            form_data = DefinitionInput(shown_values(action, fields))
        with suppress(ValidationError):
            context["effects"] = [] if request.FILES else _effects(request, action, target, form_data)
    if request.htmx:
        return render(request, "actions/form.html", context, status=status)
    if isinstance(target, Account):
        context |= resource_context(target) | {"base": "accounts/base.html"}
        return show(request, "actions/page.html", context, account=target, live=False, status=status)
    context["base"] = "resources/base.html"
    return show_resource(request, "actions/page.html", target, context, live=False, status=status)


def _effects(request: HtmxRequest, action: Action[Any], target: AnyTarget, form_data: DefinitionInput) -> list[str]:
    parameters, remarks = parameters_in(action, form_data, request), Remarks()
    values = validate_parameters(action, parameters, account_of(target), remarks)
    return [*access_of(request).mask(account_of(target).pk, action.effect(target, values)), *remarks.sentences]
