"""What the pages of every kind of resource share."""

from typing import Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.utils.module_loading import import_string

from dashboard.access.models import Role
from dashboard.access.roles import access_of
from dashboard.accounts.models import Account
from dashboard.mirror.lookup import Kind, find_visible
from dashboard.mirror.models import Job, Pool, Resource
from dashboard.mirror.watch import covering
from dashboard.web.components.frame import Link, show


def resource_at(request: HttpRequest, kind: type[Kind], ids: dict[str, str], role: Role = Role.VIEWER) -> Kind:
    """Find the resource that a page's address names. A deleted one still has its page."""
    gone = request.GET.get("gone", "")
    pk = int(gone) if gone.isdecimal() and len(gone) < 18 else None
    return find_visible(access_of(request), kind, ids, role, deleted=True, pk=pk)


def crumbs(row: Account | Resource) -> list[Link]:
    """List the way down to this, itself included."""
    own = Link(row.name, row.get_absolute_url())
    if isinstance(row, Account):
        return [own]
    return [*crumbs(row.parent), Link(f"{row.noun.title()}s", row.parent.get_page_url(row.collection)), own]


def tabs(row: Account | Resource) -> list[Link]:
    counts = {}
    if isinstance(row, Pool):
        counts["nodes"] = f"{sum(row.node_states.values()):,}"
    elif isinstance(row, Job):
        counts["tasks"] = f"{row.listed_tasks:,}"
    # The tabs are listed beside their routes, in a module that imports this one.
    labels = import_string("dashboard.web.urls.TABS").get(row.noun, {})
    return [Link(label, row.get_page_url(page), counts.get(page, "")) for page, label in labels.items()]


def resource_context(row: Account | Resource) -> dict[str, Any]:
    """Return the context of any page that extends `resources/base.html`, or `accounts/base.html` for an account."""
    return {"resource": row, "crumbs": crumbs(row), "tabs": tabs(row), row.noun: row}


def polls_for(row: Resource) -> Q:
    """Select the resource's own poll, and that of its nodes or tasks."""
    own = covering(row.parent, type(row))
    return own | Q(**{row.noun: row}) if isinstance(row, Pool | Job) else own


def show_resource(
    request: HttpRequest, template: str, row: Resource, context: dict[str, Any], **frame: Any
) -> HttpResponse:
    return show(request, template, resource_context(row) | context, account=row.account, polls=polls_for(row), **frame)
