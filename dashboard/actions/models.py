import uuid
from typing import Any

from django.db import models
from django.db.models import Q
from django.utils import timezone

from dashboard.access.models import Team, Token, User
from dashboard.accounts.budget import Share
from dashboard.accounts.models import Account
from dashboard.base.leases import Leased
from dashboard.base.querysets import Reader, RestrictedQuerySet, TeamPks
from dashboard.base.urls import reverse_cached
from dashboard.mirror.lookup import ids_in
from dashboard.mirror.models import Pool


class State(models.TextChoices):
    QUEUED = "queued"
    # The request may have reached Azure. An operation stays here after a lost reply, until the target settles it.
    SENDING = "sending"
    ACCEPTED = "accepted"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    EXPIRED = "expired"
    UNKNOWN = "unknown"


UNFINISHED = (State.QUEUED, State.SENDING, State.ACCEPTED)
WENT_WRONG = (State.FAILED, State.EXPIRED, State.UNKNOWN)


class Result(models.TextChoices):
    """What became of a task that a rerun queued. The operation itself ends as soon as the task is queued."""

    PENDING = "pending"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    UNKNOWN = "unknown"


class RequestQuerySet(RestrictedQuerySet[Any]):
    def seen_by(self, teams: TeamPks, access: Reader) -> Q:
        """Select their teams' requests and their own. A bulk action over several teams has no one owner."""
        return self.owned_by(teams) | Q(user=access.user.pk or 0, token=access.token)


class ActionRequest(models.Model):
    """What an operation and a bulk action share: who asked for which action, when and why."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    action = models.TextField()
    # For showing, so they hold no secret.
    parameters = models.JSONField(default=dict)
    reason = models.TextField(default="")
    user = models.ForeignKey(User, models.SET_NULL, null=True)
    token = models.ForeignKey(Token, models.PROTECT, null=True)
    user_name = models.TextField()
    # The one that owned its target when it was asked for.
    team = models.ForeignKey(Team, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    objects = RequestQuerySet.as_manager()

    class Meta:
        abstract = True


class Operation(ActionRequest, Leased):
    """One request for an action."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="operations", db_index=False)
    subject = models.TextField()
    # The mirror's row: a resource that later takes the same id is not the target.
    target_pk = models.BigIntegerField(null=True)
    # What is sent. It is erased once it is no longer needed.
    encrypted_parameters = models.TextField(default="")
    idempotency_key = models.TextField(default="")
    # Of the action, subject and parameters.
    digest = models.BigIntegerField()
    # Part of a bulk action: it gives way to single operations, in the queue and in the call budget.
    in_bulk = models.BooleanField(default=False)
    # Queued by Batchdeck itself, to finish what someone asked for earlier.
    automatic = models.BooleanField(default=False)
    # The eTag of the version that the request was written for, if it names one.
    if_match = models.TextField(default="")

    state = models.TextField(choices=State, default=State.QUEUED)
    # Which of the action's requests it has come to, and what those need to remember.
    stage = models.IntegerField(default=0)
    notes = models.JSONField(default=dict)
    message = models.TextField(default="")
    result = models.TextField(choices=Result, default="", db_default="")
    error_code = models.TextField(default="")
    request_id = models.TextField(default="")
    # What the target looked like just before sending, and what has been seen of it since.
    evidence = models.JSONField(default=dict)
    # An earlier try may have reached Azure.
    maybe_sent = models.BooleanField(default=False)
    expires_at = models.DateTimeField()
    sent_at = models.DateTimeField(null=True)
    answered_at = models.DateTimeField(null=True)

    masked_fields = ("message", "reason")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["user", "idempotency_key"], condition=~Q(idempotency_key=""), name="operation_once_per_key"
            ),
            # With two in doubt on one target, its state could not tell which of them had landed.
            models.UniqueConstraint(
                fields=["account", "subject"], condition=Q(state="sending"), name="operation_one_sending"
            ),
        ]
        indexes = [
            models.Index(fields=["account", "created_at"], name="operation_by_account"),
            models.Index(fields=["account", "subject", "created_at"], name="operation_by_subject"),
            models.Index(fields=["account", "result"], name="operation_result_pending", condition=Q(result="pending")),
        ]

    def get_absolute_url(self) -> str:
        return reverse_cached("operation-detail", operation=self.pk)

    @property
    def finished(self) -> bool:
        return self.state not in UNFINISHED

    @property
    def remarks(self) -> list[str]:
        """What was left out of the exported definition that it was given."""
        return list(self.notes.get("remarks", []))

    @property
    def can_be_cancelled(self) -> bool:
        return self.state == State.QUEUED and not (self.maybe_sent or self.stage or self.automatic)

    @property
    def share(self) -> Share:
        return Share.BULK if self.in_bulk else Share.OPERATIONS

    @property
    def is_awaited(self) -> bool:
        """Whether the polls that will show its outcome go before all others. On a paused account no others run."""
        return not self.in_bulk or self.account.paused

    def get_subject_url(self) -> str:
        if not self.subject:
            return self.account.get_absolute_url()
        kind, ids = ids_in(self.subject)
        return reverse_cached(f"{kind.noun}-detail", **self.account.url_kwargs, **ids)


