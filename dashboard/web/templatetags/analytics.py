"""Shows a job's finish estimate."""

from urllib.parse import quote, urlencode

from django import template
from django.urls import reverse

from dashboard.analytics.estimate import Estimate
from dashboard.mirror.models import Job
from dashboard.triage.outlook import finish_of
from dashboard.web.components import clock

register = template.Library()

for _function in (clock.day_and_time, clock.between, clock.from_now):
    register.filter(_function)


@register.simple_tag(takes_context=True)
def finish_estimate(context: template.Context, job: Job) -> Estimate | None:
    return finish_of(job, stopped=context["fresh_state"] in ("stale", "failing"))


@register.simple_tag
def new_status_page_url(job: Job) -> str:
    initial = {"account": job.account.name, "jobs": job.name, "title": job.display_name or job.name}
    return f"{reverse('status-page-add')}?{urlencode(initial, quote_via=quote)}"
