"""Gives a workload that is not limited to a team to the one team that owns all its jobs, if one does."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from dashboard.access.models import Team
from dashboard.base.batches import grouped
from dashboard.mirror.models import Job, Pool, Schedule
from dashboard.mirror.ownership import claimants
from dashboard.workloads.models import Step, Workload

_RUNS_WITHIN = timedelta(days=35)


def assign_workloads(workloads: QuerySet[Workload]) -> None:
    if not (teams := list(Team.objects.all())):
        return
    open_to_all = workloads.filter(limited_to=None)
    steps = Step.objects.filter(run__workload__in=open_to_all, run__at__gt=timezone.now() - _RUNS_WITHIN)
    owners = grouped(steps.values_list("run__workload", "job__team").distinct(), lambda pair: pair[0])
    for workload in open_to_all:
        found = {pk for _, pk in owners[workload.pk]} or _by_definition(teams, workload) or {workload.team_id}
        if (team_pk := found.pop() if len(found) == 1 else None) != workload.team_id:
            open_to_all.filter(pk=workload.pk).update(team=team_pk)


def _by_definition(teams: list[Team], workload: Workload) -> set[int | None]:
    """Find whose its jobs would be, for one that has had none lately. Empty if its patterns do not say."""
    if workload.job_schedule:
        schedules = Schedule.objects.living().filter(account=workload.account_id, key=workload.job_schedule)
        return set(schedules.values_list("team", flat=True))
    rows: list[Job | Pool] = [*(Job(key=each) for each in workload.jobs), *(Pool(key=each) for each in workload.pools)]
    found = {next((team.pk for team in claimants(teams, row)), None) for row in rows}
    return set() if workload.metadata or None in found else found
