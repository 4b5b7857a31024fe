from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, Self
from zoneinfo import ZoneInfo

from django.db import models
from django.db.models import Prefetch, Q
from django.utils import timezone
from django.utils.functional import cached_property

from dashboard.access.models import Team
from dashboard.accounts.models import Account
from dashboard.analytics.forecast import Unknown
from dashboard.base.querysets import RestrictedQuerySet
from dashboard.base.selection import Selection
from dashboard.base.times import latest_of
from dashboard.base.urls import Query, reverse_cached
from dashboard.mirror.models import Job
from dashboard.workloads.timetable import Timetable


class WorkloadQuerySet(RestrictedQuerySet["Workload"]):
    def for_list(self) -> Self:
        """Load with each workload its account and its current runs."""
        current = Prefetch("runs", Run.objects.filter(current=True).order_by("at"), to_attr="current_runs")
        return self.select_related("account", "limited_to").prefetch_related(current)


class Workload(Selection):
    """A named selection of jobs, and when they should start and finish."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="workloads")
    name = models.TextField()
    key = models.TextField(unique=True)
    # If set, it selects only this team's jobs.
    limited_to = models.ForeignKey(Team, models.PROTECT, null=True, related_name="+")
    # That team, or else the one that owns all its jobs: see `owners.py`.
    team = models.ForeignKey(Team, models.SET_NULL, null=True, related_name="+")
    # A cron expression, or empty.
    schedule = models.TextField(default="")
    time_zone = models.TextField(default="UTC")
    # Both count from when a run is due or, with no schedule, from its start.
    start_within = models.DurationField(null=True)
    finish_within = models.DurationField(null=True)
    # A run in which no more than this percentage of the tasks failed pages nobody.
    failures_allowed = models.FloatField(default=0)
    announce = models.BooleanField(default=False)
    # The key of the Batch job schedule that it was made for.
    job_schedule = models.TextField(default="")
    # Empty if Batchdeck made it, and nobody has changed it.
    saved_by = models.TextField(default="")
    created_at = models.DateTimeField(default=timezone.now)
    # Earlier runs no longer say what is usual.
    usual_since = models.DateTimeField(null=True)
    next_due_at = models.DateTimeField(null=True)
    # Whether its runs have been worked out from all the jobs in the mirror.
    filled = models.BooleanField(default=False)
    # Goes up with each change to it or its runs, so that work begun before one is thrown away.
    revision = models.BigIntegerField(default=0)

    objects = WorkloadQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name

    def coverage(self) -> Callable[[Any, Any], object]:
        covers, only = super().coverage(), self.limited_to_id
        return (lambda job, pool: job.team_id == only and covers(job, pool)) if only else covers

    def covered_by_id(self) -> Q:
        return super().covered_by_id() & (Q(team=self.limited_to_id) if self.limited_to_id else Q())

    def get_absolute_url(self) -> str:
        return self.get_page_url("detail")

    def get_page_url(self, page: str, query: Query = None) -> str:
        return reverse_cached(f"workload-{page}", query, workload=self.name)

    @property
    def subject(self) -> str:
        return f"workloads/{self.name}"

    @cached_property
    def current_runs(self) -> list["Run"]:
        return list(self.runs.filter(current=True).order_by("at"))

    @property
    def leading_run(self) -> "Run | None":
        """The run that stands for it: the latest, unless an earlier one is still under way and late."""
        late = [run for run in self.current_runs if run.troubled and run.state == RunState.RUNNING]
        return next(iter(late or self.current_runs[-1:]), None)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)

    @property
    def timetable(self) -> Timetable | None:
        return Timetable(self.schedule, self.zone) if self.schedule else None


class RunState(models.TextChoices):
    # Due, with time left to start.
    EXPECTED = "expected"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    MISSED = "missed"


UNDECIDED_STATES = (RunState.EXPECTED, RunState.RUNNING)


class Progress(models.Model):
    """What a run and each of its steps count."""

    started_at = models.DateTimeField(null=True)
    total_tasks = models.IntegerField(default=0)
    succeeded_tasks = models.IntegerField(default=0)
    failed_tasks = models.IntegerField(default=0)
    # Over, but not seen to end.
    unknown_tasks = models.IntegerField(default=0)
    running_tasks = models.IntegerField(default=0)
    queued_tasks = models.IntegerField(default=0)
    # For each kind of machine: its size and system, and the dedicated and Spot node-minutes. Null if not known.
    node_time = models.JSONField(null=True)

    class Meta:
        abstract = True

    @property
    def busy(self) -> bool:
        return bool(self.running_tasks or self.queued_tasks)

    @property
    def done_tasks(self) -> int:
        return self.succeeded_tasks + self.failed_tasks + self.unknown_tasks

    @property
    def dropped_tasks(self) -> int:
        """The tasks that were left unfinished when their job ended."""
        return self.total_tasks - self.done_tasks - self.running_tasks - self.queued_tasks


class Run(Progress):
    """One occurrence of a workload. It stays when retention drops its tasks."""

    workload = models.ForeignKey(Workload, models.CASCADE, related_name="runs", db_index=False)
    # When it was due or, if it was not, when it started.
    at = models.DateTimeField()
    due_at = models.DateTimeField(null=True)
    start_by = models.DateTimeField(null=True)
    finish_by = models.DateTimeField(null=True)
    state = models.TextField(choices=RunState, default=RunState.EXPECTED)
    ended_at = models.DateTimeField(null=True)
    # Why it failed, or what was odd about its success.
    reason = models.TextField(default="")
    # It failed, but within its workload's `failures_allowed`.
    tolerated = models.BooleanField(default=False)
    # It went through all its steps and nearly all its tasks passed, so it shows what is usual.
    whole = models.BooleanField(default=False)
    # The results of some tasks were inferred or never read.
    partly_seen = models.BooleanField(default=False)
    percent = models.IntegerField(default=0)
    # The labels of the usual steps that have yet to come.
    awaited = models.JSONField(default=list)
    # How many earlier runs it is compared with, and their median length.
    usual_runs = models.IntegerField(default=0)
    usual_seconds = models.FloatField(null=True)
    # While it runs: the fields of an `Estimate`, and when that was last made from fresh data.
    earliest = models.DateTimeField(null=True)
    latest = models.DateTimeField(null=True)
    not_before = models.DateTimeField(null=True)
    unknown = models.TextField(default="")
    slowdown = models.FloatField(null=True)
    checked_at = models.DateTimeField(null=True)
    # A `more_nodes.Offer`, and when one was last looked for.
    offer = models.JSONField(null=True)
    offered_at = models.DateTimeField(null=True)
    # The latest run, one that overlaps it, or one that no later run has overtaken. Rules look at no others.
    current = models.BooleanField(default=False)
    troubled = models.BooleanField(default=False)
    # Null until its finish is to be announced, and then whether that has been done.
    announced = models.BooleanField(null=True)

    objects = RestrictedQuerySet.as_manager()

    account_lookup, team_lookup = "workload__account", "workload__team"

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workload", "due_at"], name="run_due_once")]
        indexes = [
            models.Index(fields=["workload", "at"], name="run_by_time"),
            models.Index(fields=["workload", "troubled"], name="run_current", condition=Q(current=True)),
            models.Index(fields=["workload"], name="run_undecided", condition=Q(state__in=UNDECIDED_STATES)),
            models.Index(fields=["id"], name="run_to_announce", condition=Q(announced=False)),
        ]

    def get_absolute_url(self) -> str:
        return reverse_cached("workload-run", workload=self.workload.name, run=self.pk)

    @property
    def account(self) -> Account:
        return self.workload.account

    @cached_property
    def members(self) -> list["Step"]:
        """Its steps, with any that are yet to be saved."""
        return list(self.steps.order_by("started_at", "pk")) if self.pk else []

    @property
    def last_change(self) -> datetime:
        return latest_of(step.changed_at for step in self.members) or self.at

    @property
    def working(self) -> bool:
        """Whether it has work left, and is not merely being given time to show more."""
        return self.state == RunState.RUNNING and (self.busy or bool(self.awaited))

    @property
    def open_ended(self) -> bool:
        """Whether more tasks will come, with no earlier run to say how many. Its `percent` is then of those so far."""
        return not self.usual_runs and self.unknown in (Unknown.MORE_TO_COME, Unknown.EVERLASTING, Unknown.ARRIVING)

    @property
    def length(self) -> timedelta | None:
        """How long it took, or has taken so far."""
        return (self.ended_at or timezone.now()) - self.started_at if self.started_at else None


class Step(Progress):
    """A job's part in a run: all of it or, for an everlasting job, the tasks that were added in a period."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="steps")
    job = models.ForeignKey(Job, models.CASCADE, related_name="steps")
    # What it has in common with the same step of other runs, and how it is shown.
    name = models.TextField()
    label = models.TextField()
    engine = models.TextField(default="")
    pool_key = models.TextField(default="")
    # A `WorkFolder.digest`.
    folder = models.TextField(default="")
    # Null for a whole job.
    since = models.DateTimeField(null=True)
    started_at = models.DateTimeField()
    # When a task last started or ended.
    changed_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)
    # Kept only where they are needed: see `steps.py`.
    last_added_at = models.DateTimeField(null=True)
    last_failure_at = models.DateTimeField(null=True)
    # Why Azure ended the job, if it did.
    error = models.TextField(default="")
    # The tasks whose results come from their nodes' counts. Null if its tasks were never read.
    inferred_tasks = models.IntegerField(null=True, default=0)
    mean_seconds = models.FloatField(null=True)
    # The seconds from its start until a quarter, a half and three quarters of its tasks had ended.
    marks = models.JSONField(default=list)
    # Sums up the job as it was measured.
    signature = models.TextField(default="")

    objects = RestrictedQuerySet.as_manager()

    account_lookup, team_lookup = "run__workload__account", "job__team"


class WorkFolder(models.Model):
    """A digest of the folder that a Nextflow job's tasks upload to. Empty if they name none."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="work_folder")
    digest = models.TextField()
