"""What a channel has yet to hear, found by comparing the incidents with its threads."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from django.utils import timezone

from dashboard.alerts.models import Channel, Delivery, Thread
from dashboard.alerts.roots import RootIncidents
from dashboard.triage.models import Incident, Severity

Event = Delivery.Event
# A fold that has doubled is announced again once it has stopped growing for this long.
SETTLE_TIME = timedelta(seconds=30)
# Otherwise its growth waits for as long again as it has been known, and at least this.
MIN_GROWTH_INTERVAL = timedelta(minutes=5)


class Notification(NamedTuple):
    event: str
    thread: Thread
    # None if it was deleted with its account.
    incident: Incident | None
    # An escalation that is one of numbers, not of severity.
    has_spread: bool = False

    @property
    def rule(self) -> str:
        return str(self.incident.rule if self.incident else self.thread.message["rule"])

    @property
    def severity(self) -> str:
        return self.incident.severity if self.incident and self.event != Event.RESOLVED else self.thread.severity


def pending_notifications(channel: Channel, threads: list[Thread], roots: RootIncidents) -> Iterator[Notification]:
    """Yield what is worth saying now. A channel hears the end of whatever it heard the start of."""
    told = {thread.incident_id for thread in threads}
    for thread in threads:
        _follow_fold(thread, roots, told)
    # Incidents that were announced apart and folded later have not spread.
    announced = Counter(each.fold for pk in told if (each := roots.by_id.get(pk or 0)) and not each.resolved_at)
    for thread in threads:
        incident = roots.by_id.get(thread.incident_id or 0)
        if incident is None or incident.resolved_at:
            if not (thread.fold or (incident and incident.held)):
                yield Notification(Event.RESOLVED, thread, incident)
        elif _pages(incident) and _routed(channel, incident):
            all_known = incident.peers and announced[incident.fold] > incident.peers
            if (worse := _is_worse(incident, thread)) or (not all_known and _has_spread(incident, thread, roots)):
                yield Notification(Event.ESCALATED, thread, incident, has_spread=not worse)
            elif needs_reminder(incident) and _is_overdue(channel, thread):
                yield Notification(Event.REMINDER, thread, incident)
    for incident in roots.by_id.values():
        if incident.pk not in told and _pages(incident) and _routed(channel, incident):
            thread = Thread(channel=channel, incident_id=incident.pk, fold=incident.fold)
            yield Notification(Event.OPENED, thread, incident)


def worst(batch: list[Notification]) -> str:
    return (Severity.CRITICAL if any(each.severity == Severity.CRITICAL for each in batch) else Severity.WARNING).value


def needs_reminder(incident: Incident | None) -> bool:
    return incident is not None and _pages(incident) and not incident.acknowledged_at


def _follow_fold(thread: Thread, roots: RootIncidents, told: set[int | None]) -> None:
    """Pass the thread to its fold's new leader. It keeps its `fold` for as long as that is open."""
    own, leader = roots.by_id.get(thread.incident_id or 0), roots.leaders.get(thread.fold)
    before = thread.incident_id, thread.fold, thread.grown_at
    # A leader that is worse than the channel knows is announced in its own right, which pages again.
    if leader and leader.pk not in told and not _is_worse(leader, thread):
        told.discard(thread.incident_id)
        told.add(leader.pk)
        thread.incident_id = leader.pk
    elif own and not own.resolved_at:
        thread.fold = own.fold
        # A fold of one has no member that the channel has not heard of.
        thread.grown_at = thread.grown_at if own.peers else own.grown_at
    elif leader is None:
        # Its incident may have joined a fold and ended since the last look.
        thread.fold = own.fold if own and own.fold in roots.leaders and own.caused_by_id else ""
    if (thread.incident_id, thread.fold, thread.grown_at) != before:
        changes = {"incident": thread.incident_id, "fold": thread.fold, "grown_at": thread.grown_at}
        Thread.objects.filter(pk=thread.pk).update(**changes)


def _is_overdue(channel: Channel, thread: Thread) -> bool:
    # A time far in the future is from before the clock was stepped back.
    return timedelta() < timedelta(minutes=channel.remind_minutes) <= abs(timezone.now() - thread.told_at)


def _is_worse(incident: Incident, thread: Thread) -> bool:
    return incident.severity == Severity.CRITICAL != thread.severity


def _has_spread(leader: Incident, thread: Thread, roots: RootIncidents) -> bool:
    """Tell whether the fold is larger than the channel has heard, and it is time to say so."""
    if leader.peers < thread.size:
        return False
    if (emerged_at := roots.emerged_at.get(leader.pk)) and emerged_at > thread.told_at:
        return True
    if not leader.grown_at or leader.grown_at == thread.grown_at:
        return False
    now, doubled = timezone.now(), leader.peers + 1 >= 2 * thread.size
    if doubled and now - leader.grown_at >= SETTLE_TIME:
        return True
    waited = now - thread.told_at >= max(MIN_GROWTH_INTERVAL, thread.told_at - thread.opened_at)
    return waited and (doubled or not leader.acknowledged_at)


def _pages(incident: Incident) -> bool:
    is_quiet = incident.silenced or incident.in_maintenance or incident.held or incident.severity == Severity.NOTICE
    return not (incident.resolved_at or incident.caused_by_id or is_quiet)


def _routed(channel: Channel, incident: Incident) -> bool:
    # A team's budget is for all accounts, whichever one has the incident.
    is_of_its_team = incident.subject_kind == "team" and not (channel.all_teams or channel.paused)
    return (is_of_its_team or channel.hears(incident.account)) and incident.severity in (
        Severity.CRITICAL,
        channel.least_severity,
    )