def unfinished_on(pool: Pool, *actions: str) -> models.QuerySet[Operation]:
    """Return the unfinished operations of these actions, on the pool or its nodes."""
    on_it = Q(subject=pool.subject) | Q(subject__startswith=f"{pool.subject}/nodes/")
    return Operation.objects.filter(on_it, account=pool.account_id, action__in=actions, due_at__isnull=False)


class TaskResult(models.Model):
    """One task of a collection, and what became of it."""

    class Status(models.TextChoices):
        UNSENT = "unsent", "Not sent"
        ADDED = "added"
        FAILED = "failed"
        # The reply was lost, so a task with this id may be this one or an earlier one.
        UNKNOWN = "unknown"

    operation = models.ForeignKey(Operation, models.CASCADE, related_name="results", db_index=False)
    position = models.IntegerField()
    name = models.TextField()
    encrypted_definition = models.TextField(default="")
    status = models.TextField(choices=Status, default=Status.UNSENT)
    tries = models.IntegerField(default=0)
    error_code = models.TextField(default="")
    message = models.TextField(default="")

    class Meta:
        indexes = [models.Index(fields=["operation", "status", "position"], name="result_by_status")]


class Draft(models.Model):
    """The form that an operation came from, less its passwords and keys, for its author to correct if it fails."""

    operation = models.OneToOneField(Operation, models.CASCADE, primary_key=True)
    encrypted_form = models.TextField()


class Hold(models.Model):
    """A pool that is kept at a size for a while, and the formula or the size that it is owed afterwards."""

    pool = models.OneToOneField(Pool, models.CASCADE)
    # The body of the request that turns autoscale on again.
    encrypted_autoscale = models.TextField()
    # For a pool that had no formula, the targets that it had.
    former_targets = models.JSONField(default=dict)
    until = models.DateTimeField()
    # The name of a workload. The hold ends sooner if that one's run does.
    workload = models.TextField(default="")
    # The size that the pool was given. Without one, the hold lasts only as long as the operations that need it.
    targets = models.JSONField(default=dict)
    # For each kind of node, the targets that Batchdeck's later resizes and removals may have left.
    own_targets = models.JSONField(default=dict)
    user_name = models.TextField()
    began_with = models.ForeignKey(Operation, models.SET_NULL, null=True, related_name="+")
    ends_with = models.ForeignKey(Operation, models.SET_NULL, null=True, related_name="+")

    @property
    def lapsed(self) -> bool:
        """Whether its time came, and what it owed was not put back."""
        return self.ends_with is not None and self.ends_with.state == State.FAILED

    @property
    def owed(self) -> str:
        """What is put back at its end."""
        return "size" if self.former_targets else "formula"

    @property
    def suspends(self) -> bool:
        """Whether autoscale is off only until an operation has ended."""
        return not (self.targets or self.lapsed or self.former_targets)

    def explains(self, targets: dict[str, int]) -> bool:
        """Tell whether a pool with these targets is as Batchdeck left it."""
        return not self.targets or all(
            number in (self.targets[kind], *self.own_targets.get(kind, ())) for kind, number in targets.items()
        )

    def expect(self, before: dict[str, int], after: dict[str, list[int]]) -> None:
        """Note a change of size that Batchdeck is about to ask for, unless someone else has made one first."""
        if self.explains(before):
            own = {kind: [number, *after[kind]] for kind, number in before.items()}
            Hold.objects.filter(pk=self.pk).update(own_targets=own)


def hold_on(pool: Pool) -> Hold | None:
    return None if pool.enable_auto_scale else getattr(pool, "hold", None)
