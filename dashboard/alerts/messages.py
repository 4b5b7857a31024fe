"""What an alert says."""

from collections import defaultdict
from typing import NotRequired, TypedDict

from django.conf import settings
from django.utils import timezone
from django.utils.text import capfirst

from dashboard.alerts.models import Channel, Thread
from dashboard.alerts.notifications import Event, Notification, worst
from dashboard.alerts.roots import RootIncidents
from dashboard.alerts.routing import reader_of, teams_behind
from dashboard.base.urls import reverse_cached
from dashboard.base.words import count, rounded_span, span
from dashboard.batch import scrub
from dashboard.triage.models import Incident
from dashboard.triage.rules import RULES
from dashboard.triage.wording import are, some
from dashboard.workloads.models import Run
from dashboard.workloads.verdict import verdict

# PagerDuty takes 1,024 characters in all, and the link must not be what is cut off.
MAX_TITLE_LENGTH, MAX_TEXT_LENGTH = 160, 700
# Ids can be long, so fewer are named where they would crowd out the cause.
MAX_NAMES, MAX_NAMES_LENGTH = 5, 160


class IncidentRef(TypedDict):
    incident: int | None
    account: str
    rule: str
    subject: str


class Message(IncidentRef):
    """An alert as it is stored and sent. `title` and `text` are each one line of plain text."""

    title: str
    text: str
    link: str
    severity: str
    # How many incidents it is about, those in folds included, and the ones that were announced.
    count: NotRequired[int]
    incidents: NotRequired[list[IncidentRef]]


def incident_ref(incident: Incident) -> IncidentRef:
    return IncidentRef(
        incident=incident.pk, account=incident.account.name, rule=incident.rule, subject=incident.subject
    )


def build_message(
    channel: Channel, roots: RootIncidents, batch: list[Notification], group: list[Thread], still_open: int
) -> Message:
    """Build one message for notifications of one event and rule.

    `still_open` counts the channel's other open threads of that rule.
    """
    batch = sorted(batch, key=lambda each: (each.incident is None, -(each.incident.rank if each.incident else 0)))
    first, size = batch[0], _size(batch)
    accounts = sorted({each.thread.message["account"] for each in batch})
    scope = accounts[0] if len(accounts) == 1 else count(len(accounts), "account")
    if size > 1:
        scope = f"{count(size, first.incident.subject_kind if first.incident else 'incident')} in {scope}"
    else:
        subject = first.incident.subject if first.incident else first.thread.message["subject"]
        scope = f"{scope}/{subject}".removesuffix("/")
    if first.incident is None:
        lead, page = "No longer watched", reverse_cached("home")
        text = f"The account {some(accounts)} was removed from Batchdeck, so nothing more will be said about this."
    else:
        has_page = len(batch) == 1 and first.incident.pk not in roots.without_page
        lead, page = _lead(batch), first.incident.get_absolute_url() if has_page else _list_page(batch, accounts)
        text = _ending(batch, first.incident, still_open) if first.event == Event.RESOLVED else _fault(batch, roots)
    title = RULES[first.rule].title if first.rule in RULES else first.rule
    # A receiver follows a group by these, so they stay those of its first incident whichever the message is about.
    anchor = min((_stored_ref(thread) for thread in group), key=lambda each: each["incident"] or 0)
    return {
        **anchor,
        "title": _line(f"{lead}: {title} ({scope})", MAX_TITLE_LENGTH),
        "text": _line(text, MAX_TEXT_LENGTH),
        "link": _link(channel, page),
        "severity": worst(batch),
        "count": size,
        "incidents": [_stored_ref(each.thread) for each in batch],
    }


def build_test_message(channel: Channel, actor: str) -> Message:
    return Message(
        title="Test from Batchdeck",
        text=_line(f"{actor} is testing the channel {channel.name}. Nothing is wrong.", MAX_TEXT_LENGTH),
        link=_link(channel, reverse_cached("channel-list")),
        incident=None,
        account="",
        rule="",
        subject="",
        severity="",
        count=0,
        incidents=[],
    )


def build_finish_message(channel: Channel, run: Run) -> Message:
    workload, said = run.workload, verdict(run).label
    teams = () if channel.all_teams else teams_behind(channel, workload.team_id)
    reason = reader_of(teams, [run.account]).mask(run.account.pk, run.reason) if teams else run.reason
    reason = f" {capfirst(reason)}." if reason else ""
    usually = f" It usually takes {rounded_span(run.usual_seconds)}." if run.usual_seconds else ""
    text = f"{workload.name} ran {count(run.total_tasks, 'task')} in {span(run.length or 0)}.{usually}{reason}"
    return Message(
        title=_line(f"{said}: {workload.name} ({run.account.name})", MAX_TITLE_LENGTH),
        text=_line(text, MAX_TEXT_LENGTH),
        link=_link(channel, run.get_absolute_url()),
        incident=None,
        account=run.account.name,
        rule="",
        subject=workload.subject,
        severity="",
        count=0,
        incidents=[],
    )


