"""Triage's panels on other pages."""

from collections import Counter
from typing import Any

from django import template
from django.db.models import Q
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.base.words import count, listed
from dashboard.mirror.freshness import Freshness
from dashboard.mirror.models import Job, Node, Pool, Resource, Task
from dashboard.triage.evidence import evidence_of
from dashboard.triage.exit_codes import cause_of
from dashboard.triage.models import Failure, Incident, Severity
from dashboard.triage.waiting.answer import ORDINARY, PASSING, why_waiting_for
from dashboard.upkeep.verdict import triage_problems
from dashboard.web.components.incidents import rows_of, stub_of
from dashboard.web.templatetags.teams import whose
from dashboard.web.views.triage.failures import groups_context

register = template.Library()

MAX_ON_OVERVIEW = 12
MAX_INCIDENTS_SHOWN = 5
MAX_GROUPS_SHOWN = 6
# Where a severity's own name will not do in a headline.
_NOUNS = {"critical": ["critical incident"], "silenced": ["silenced", "silenced"]}


@register.simple_tag
def subject_url(account: Account, subject: str, page: str = "detail") -> str:
    """Return the address of a page of the resource with this path, or of the account if that is empty."""
    return str(stub_of(account, subject).get_page_url(page))


@register.inclusion_tag("triage/overview.html", takes_context=True)
def incident_overview(context: template.Context) -> dict[str, Any]:
    """Show the incidents that the overview leads with, or its verdict that there are none."""
    access, accounts, freshness, stopped = (context[name] for name in ("access", "accounts", "freshness", "stopped"))
    roots = Incident.objects.visible_to(access).filter(account__in=accounts, resolved_at=None, is_root=True)
    now = timezone.now()
    loud: list[int] = []
    calm: list[int] = []
    counts: Counter[str] = Counter()
    columns = ("pk", "severity", "silenced_until", "maintenance_until")
    for pk, severity, *quiet_until in roots.order_by("-rank", "pk").values_list(*columns):
        kind = "silenced" if any(until and until > now for until in quiet_until) else severity
        counts[kind] += 1
        (calm if kind in ("silenced", Severity.NOTICE) else loud).append(pk)
    first = Incident.objects.filter(pk__in=loud[:MAX_ON_OVERVIEW] + calm[:MAX_ON_OVERVIEW])
    shown = first.for_teams_of(access).select_related("account")
    rows = rows_of(access, list(shown.order_by("-rank", "pk")))
    return {
        "rows": [row for row in rows if row.incident.pk in loud],
        "calm_rows": [row for row in rows if row.incident.pk in calm],
        "more": max(0, len(loud) - MAX_ON_OVERVIEW),
        "headline": _headline(counts, Severity.CRITICAL, Severity.WARNING),
        "calm_headline": _headline(counts, Severity.NOTICE, "silenced"),
        "silenced": counts["silenced"],
        "why_not_known": "Nothing is being checked just now." if stopped else _why_not_known(accounts, freshness),
        "whose": whose(access),
        "account": context["account"],
        "name_accounts": len(accounts) > 1,
    }


def _headline(counts: Counter[str], *kinds: str) -> str:
    return listed([count(counts[kind], *_NOUNS.get(kind, [kind])) for kind in kinds if counts[kind]])


def _why_not_known(accounts: list[Account], freshness: dict[int, Freshness]) -> str:
    """Say why an empty list would not mean that all is well: the weightiest reason, of any account."""
    unchecked = triage_problems(accounts)
    unread = [(account, freshness[account.pk].reason) for account in accounts if not freshness[account.pk].keeps_up]
    unjudged = [(account, unchecked[account.pk]) for account in accounts if account.pk in unchecked]
    partly_read = [(account, freshness[account.pk].reason) for account in accounts if freshness[account.pk].reason]
    for account, reason in (*unread, *unjudged, *partly_read):
        return f"In {account.name}, {reason[:1].lower()}{reason[1:]}"
    return ""


@register.inclusion_tag("triage/subject.html", takes_context=True)
def incidents_of(context: template.Context, resource: Resource) -> dict[str, Any]:
    """Show a resource's open incidents and those of its nodes; for a job, also why it waits."""
    if resource.gone_at:
        return {}
    answer = why_waiting_for(context["access"], resource) if isinstance(resource, Job) else None
    keys = [check.incident for check in (answer.cause, answer.shortage) if check and check.incident] if answer else []
    wanted = Q(subject__in=[resource.subject, *(subject for _, subject in keys)])
    wanted |= Q(subject__startswith=f"{resource.subject}/")
    incidents = resource.account.incidents.visible_to(context["access"]).filter(wanted, resolved_at=None)
    by_key = {(incident.rule, incident.subject): incident for incident in incidents.order_by("-rank", "pk")[:50]}
    # The answer stands for the incident that says the same, and offers its remedies.
    keys += [("job-waiting", resource.subject)] if answer else []
    behind = next((by_key[key] for key in keys if key in by_key), None)
    own = [each for key, each in by_key.items() if key not in keys and f"{key[1]}/".startswith(f"{resource.subject}/")]
    rows = rows_of(context["access"], [*own[:MAX_INCIDENTS_SHOWN], *filter(None, [behind])])
    shown = {
        "answer": answer,
        "ordinary": answer and answer.reason in (*ORDINARY, *PASSING),
        "behind": rows.pop() if behind else None,
        "rows": rows,
        "more": max(0, len(own) - MAX_INCIDENTS_SHOWN),
        "resource": resource,
        "is_operator": context["is_operator"],
    }
    if isinstance(resource, Pool):
        shown["kept_warm"] = resource.account.kept_warm.filter(pool_key=resource.key).first()
    return shown


@register.inclusion_tag("triage/groups.html", takes_context=True)
def failure_groups(context: template.Context, job: Job) -> dict[str, Any]:
    return groups_context(context["access"], job, MAX_GROUPS_SHOWN) | {"job": job}


@register.inclusion_tag("triage/error_output.html", takes_context=True)
def error_output(context: template.Context, resource: Node | Task) -> dict[str, Any]:
    shown: dict[str, Any] = {"evidence": evidence_of(context["access"], resource) if context["is_operator"] else []}
    if isinstance(resource, Task) and resource.failed:
        failure = Failure.objects.filter(task_pk=resource.pk, task_digest=resource.digest).first()
        groups = resource.job.failure_groups.filter(failure_code=resource.failure_code, exit_code=resource.exit_code)
        if failure:
            same = Q(pattern=failure.pattern) | Q(takes_unread=True)
            shown["group"] = groups.filter(same, count__gt=1).first()
            shown["missed"] = failure.missed if context["is_operator"] and not failure.evidence_pk else ""
        cause = cause_of(resource.failure_code, resource.exit_code)
        # Any other failure is already explained at the top of the page.
        shown["cause"] = cause if cause.words.startswith("exit code") and "," in cause.words else None
    return shown
