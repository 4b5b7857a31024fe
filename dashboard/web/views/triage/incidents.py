"""The list of incidents, each one's page, and what people do about one."""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.safestring import SafeString
from django.views.decorators.http import require_http_methods, require_POST

from dashboard.access.models import Role
from dashboard.access.roles import Access, access_of
from dashboard.actions.submit import Blocked
from dashboard.alerts.windows import window_over
from dashboard.base.urls import reverse_cached
from dashboard.base.words import span
from dashboard.bulk.select import bulk_action
from dashboard.mirror.models import Pool
from dashboard.triage import respond
from dashboard.triage.filters import IncidentFilterSet
from dashboard.triage.lookup import find_incident
from dashboard.triage.models import Incident, IncidentEntry, last_id
from dashboard.triage.serializers import IncidentExportSerializer
from dashboard.triage.wording import are, short
from dashboard.web.components.dialogs import posted
from dashboard.web.components.export import csv_line
from dashboard.web.components.frame import HtmxRequest, Link, Shows, show
from dashboard.web.components.incidents import buttons, incident_tabs
from dashboard.web.components.lists import ListPage, list_page
from dashboard.web.components.markup import ago, badge, html, joined, link, name_link, with_note
from dashboard.web.components.tables import Column
from dashboard.web.forms.incidents import NoteForm, SilenceForm
from dashboard.web.views.actions.operations import title
from dashboard.web.views.bulk.dialog import bulk_dialog
from dashboard.web.views.resources.common import resource_at

MAX_SYMPTOMS_SHOWN = 20
MAX_ENTRIES_SHOWN = 100
MAX_PEERS_SHOWN = 1000
_PREFIXES: dict[str, str] = {IncidentEntry.Kind.OPENED: "Opened. ", IncidentEntry.Kind.RESOLVED: "Resolved. "}


class TimelineRow(NamedTuple):
    at: datetime
    actor: str
    text: str
    is_note: bool = False


class FoldPanel(NamedTuple):
    heading: str
    links: SafeString
    not_shown: int


def _url(pk: int) -> str:
    return reverse_cached("incident-detail", incident=pk)


def _name_cell(incident: Incident) -> SafeString:
    name = (incident.title or incident.rule) + f": {incident.fold_size}" * bool(incident.peers)
    summary = f"When last seen: {incident.summary}" if incident.resolved_at else incident.summary
    return with_note(name_link(incident.get_absolute_url(), name), summary)


def _severity_cell(incident: Incident) -> SafeString:
    return with_note(badge(incident.status), _handling(incident))


def _handling(incident: Incident) -> str:
    if incident.resolved_at:
        return f"Lasted {span(incident.resolved_at - incident.began_at)}"
    if incident.in_maintenance:
        return "In maintenance"
    if incident.caused_by_id:
        return link(_url(incident.caused_by_id), "See the others" if incident.fold else "See its cause")
    return "Silenced" if incident.silenced else f"With {incident.acknowledged_by}" if incident.acknowledged_at else ""


_INCIDENTS = ListPage(
    noun="incident",
    filterset_class=IncidentFilterSet,
    shortcuts={"Open": {"state": "open"}, "Resolved": {"state": "resolved"}, "Symptoms": {"root": "false"}},
    columns=[
        Column("Incident", _name_cell, css="lead incident-cell"),
        Column("Severity", _severity_cell, "-impact"),
        Column[Incident]("Account", lambda incident: incident.account.name),
        Column[Incident]("Began", lambda incident: ago(incident.began_at), "-began_at", "num"),
    ],
)


def incident_list(request: HttpRequest) -> HttpResponseBase:
    incidents = Incident.objects.visible_to(access_of(request)).select_related("account")
    # One fault is one row, unless the reader is looking for something in particular.
    particular = any(
        request.GET.get(name) for name in ("root", "caused_by", "fold", "search", "subject", "rule", "window")
    )
    return list_page(
        request,
        _INCIDENTS,
        incidents if particular else incidents.filter(is_root=True),
        {"base": "page.html", "title": "Incidents", "tabs": incident_tabs()},
        exported=csv_line(IncidentExportSerializer()),
        shows=Shows.MIRROR,
    )


def incident_detail(request: HttpRequest, incident: int) -> HttpResponse:
    return _show(request, find_incident(access_of(request), incident))


def _show(request: HttpRequest, incident: Incident, status: int = 200, **refused: Any) -> HttpResponse:
    """Render an incident's page. `refused` is the context that says why a POST was refused."""
    access, account = access_of(request), incident.account
    visible = Incident.objects.visible_to(access).select_related("account")
    symptoms = visible.filter(caused_by=incident).exclude(rule=incident.rule).order_by("-rank", "pk")
    symptoms = symptoms if incident.resolved_at else symptoms.filter(resolved_at=None)
    context = {
        "title": incident.title or incident.rule,
        "crumbs": [Link("Incidents", reverse_cached("incident-list"))],
        "incident": incident,
        "buttons": buttons(access, incident),
        "cause": incident.caused_by_id and visible.filter(pk=incident.caused_by_id).first(),
        "window": window_over(access, incident),
        "fold": _fold_panel(access, incident),
        "symptoms": list(symptoms[:MAX_SYMPTOMS_SHOWN]),
        "symptom_count": symptoms.count(),
        "symptoms_url": _symptoms_url(incident, symptoms),
        "evidence": incident.error_output_for(access),
        "timeline": _timeline(access, incident),
        "note_form": NoteForm(),
    }
    # A page that answers a POST cannot be fetched again at its own address.
    return show(
        request,
        "triage/incident.html",
        context | refused,
        account=account,
        about=incident,
        status=status,
        live=not refused,
    )


