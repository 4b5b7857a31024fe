import uuid
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

from django.db import models
from django.db.models import Count, F, Q
from django.db.models.functions import Now
from django.utils import timezone

from dashboard.access.models import Team
from dashboard.accounts.models import Account
from dashboard.base.leases import Leased
from dashboard.base.querysets import AdminOnlyQuerySet, RestrictedQuerySet
from dashboard.base.selection import Selection
from dashboard.base.urls import reverse_cached
from dashboard.base.words import listed, span
from dashboard.triage.models import Incident, Severity
from dashboard.workloads.models import Workload
from dashboard.workloads.timetable import Timetable

SEVERITIES = {Severity.WARNING.value: "Critical incidents and warnings", Severity.CRITICAL.value: "Critical incidents"}
REMINDERS = {**{minutes: f"Every {span(minutes * 60)}" for minutes in (15, 30, 60, 240, 1440)}, 0: "Never"}
MAX_WINDOW = timedelta(days=7)
_CLOCK_CHANGE = timedelta(hours=1)


class ChannelQuerySet(AdminOnlyQuerySet["Channel"]):
    def with_routing(self) -> Self:
        return self.prefetch_related("accounts", "teams", "workloads")

    def for_display(self) -> Self:
        """Sort by name, and load each one's routing and the number of its messages that are `waiting`."""
        waiting = Count("deliveries", filter=Q(deliveries__due_at__isnull=False))
        return self.annotate(waiting=waiting).with_routing().order_by("name")


class Channel(models.Model):
    """Somewhere that alerts go, and which ones go there."""

    name = models.TextField()
    # Such as Slack: all that is ever shown of the URL.
    kind = models.TextField()
    encrypted_url = models.TextField()
    all_accounts = models.BooleanField(default=True)
    accounts = models.ManyToManyField(Account, related_name="+")
    # Stored, so that a channel whose last team or workload is deleted gets nothing rather than everything.
    all_teams = models.BooleanField(default=True)
    teams = models.ManyToManyField(Team, related_name="channels")
    workloads = models.ManyToManyField(Workload, related_name="channels")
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

    def is_for(self, workload: Workload) -> bool:
        owners = [team.pk for team in self.teams.all()]
        return self.all_teams or workload.team_id in owners or workload in self.workloads.all()

    @property
    def is_orphaned(self) -> bool:
        """Whether all the teams and workloads that it was for have been deleted."""
        return not (self.all_teams or self.teams.all() or self.workloads.all())

    @property
    def routing(self) -> str:
        """Which alerts go here, in words."""
        names = sorted(account.name for account in self.accounts.all())
        source = "all accounts" if self.all_accounts else listed(names) or "no account"
        if not self.all_teams:
            chosen = {"team": self.teams.all(), "workload": self.workloads.all()}
            owners = [
                f"the {noun}{'s' * (len(rows) > 1)} {listed(sorted(map(str, rows)))}"
                for noun, rows in chosen.items()
                if rows
            ]
            source += f", for {', and '.join(owners) or 'no team or workload'}"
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
    # What it was told of that incident, which is all that its ending says if the incident is no longer the channel's.
    summary = models.TextField(default="")
    # Of a team's or a workload's channel: the subjects that it stands for, which may since have changed owner.
    subjects = models.JSONField(default=list)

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


class Period(NamedTuple):
    start: datetime
    end: datetime


IS_OVER = Q(starts_at__lte=Now() - F("duration"))


class Window(Selection):
    """A time, once or recurring, in which the incidents of a selection send no alerts."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="windows")
    # If set, it covers only what this team owns, and the team's members see it.
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="windows")
    name = models.TextField()
    # In place of a selection. An empty selection covers nothing.
    everything = models.BooleanField(default=False)
    # It has either this or a cron `schedule`.
    starts_at = models.DateTimeField(null=True)
    schedule = models.TextField(default="")
    time_zone = models.TextField(default="UTC")
    duration = models.DurationField()
    saved_by = models.TextField(default="")
    created_at = models.DateTimeField(default=timezone.now)

    objects = RestrictedQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse_cached("window-edit", window=self.pk)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)

    def period_at(self, time: datetime) -> Period | None:
        """Return the period that is under way at this time, or else the next. None if it is over for good."""
        if self.starts_at:
            once = Period(self.starts_at, self.starts_at + self.duration)
            return once if time < once.end else None
        timetable = Timetable(self.schedule, self.zone)
        starts = [*timetable.up_to(time), timetable.after(time)]
        return next(period for period in map(self._period_from, starts) if time < period.end)

    def _period_from(self, start: datetime) -> Period:
        # It ends at its usual time on the clock, unless it is so short that a change of the clocks could swallow it.
        clock = self.zone if self.duration > _CLOCK_CHANGE else UTC
        return Period(start, (start.astimezone(clock) + self.duration).astimezone(UTC))

    @property
    def period(self) -> Period | None:
        return self.period_at(timezone.now())

    @property
    def state(self) -> str:
        if period := self.period:
            return "open" if period.start <= timezone.now() else "planned"
        return "over"

    @property
    def timing(self) -> str:
        """When it is open, in words."""
        if self.starts_at:
            start = f"On {self.starts_at.astimezone(self.zone):%Y-%m-%d at %H:%M}"
        else:
            start = str(Timetable(self.schedule, self.zone))
        return f"{start} ({self.time_zone}), for {span(self.duration, parts=3)}"

    def describe(self, *, operator: bool) -> str:
        chosen = "everything" if self.everything else super().describe(operator=operator)
        return f"{chosen} of the team {self.team}" if self.team else chosen
