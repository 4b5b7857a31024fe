from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import models, transaction
from django.db.models import Q
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.base.leases import Leased
from dashboard.base.querysets import RestrictedQuerySet, TeamPks, is_one_of
from dashboard.mirror.models.resources import Job, Pool


class PollQuerySet(RestrictedQuerySet["Poll"]):
    def owned_by(self, teams: TeamPks) -> Q:
        """Select the polls of their pools and jobs, and those of the whole account."""
        return (Q(pool=None) | is_one_of("pool__team", teams)) & (Q(job=None) | is_one_of("job__team", teams))


class Poll(Leased):
    """One listing that is kept current. Its lease is the only right to write the rows it covers.

    That is why an older read never overwrites a newer one. With no `due_at`, it is retired.
    """

    class Kind(models.TextChoices):
        POOLS = "pools"
        JOBS = "jobs"
        SCHEDULES = "schedules"
        NODE_COUNTS = "node counts"
        NODES = "nodes"
        TASKS = "tasks"
        # Of a job that had finished before it was first seen.
        OLD_TASKS = "old tasks"

    account = models.ForeignKey(Account, models.CASCADE, related_name="polls", db_index=False)
    kind = models.TextField(choices=Kind)
    pool = models.OneToOneField(Pool, models.CASCADE, null=True, related_name="poll")
    job = models.OneToOneField(Job, models.CASCADE, null=True, related_name="poll")
    # How often it should run, and how long the budget may make a round of all of its kind take.
    interval = models.FloatField(default=0)
    round_seconds = models.IntegerField(default=0)
    # While it is watched, it also runs at `refresh_at`.
    watched_until = models.DateTimeField(null=True)
    refresh_at = models.DateTimeField(default=timezone.now)
    # How much reason there is to read these tasks ahead of their turn.
    hints = models.IntegerField(default=0)
    # A time at which its pool or job was known not to exist yet.
    created_after = models.DateTimeField(null=True)
    # When the last complete read began, and the last one that could also find deletions.
    synced_at = models.DateTimeField(null=True)
    swept_at = models.DateTimeField(null=True)
    # Set by others, who do not hold the lease: when a read or a sweep was last asked for, and an operation's read.
    prompted_at = models.DateTimeField(null=True)
    sweep_asked_at = models.DateTimeField(null=True)
    awaited_at = models.DateTimeField(null=True)
    # On the service's clock: everything that changed before this has been read.
    watermark = models.DateTimeField(null=True)
    # Where an unfinished listing goes on.
    progress = models.JSONField(default=dict)
    error = models.TextField(default="")
    error_cause = models.TextField(default="")
    failing_since = models.DateTimeField(null=True)
    # About records that could not be read, while the rest of the listing was stored.
    warning = models.TextField(default="")

    objects = PollQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["account", "kind"], condition=Q(pool=None, job=None), name="poll_unique")
        ]
        indexes = [
            models.Index(fields=["account", "kind", "due_at"], name="poll_by_account"),
            models.Index(fields=["failing_since"], name="poll_failing", condition=Q(failing_since__isnull=False)),
        ]

    def __str__(self) -> str:
        parent = self.pool or self.job
        return f"{self.kind.removeprefix('old ')} of {parent.name}" if parent else str(self.kind)

    @contextmanager
    def fenced(self) -> Iterator[None]:
        """Open a transaction that raises `LeaseLost` unless the lease is still ours."""
        with transaction.atomic():
            self.write(lease=self.lease)
            yield

    def watched(self, now: datetime) -> bool:
        return self.watched_until is not None and self.watched_until > now

    @property
    def deferred(self) -> bool:
        """Whether these are an old job's tasks, and have not been read."""
        return self.kind == self.Kind.OLD_TASKS and self.swept_at is None

    @property
    def sweep_asked(self) -> bool:
        return self.swept_at is None or (self.sweep_asked_at is not None and self.sweep_asked_at > self.swept_at)


class Recheck(models.Model):
    """A row that has probably been deleted. Its poll asks Azure for it alone, rather than wait for a sweep."""

    poll = models.ForeignKey(Poll, models.CASCADE, related_name="rechecks", db_index=False)
    row_pk = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["poll", "row_pk"], name="recheck_unique")]
