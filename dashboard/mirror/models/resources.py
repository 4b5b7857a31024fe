"""Azure's resources as last seen. `name` is Azure's id; `key` is that in lower case, since ids match without case."""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self, TypeVar

import msgspec
from django.db import models
from django.db.models import Case, Exists, F, OuterRef, Q, When
from django.utils import timezone

from dashboard.access.models import Team
from dashboard.accounts.models import Account
from dashboard.base.crypto import DecryptionError, decrypt
from dashboard.base.querysets import Reader, RestrictedQuerySet, TeamPks
from dashboard.base.times import latest_of, parse_duration
from dashboard.base.urls import Query, reverse_cached, segment
from dashboard.mirror.models.sources import derived, from_azure
from dashboard.mirror.redact import redacted

FINISHED_JOB_STATES = ("terminating", "completed", "deleting")
USABLE_NODE_STATES = ("idle", "running")
BROKEN_NODE_STATES = ("starttaskfailed", "unusable", "unknown")
STARTING_NODE_STATES = ("creating", "starting", "waitingforstarttask", "rebooting", "reimaging", "upgradingos")

# A database uses a partial index only for a query that repeats its condition, so queries build on these.
LIVING = Q(gone_at=None)
OPEN_JOB = LIVING & ~Q(state="completed")
UNFINISHED_JOB = OPEN_JOB & ~Q(state__in=FINISHED_JOB_STATES)
# The counts of a job that are noted, as `settled_<name>`, when it is settled.
SETTLED_COUNTS = ("total_tasks", "succeeded_tasks", "failed_tasks")
# Not written with an OR, or SQLite would take its index for any query on failed tasks.
FAULTY_JOB = LIVING & ~Q(failed_tasks=0, scheduling_error__isnull=True)
SORTABLE_JOB_NUMBERS = ("priority", "total_tasks", "active_tasks", "running_tasks", "failed_tasks")


ResourceRow = TypeVar("ResourceRow", bound="Resource", covariant=True)


class ResourceQuerySet(RestrictedQuerySet[ResourceRow]):
    def living(self) -> Self:
        """Keep those that have not been found deleted."""
        return self.filter(LIVING)

    def for_list(self) -> Self:
        """Load with the rows whatever a table, an export or the API shows of each."""
        return self


class Resource(models.Model):
    """A pool, node, job, task or schedule."""

    name = from_azure("id", models.TextField(), wire_type=Annotated[str, msgspec.Meta(min_length=1, max_length=500)])
    key = models.TextField()
    state = from_azure("state", models.TextField(default=""), str.lower)
    state_transition_time = from_azure("stateTransitionTime", models.DateTimeField(null=True))
    # The same id with another creation time is another resource.
    creation_time = from_azure("creationTime", models.DateTimeField(null=True))
    digest = models.BigIntegerField(default=0)
    # When a read last found this row changed. Unchanged rows are not rewritten: their poll says how fresh they are.
    changed_at = models.DateTimeField()
    gone_at = models.DateTimeField(null=True)

    objects = ResourceQuerySet.as_manager()

    noun: ClassVar[str]
    # What Azure's paths call a list of them.
    collection: ClassVar[str]
    account_lookup: ClassVar[str] = "account"
    account: Any
    team_id: Any

    class Meta:
        abstract = True

    def get_absolute_url(self) -> str:
        return self.get_page_url("detail")

    @property
    def subject(self) -> str:
        """The path under the account, which is Azure's too, such as `pools/p1`."""
        return f"{self.collection}/{segment(self.name)}"

    def get_page_url(self, page: str, query: Query = None) -> str:
        """Return the address of one of its pages: the route `<noun>-<page>`.

        A deleted resource keeps addresses of its own, even after its id is used again.
        """
        if self.deleted_at:
            query = {"gone": self.pk, **(query or {})}
        return reverse_cached(f"{self.noun}-{page}", query, **self.url_kwargs)

    @property
    def deleted_at(self) -> datetime | None:
        return self.gone_at

    @property
    def url_kwargs(self) -> dict[str, str]:
        """The ids in its routes."""
        return {**self.parent.url_kwargs, self.noun: self.name}

    @property
    def parent(self) -> "Account | Pool | Job":
        """What it is listed under: a node's pool, a task's job, or else the account."""
        account: Account = self.account
        return account


