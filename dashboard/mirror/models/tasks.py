"""Azure's tasks as last seen."""

from datetime import datetime, timedelta
from typing import Annotated

import msgspec
from django.db import models
from django.db.models import Q

from dashboard.accounts.models import Account
from dashboard.base.querysets import RestrictedQuerySet
from dashboard.mirror.models.resources import Job, Resource
from dashboard.mirror.models.sources import derived, from_azure
from dashboard.mirror.redact import clean_text

# 32 bits, whether signed or not.
ExitCode = Annotated[int, msgspec.Meta(ge=-(2**32), le=2**32)]

MANY_RESTARTS = 10
# The conditions of partial indexes, which are empty in most accounts.
MULTI_NODE = Q(number_of_instances__gt=1)
OFTEN_RESTARTED = Q(retry_count__gte=MANY_RESTARTS) | Q(requeue_count__gte=MANY_RESTARTS)


class Task(Resource):
    """A task, as columns only: its definition is read live. The tasks of a deleted job stay as last seen.

    Free text needs `clean_text`, which scrubs secrets. JSON is redacted by the parser.
    """

    job = models.ForeignKey(Job, models.CASCADE, related_name="tasks", db_index=False, db_constraint=False)
    display_name = from_azure("displayName", models.TextField(default=""), clean_text)
    result = from_azure("executionInfo.result", models.TextField(default=""), str.lower)
    exit_code = from_azure("executionInfo.exitCode", models.BigIntegerField(null=True), wire_type=ExitCode)
    failure_code = derived(models.TextField(default=""))
    # {"category", "code", "message", "details": [{"name", "value"}]}.
    failure_info = from_azure("executionInfo.failureInfo", models.JSONField(null=True))
    start_time = from_azure("executionInfo.startTime", models.DateTimeField(null=True))
    end_time = from_azure("executionInfo.endTime", models.DateTimeField(null=True))
    run_seconds = derived(models.FloatField(null=True))
    retry_count = from_azure("executionInfo.retryCount", models.IntegerField(default=0))
    last_retry_time = from_azure("executionInfo.lastRetryTime", models.DateTimeField(null=True))
    requeue_count = from_azure("executionInfo.requeueCount", models.IntegerField(default=0))
    last_requeue_time = from_azure("executionInfo.lastRequeueTime", models.DateTimeField(null=True))
    required_slots = from_azure("requiredSlots", models.IntegerField(default=1))
    number_of_instances = from_azure("multiInstanceSettings.numberOfInstances", models.IntegerField(null=True))
    depends_on = from_azure("dependsOn", models.JSONField(null=True))
    exit_conditions = from_azure("exitConditions", models.JSONField(null=True), public=False)
    affinity_id = from_azure("nodeInfo.affinityId", models.TextField(default=""))
    task_root_directory = from_azure("nodeInfo.taskRootDirectory", models.TextField(default=""))
    pool_name = from_azure("nodeInfo.poolId", models.TextField(default=""))
    # Null keeps tasks that never ran out of the index.
    node_name = from_azure("nodeInfo.nodeId", models.TextField(null=True))

    noun, collection = "task", "tasks"
    account_lookup, team_lookup = "job__account", "job__team"

    class Meta:
        # Each index slows the first sync of a large job, so each is here for a page that needs it.
        indexes = [
            # With the display name, so that a search reads the index alone.
            models.Index(fields=["job", "key", "display_name"], name="task_by_key"),
            models.Index(fields=["job", "state", "key"], name="task_by_state"),
            models.Index(fields=["job", "state_transition_time"], name="task_by_change"),
            models.Index(fields=["job", "run_seconds"], name="task_by_duration"),
            models.Index(fields=["job", "exit_code", "key"], name="task_by_exit_code", condition=Q(exit_code__gt=0)),
            models.Index(fields=["job", "key"], name="task_retried", condition=Q(retry_count__gt=0)),
            models.Index(fields=["job", "key"], name="task_failed", condition=Q(result="failure")),
            models.Index(fields=["node_name", "end_time"], name="task_by_node", condition=Q(node_name__isnull=False)),
            models.Index(
                fields=["job", "state", "required_slots"], name="task_wide", condition=Q(required_slots__gt=1)
            ),
            models.Index(fields=["job", "state", "number_of_instances"], name="task_multi_node", condition=MULTI_NODE),
            models.Index(fields=["job", "state", "gone_at"], name="task_restarted", condition=OFTEN_RESTARTED),
        ]

    @property
    def account(self) -> Account:
        return self.job.account

    @property
    def team_id(self) -> int | None:
        return self.job.team_id

    @property
    def parent(self) -> Job:
        return self.job

    @property
    def subject(self) -> str:
        return f"{self.job.subject}/{super().subject}"

    @property
    def failed(self) -> bool:
        return self.state == "completed" and self.result == "failure"

    @property
    def deleted_at(self) -> datetime | None:
        """When it, or its job, was found deleted."""
        return self.gone_at or self.job.gone_at

    @property
    def has_run(self) -> bool:
        """Whether it has ever left the queue. A rerun wipes every trace of that but the time of the last change."""
        created, changed = self.creation_time, self.state_transition_time
        moved = bool(created and changed and changed - created > timedelta(seconds=1))
        return moved or bool(self.node_name or self.start_time or self.retry_count or self.requeue_count)


class FailedAttempt(models.Model):
    """A task's failure, kept when a rerun or a retry took it off the task."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="failed_attempts", db_index=False)
    task_key = models.TextField()
    start_time = models.DateTimeField(null=True)
    end_time = models.DateTimeField(null=True)
    exit_code = models.BigIntegerField(null=True)
    failure_code = models.TextField(default="")
    failure_info = models.JSONField(null=True)
    retry_count = models.IntegerField(default=0)
    pool_name = models.TextField(default="")
    node_name = models.TextField(null=True)  # noqa: DJ001
    # Azure retried it, so the task did not complete, and never showed the exit code. `end_time` is approximate.
    retried = models.BooleanField(default=False)

    objects = RestrictedQuerySet.as_manager()

    account_lookup, team_lookup = "job__account", "job__team"

    class Meta:
        indexes = [
            models.Index(fields=["job", "task_key"], name="attempt_by_task"),
            models.Index(fields=["job", "end_time"], name="attempt_by_time"),
            models.Index(fields=["node_name", "end_time"], name="attempt_by_node"),
        ]
