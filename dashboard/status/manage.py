"""Makes, changes and publishes status pages. Pages and the API both come through here."""

import secrets
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils import timezone

from dashboard.access.models import Role
from dashboard.access.roles import Access
from dashboard.access.teams import team_to_own
from dashboard.access.tokens import digest
from dashboard.audit.trail import record
from dashboard.base.crypto import DecryptionError, decrypt, encrypt
from dashboard.base.words import count, listed
from dashboard.status.models import StatusPage
from dashboard.status.serializers import LinkTermSerializer


def may_change(access: Access, page: StatusPage) -> bool:
    """Tell whether this person may change the page. What strangers see, once it is published, is up to an admin."""
    return access.has(Role.ADMIN if page.published else Role.OPERATOR, page)


def require_right_to_change(access: Access, page: StatusPage) -> None:
    access.require(Role.OPERATOR, page)
    if not may_change(access, page):
        raise PermissionDenied(f"This page is published, so changing it needs the admin role on {page.account.name}.")


@transaction.atomic
def save_page(access: Access, values: Mapping[str, Any], page: StatusPage | None = None) -> StatusPage:
    """Make or change a page, or raise ValidationError. `values` has the account's name, and the fields to set."""
    account = access.account(values["account"], Role.OPERATOR)
    event, verb = ("changed", "Changed") if page else ("added", "Made")
    if page:
        require_right_to_change(access, page := _locked(page))
    else:
        page = StatusPage(account=account, created_by=access.name)
    page.team = team_to_own(access, account, values.get("team"), Role.OPERATOR)
    require_right_to_change(access, page)
    reader = Access.of_teams([page.team.pk]) if page.team else access
    if page.account != account:
        raise ValidationError({"account": "A page cannot move to another account."})
    # A pool that the page already shows may stay, even once the mirror has forgotten it.
    known = set(page.pools)
    for name in values.keys() - {"account", "team", "workload"}:
        setattr(page, name, values[name])
    wanted = values.get("workload") or ""
    page.workload = account.workloads.visible_to(reader).filter(key=wanted.lower()).first() if wanted else None
    if wanted and not page.workload:
        raise ValidationError({"workload": f"{account.name} has no workload named {wanted}."})
    page.clean()
    known.update(account.pools.visible_to(reader).filter(key__in=page.pools).values_list("key", flat=True))
    if missing := [name for name in page.pools if name not in known and "*" not in name]:
        raise ValidationError({"pools": f"{account.name} has no pool named {listed(missing, 'or')}."})
    page.save()
    _record(access, page, event, f"{verb} the status page “{page.title}”, showing {_shown(page)}.")
    return page


@transaction.atomic
def delete_page(access: Access, page: StatusPage) -> None:
    page = _locked(page)
    require_right_to_change(access, page)
    _record(access, page, "deleted", f"Deleted the status page “{page.title}”.")
    page.delete()


@transaction.atomic
def publish(access: Access, page: StatusPage, given: Any) -> StatusPage:
    """Publish a page for the `days` given.

    A link that still works is kept, with the new expiry. One that was revoked or has expired never works again.
    """
    access.require(Role.ADMIN, page)
    days, page = LinkTermSerializer.parse(given)["days"], _locked(page)
    if not link_path(page):
        secret = secrets.token_urlsafe(24)
        page.link_digest, page.encrypted_link = digest(secret), encrypt(secret)
    page.link_expires_at = timezone.now() + timedelta(days=days)
    page.save()
    summary = f"Published the status page “{page.title}” for {count(days, 'day')}, showing {_shown(page)}."
    _record(access, page, "published", summary)
    return page


@transaction.atomic
def revoke(access: Access, page: StatusPage) -> StatusPage:
    access.require(Role.ADMIN, page)
    page = _locked(page)
    if page.link_digest:
        page.link_digest, page.encrypted_link, page.link_expires_at = None, "", None
        page.save()
        _record(access, page, "revoked", f"Revoked the link to the status page “{page.title}”.")
    return page


def link_path(page: StatusPage) -> str | None:
    try:
        return reverse("public-status", args=[decrypt(page.encrypted_link)]) if page.published else None
    except DecryptionError:
        return None


def link_url(request: HttpRequest, page: StatusPage) -> str | None:
    path = link_path(page)
    return path and request.build_absolute_uri(settings.PUBLIC_URL + path)


def find_published(secret: str) -> StatusPage | None:
    """Find the page behind a link that still works. Its reader has no roles: the secret is all that counts."""
    page = StatusPage.objects.select_related("account").filter(link_digest=digest(secret)).first()
    return page if page and page.published else None


def _locked(page: StatusPage) -> StatusPage:
    """Lock the page and read it again, so that saving it cannot bring back a link that was revoked a moment ago."""
    return get_object_or_404(StatusPage.objects.select_for_update(), pk=page.pk)


def _shown(page: StatusPage) -> str:
    return listed(list(filter(None, (page.workload.subject if page.workload else "", page.describe(operator=False)))))


def _record(access: Access, page: StatusPage, event: str, summary: str) -> None:
    record(access.name, f"status_page.{event}", summary, account=page.account, team_pk=page.team_id)
