"""API tokens: one's own and, for admins, everyone's."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.safestring import SafeString

from dashboard.access.filters import TokenFilterSet
from dashboard.access.models import Token
from dashboard.access.roles import access_of
from dashboard.access.serializers import ApiTokenSerializer
from dashboard.access.tokens import issue_token, revoke_token
from dashboard.mirror.states import Status
from dashboard.web.components.dialogs import form_dialog, posted, render_dialog, row_buttons, settings_frame
from dashboard.web.components.frame import HtmxRequest
from dashboard.web.components.lists import ListPage, list_page
from dashboard.web.components.markup import ago, badge, html
from dashboard.web.components.tables import Column
from dashboard.web.forms.settings import TokenForm, save_if_valid

_TONES = {"active": "ok", "suspended": "wait"}


def _name(token: Token) -> SafeString:
    about = f"{token.user.username}, as {token.get_role_display()}" + (f" on {token.team}" if token.team else "")
    return html('<b>{}</b><span class="note">{}</span>', token.name or f"Token {token.pk}", about)


def _button(token: Token) -> SafeString:
    return row_buttons({} if token.revoked_at else {"token-revoke": "Revoke"}, number=token.pk)


_TOKENS = ListPage(
    noun="token",
    filterset_class=TokenFilterSet,
    template="settings/tokens.html",
    shortcuts={"Not revoked": {"revoked": "false"}},
    columns=[
        Column("Token", _name, "name", "lead"),
        Column[Token]("State", lambda token: badge(Status(token.state.capitalize(), _TONES.get(token.state, "quiet")))),
        Column[Token]("Made", lambda token: ago(token.created_at), "-created_at", "num wide"),
        Column[Token]("Used", lambda token: ago(token.last_used_at), "-last_used_at", "num"),
        Column[Token](
            "Expires", lambda token: ago(token.expires_at) if token.expires_at else "never", "expires_at", "num"
        ),
        Column("Change", _button, css="changes"),
    ],
)


def tokens_page(request: HttpRequest) -> HttpResponseBase:
    tokens = Token.objects.visible_to(access_of(request)).select_related("user", "team")
    return list_page(request, _TOKENS, tokens, settings_frame(request), exported=ApiTokenSerializer().to_representation)


def add_token(request: HtmxRequest) -> HttpResponse:
    owner = access_of(request).user
    form = TokenForm(posted(request), owner=owner)
    context = {"form": form, "heading": "New API token", "button": "Make the token", "back": reverse("token-list")}
    if save_if_valid(form, lambda given: context.update(secret=issue_token(owner, **given, actor=owner.username))):
        return render_dialog(request, context, template="settings/new_token.html")
    return render_dialog(request, context)


def revoke(request: HtmxRequest, number: int) -> HttpResponse:
    access = access_of(request)
    token = get_object_or_404(Token.objects.visible_to(access), pk=number)
    return form_dialog(
        request,
        forms.Form(posted(request)),
        lambda _: revoke_token(token, actor=access.name),
        heading=f"Revoke {token.name or 'this token'}",
        text="It stops working at once, and operations that it queued are not sent. This cannot be undone.",
        button="Revoke",
        danger=True,
        back="token-list",
        done="The token has been revoked.",
    )