def _symptoms_url(incident: Incident, symptoms: QuerySet[Incident]) -> str:
    query: dict[str, Any] = {"caused_by": incident.pk}
    # Its peers have the same `caused_by`, so only their rules tell its symptoms from them.
    if incident.peers:
        query["rule"] = ",".join(symptoms.order_by("rule").values_list("rule", flat=True).distinct())
    return reverse_cached("incident-list", query)


def _fold_panel(access: Access, incident: Incident) -> FoldPanel | None:
    """List the open incidents with the same fault, for one that leads them or is over."""
    if not (incident.fold and (incident.peers or incident.resolved_at)):
        return None
    members = Incident.objects.visible_to(access).filter(fold=incident.fold, resolved_at=None)
    rows = list(members.order_by("-rank", "subject").values_list("pk", "subject")[:MAX_PEERS_SHOWN])
    if not rows:
        return None
    total = len(rows) if len(rows) < MAX_PEERS_SHOWN else members.count()
    shown = short if incident.subject_kind == "node" else str
    links = joined(html('<li><a href="{}">{}</a></li>', _url(pk), shown(last_id(subject))) for pk, subject in rows)
    verbs = ("still has", "still have") if incident.resolved_at else ("has", "have")
    return FoldPanel(f"{are(total, incident.subject_kind, *verbs)} this fault", links, total - len(rows))


def _timeline(access: Access, incident: Incident) -> list[TimelineRow]:
    """List the incident's own entries, and what people did meanwhile to its subject or to the others in its fold."""
    rows = [
        TimelineRow(each.at, each.actor, _PREFIXES.get(each.kind, "") + each.text, each.kind == IncidentEntry.Kind.NOTE)
        for each in incident.timeline_for(access, MAX_ENTRIES_SHOWN)
    ]
    if incident.subject:
        about = Q(subject=incident.subject) | Q(subject__startswith=f"{incident.subject}/")
        if incident.leads:
            about |= Q(subject__in=incident.symptoms.filter(rule=incident.rule).values("subject"))
        operations = incident.account.operations.visible_to(access).filter(about, created_at__gte=incident.opened_at)
        operations = operations.filter(created_at__lte=incident.resolved_at) if incident.resolved_at else operations
        for each in operations.order_by("-created_at")[:10]:
            name = link(each.get_absolute_url(), title(each))
            rows.append(TimelineRow(each.created_at, each.user_name, html("Asked: {}", name)))
            if each.finished_at:
                rows.append(TimelineRow(each.finished_at, "", html("{}: {}", name, each.message)))
    return sorted(rows, key=lambda row: row.at)


@require_POST
def acknowledge(request: HttpRequest, incident: int) -> HttpResponse:
    found = find_incident(access_of(request), incident, Role.OPERATOR)
    try:
        respond.acknowledge(access_of(request), found)
    except Blocked as error:
        return _show(request, found, 409, refusal=str(error))
    return redirect(found)


@require_http_methods(["GET", "POST"])
def silence(request: HtmxRequest, incident: int) -> HttpResponse:
    found = find_incident(access_of(request), incident, Role.OPERATOR)
    form = SilenceForm(posted(request))
    if form.is_valid():
        length = timedelta(hours=form.cleaned_data["hours"])
        try:
            respond.silence(access_of(request), found, length, form.cleaned_data["reason"])
        except Blocked as error:
            return _show(request, found, 409, refusal=str(error))
        return redirect(found)
    context = {"incident": found, "form": form, "title": "Silence an incident"}
    if request.htmx:
        return render(request, "triage/silence.html", context | {"in_dialog": True})
    status = 400 if form.errors else 200
    return show(request, "triage/silence_page.html", context, account=found.account, live=False, status=status)


@require_POST
def note(request: HttpRequest, incident: int) -> HttpResponse:
    found, form = find_incident(access_of(request), incident, Role.OPERATOR), NoteForm(request.POST)
    if not form.is_valid():
        return _show(request, found, 400, note_form=form)
    respond.add_note(access_of(request), found, form.cleaned_data["text"])
    return redirect(found)


@require_http_methods(["GET", "POST"])
def remedy(request: HtmxRequest, incident: int, action_name: str) -> HttpResponse:
    found, action = find_incident(access_of(request), incident, Role.OPERATOR), bulk_action(action_name)
    offers = [each for each in found.remedies if each.action == action_name]
    pks = [pk for each in offers for pk in each.targets]
    # A POST acts on what was previewed, whatever has become of the incident since.
    if not pks and request.method == "GET":
        raise Http404("This incident no longer offers that.")
    targets = action.target.objects.visible_to(access_of(request).with_role(action.role)).filter(pk__in=pks)
    description, initial = f"from incident {found.pk}: {found.title}", offers[0].values if offers else None
    return bulk_dialog(request, action, found.account, targets, description=description, initial=initial)


@require_POST
def keep_warm(request: HttpRequest, wanted: bool, **ids: str) -> HttpResponse:
    pool = resource_at(request, Pool, ids, Role.OPERATOR)
    respond.keep_warm(access_of(request), pool, wanted)
    return redirect(pool)
