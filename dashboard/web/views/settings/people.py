"""The people page, and the groups that give roles."""

from functools import partial

from django import forms
from django.conf import settings
from django.contrib.auth import update_session_auth_hash
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils.safestring import SafeString

from dashboard.access import groups, people
from dashboard.access.filters import PersonFilterSet
from dashboard.access.models import GroupRole, User
from dashboard.access.roles import access_of, admin_access
from dashboard.access.serializers import PersonSerializer
from dashboard.mirror.states import Status
from dashboard.web.components.dialogs import form_dialog, posted, row_buttons, settings_frame
from dashboard.web.components.frame import HtmxRequest, show
from dashboard.web.components.lists import ListPage, list_page
from dashboard.web.components.markup import ago, badge, html, joined
from dashboard.web.components.tables import Column
from dashboard.web.forms.settings import (
    GroupRoleForm,
    NewPasswordForm,
    OwnPasswordForm,
    RolesForm,
    TypedNameForm,
    UserForm,
)
from dashboard.web.views.settings.sign_in import check_password

_dialog = partial(form_dialog, back="person-list")


def _name(user: User) -> SafeString:
    mark = "" if user.is_active else badge(Status("Suspended", "bad"))
    return html('<b>{}</b> {}<span class="note">{}</span>', user.username, mark, user.sign_in_method.capitalize())


def _roles(user: User) -> SafeString:
    lines = [
        html('<div>{} <span class="faint">{}</span></div>', grant, f"through {grant.group}" if grant.group else "")
        for grant in user.grants.all()
    ]
    return joined(lines) or SafeString('<span class="faint">No role</span>')


def _buttons(user: User) -> SafeString:
    labels = {"person-roles": "Roles"} | ({} if user.identity else {"person-password": "Set password"})
    labels |= {"person-suspend": "Suspend"} if user.is_active else {"person-reinstate": "Reinstate"}
    return row_buttons(labels | {"person-remove": "Remove"}, person=user.pk)


_PEOPLE = ListPage(
    noun="person",
    filterset_class=PersonFilterSet,
    template="settings/people.html",
    shortcuts={"Admins": {"role": "admin"}, "Operators": {"role": "operator"}, "Suspended": {"active": "false"}},
    columns=[
        Column("Name", _name, "name", "lead"),
        Column("Roles", _roles, css="roles"),
        Column[User]("Signed in", lambda user: ago(user.last_login), "-signed_in_at", "num"),
        Column("Change", _buttons, css="changes"),
    ],
)


def people_page(request: HttpRequest) -> HttpResponseBase:
    access = admin_access(request)
    group_roles = GroupRole.objects.visible_to(access).select_related("account", "team").order_by("group", "-role")
    context = settings_frame(request) | {"provider": settings.OIDC and settings.OIDC.name, "group_roles": group_roles}
    users = User.objects.visible_to(access).with_grants()
    return list_page(request, _PEOPLE, users, context, exported=PersonSerializer().to_representation)


def _actor_and_person(request: HttpRequest, pk: int) -> tuple[str, User]:
    access = admin_access(request)
    return access.name, get_object_or_404(User.objects.visible_to(access), pk=pk)


def add_person(request: HtmxRequest) -> HttpResponse:
    actor = admin_access(request).name
    return _dialog(
        request,
        UserForm(posted(request)),
        lambda given: people.add_user(**given, actor=actor),
        heading="Add a person",
        text="They sign in with this name and password, and can change the password under Settings.",
        button="Add",
        done="The person has been added.",
    )


def change_roles(request: HtmxRequest, person: int) -> HttpResponse:
    actor, user = _actor_and_person(request, person)
    form = RolesForm(posted(request), user=user)
    through_groups = people.roles_in_words(user.grants.exclude(group=""))
    return _dialog(
        request,
        form,
        lambda _: people.set_roles(user, form.roles(), actor=actor),
        heading=f"Roles of {user}",
        text="The highest role that applies counts. A change also holds for operations already queued."
        + (f" Their groups give them besides: {through_groups}." if user.identity else ""),
        button="Save",
        done=f"The roles of {user} have been saved.",
    )


def reset_password(request: HtmxRequest, person: int) -> HttpResponse:
    actor, user = _actor_and_person(request, person)
    return _dialog(
        request,
        NewPasswordForm(posted(request)),
        lambda given: people.set_password(user, given["password"], actor=actor),
        heading=f"Set the password of {user}",
        text="This signs them out everywhere, and lifts a lock-out. Their API tokens go on working.",
        button="Set password",
        done=f"{user} has a new password.",
    )


def switch_person(request: HtmxRequest, person: int, active: bool) -> HttpResponse:
    actor, user = _actor_and_person(request, person)
    verb = "Reinstate" if active else "Suspend"
    cut_off = "They lose all access at once. Their API tokens stop working, and what they queued is not sent."
    return _dialog(
        request,
        forms.Form(posted(request)),
        lambda _: people.set_active(user, active, actor=actor),
        heading=f"{verb} {user}",
        text="Their roles and API tokens work again." if active else cut_off,
        button=verb,
        danger=not active,
        done=f"{user} has been {'reinstated' if active else 'suspended'}.",
    )


def remove_person(request: HtmxRequest, person: int) -> HttpResponse:
    actor, user = _actor_and_person(request, person)
    comes_back = " While their groups give a role they can sign in again: to stop that, suspend them."
    return _dialog(
        request,
        TypedNameForm(posted(request), name=user.username),
        lambda _: people.remove_user(user, actor=actor),
        heading=f"Remove {user}",
        text="Their roles and API tokens are deleted, and what they queued is not sent. "
        "The audit trail keeps what they did." + (comes_back if user.identity else ""),
        button="Remove",
        danger=True,
        done=f"{user} has been removed.",
    )


def add_group_role(request: HtmxRequest) -> HttpResponse:
    actor = admin_access(request).name
    return _dialog(
        request,
        GroupRoleForm(posted(request)),
        lambda given: groups.give_group_role(**given, actor=actor),
        heading="Give a group a role",
        button="Give the role",
        done="The group has the role.",
    )


def remove_group_role(request: HtmxRequest, group_role: int) -> HttpResponse:
    access = admin_access(request)
    given = get_object_or_404(GroupRole.objects.visible_to(access), pk=group_role)
    return _dialog(
        request,
        forms.Form(posted(request)),
        lambda _: groups.take_group_role(given, actor=access.name),
        heading=f"Take a role from {given.group}",
        text=f"Its members stop being {given} at once.",
        button="Take the role",
        danger=True,
        done=f"{given.group} no longer has the role.",
    )


def own_password(request: HtmxRequest) -> HttpResponse:
    user = access_of(request).user
    if user.identity:
        return show(request, "settings/own_sign_on.html", settings_frame(request), live=False)

    def change(given: dict[str, str]) -> None:
        if not check_password(request, user.username, given["current"]):
            raise ValidationError("The current password is wrong.")
        people.set_password(user, given["password"], actor=user.username)
        update_session_auth_hash(request, user)

    return form_dialog(
        request,
        OwnPasswordForm(posted(request)),
        change,
        heading="Change your password",
        text="This signs you out everywhere else.",
        button="Change password",
        back="own-password",
        done="Your password has been changed.",
    )
