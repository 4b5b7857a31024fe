"""Keeps the times of ended jobs, and hands them to the same job of a later run."""

from collections.abc import Sequence

import msgspec
from django.db.models import F

from dashboard.analytics import observe
from dashboard.analytics.graph import Graph
from dashboard.analytics.models import JobProfile, Precedent
from dashboard.analytics.precedent import FEWEST_RUNS, StageProfile, profile_of, usual_stages
from dashboard.analytics.time_left import MAX_PLAYED
from dashboard.mirror.models import Job


def remember(job_pks: Sequence[int]) -> None:
    """Profile those of these jobs that still have their tasks, unless that has been done since they last changed."""
    changed = Job.objects.filter(pk__in=job_pks, tasks_expired_at=None)
    for job in changed.exclude(profile__last_task_change=F("last_task_change")):
        tasks = observe.every_task(job, MAX_PLAYED) if job.listed_tasks <= MAX_PLAYED else observe.some_tasks(job)
        stages = msgspec.to_builtins(profile_of(Graph(tasks)))
        JobProfile(job=job, last_task_change=job.last_task_change, stages=stages).save()


def teach(job_pk: int, earlier: Sequence[int]) -> None:
    """Have the job's estimates go by these earlier jobs, if they are enough and it has been given none yet."""
    if len(earlier) >= FEWEST_RUNS and not Precedent.objects.filter(job=job_pk).exists():
        remember(earlier)
        stored = JobProfile.objects.filter(job__in=earlier).values_list("stages", flat=True)
        stages = usual_stages(msgspec.convert(each, list[StageProfile]) for each in stored)
        Precedent(job_id=job_pk, stages=msgspec.to_builtins(stages)).save()


def forget_precedents(job_pks: Sequence[int]) -> None:
    if job_pks:
        Precedent.objects.filter(job__in=job_pks).delete()
