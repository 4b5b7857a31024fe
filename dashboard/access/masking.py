"""Hides the ids of other teams' resources in sentences that were written for everyone."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from django.db import connection
from django.db.models import BooleanField, ExpressionWrapper, Value

from dashboard.accounts.models import Account
from dashboard.base.batches import batched
from dashboard.base.querysets import Reader
from dashboard.base.sql import among
from dashboard.base.words import HIDDEN

Text = TypeVar("Text")

# An id that is only digits cannot be told from a count.
_WORD = re.compile(r"(?<![\w-])(?=[\w:-]*[^\W\d])[\w-]+(?::[\w-]+)*")
_NAMED = re.compile(rf"\b(job|pool|schedule|workload|task|node) {re.escape(HIDDEN)}", re.IGNORECASE)
# These are in higher packages, so they are reached through the account. A pool or job hides what is in it too.
_KINDS = {"pools": "nodes", "jobs": "tasks", "schedules": "", "workloads": ""}
_WORDS_AT_ONCE = 2000


def masked(access: Reader, account: Account, text: Text) -> Text:
    """Mask a string, or all the strings in nested lists and dicts."""
    words: set[str] = set()
    _each_string(text, lambda string: words.update(_WORD.findall(string)))
    keys = sorted({word.lower() for word in words})
    hidden = {key for batch in batched(keys, _WORDS_AT_ONCE) for key in _hidden_among(access, account, batch)}
    if not hidden:
        return text
    found: Text = _each_string(text, lambda string: _without(hidden, string))
    return found


def _without(hidden: set[str], sentence: str) -> str:
    plain = _WORD.sub(lambda word: HIDDEN if word[0].lower() in hidden else word[0], sentence)
    return _NAMED.sub(lambda named: f"{'S' if named[1].istitle() else 's'}omeone else's {named[1].lower()}", plain)


def _hidden_among(access: Reader, account: Account, keys: Sequence[str]) -> set[str]:
    teams, parts = access.partly_seen[account.pk], []
    if set(_owners_among(account, keys)) <= set(teams):
        return set()
    for kind in _KINDS:
        rows = getattr(account, kind).filter(key__in=keys)
        is_seen = ExpressionWrapper(rows.seen_by(teams, access), BooleanField())
        parts.append(rows.values_list("key", "pk", Value(kind), is_seen).order_by())
    named = list(parts[0].union(*parts[1:], all=True))
    seen = {key for key, _, _, is_seen in named if is_seen}
    hidden = {key for key, *_ in named} - seen
    for kind, inside in _KINDS.items():
        if inside and (pks := [pk for key, pk, its_kind, _ in named if its_kind == kind and key in hidden]):
            field = getattr(getattr(account, kind).model, inside).field
            within = field.model.objects.filter(**{f"{field.name}__in": pks[-_WORDS_AT_ONCE:]}, key__in=keys)
            hidden |= set(within.values_list("key", flat=True)) - seen
    return hidden


def _owners_among(account: Account, keys: Sequence[str]) -> list[int | None]:
    """List the teams of all that has these ids. Most pages stop here, so it spares them the ORM."""
    named = among("key", keys)
    tables = [getattr(account, kind).model._meta.db_table for kind in _KINDS]
    selects = [f"SELECT team_id FROM {table} WHERE account_id = %s AND {named.sql}" for table in tables]
    with connection.cursor() as cursor:
        cursor.execute(" UNION ".join(selects), [account.pk, *named.params] * len(tables))
        return [team_pk for (team_pk,) in cursor.fetchall()]


def _each_string(value: Any, change: Callable[[str], object]) -> Any:
    if isinstance(value, dict):
        return {name: _each_string(inner, change) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_each_string(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value
