"""What is marked on a timeline: changes that sync noticed, operations and incidents."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Count, Exists, F, Min, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import TruncHour

from dashboard.access.masking import masked
from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.actions.catalog import ACTIONS
from dashboard.actions.models import WENT_WRONG, Operation
from dashboard.actions.targets import account_of
from dashboard.base.words import count, listed, span
from dashboard.history.definition_changes import DefinitionChange, FieldChange, definition_changes
from dashboard.history.series import History, Owner, born_at
from dashboard.mirror.lookup import name_and_parent
from dashboard.mirror.models import BROKEN_NODE_STATES, NOTABLE_POOL_EVENT, Event, Job, Pool
from dashboard.mirror.problems import problem
from dashboard.mirror.states import JOB_STATES, NODE_STATES, named

# Each source has its own limit, so that an autoscale formula's resizes cannot crowd out the errors.
MAX_OF_A_KIND = 100
# Nodes have far more events than anything else, and theirs must all be read to find the bad ones.
NODE_EVENTS_WITHIN = timedelta(days=8)
# A fault that was noticed, or an operation that ended, this late gets a line for its beginning too.
MIN_DELAY_SHOWN = timedelta(minutes=5)
_SEVERITY_TONES = {"critical": "bad", "warning": "wait"}


class TimelineEvent(NamedTuple):
    at: datetime
    # change, definition, operation or incident.
    kind: str
    # `quiet` is routine.
    tone: str
    subject: str
    text: str
    url: str = ""
    definition: DefinitionChange | None = None


def timeline_events(access: Access, owner: Owner, history: History, incidents: Any) -> list[TimelineEvent]:
    """List what happened, newest first. Triage sits above history, so the caller hands over the visible incidents."""
    start, end = history.start, history.end
    about = Q(account=account_of(owner))
    if not isinstance(owner, Account):
        about &= Q(subject=owner.subject) | Q(subject__startswith=f"{owner.subject}/")
    # Operations and incidents name a path, which another resource may have had before or since.
    first = max(start, born_at(owner) or start)
    last = min(end, getattr(owner, "gone_at", None) or end)
    found = [
        *_changes(access, owner, Event.objects.filter(at__range=(start, end)).order_by("-at")),
        *_operations(Operation.objects.visible_to(access).filter(about, created_at__range=(first, last)), end),
        *_incidents(incidents.filter(about).with_one_owner(access), first, last),
    ]
    if isinstance(owner, Pool):
        found = [*_definition_changes(access, owner, start, end), *found]
        found += _node_troubles(owner.events.filter(at__range=(max(start, end - NODE_EVENTS_WITHIN), end)))
    return sorted(_masked(access, account_of(owner), found), key=lambda each: each.at, reverse=True)


def _masked(access: Access, account: Account, events: list[TimelineEvent]) -> Iterator[TimelineEvent]:
    """Hide the ids of other teams' resources, under a team filter too: the note is made to be passed on."""
    texts: list[Any] = [(each.text, each.definition and each.definition.fields) for each in events]
    texts = access.mask(account.pk, texts)
    if access.team_filter:
        team = access.filtered_by(None)
        team.partly_seen = {account.pk: (access.team_filter.pk,)}
        texts = masked(team, account, texts)
    for event, (text, fields) in zip(events, texts, strict=True):
        change = event.definition and event.definition._replace(fields=[FieldChange(*each) for each in fields])
        yield event._replace(text=text, definition=change)


def _definition_changes(access: Access, pool: Pool, start: datetime, end: datetime) -> Iterator[TimelineEvent]:
    for change in definition_changes(access, pool, start, end, MAX_OF_A_KIND):
        url = change.operations[0].get_absolute_url() if change.operations else ""
        yield TimelineEvent(change.at, "definition", "busy", pool.subject, change.sentence, url, change)


def _changes(access: Access, owner: Owner, events: QuerySet[Event]) -> Iterator[TimelineEvent]:
    if isinstance(owner, Account):
        visible = Exists(Pool.objects.visible_to(access).filter(pk=OuterRef("resource_pk")))
        parts = [events.filter(NOTABLE_POOL_EVENT, visible, account=owner)]
    elif isinstance(owner, Job):
        parts = [events.filter(noun="job", resource_pk=owner.pk)]
    else:
        own = events.filter(noun="pool", resource_pk=owner.pk)
        parts = [own.filter(NOTABLE_POOL_EVENT), own.filter(change="target")]
    for part in parts:
        for event in part[:MAX_OF_A_KIND]:
            tone, text = _describe(event)
            if isinstance(owner, Account):
                text = f"{name_and_parent(event.subject)[0]}: {text}"
            yield TimelineEvent(event.at, "change", tone, event.subject, text)


def _describe(event: Event) -> tuple[str, str]:
    before, after = event.before, event.after
    match event.change:
        case Event.CREATED | Event.GONE:
            return "busy", f"The {event.noun} was {'deleted' if event.change == Event.GONE else 'created'}."
        case "target":
            moves = [
                f"{before[kind]:,} to {after[kind]:,} {label}"
                for kind, label in (("dedicated", "dedicated"), ("spot", "Spot"))
                if before[kind] != after[kind]
            ]
            return "quiet", f"The target went from {listed(moves)} nodes."
        case "resize_errors" if after:
            reasons = " ".join(f"{each.meaning} ({each.code})" for each in map(problem, after))
            return "bad", f"A resize failed. {reasons}"
        case "resize_errors":
            return "ok", "The resize error cleared."
        case "formula" if before and after:
            return "busy", "The autoscale formula was changed."
        case "formula":
            return "busy", f"Autoscale was turned {'on' if after else 'off'}."
        case "formula_error" if after:
            return "bad", f"The autoscale formula began to fail ({after})."
        case "formula_error":
            return "ok", "The autoscale formula stopped failing."
        case "state":
            return "busy", f"The job became {named(after or '', JOB_STATES).label.lower()}."
    return "busy", f"The {event.change} went from {before} to {after}."


