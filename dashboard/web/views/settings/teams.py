"""The teams page: what each owns, what is unowned or claimed twice, and the teams that the mirror suggests."""

from functools import partial

from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils.safestring import SafeString

from dashboard.access.filters import TeamFilterSet
from dashboard.access.models import Team
from dashboard.access.roles import access_of, admin_access
from dashboard.access.serializers import TeamSerializer
from dashboard.alerts.models import Channel
from dashboard.alerts.reach import TeamReach, reach
from dashboard.base.urls import reverse_cached
from dashboard.base.words import listed
from dashboard.mirror.states import Status
from dashboard.teams import manage
from dashboard.teams.claims import claims, holdings
from dashboard.upkeep.losses import team_losses
from dashboard.web.components.dialogs import form_dialog, posted, row_buttons, settings_frame
from dashboard.web.components.frame import HtmxRequest
from dashboard.web.components.lists import ListPage, list_page
from dashboard.web.components.markup import badge, html, link, with_note
from dashboard.web.components.tables import Column
from dashboard.web.forms.settings import TeamForm, TypedNameForm

_dialog = partial(form_dialog, back="team-list")


def teams_page(request: HttpRequest) -> HttpResponseBase:
    access = admin_access(request)
    held = holdings(access)
    alerted = {row.team: row for row in reach(access, list(Channel.objects.visible_to(access).for_display())).teams}

    def owned(field: str, route: str, team: Team) -> SafeString:
        number = getattr(held[team.pk], field) if team.pk in held else 0
        return link(reverse_cached(route, {"team": team.key}), f"{number:,}")

    page = ListPage(
        noun="team",
        filterset_class=TeamFilterSet,
        template="settings/teams.html",
        columns=[
            Column("Team", _name, "name", "lead"),
            Column("Pools", partial(owned, "pools", "pool-list"), css="num"),
            Column("Unfinished jobs", partial(owned, "unfinished_jobs", "job-list"), css="num"),
            Column[Team]("Alerts go to", lambda team: _alerts(alerted.get(team.name))),
            Column("Change", _buttons, css="changes"),
        ],
    )
    context = settings_frame(request) | {"claims": partial(claims, access), "has_teams": bool(access.teams)}
    teams = Team.objects.visible_to(access)
    return list_page(request, page, teams, context, exported=TeamSerializer().to_representation, live=False)


def _name(team: Team) -> SafeString:
    return with_note(html("<b>{}</b>", team.name), team.describe(operator=True))


def _alerts(row: TeamReach | None) -> SafeString:
    if row is None or row.goes_nowhere:
        return html('<a href="{}">{}</a>', reverse_cached("channel-list"), badge(Status("No channel", "bad")))
    gaps = html('<span class="note bad">No channel for {}</span>', listed(row.unheard_accounts))
    return html("{}{}", listed(row.own_channels + row.general_channels), gaps if row.unheard_accounts else "")


def _buttons(team: Team) -> SafeString:
    return row_buttons({"team-edit": "Edit", "team-delete": "Delete"}, team=team.name)


def edit(request: HtmxRequest, team: str | None = None) -> HttpResponse:
    access = admin_access(request)
    found = manage.find_team(access, team) if team else None
    return _dialog(
        request,
        TeamForm(posted(request), initial=model_to_dict(found) if found else request.GET.dict()),
        lambda given: manage.save_team(given, found, actor=access.name),
        heading=f"Edit the team {found}" if found else "Make a team",
        text="It owns what any of these selects, in every account. Other jobs belong to the team of their pool.",
        button="Save",
        done="The team has been saved.",
    )


def delete(request: HtmxRequest, team: str) -> HttpResponse:
    found = manage.find_team(access_of(request), team)
    return _dialog(
        request,
        TypedNameForm(posted(request), name=found.name),
        lambda _: manage.delete_team(found, actor=access_of(request).name),
        heading=f"Delete the team {found}",
        text="Every role on it is taken away, and its tokens are revoked. Nothing in Azure changes.",
        warnings=team_losses(found),
        button="Delete",
        danger=True,
        done=f"The team {found} has been deleted.",
    )
