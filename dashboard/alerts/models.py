import uuid
from typing import Self

from django.db import models
from django.db.models import Count, Q
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.base.leases import Leased
from dashboard.base.querysets import AdminOnlyQuerySet
from dashboard.base.urls import reverse_cached
from dashboard.base.words import listed
from dashboard.triage.models import Incident, Severity

SEVERITIES = {Severity.WARNING.value: "Critical incidents and warnings", Severity.CRITICAL.value: "Critical incidents"}


class ChannelQuerySet(AdminOnlyQuerySet["Channel"]):
    def for_display(self) -> Self:
        """Sort by name, and load each one's accounts and the number of its messages that are `waiting`."""
        waiting = Count("deliveries", filter=Q(deliveries__due_at__isnull=False))
        return self.annotate(waiting=waiting).prefetch_related("accounts").order_by("name")


class Channel(models.Model):
    """Somewhere that alerts go, and which ones go there."""

    name = models.TextField()
    # Such as Slack: all that is ever shown of the URL.
    kind = models.TextField()
    encrypted_url = models.TextField()
    all_accounts = models.BooleanField(default=True)
    accounts = models.ManyToManyField(Account, related_name="+")
    least_severity = models.TextField(choices=Severity, default=Severity.WARNING)
    # Zero for never.
    remind_minutes = models.IntegerField(default=60)
    paused = models.BooleanField(default=False)
    # Where its admin reached Batchdeck. Links use it when BATCHDECK_URL is not set.
    origin = models.TextField()
    delivered_at = models.DateTimeField(null=True)
    failing_since = models.DateTimeField(null=True)
    error = models.TextField(default="")

    objects = ChannelQuerySet.as_manager()

    def get_absolute_url(self) -> str:
        return reverse_cached("channel-edit", channel=self.pk)

    def hears(self, account: Account) -> bool:
        return not self.paused and (self.all_accounts or account in self.accounts.all())

    @property
    def routing(self) -> str:
        """Which alerts go here, in words."""
        names = sorted(account.name for account in self.accounts.all())
        source = "all accounts" if self.all_accounts else listed(names) or "no account"
        return f"{SEVERITIES[self.least_severity]} from {source}"


class Thread(models.Model):
    """An incident, or a fold of them, that a channel has been told of and not yet told the end of."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="threads", db_index=False)
    # Shared by the threads that were told in one message. It is their messages' `Delivery.thread`.
    group = models.UUIDField(default=uuid.uuid4)
    # Of a fold, its leader. Null once its account is removed: the channel is still owed an ending.
    incident = models.ForeignKey(Incident, models.SET_NULL, null=True, related_name="+")
    # The `Incident.fold` that it lasts as long as.
    fold = models.TextField(default="")
    # The worst and the most that the channel was told.
    severity = models.TextField(choices=Severity)
    size = models.IntegerField(default=1)
    # The `Incident.grown_at` that it last heard of.
    grown_at = models.DateTimeField(null=True)
    opened_at = models.DateTimeField(default=timezone.now)
    told_at = models.DateTimeField()
    # The `messages.IncidentRef` of the incident that it began with.
    message = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["channel", "incident"], name="thread_unique")]


class Delivery(Leased):
    """One message to one channel. It has a `due_at` for as long as it is still to be sent."""

    class Event(models.TextChoices):
        OPENED = "opened"
        ESCALATED = "escalated"
        REMINDER = "reminder"
        RESOLVED = "resolved"
        FINISHED = "finished"
        TEST = "test"

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="deliveries")
    # Messages with the same one are sent in order. It outlives the threads that it is the `group` of.
    thread = models.UUIDField(default=uuid.uuid4)
    event = models.TextField(choices=Event)
    # The fields of a `messages.Message`.
    message = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    attempts = models.IntegerField(default=0)
    sent_at = models.DateTimeField(null=True)
    error = models.TextField(default="")

    objects = AdminOnlyQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["thread"], condition=Q(due_at__isnull=False), name="delivery_waiting")]

    @property
    def state(self) -> str:
        if self.due_at:
            return "retrying" if self.error else "queued"
        return "sent" if self.sent_at else "failed"
