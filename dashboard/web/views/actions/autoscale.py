"""Tries out a formula for the autoscale editor."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST
from rest_framework.serializers import ValidationError

from dashboard.access.models import Role
from dashboard.accounts.connect import CALL_FAILURES
from dashboard.actions.evaluate import evaluate
from dashboard.actions.parameters import flatten_errors
from dashboard.actions.serializers.pools import FORMULA
from dashboard.actions.submit import Blocked
from dashboard.mirror.models import Pool
from dashboard.web.views.resources.common import resource_at


@require_POST
def evaluation(request: HttpRequest, **ids: str) -> HttpResponse:
    pool = resource_at(request, Pool, ids, Role.OPERATOR)
    formula = request.POST.get(FORMULA, "").replace("\r\n", "\n")
    context: dict[str, Any] = {}
    try:
        context["evaluation"] = found = evaluate(pool, {FORMULA: formula})
        if found.error and found.error.line and found.error.column:
            line = "".join(formula.split("\n")[found.error.line - 1 : found.error.line])
            at = found.error.column - 1
            context["marked"] = (line[:at], line[at : at + 1] or " ", line[at + 1 :])
    except ValidationError as error:
        context["refusal"] = " ".join(message for _, message in flatten_errors(error.detail))
    except (Blocked, *CALL_FAILURES) as error:
        context["refusal"] = str(error)
    return render(request, "actions/evaluation.html", context)
