"""Filters and tags that every template has."""

from datetime import timedelta
from functools import cache
from typing import Any
from urllib.parse import unquote

from django import template
from django.http import HttpRequest
from django.shortcuts import resolve_url
from lucide.templatetags.lucide import lucide as draw_icon

from dashboard.accounts.models import Account
from dashboard.base import words
from dashboard.base.times import parse_time
from dashboard.mirror.models import Resource
from dashboard.mirror.problems import problem
from dashboard.web.components import markup, properties

register = template.Library()

for _function in (
    *(markup.ago, markup.lasting, markup.when, markup.badge, markup.bar, markup.legend, markup.number),
    *(markup.or_nothing, words.count, words.rounded_span, properties.facts, problem, parse_time),
):
    register.filter(_function)


@register.filter
def span(length: timedelta | float | None) -> str:
    return markup.NOTHING if length is None else words.span(length)


@register.filter
def page_url(owner: Account | Resource, page: str) -> str:
    """Return the address of one of an account's or a resource's pages: `{{ job|page_url:"tasks" }}`."""
    return owner.get_page_url(page)


@register.simple_tag
@cache
def lucide(name: str, **attributes: Any) -> str:
    """Draw an icon as the library's tag does, but only once, and hidden from screen readers."""
    return draw_icon(name, aria_hidden="true", **attributes)


@register.simple_tag(takes_context=True)
def nav_link(context: template.Context, to: str | Account, label: str, icon: str, *also: str) -> str:
    """Link to a route or an account. The link is current beneath that address, and beneath those of `also`."""
    url, path = resolve_url(to), context["request"].path.lower()
    beneath = path.startswith((url.lower(), *map(resolve_url, also))) and "/add/" not in path
    here = path == url or (beneath and to != "home")
    return markup.html(
        '<a href="{}" aria-current="{}">{}<span>{}</span></a>', url, str(here).lower(), lucide(icon), label
    )


@register.filter
def is_here(url: str, request: HttpRequest) -> bool:
    return unquote(url.partition("?")[0]).lower() == request.path.lower()
