"""Compares the incidents with what each channel has been told, and queues the difference.

Nothing is triggered by an incident changing, so there is no moment at which a crash could lose an alert.
"""

import uuid
from functools import partial

from django.db import transaction
from django.db.models import prefetch_related_objects
from django.utils import timezone

from dashboard.alerts.grouping import batches
from dashboard.alerts.maintenance import mark_incidents, open_windows
from dashboard.alerts.messages import build_message, build_test_message, incident_ref
from dashboard.alerts.models import Channel, Delivery, Thread
from dashboard.alerts.notifications import Event, Notification, needs_reminder, pending_notifications
from dashboard.alerts.roots import Rearranged, RootIncidents, load
from dashboard.alerts.routing import Routed, Router
from dashboard.alerts.subjects import Subjects
from dashboard.audit.trail import record
from dashboard.base.batches import grouped
from dashboard.base.isolation import run_each
from dashboard.base.sql import serialized
from dashboard.triage.models import Incident, Severity

_THREAD_COLUMNS = ("group", "severity", "size", "grown_at", "told_at", "message")


def plan_alerts() -> None:
    channels, windows = list(Channel.objects.prefetch_related("accounts")), open_windows()
    narrowed = [each for each in channels if not each.all_teams]
    prefetch_related_objects(narrowed, "teams", "workloads")
    has_maintenance = (
        bool(windows) or Incident.objects.filter(resolved_at=None).exclude(maintenance_until=None).exists()
    )
    if not (channels or has_maintenance):
        return
    threads = grouped(Thread.objects.order_by("incident"), lambda thread: thread.channel_id)
    stored = RootIncidents(load(with_followers=has_maintenance or bool(narrowed)))
    router = Router(stored, Subjects(stored.by_id.values()))
    # By group, the event of its last message that is still to be delivered.
    unsent = dict(Delivery.objects.exclude(due_at=None).order_by("pk").values_list("thread", "event"))

    def plan_for(channel: Channel) -> None:
        own, roots = threads[channel.pk], stored
        if not channel.all_teams:
            roots = Routed(router, channel, own)
        elif has_maintenance:
            roots = Rearranged(stored.by_id.values(), stored.by_id, {thread.incident_id for thread in own})
        pending = list(pending_notifications(channel, own, roots))
        _note_subjects(own, roots)
        _withdraw_reminders(own, roots, unsent)
        queue = partial(_queue, channel, roots, own, pending)
        run_each(queue, batches(channel, pending, own, set(unsent)))

    try:
        if has_maintenance:
            mark_incidents([each for each in stored.by_id.values() if not each.resolved_at], windows, router.subjects)
    finally:
        # An alert that should have waited is better than none at all.
        run_each(plan_for, channels)


def _note_subjects(threads: list[Thread], roots: RootIncidents) -> None:
    for thread in threads:
        if (subjects := roots.subjects_of(thread)) != thread.subjects:
            Thread.objects.filter(pk=thread.pk).update(subjects=subjects)


def _withdraw_reminders(threads: list[Thread], roots: RootIncidents, unsent: dict[uuid.UUID, str]) -> None:
    """Delete the reminders that wait behind a failing channel and have lost their point."""
    wanted = {thread.group for thread in threads if needs_reminder(roots.by_id.get(thread.incident_id or 0))}
    if groups := {thread.group for thread in threads if unsent.get(thread.group) == Event.REMINDER} - wanted:
        Delivery.objects.exclude(due_at=None).filter(thread__in=groups, event=Event.REMINDER).delete()


@transaction.atomic
def _queue(
    channel: Channel,
    roots: RootIncidents,
    threads: list[Thread],
    pending: list[Notification],
    batch: list[Notification],
) -> None:
    """Queue one message, and note in its threads that they have been told."""
    event, now, groups = batch[0].event, timezone.now(), {each.thread.group for each in batch}
    group = groups.pop() if len(groups) == 1 else uuid.uuid4()
    ended = {each.thread.pk for each in pending if each.event == Event.RESOLVED}
    still_open = sum(thread.pk not in ended and thread.message["rule"] == batch[0].rule for thread in threads)
    roots.conceal([each.incident for each in batch if each.incident])
    for each in batch:
        thread, incident = each.thread, each.incident
        thread.group, thread.told_at = group, now
        if incident and event != Event.RESOLVED:
            if not thread.message:
                thread.message, thread.summary = incident_ref(incident), incident.summary
                thread.subjects = roots.subjects_of(thread)
            thread.severity = thread.severity if thread.severity == Severity.CRITICAL else incident.severity
            thread.size, thread.grown_at = max(thread.size, incident.peers + 1), incident.grown_at
    own = [each.thread for each in batch]
    members = [*own, *(thread for thread in threads if thread.group == group)]
    message = build_message(channel, roots, batch, members, still_open)
    Delivery.objects.create(channel=channel, thread=group, event=event, message=message)
    if event == Event.RESOLVED:
        Thread.objects.filter(pk__in=[thread.pk for thread in own]).delete()
    else:
        Thread.objects.bulk_create(own, update_conflicts=True, update_fields=_THREAD_COLUMNS, unique_fields=["id"])


@serialized("channels")
def queue_test(channel: Channel, *, actor: str) -> Delivery:
    """Queue a test message, unless one is waiting. A worker sends it, so it proves the path that real alerts take."""
    if queued := channel.deliveries.filter(event=Event.TEST).exclude(due_at=None).first():
        return queued
    record(actor, "channel.tested", f"Sent a test to the alert channel {channel.name}.")
    return channel.deliveries.create(event=Event.TEST, message=build_test_message(channel, actor))
