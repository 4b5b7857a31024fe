import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol
from uuid import UUID

from django.core.cache import cache
from django.db import transaction

from dashboard import logs
from dashboard.audit.models import Entry
from dashboard.base.crypto import fingerprint
from dashboard.batch import scrub

logger = logging.getLogger(__name__)

SYSTEM = "Batchdeck"
COMMAND_LINE = "command line"
STRANGER = "someone not signed in"
REPEAT_SECONDS = 60


class Named(Protocol):
    pk: Any
    name: Any


@dataclass
class RequestContext:
    """The request that is being answered."""

    id: str = ""
    address: str = ""
    # The API token that it came with, whether or not that still works.
    token: Any = None
    # The `event` of each entry that it has caused.
    events: list[str] = field(default_factory=list)

    @property
    def changed_something(self) -> bool:
        return any(not event.endswith((".refused", ".failed")) for event in self.events)

    @property
    def refusal_recorded(self) -> bool:
        return any(event.endswith(".refused") for event in self.events)


_current: ContextVar[RequestContext] = ContextVar("request")


@contextmanager
def request_context(context: RequestContext) -> Iterator[None]:
    """Make this the current request, for the entries and log lines of the block."""
    token = _current.set(context)
    try:
        with logs.context(request_id=context.id):
            yield
    finally:
        _current.reset(token)


def current_request() -> RequestContext:
    return _current.get(None) or RequestContext()


def record(
    actor: str,
    event: str,
    summary: str,
    *,
    account: Named | None = None,
    team_pk: int | None = None,
    subject: str = "",
    reason: str = "",
    operation_id: UUID | None = None,
    token: Named | None = None,
) -> Entry:
    """Add an entry, in the transaction that makes the change. `event` is a dotted code, `summary` a sentence.

    A team's members see only the entries with its `team_pk`. Within a request, `token` defaults to the one that it
    came with.
    """
    context = current_request()
    context.events.append(event)
    token = None if actor == SYSTEM else token or context.token
    entry = Entry.objects.create(
        actor=actor,
        token_id=token.pk if token else None,
        token_name=token.name if token else "",
        event=event,
        summary=scrub(summary),
        account_pk=account.pk if account else None,
        account_name=account.name if account else "",
        team_pk=team_pk,
        subject=subject,
        reason=scrub(reason),
        operation_id=operation_id,
        address=context.address,
        request_id=context.id,
    )
    transaction.on_commit(lambda: _log(entry))
    return entry


def is_repeat(*what: object) -> bool:
    """Tell whether this process saw the same in the last minute, so that no stranger or open page floods the trail."""
    return not cache.add(f"audit{fingerprint(repr(what).encode())}", True, REPEAT_SECONDS)


def _log(entry: Entry) -> None:
    who = {"actor": entry.actor, "token_id": entry.token_id}
    where = {"account": entry.account_name or None, "subject": entry.subject or None}
    with logs.context(event=entry.event, operation_id=entry.operation_id, **who, **where):
        logger.info("%s", entry.summary)
