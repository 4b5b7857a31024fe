"""Words for whose work a page shows."""

from django import template

from dashboard.access.roles import Access
from dashboard.base.words import HIDDEN
from dashboard.mirror.items import owner
from dashboard.mirror.models import Resource

register = template.Library()


@register.filter
def whose(access: Access) -> str:
    """Say whose work a verdict covers, unless it is everyone's."""
    if team := access.team_filter:
        return f" of team {team.name}" if team.pk else " that has no team"
    return " that you can see" if access.partly_seen else ""


@register.filter
def ownership(row: Resource, access: Access) -> str:
    """Say which team owns a pool, job or schedule, if one does."""
    name = owner(row, access).get("team")
    return "another team's" if name == HIDDEN else f"team {name}" if name else ""
