"""Rows that stand for work, leased so that two workers never do the same piece."""

import logging
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, TypeVar

from django.db import DatabaseError, InterfaceError, OperationalError, connection, models
from django.db.models import Q, QuerySet
from django.utils import timezone

from dashboard import logs

logger = logging.getLogger(__name__)

TERM = timedelta(seconds=20)
RENEW_EVERY_SECONDS = 5


class LeaseLost(Exception):
    """Another worker took the piece over. Whatever this one read must not be written."""


# These are not the work's fault. It is found again, so they must not be recorded as its failure.
INTERRUPTIONS = (LeaseLost, OperationalError, InterfaceError)


class Leased(models.Model):
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    lease = models.UUIDField(null=True)
    leased_until = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    def write(self, **changes: Any) -> None:
        """Save changes if the lease is still ours. In a transaction, this fences everything else written in it."""
        if not type(self)._default_manager.filter(pk=self.pk, lease=self.lease).update(**changes):
            raise LeaseLost
        for name, value in changes.items():
            setattr(self, name, value)

    def release(self, **changes: Any) -> None:
        self.write(lease=None, leased_until=None, **changes)


Piece = TypeVar("Piece", bound=Leased)


def after(seconds: float) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)


def free() -> Q:
    return Q(leased_until=None) | Q(leased_until__lt=timezone.now())


def due(pieces: QuerySet[Piece]) -> QuerySet[Piece]:
    return pieces.filter(free(), due_at__lte=timezone.now())


def claim(pieces: QuerySet[Piece]) -> Piece | None:
    """Lease the first of these that is free. The conditions are checked again as it is taken."""
    pieces = pieces.filter(free())
    while candidates := list(pieces.values_list("pk", flat=True)[:16]):
        for pk in candidates:
            if piece := claim_one(pieces.model, pk, Q(pk__in=pieces.filter(pk=pk).values("pk"))):
                return piece
    return None


def claim_one(model: type[Piece], pk: Any, *conditions: Q) -> Piece | None:
    """Lease this piece if it is free, and meets the conditions."""
    row, lease = model._default_manager.filter(pk=pk), uuid.uuid4()
    # This test of `free`, outside any subquery, is the one that PostgreSQL repeats after waiting for a rival's lock.
    if not row.filter(free(), *conditions).update(lease=lease, leased_until=timezone.now() + TERM):
        return None
    return next((piece for piece in row if piece.lease == lease), None)


@contextmanager
def running(piece: Leased, on_error: Callable[[Exception], object], **log_fields: object) -> Iterator[None]:
    """Run a claimed piece under its lease. The block releases it, or else `on_error` is given what the block raised."""
    with renew_lease(piece), logs.context(**log_fields):
        try:
            yield
        except INTERRUPTIONS:
            raise
        except Exception as error:
            on_error(error)


@contextmanager
def renew_lease(piece: Leased) -> Iterator[None]:
    """Renew the lease while the block runs, so that slow work keeps it and a dead worker's lapses soon."""
    finished = threading.Event()
    row = type(piece)._default_manager.filter(pk=piece.pk, lease=piece.lease)

    def renew() -> None:
        while not finished.wait(RENEW_EVERY_SECONDS):
            try:
                row.update(leased_until=timezone.now() + TERM)
            except DatabaseError as error:
                logger.warning("A lease could not be renewed: %s", error)
            finally:
                connection.close()

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    except LeaseLost:
        logger.warning("%s %s was taken over or removed.", type(piece).__name__, piece.pk)
    finally:
        finished.set()