class DescribedResource(Resource):
    """A resource that is kept with its whole description, less its secrets."""

    properties = models.JSONField(default=dict)
    # Where operators may see more than `properties` (command lines, metadata), that version, encrypted.
    encrypted_properties = models.TextField(default="")

    # Columns that are reset when it is deleted. The others stay as last seen.
    when_gone: ClassVar[dict[str, Any]] = {}

    class Meta:
        abstract = True

    def properties_for(self, *, operator: bool) -> dict[str, Any]:
        shown: dict[str, Any] = self.properties
        if operator and self.encrypted_properties:
            with suppress(DecryptionError):
                # Again: a row that does not change may be older than the knowledge of its kind of secret.
                shown = redacted(decrypt(self.encrypted_properties), operator=True)
        return shown

    def duration(self, name: str) -> timedelta | None:
        return parse_duration(self.properties.get(name))


class OwnedResource(DescribedResource):
    """A pool, job or schedule. `mirror/ownership.py` keeps its team up to date."""

    team = models.ForeignKey(Team, models.SET_NULL, null=True, related_name="+", db_index=False)

    class Meta:
        abstract = True


class RetainedResource(OwnedResource):
    """A resource whose row is kept for good. Periodic tasks mark it, so that they need not look at it again."""

    # When its usage was added to history's roll-ups.
    rolled_up_at = models.DateTimeField(null=True)
    # When retention had dropped its poll, and its nodes or tasks.
    cleared_at = models.DateTimeField(null=True)

    # Not columns. A list's rows get these from `mirror/activity.py` and `history/costs.py`.
    activity: str
    usage: Any

    class Meta:
        abstract = True
        indexes = [
            models.Index(fields=["account", "key", "creation_time"], name="%(class)s_by_key"),
            models.Index(fields=["account", "creation_time"], name="%(class)s_uncleared", condition=Q(cleared_at=None)),
        ]


class PoolQuerySet(ResourceQuerySet["Pool"]):
    def seen_by(self, teams: TeamPks, access: Reader) -> Q:
        return self.owned_by(teams) | Q(pk__in=shared_pools(teams, access))


class Pool(RetainedResource):
    account = models.ForeignKey(Account, models.CASCADE, related_name="pools", db_index=False)
    display_name = from_azure("displayName", models.TextField(default=""))
    allocation_state = from_azure("allocationState", models.TextField(default=""), str.lower)
    allocation_state_transition_time = from_azure("allocationStateTransitionTime", models.DateTimeField(null=True))
    vm_size = from_azure("vmSize", models.TextField(default=""), str.lower)
    current_dedicated_nodes = from_azure("currentDedicatedNodes", models.IntegerField(default=0))
    target_dedicated_nodes = from_azure("targetDedicatedNodes", models.IntegerField(default=0))
    current_low_priority_nodes = from_azure("currentLowPriorityNodes", models.IntegerField(default=0))
    target_low_priority_nodes = from_azure("targetLowPriorityNodes", models.IntegerField(default=0))
    task_slots_per_node = derived(models.IntegerField(default=1))
    enable_auto_scale = from_azure("enableAutoScale", models.BooleanField(default=False))
    # [{"code", "message", "values": [{"name", "value"}]}].
    resize_errors = from_azure("resizeErrors", models.JSONField(default=list))
    # Has resize errors that still matter, or a failing formula.
    troubled = models.BooleanField(default=False)
    # Keyed digests of what redaction took out, by field: see `mirror/definition/fields.py`.
    secret_digests = models.JSONField(null=True)
    # From the node listing: {"dedicated": {state: count}, "spot": {state: count}}.
    node_counts = models.JSONField(default=dict)
    broken_nodes = models.IntegerField(default=0)
    # Summed over the pool's unfinished jobs.
    queued_tasks = models.IntegerField(default=0)
    running_tasks = models.IntegerField(default=0)

    objects = PoolQuerySet.as_manager()  # type: ignore[misc]

    noun, collection = "pool", "pools"
    when_gone = {"queued_tasks": 0, "running_tasks": 0}

    class Meta:
        indexes = [
            *RetainedResource.Meta.indexes,
            models.Index(fields=["account", "key"], name="pool_living", condition=LIVING),
            models.Index(fields=["account", "key"], name="pool_not_rolled_up", condition=Q(rolled_up_at=None)),
        ]

    @property
    def current_nodes(self) -> int:
        return self.current_dedicated_nodes + self.current_low_priority_nodes

    @property
    def target_nodes(self) -> int:
        return self.target_dedicated_nodes + self.target_low_priority_nodes

    @property
    def age_seconds(self) -> int | None:
        """How long it has existed, or did."""
        born, last = self.creation_time, self.gone_at or timezone.now()
        return max(0, int((last - born).total_seconds())) if born else None

    @cached_property
    def node_states(self) -> dict[str, int]:
        dedicated, spot = self.node_counts.get("dedicated", {}), self.node_counts.get("spot", {})
        return {state: dedicated.get(state, 0) + spot.get(state, 0) for state in dedicated | spot}

    @property
    def usable_nodes(self) -> int:
        """The nodes that can run tasks. Azure's current counts include broken and preempted ones too."""
        return sum(self.node_states.get(state, 0) for state in USABLE_NODE_STATES)

    @property
    def max_running_tasks(self) -> int:
        """The most tasks that can be running on it. It counts nodes on their way in or out, so as never to be short."""
        return self.task_slots_per_node * max(self.current_nodes, self.target_nodes, sum(self.node_states.values()))

    def within_slots(self, running: int) -> int:
        """Limit a count of running tasks to what fits. Without nodes, it is the pool that may be out of date."""
        return min(running, self.max_running_tasks or running)

    @property
    def follows_tasks(self) -> bool:
        """Whether it scales by a formula that counts tasks."""
        return self.enable_auto_scale and "Task" in self.properties.get("autoScaleFormula", "")

    @property
    def auto_scale_error(self) -> dict[str, Any] | None:
        return self.properties.get("autoScaleRun", {}).get("error") if self.enable_auto_scale else None


