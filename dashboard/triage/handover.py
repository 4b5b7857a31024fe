"""Moves a fault's incident to another of its subjects, with its id, responses, timeline and alerts."""

from collections.abc import Collection, Iterable
from typing import Any

from django.utils import timezone

from dashboard.triage.context import Key
from dashboard.triage.folds import Fold
from dashboard.triage.models import Incident, IncidentEntry

_Kind = IncidentEntry.Kind
_ABOUT_THE_SUBJECT = ("subject", "summary", "advice", "affected", "diagnosis", "facts", "evidence", "offers")


def hand_over(folds: Iterable[Fold], incidents: dict[Key, Incident], open_keys: Collection[Key]) -> list[IncidentEntry]:
    """Make each fold's head its leader's incident, in the database and in `incidents`. Return timeline entries."""
    moves = {fold.head: fold.members[0] for fold in folds if fold.head and fold.head != incidents.get(fold.members[0])}
    entries = []
    # A leader may hold the head of another fold, which must move first. Heads that only swap faults stay as they are.
    while ready := [head for head, key in moves.items() if incidents.get(key) not in moves]:
        for head in ready:
            entries += _move(head, moves.pop(head), incidents, open_keys)
    return entries


def _move(head: Incident, key: Key, incidents: dict[Key, Incident], open_keys: Collection[Key]) -> list[IncidentEntry]:
    """Have two subjects trade rows, so that each still has one of its own, open or resolved as is true of it."""
    former, former_name, member = (head.rule, head.subject), head.subject_name, incidents.get(key)
    reopens, entries = head.resolved_at is not None, []
    changes: dict[str, Any] = {"subject": key[1]} | ({"resolved_at": None, "held_until": None} if reopens else {})
    record = member or Incident(account_id=head.account_id, rule=head.rule, title=head.title)
    if member:
        changes |= _values(member, *_ABOUT_THE_SUBJECT)
        if member.silenced and not head.silenced:
            changes |= _values(member, "silenced_until")
        if member.acknowledged_at and not head.acknowledged_at:
            changes |= _values(member, "acknowledged_at", "acknowledged_by")
    if member or former != key:
        entries = _keep_record(head, record, fault_changed=not reopens and former in open_keys)
    _save(head, changes)
    incidents[key] = head
    if not reopens:
        # Only now, as a subject can have one open incident. The pass goes on to update or resolve it.
        _save(record, {"resolved_at": None})
        incidents[former] = record
    kind, name = head.subject_kind, head.subject_name
    text = f"Reopened: {kind} {name} has the same fault." if reopens else f"Passed from {kind} {former_name} to {name}."
    return [*entries, IncidentEntry(incident=head, kind=_Kind.CHANGED, text=text)]


def _keep_record(head: Incident, record: Incident, *, fault_changed: bool) -> list[IncidentEntry]:
    """Make `record` a member of the fold, about the subject that the head is leaving."""
    entries = [
        IncidentEntry(incident=record, kind=_Kind.OPENED, at=head.opened_at, text=head.summary, severity=head.severity)
    ]
    if record.pk:
        record.entries.exclude(actor="").update(incident=head)
        record.entries.all().delete()
        text = f"This address was that of {record.subject_kind} {record.subject_name}, now in incident {head.pk}."
        entries.append(IncidentEntry(incident=record, kind=_Kind.CHANGED, text=text))
    values = _values(head, *_ABOUT_THE_SUBJECT, "severity", "fold", "began_at", "opened_at")
    values |= {"caused_by_id": head.pk, "resolved_at": head.resolved_at or timezone.now(), "rank": 0, "peers": 0}
    values |= {"grown_at": None, "held_until": None, "acknowledged_at": None, "acknowledged_by": ""}
    _save(record, values | {"silenced_until": None if fault_changed else head.silenced_until})
    return entries


def _values(incident: Incident, *names: str) -> dict[str, Any]:
    return {name: getattr(incident, name) for name in names}


def _save(incident: Incident, values: dict[str, Any]) -> None:
    """Write these columns alone, since someone may be acknowledging it at this moment."""
    for name, value in values.items():
        setattr(incident, name, value)
    incident.save(update_fields=list(values) if incident.pk else None)
