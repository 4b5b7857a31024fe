"""Incidents as rows of a list, and their remedies as buttons."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from django.db.models import Count, F, Q
from django.utils.safestring import SafeString

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.actions.catalog import ACTIONS
from dashboard.actions.submit import forbidden
from dashboard.base.urls import reverse_cached
from dashboard.history.models import Budget
from dashboard.mirror.lookup import PARENTS, ids_in
from dashboard.triage.models import Incident, last_id
from dashboard.triage.remedy import Remedy
from dashboard.web.components.frame import Link
from dashboard.web.components.links import action_url, bulk_url
from dashboard.web.components.markup import html
from dashboard.workloads.models import Workload


def incident_tabs() -> list[Link]:
    return [
        Link("Incidents", reverse_cached("incident-list")),
        Link("Maintenance windows", reverse_cached("window-list")),
    ]


class Button(NamedTuple):
    label: str
    url: str
    in_dialog: bool
    why_not: str | None = None


def buttons(access: Access, incident: Incident) -> list[Button]:
    """Make a button of each remedy that the reader's role allows. One that cannot be used now says why."""
    found = []
    for remedy in incident.remedies:
        action = ACTIONS.get(remedy.action)
        if action and access.has(action.role, incident):
            why_not = forbidden(access, action, incident)
            found.append(Button(remedy.label, url_of(remedy, incident), True, why_not))
        elif not remedy.action and (access.manages_dashboard or not remedy.url.startswith(reverse_cached("settings"))):
            found.append(Button(remedy.label, remedy.url, False))
    return found


def url_of(remedy: Remedy, incident: Incident) -> str:
    if remedy.url:
        return remedy.url
    if remedy.targets:
        return reverse_cached("incident-remedy", incident=incident.pk, action_name=remedy.action)
    target = stub_of(incident.account, remedy.subject)
    if remedy.filters:
        return bulk_url(remedy.action, target, **remedy.filters, all="true")
    reason = f"Incident {incident.pk}: {incident.title}"
    return action_url(ACTIONS[remedy.action], target, **remedy.values, reason=reason)


def stub_of(account: Account, subject: str) -> Any:
    """Build an unsaved row that knows only its own address, which saves a query for each link to a subject."""
    if not subject:
        return account
    if subject.startswith("workloads/"):
        return Workload(account=account, name=last_id(subject))
    if subject.startswith("teams/"):
        return Budget()
    kind, ids = ids_in(subject)
    owner: dict[str, Any] = {"account": account}
    if parent := PARENTS.get(kind):
        owner = {parent.noun: parent(name=ids[parent.noun], **owner)}
    return kind(name=ids[kind.noun], **owner)


class IncidentRow(NamedTuple):
    incident: Incident
    buttons: list[Button]
    # How many symptoms fold under this one.
    explains: int

    @property
    def sentence(self) -> SafeString:
        """The summary with its subject's name in bold, for the eye that runs down a list."""
        summary = self.incident.summary
        name = unquote(self.incident.subject.partition("/")[2].partition("/")[0])
        found = (
            re.search(rf"(?:^|\b(?i:pool|job|schedule|team|run of) )({re.escape(name)})(?![\w-])", summary)
            if name
            else None
        )
        if not found:
            return html("{}", summary)
        return html("{}<b>{}</b>{}", summary[: found.start(1)], name, summary[found.end(1) :])


def rows_of(access: Access, incidents: Sequence[Incident]) -> list[IncidentRow]:
    followers = Incident.objects.visible_to(access).filter(caused_by__in=incidents, resolved_at=None)
    symptoms = followers.exclude(Q(subject=F("caused_by__subject")) | Q(rule=F("caused_by__rule")))
    folded = dict(symptoms.values_list("caused_by").annotate(Count("pk")).order_by())
    return [IncidentRow(each, buttons(access, each), folded.get(each.pk, 0)) for each in incidents]
