"""Brings the stored incidents in line with a pass's findings: opens, updates, folds and resolves them."""

from datetime import timedelta
from functools import partial
from typing import Any

import msgspec
from django.db import transaction
from django.utils import timezone

from dashboard.base.batches import grouped
from dashboard.base.words import span
from dashboard.triage.context import Key, RuleContext
from dashboard.triage.faults import digest_in, silences, waits_for_next_job
from dashboard.triage.folds import WEIGHT, Folding, is_one_fault
from dashboard.triage.handover import hand_over
from dashboard.triage.models import Incident, IncidentEntry
from dashboard.triage.rule import Finding
from dashboard.triage.rules import RULES

_MAX_IMPACT = 10**12
# A symptom is read later than its cause, and takes a while to clear. It pages only if it outlasts the cause by this.
TIME_TO_FOLLOW = timedelta(minutes=3)


def reconcile(context: RuleContext, findings: dict[Key, Finding]) -> None:
    """Save the pass in one transaction, so that a symptom is never seen without its cause."""
    if not (findings or context.incidents):
        return
    folding, incidents = Folding(context, findings), dict(context.incidents)
    with transaction.atomic():
        entries = hand_over(folding.folds.values(), incidents, context.open_keys)
        # Roots first, as the others need their ids.
        for keys in (context.open_keys - folding.roots.keys(), folding.roots.keys()):
            opened: dict[Key, Incident] = {}
            changed: dict[Incident, dict[str, Any]] = {}
            for key in sorted(keys):
                cause = incidents[folding.roots[key]] if key in folding.roots else None
                values = _columns(incidents.get(key), key, findings, folding) | {"caused_by_id": cause and cause.pk}
                if key not in incidents:
                    opened[key] = _new(context, key, findings[key], values)
                    said = {"text": values["summary"], "severity": values["severity"]}
                    entries.append(IncidentEntry(incident=opened[key], kind=IncidentEntry.Kind.OPENED, **said))
                elif changes := {name: new for name, new in values.items() if getattr(incidents[key], name) != new}:
                    changed[incidents[key]] = changes
                    entries += _entries(incidents[key], changes, cause)
            Incident.objects.bulk_create(opened.values(), batch_size=500)
            _update(changed)
            incidents |= opened
        entries += _resolve(context, [incident for key, incident in incidents.items() if key not in context.open_keys])
        IncidentEntry.objects.bulk_create(entries)


def _columns(stored: Incident | None, key: Key, findings: dict[Key, Finding], folding: Folding) -> dict[str, Any]:
    finding, fold, severity = findings.get(key), folding.folds.get(key), folding.severities[key]
    impact = finding.impact if finding else stored.rank % _MAX_IMPACT if stored else 0
    values: dict[str, Any] = {"severity": severity, "fold": fold.key if fold else "", "peers": 0}
    if fold and fold.members[0] == key:
        values |= {"peers": len(fold.members) - 1, "grown_at": fold.grown_at}
        impact = sum(findings[each].impact for each in fold.members if each in findings) if finding else impact
    values["rank"] = WEIGHT[severity] * _MAX_IMPACT + impact
    if stored and key not in folding.roots:
        lost_its_cause = stored.caused_by_id and not stored.fold
        # While it cannot be judged, all that it says dates from when it had the cause.
        if lost_its_cause or (stored.held and finding is None):
            values["held_until"] = timezone.now() + TIME_TO_FOLLOW
    if finding is None:
        return values
    return values | {
        "title": RULES[key[0]].title,
        "summary": finding.summary,
        "advice": finding.advice,
        "affected": finding.affected,
        "diagnosis": finding.diagnosis,
        "facts": [list(fact) for fact in finding.facts],
        "evidence": list(finding.evidence),
        "offers": msgspec.to_builtins(list(finding.remedies)),
    }


def _new(context: RuleContext, key: Key, finding: Finding, values: dict[str, Any]) -> Incident:
    now = timezone.now()
    began_at = min(now, finding.since - context.skew) if finding.since else now
    silenced, fold = context.once(silences), values["fold"]
    continues = digest_in(fold) in silenced and not values["caused_by_id"] and is_one_fault(context, fold, key[1])
    values = {"silenced_until": silenced.get(digest_in(fold) if continues else key)} | values
    return Incident(account=context.account, rule=key[0], subject=key[1], opened_at=now, began_at=began_at, **values)


def _resolve(context: RuleContext, ended: list[Incident]) -> list[IncidentEntry]:
    now, waits = timezone.now(), waits_for_next_job(context, ended)
    _update({each: {"resolved_at": now, "rank": 0, "held_until": waits.get(each)} for each in ended})
    texts = {
        each: f"Its job has ended. It reopens if another has the same fault within {span(until - now, parts=1)}."
        for each, until in waits.items()
    }
    entry = partial(IncidentEntry, kind=IncidentEntry.Kind.RESOLVED)
    return [entry(incident=each, text=texts.get(each, "The fault is gone.")) for each in ended]


def _update(changed: dict[Incident, dict[str, Any]]) -> None:
    """Save the changes. Those that are alike, as for the followers of a new leader, share one statement."""
    for incidents in grouped(changed, lambda incident: repr(changed[incident])).values():
        Incident.objects.filter(pk__in=[each.pk for each in incidents]).update(**changed[incidents[0]])


def _entries(incident: Incident, changes: dict[str, Any], cause: Incident | None) -> list[IncidentEntry]:
    """Build the timeline's entries for these changes."""
    entry = partial(IncidentEntry, incident=incident, kind=IncidentEntry.Kind.CHANGED)
    entries, summary = [], changes.get("summary", incident.summary)
    if severity := changes.get("severity"):
        entries.append(entry(text=f"Went from {incident.severity} to {severity}. {summary}", severity=severity))
    elif "diagnosis" in changes:
        entries.append(entry(text=summary, severity=incident.severity))
    if "caused_by_id" in changes:
        if not incident.fold or "fold" in changes:
            traced = f"Traced to another incident. {cause.summary}" if cause else "No other incident explains it now."
            entries.append(entry(text=traced))
        elif cause is None:
            entries.append(entry(text="It now stands for the incidents with this fault."))
    return entries
