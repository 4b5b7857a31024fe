"""What people do about incidents. None of it touches Azure, so it works in read-only mode too."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from dashboard.access.models import Role
from dashboard.access.roles import Access
from dashboard.actions.submit import Blocked
from dashboard.audit.trail import record
from dashboard.base.words import span
from dashboard.mirror.models import Pool
from dashboard.mirror.redact import clean_text
from dashboard.triage.faults import digest_in
from dashboard.triage.models import Incident, IncidentEntry


@transaction.atomic
def acknowledge(access: Access, incident: Incident) -> None:
    """Acknowledge an open incident. The first to do so keeps the credit."""
    unacknowledged = _require_open(access, incident).filter(acknowledged_at=None)
    if unacknowledged.update(acknowledged_at=timezone.now(), acknowledged_by=access.name):
        _log(access, incident, IncidentEntry.Kind.ACKNOWLEDGED, "Acknowledged it.")


@transaction.atomic
def silence(access: Access, incident: Incident, length: timedelta, reason: str = "") -> None:
    """Silence an open incident for this long. A length of zero ends the silence."""
    _require_open(access, incident).update(silenced_until=timezone.now() + length if length else None)
    if not length:
        # Or the next incident of this kind would inherit it from an earlier one.
        same = Q(rule=incident.rule, subject=incident.subject)
        if incident.leads:
            same |= Q(fold__startswith=digest_in(incident.fold), resolved_at__isnull=False)
        incident.account.incidents.filter(same, silenced_until__gt=timezone.now()).update(silenced_until=None)
    summary = f"Silenced it for {span(length)}." if length else "Ended the silence."
    _log(access, incident, IncidentEntry.Kind.SILENCED, summary, reason)


@transaction.atomic
def add_note(access: Access, incident: Incident, text: str) -> None:
    access.require(Role.OPERATOR, incident)
    _log(access, incident, IncidentEntry.Kind.NOTE, "Added a note.", text=text)


@transaction.atomic
def keep_warm(access: Access, pool: Pool, wanted: bool) -> None:
    access.require(Role.OPERATOR, pool)
    marks = pool.account.kept_warm
    if wanted:
        changed = marks.get_or_create(pool_key=pool.key, defaults={"by": access.name})[1]
    else:
        changed = bool(marks.filter(pool_key=pool.key).delete()[0])
    if changed:
        summary = f"Marked the pool as {'kept warm' if wanted else 'no longer kept warm'}."
        record(access.name, "pool.kept_warm", summary, account=pool.account, team_pk=pool.team_id, subject=pool.subject)


def _require_open(access: Access, incident: Incident) -> QuerySet[Incident]:
    access.require(Role.OPERATOR, incident)
    if incident.resolved_at:
        raise Blocked("This incident has already resolved.")
    return Incident.objects.filter(pk=incident.pk)


def _log(access: Access, incident: Incident, kind: str, summary: str, reason: str = "", *, text: str = "") -> None:
    """Write to the incident's timeline, where `text` replaces the summary, and to the audit trail."""
    incident.entries.create(kind=kind, actor=access.name, text=clean_text(text or f"{summary} {reason}".strip()))
    summary = f"Incident {incident.pk} ({incident.rule}): {summary}"
    where: dict[str, Any] = {"account": incident.account, "team_pk": incident.team_id, "subject": incident.subject}
    record(access.name, f"incident.{kind}", summary, reason=reason, **where)