def _size(batch: list[Notification]) -> int:
    """Count the incidents in a batch. A fold has several threads if its members were announced apart."""
    sizes = defaultdict(list)
    for event, thread, incident, _ in batch:
        size = incident.peers + 1 if incident and event != Event.RESOLVED else thread.size
        sizes[(incident and incident.fold) or thread.pk].append(size)
    return sum(max(len(each), *each) for each in sizes.values())


def _stored_ref(thread: Thread) -> IncidentRef:
    sent = thread.message
    return IncidentRef(incident=sent["incident"], account=sent["account"], rule=sent["rule"], subject=sent["subject"])


def _lead(batch: list[Notification]) -> str:
    severity = worst(batch)
    return {
        Event.OPENED: severity.capitalize(),
        Event.ESCALATED: "Spreading" if all(each.has_spread for each in batch) else f"Now {severity}",
        Event.REMINDER: f"Still {severity}",
        Event.RESOLVED: "Resolved",
    }[Event(batch[0].event)]


def _fault(batch: list[Notification], arranged: RootIncidents) -> str:
    """Say how many are affected and which, the cause of the worst, and what to do."""
    roots = [each.incident for each in batch if each.incident]
    first, size = roots[0], _size(batch)
    followers = arranged.followers_of(roots)
    peers = [each for each in followers if each.rule == first.rule]
    parts = []
    if batch[0].event == Event.REMINDER:
        parts.append(f"Nobody has acknowledged this in {span(timezone.now() - first.opened_at)}.")
    if size > 1 and not (len(roots) == 1 and first.speaks_for_all):
        how = "have the same fault" if len(roots) == 1 else "are affected, and their causes may differ"
        parts.append(f"{count(size, first.subject_kind)} {how}: {_names([*roots, *peers[:MAX_NAMES]], size)}.")
    parts.append(first.summary)
    if symptoms := len(followers) - len(peers):
        parts.append(f"{'It is' if len(roots) == 1 else 'They are'} the cause of {count(symptoms, 'other incident')}.")
    return " ".join([*parts, first.advice])


def _ending(batch: list[Notification], first: Incident, still_open: int) -> str:
    known, end = [each for each in batch if each.incident], first.resolved_at or timezone.now()
    size = _size(known)
    rest = f" {are(still_open, 'other incident')} still open under this rule." if still_open else ""
    if len(known) < len(batch):
        rest += f" {are(len(batch) - len(known), 'more incident')} no longer watched."
    if len(known) > 1:
        names = _names([each.incident for each in known if each.incident], size)
        return f"This is over for {count(size, first.subject_kind)}: {names}.{rest} One was: {first.summary}"
    if first.held_until:
        return f"No job has had this fault for {span(timezone.now() - end, parts=1)}.{rest} It was: {first.summary}"
    if size > 1:
        age = span(end - min(first.opened_at, batch[0].thread.opened_at))
        return f"This is over for all {count(size, first.subject_kind)}, after {age}.{rest} One was: {first.summary}"
    return f"This is over, after {span(end - first.opened_at)}.{rest} It was: {first.summary}"


def _names(incidents: list[Incident], total: int) -> str:
    several_accounts = len({each.account_id for each in incidents}) > 1
    names = [
        f"{each.account.name}/{each.subject_name}" if several_accounts and each.subject else each.subject_name
        for each in incidents[:MAX_NAMES]
    ]
    while len(names) > 1 and sum(map(len, names)) > MAX_NAMES_LENGTH:
        names.pop()
    return some(names, total, MAX_NAMES)


def _list_page(batch: list[Notification], accounts: list[str]) -> str:
    query = {"rule": batch[0].rule, "state": "open"}
    if batch[0].event == Event.RESOLVED:
        query |= {"state": "resolved", "ordering": "-resolved_at"}
    if len(accounts) == 1:
        query["account"] = accounts[0]
    return reverse_cached("incident-list", query)


def _link(channel: Channel, page: str) -> str:
    return f"{settings.PUBLIC_URL or channel.origin}{page}"


def _line(text: str, longest: int) -> str:
    """Make one line, without control or direction characters. A line break could start a mail header."""
    line = " ".join("".join(each if each.isprintable() else " " for each in scrub(text)).split())
    return line if len(line) <= longest else f"{line[: longest - 1]}…"
