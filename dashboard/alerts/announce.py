"""Tells channels that a run has finished, for the workloads that ask for that."""

from django.db import transaction

from dashboard.alerts.messages import build_finish_message
from dashboard.alerts.models import Channel, Delivery
from dashboard.alerts.services import PAGERDUTY
from dashboard.triage.models import Severity
from dashboard.workloads.models import Run


def announce_finishes() -> None:
    for run in Run.objects.filter(announced=False).select_related("workload__account"):
        # Good news wakes nobody, and a failure that is an incident has its own alert.
        channels = Channel.objects.with_routing().filter(least_severity=Severity.WARNING).exclude(kind=PAGERDUTY)
        with transaction.atomic():
            is_ours = Run.objects.filter(pk=run.pk, announced=False).update(announced=True if run.ended_at else None)
            for channel in channels if is_ours and run.ended_at and not run.troubled else ():
                if channel.hears(run.account) and channel.is_for(run.workload):
                    channel.deliveries.create(event=Delivery.Event.FINISHED, message=build_finish_message(channel, run))
