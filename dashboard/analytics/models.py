from functools import cached_property

import msgspec
from django.db import models

from dashboard.analytics.figures import Figures, NodeResult
from dashboard.analytics.precedent import UsualStage
from dashboard.mirror.models import Job

# The columns of Job that move when any of its tasks does.
SIGNS_OF_CHANGE = ("total_tasks", "running_tasks", "succeeded_tasks", "failed_tasks", "last_task_change")


class JobSummary(models.Model):
    """What a job's tasks add up to. It stays when retention drops them."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="summary")
    made_at = models.DateTimeField()
    # A large job waits longer for its next summary.
    rests_until = models.DateTimeField()
    # The job as it was when this was made.
    total_tasks = models.IntegerField()
    running_tasks = models.IntegerField()
    succeeded_tasks = models.IntegerField()
    failed_tasks = models.IntegerField()
    last_task_change = models.DateTimeField(null=True)
    # Tasks that were deleted from Azure, by how they were last seen.
    deleted_succeeded = models.IntegerField(default=0)
    deleted_failed = models.IntegerField(default=0)
    deleted_unfinished = models.IntegerField(default=0)
    stored_figures = models.JSONField()
    stored_nodes = models.JSONField()

    @cached_property
    def figures(self) -> Figures:
        return msgspec.convert(self.stored_figures, Figures)

    @cached_property
    def nodes(self) -> list[NodeResult]:
        return msgspec.convert(self.stored_nodes, list[NodeResult])

    def is_current(self, job: Job) -> bool:
        return all(getattr(self, name) == getattr(job, name) for name in SIGNS_OF_CHANGE)


class StoredEstimate(models.Model):
    """The finish of a job too large for a page to read, as a worker last estimated it."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="estimate")
    rests_until = models.DateTimeField()
    # The job as it was then, and the slots that were open to it.
    total_tasks = models.IntegerField()
    slots = models.IntegerField()
    earliest = models.DateTimeField(null=True)
    latest = models.DateTimeField(null=True)
    not_before = models.DateTimeField(null=True)
    unknown = models.TextField(default="")


class JobProfile(models.Model):
    """How long the stages of an ended job took. It stays when retention drops the tasks."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="profile")
    last_task_change = models.DateTimeField(null=True)
    stages = models.JSONField()


class Precedent(models.Model):
    """How long the stages of a job took in the earlier runs of its workload."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="+")
    stages = models.JSONField()


def precedent_of(job: Job) -> list[UsualStage]:
    stored = Precedent.objects.filter(job=job).values_list("stages", flat=True).first()
    return msgspec.convert(stored or [], list[UsualStage])


def summary_of(job: Job) -> JobSummary | None:
    return JobSummary.objects.filter(job=job).defer("stored_nodes").first()