def shared_pools(teams: TeamPks, access: Reader) -> list[int]:
    """List the pools that are not these teams' own, but that a job of theirs is on."""
    if teams not in access.shared_pools:
        jobs = Job.objects.filter(LIVING, team__in=teams, account=OuterRef("account"), pool_key=OuterRef("key"))
        pools = Pool.objects.filter(LIVING, ~Q(team__in=teams), Exists(jobs), account__in=access.accounts)
        access.shared_pools[teams] = list(pools.values_list("pk", flat=True))
    return access.shared_pools[teams]


class NodeQuerySet(ResourceQuerySet["Node"]):
    def seen_by(self, teams: TeamPks, access: Reader) -> Q:
        return self.owned_by(teams) | Q(pool__in=shared_pools(teams, access))


class Node(DescribedResource):
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="nodes", db_index=False)
    scheduling_state = from_azure("schedulingState", models.TextField(default=""), str.lower)
    is_dedicated = from_azure("isDedicated", models.BooleanField(default=True))
    vm_size = from_azure("vmSize", models.TextField(default=""), str.lower)
    ip_address = from_azure("ipAddress", models.TextField(default=""))
    last_boot_time = from_azure("lastBootTime", models.DateTimeField(null=True))
    running_tasks_count = from_azure("runningTasksCount", models.IntegerField(default=0))
    running_task_slots_count = derived(models.IntegerField(default=0))
    total_tasks_run = from_azure("totalTasksRun", models.IntegerField(default=0))
    total_tasks_succeeded = from_azure("totalTasksSucceeded", models.IntegerField(default=0))
    # [{"code", "message", "errorDetails": [{"name", "value"}]}].
    errors = from_azure("errors", models.JSONField(default=list))
    creation_time = from_azure("allocationTime", models.DateTimeField(null=True))

    objects = NodeQuerySet.as_manager()  # type: ignore[misc]

    noun, collection = "node", "nodes"
    account_lookup, team_lookup = "pool__account", "pool__team"
    when_gone = {"running_tasks_count": 0, "running_task_slots_count": 0}

    class Meta:
        indexes = [
            models.Index(fields=["pool", "key"], name="node_by_key"),
            models.Index(fields=["pool", "state", "key"], name="node_by_state"),
            models.Index(fields=["pool", "key"], name="node_living", condition=LIVING),
        ]

    @property
    def account(self) -> Account:
        return self.pool.account

    @property
    def team_id(self) -> int | None:
        return self.pool.team_id

    @property
    def parent(self) -> Pool:
        return self.pool

    @property
    def pool_name(self) -> str:
        return self.pool.name

    @property
    def subject(self) -> str:
        return f"{self.pool.subject}/{super().subject}"

    @property
    def start_task_info(self) -> dict[str, Any]:
        info: dict[str, Any] = self.properties.get("startTaskInfo", {})
        return info


class JobQuerySet(ResourceQuerySet["Job"]):
    def of_schedule(self, schedule_id: str) -> Self:
        """Keep the jobs that a schedule made. Only a schedule can give a job an id with a colon in it."""
        return self.filter(key__startswith=f"{schedule_id.lower()}:")

    def for_list(self) -> Self:
        """Prefetch the polls, which `tasks_read` asks."""
        return self.prefetch_related("poll")