def _node_troubles(events: QuerySet[Event]) -> Iterator[TimelineEvent]:
    """Yield the nodes that broke or were preempted. Those that went the same way in the same minute are one event."""
    bad = events.filter(noun="node", change="state", after__in=[*BROKEN_NODE_STATES, "preempted"])
    newest = bad.order_by("-at").values_list("at", "after")[: 20 * MAX_OF_A_KIND]
    groups = Counter((at.replace(second=0, microsecond=0), state) for at, state in newest)
    for (at, state), number in list(groups.items())[:MAX_OF_A_KIND]:
        label, tone = named(str(state), NODE_STATES)
        yield TimelineEvent(at, "change", tone, "", f"{count(number, 'node')}: {label.lower()}.")


def _operations(operations: QuerySet[Operation], end: datetime) -> Iterator[TimelineEvent]:
    """Yield operations. An outcome that came much later than the request is an event of its own, at its own time."""
    for each in operations.filter(in_bulk=False).order_by("-created_at")[:MAX_OF_A_KIND]:
        target = " in ".join(filter(None, name_and_parent(each.subject))) or "the account"
        what, reason = f"{each.user_name}: {ACTIONS[each.action].title} on {target}", _reason(each.reason)
        finished_at = each.finished_at if each.finished_at and each.finished_at <= end else None
        prompt, url = finished_at and finished_at - each.created_at < MIN_DELAY_SHOWN, each.get_absolute_url()
        if not prompt:
            yield TimelineEvent(each.created_at, "operation", "busy", each.subject, f"{what}, asked.{reason}", url)
        if finished_at:
            # What became of a rerun's task is later still, and is counted among the finished tasks.
            text = f"{what}, {'queued again' if each.result else each.state}.{reason if prompt else ''}"
            at, tone = each.created_at if prompt else finished_at, "bad" if each.state in WENT_WRONG else "busy"
            yield TimelineEvent(at, "operation", tone, each.subject, text, url)
    bulk = operations.filter(in_bulk=True).values("user_name", "action", "reason", hour=TruncHour("created_at"))
    for group in bulk.annotate(at=Min("created_at"), number=Count("pk")).order_by("-at")[:MAX_OF_A_KIND]:
        did = f"{group['user_name']}: {ACTIONS[group['action']].title} on {count(group['number'], 'target')}"
        yield TimelineEvent(group["at"], "operation", "busy", "", f"{did}.{_reason(group['reason'])}")


def _incidents(incidents: QuerySet[Any], start: datetime, end: datetime) -> Iterator[TimelineEvent]:
    """Yield incidents, in the words that were stored at the time. A symptom is left out where its cause is shown."""
    incidents = incidents.filter(~Exists(incidents.filter(pk=OuterRef("caused_by"))))
    opening = incidents.model.entries.field.model.objects.filter(incident=OuterRef("pk"), kind="opened")
    begun = incidents.filter(Q(began_at__range=(start, end)) | Q(opened_at__range=(start, end))).annotate(
        first_text=Subquery(opening.values("text")[:1]), first_severity=Subquery(opening.values("severity")[:1])
    )
    for each in begun.order_by("-began_at")[:MAX_OF_A_KIND]:
        severity, late = each.first_severity or each.severity, each.opened_at - each.began_at
        what = f"{each.title or each.rule} ({each.subject_name})"
        if each.began_at >= start and (late >= MIN_DELAY_SHOWN or each.opened_at > end):
            yield _incident_event(each, each.began_at, severity, f"Incident began, noticed {span(late)} later: {what}.")
        if start <= each.opened_at <= end:
            yield _incident_event(each, each.opened_at, severity, f"Incident: {each.first_text or f'{what}.'}")
    changed = incidents.filter(
        Q(resolved_at=None) | Q(resolved_at__gte=start),
        entries__kind="changed",
        entries__severity__gt="",
        entries__at__range=(start, end),
    ).annotate(at=F("entries__at"), text=F("entries__text"), new_severity=F("entries__severity"))
    for each in changed.order_by("-at")[:MAX_OF_A_KIND]:
        yield _incident_event(each, each.at, each.new_severity, f"Incident changed: {each.text}")
    for each in incidents.filter(resolved_at__range=(start, end)).order_by("-resolved_at")[:MAX_OF_A_KIND]:
        text = f"Resolved after {span(each.resolved_at - each.began_at)}. It was: {each.summary}"
        tone = "ok" if each.severity in _SEVERITY_TONES else "quiet"
        yield TimelineEvent(each.resolved_at, "incident", tone, each.subject, text, each.get_absolute_url())


def _incident_event(incident: Any, at: datetime, severity: str, text: str) -> TimelineEvent:
    tone = _SEVERITY_TONES.get(severity, "quiet")
    return TimelineEvent(at, "incident", tone, incident.subject, text, incident.get_absolute_url())


def _reason(reason: str) -> str:
    return reason and f" Reason: {reason}"
