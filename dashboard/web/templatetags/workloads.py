"""Workloads on other pages: today's runs on the overview, and the runs that a job is in."""

from datetime import timedelta
from typing import Any

from django import template
from django.db.models import Q
from django.utils import timezone

from dashboard.mirror.models import Job
from dashboard.upkeep.verdict import untrusted
from dashboard.web.components.runs import run_name, standing_of, workload_columns
from dashboard.web.components.tables import table
from dashboard.workloads.models import UNDECIDED_STATES, Run, Workload

register = template.Library()
register.filter(run_name)

MAX_ON_OVERVIEW, MAX_RUNS_OF_A_JOB = 8, 3
_ORDER = ("bad", "wait", "busy", "ok", "quiet")


@register.inclusion_tag("workloads/today.html", takes_context=True)
def todays_runs(context: template.Context) -> dict[str, Any]:
    """Show the workloads that have a run today, or are still in trouble. Problems come first."""
    accounts, midnight = context["accounts"], timezone.localtime().replace(hour=0, minute=0, second=0, microsecond=0)
    workloads = Workload.objects.visible_to(context["access"]).filter(account__in=accounts)
    today = Q(at__gte=midnight) | Q(ended_at__gte=midnight) | Q(state__in=UNDECIDED_STATES)
    runs = Run.objects.filter(today | Q(troubled=True, workload__next_due_at__isnull=False), current=True)
    later = Q(next_due_at__lt=midnight + timedelta(days=1))
    found = list(workloads.filter(Q(pk__in=runs.values("workload")) | later).for_list())
    if not found:
        return {}
    doubted = untrusted(accounts, context["freshness"])

    def urgency(workload: Workload) -> tuple[bool, bool, int, str]:
        tone = standing_of(workload, doubted).tone
        # Those that someone has set up come before those that Batchdeck made for Batch's schedules.
        return tone != "bad", not workload.saved_by, _ORDER.index(tone), workload.key

    columns = workload_columns(doubted, name_accounts=len(accounts) > 1, of_runs=True)
    shown = sorted(found, key=urgency)[:MAX_ON_OVERVIEW]
    return {"table": table(columns, shown), "more": len(found) - len(shown), "account": context["account"]}


@register.inclusion_tag("workloads/of_job.html", takes_context=True)
def runs_of_job(context: template.Context, job: Job) -> dict[str, Any]:
    runs = Run.objects.visible_to(context["access"]).filter(steps__job=job).select_related("workload").order_by("-at")
    latest = {run.workload_id: run for run in reversed(runs[:MAX_RUNS_OF_A_JOB])}
    return {"runs": list(latest.values()), "job": job, "is_operator": context["is_operator"]}