class Job(RetainedResource):
    account = models.ForeignKey(Account, models.CASCADE, related_name="jobs", db_index=False)
    display_name = from_azure("displayName", models.TextField(default=""))
    priority = from_azure("priority", models.IntegerField(default=0))
    pool_name = from_azure("executionInfo.poolId", models.TextField(default=""), public=False)
    pool_key = models.TextField(default="")
    uses_task_dependencies = from_azure("usesTaskDependencies", models.BooleanField(default=False), public=False)
    start_time = from_azure("executionInfo.startTime", models.DateTimeField(null=True))
    end_time = from_azure("executionInfo.endTime", models.DateTimeField(null=True))
    terminate_reason = from_azure("executionInfo.terminateReason", models.TextField(default=""))
    scheduling_error = from_azure("executionInfo.schedulingError", models.JSONField(null=True))
    # The tally, which deleting a task that has run does not lower: see `mirror/tally/`. Running includes preparing.
    total_tasks = models.IntegerField(default=0)
    active_tasks = models.IntegerField(default=0)
    running_tasks = models.IntegerField(default=0)
    succeeded_tasks = models.IntegerField(default=0)
    failed_tasks = models.IntegerField(default=0)
    # In the total, but deleted with nothing to say how they ended.
    unknown_tasks = models.IntegerField(default=0)
    # Deleted before they ran, and so not in the total.
    cancelled_tasks = models.IntegerField(default=0)
    # Of those that succeeded and failed, the ones that were deleted; and of those, the ones never seen to end.
    deleted_succeeded_tasks = models.IntegerField(default=0)
    deleted_failed_tasks = models.IntegerField(default=0)
    inferred_succeeded_tasks = models.IntegerField(default=0)
    inferred_failed_tasks = models.IntegerField(default=0)
    # Rows that say so but are not counted as queued or running: that many must be gone, though not yet known which.
    outdated_active_tasks = models.IntegerField(default=0)
    outdated_running_tasks = models.IntegerField(default=0)
    first_task_start = models.DateTimeField(null=True)
    last_task_change = models.DateTimeField(null=True)
    last_unseen_end = models.DateTimeField(null=True)
    # Set when retention drops the task rows. The counts stay, and the tasks are not fetched again.
    tasks_expired_at = models.DateTimeField(null=True)
    # How it stood when it was settled: see `mirror/settling.py`. Any change from that makes it unsettled again.
    settled_gone = models.BooleanField(null=True)
    settled_total_tasks = models.IntegerField(null=True)
    settled_succeeded_tasks = models.IntegerField(null=True)
    settled_failed_tasks = models.IntegerField(null=True)
    unsettled = models.GeneratedField(
        expression=Case(
            When(
                Q(settled_gone=True, gone_at__isnull=False)
                | Q(settled_gone=False, gone_at=None, state="completed", running_tasks=0),
                **{f"settled_{name}": F(name) for name in SETTLED_COUNTS},
                then=False,
            ),
            default=True,
        ),
        output_field=models.BooleanField(),
        db_persist=True,
    )

    objects = JobQuerySet.as_manager()  # type: ignore[misc]

    noun, collection = "job", "jobs"

    class Meta:
        indexes = [
            *RetainedResource.Meta.indexes,
            models.Index(fields=["account", "pool_key", "creation_time"], name="job_by_pool"),
            models.Index(fields=["account", "creation_time"], name="job_by_creation"),
            models.Index(fields=["account", "state_transition_time", "key"], name="job_by_change"),
            models.Index(fields=["account", "pool_key"], name="job_not_rolled_up", condition=Q(rolled_up_at=None)),
            # With `gone_at`: SQLite prefers any index that serves the same terms and one more, whatever its size.
            models.Index(fields=["account", "gone_at", "pool_key"], name="job_open", condition=OPEN_JOB),
            models.Index(fields=["account", "gone_at", "pool_key"], name="job_unsettled", condition=Q(unsettled=True)),
            models.Index(
                fields=["account", "gone_at", "key"],
                name="job_cut_short",
                condition=Q(gone_at__isnull=False, end_time=None),
            ),
            # Completed jobs can stay in Azure for good, so each order of the list of jobs needs an index.
            # The two usual orders have the names too, so that a search need not read the table.
            *(
                models.Index(fields=["account", *fields], name=f"job_living_{name}", condition=LIVING)
                for name, fields in {
                    "key": ["key", "display_name"],
                    "creation": ["creation_time", "id", "key", "display_name"],
                    "change": ["state_transition_time"],
                    "pool_creation": ["pool_key", "creation_time"],
                    **{name: [name, "key"] for name in ("state", "pool_key", *SORTABLE_JOB_NUMBERS)},
                }.items()
            ),
            models.Index(
                fields=["account", "creation_time"], name="job_with_failures", condition=LIVING & Q(failed_tasks__gt=0)
            ),
            models.Index(fields=["account", "gone_at", "creation_time"], name="job_faulty", condition=FAULTY_JOB),
            models.Index(
                fields=["team", "pool_key", "account"], name="job_by_team", condition=LIVING & Q(team__isnull=False)
            ),
        ]

    @property
    def finished(self) -> bool:
        return self.gone_at is not None or self.state in FINISHED_JOB_STATES

    @property
    def ends_with_its_tasks(self) -> bool:
        return str(self.properties.get("onAllTasksComplete")).lower() == "terminatejob"

    @property
    def cut_short(self) -> bool:
        """Whether it was deleted before it was seen to end. Its tasks may have got further than they were seen to."""
        return self.gone_at is not None and self.end_time is None

    @property
    def queued_tasks(self) -> int:
        """The tasks in its queue. A terminated job's waiting tasks stay `active` for ever, but are in none."""
        return 0 if self.finished else self.active_tasks

    @property
    def tasks_running_now(self) -> int:
        """The tasks that are running. A deleted job's tasks stay as last seen, but none of them runs."""
        return 0 if self.gone_at else self.running_tasks

    @property
    def tasks_read(self) -> bool:
        """Whether its counts are those of a complete listing. For many jobs, use `for_list()`."""
        poll = getattr(self, "poll", None)
        return poll is None or poll.swept_at is not None

    @property
    def completed_tasks(self) -> int:
        """The tasks that are over, whether or not it is known how they ended."""
        return self.succeeded_tasks + self.failed_tasks + self.unknown_tasks

    @property
    def inferred_tasks(self) -> int:
        """The tasks whose results come from their nodes' reports."""
        return self.inferred_succeeded_tasks + self.inferred_failed_tasks

    @property
    def deleted_tasks(self) -> int:
        """The tasks in its total that Azure no longer has."""
        return self.deleted_succeeded_tasks + self.deleted_failed_tasks + self.unknown_tasks

    @property
    def listed_tasks(self) -> int:
        """The tasks that have a living row."""
        return self.total_tasks - self.deleted_tasks + self.outdated_active_tasks + self.outdated_running_tasks

    @property
    def listed_failed_tasks(self) -> int:
        """The failed tasks that Azure still has. Only those can be rerun."""
        return self.failed_tasks - self.deleted_failed_tasks

    @property
    def last_task_activity(self) -> datetime | None:
        """When a task last changed or ended, including those that were never seen."""
        return latest_of((self.last_task_change, self.last_unseen_end))

    @property
    def run_seconds(self) -> int | None:
        """The time from its first task's start to its last work, or to now while a task runs. None if not known."""
        last = timezone.now() if self.running_tasks and not self.finished else self.last_task_activity
        if not (self.first_task_start and last and self.tasks_read):
            return None
        return max(0, int((last - self.first_task_start).total_seconds()))


class SettledJobs(models.Model):
    """What an account's jobs with `settled_gone=False` added up to when each was settled."""

    account = models.OneToOneField(Account, models.CASCADE, primary_key=True, related_name="+")
    jobs = models.BigIntegerField(default=0)
    succeeded_tasks = models.BigIntegerField(default=0)
    failed_tasks = models.BigIntegerField(default=0)


class Reassignment(models.Model):
    """How far an account's rows have been given their owners again, since the teams last changed."""

    account = models.OneToOneField(Account, models.CASCADE, primary_key=True, related_name="+")
    asked_at = models.DateTimeField()
    # The kind of row that it has come to, and the last one's id.
    stage = models.SmallIntegerField(default=0)
    below = models.BigIntegerField(null=True)


class Schedule(OwnedResource):
    account = models.ForeignKey(Account, models.CASCADE, related_name="schedules", db_index=False)
    display_name = from_azure("displayName", models.TextField(default=""))
    # Only while it is active: Azure goes on giving one to a disabled schedule.
    next_run_time = from_azure("executionInfo.nextRunTime", models.DateTimeField(null=True))
    recent_job_name = from_azure("executionInfo.recentJob.id", models.TextField(default=""), alias="recent_job_id")

    noun, collection = "schedule", "jobschedules"
    when_gone = {"next_run_time": None}

    class Meta:
        indexes = [models.Index(fields=["account", "key"], name="schedule_by_key")]
