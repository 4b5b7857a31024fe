"""Workloads, apart from those that Batchdeck made for job schedules, nobody has changed and no channel names."""

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.actions.parameters import Id, Values
from dashboard.base.words import count
from dashboard.configuration.kind import Kind, name_of, selection_of
from dashboard.configuration.kinds.accounts import ACCOUNTS
from dashboard.configuration.kinds.teams import TEAMS
from dashboard.workloads.choices import WorkloadChoicesSerializer
from dashboard.workloads.job_schedules import usual_terms
from dashboard.workloads.manage import delete_workload, save_workload
from dashboard.workloads.models import Workload
from dashboard.workloads.serializers import IsoDuration

_SET_BY_BATCH = ("team", "jobs", "pools", "metadata", "schedule")


class _WorkloadEntry(WorkloadChoicesSerializer):
    job_schedule = Id(default="")


def _rows() -> QuerySet[Workload]:
    return (
        Workload.objects.filter(~Q(saved_by="") | Q(channels__isnull=False))
        .distinct()
        .select_related("account", "limited_to")
    )


def _describe(workload: Workload) -> Values:
    limits = {"start_within": workload.start_within, "finish_within": workload.finish_within}
    return {
        "name": workload.name,
        "account": workload.account.name,
        "team": name_of(workload.limited_to),
        "job_schedule": workload.job_schedule,
        **selection_of(workload),
        **({"jobs": []} if workload.job_schedule else {}),
        "schedule": workload.schedule,
        "time_zone": workload.time_zone,
        **{name: limit and IsoDuration().to_representation(limit) for name, limit in limits.items()},
        "failures_allowed": workload.failures_allowed,
        "announce": workload.announce,
    }


def _save(access: Access, values: Values, workload: Workload | None) -> Workload:
    key = values["job_schedule"] = values["job_schedule"].lower()
    if workload and workload.job_schedule != key:
        now = f"the job schedule {workload.job_schedule}" if workload.job_schedule else "no job schedule"
        raise ValidationError({"job_schedule": f"It stands for {now}, and that cannot change."})
    if key:
        if extra := [name for name in _SET_BY_BATCH if values[name]]:
            raise ValidationError(dict.fromkeys(extra, "Batch's job schedule sets this."))
        values["jobs"] = usual_terms(key)["jobs"]
        workload = workload or _take_over(access.account(values["account"]), key, values["name"])
    # A worker works out its runs, which would hold up the transaction.
    return save_workload(access, values, workload, with_runs=False)


def _take_over(account: Account, key: str, name: str) -> Workload | None:
    """Give this name to the workload that Batchdeck made for a job schedule, if it has made one. Its runs stay."""
    if not (made := account.workloads.filter(job_schedule=key).first()):
        return None
    if _rows().filter(pk=made.pk).exists():
        raise ValidationError({"job_schedule": f"The workload {made.name} already stands for it."})
    if Workload.objects.filter(key=name.lower()).exclude(pk=made.pk).exists():
        raise ValidationError({"name": f"There is already a workload named {name}."})
    made.name, made.key = name, name.lower()
    made.save(update_fields=["name", "key"])
    return made


def _delete(access: Access, workload: Workload) -> None:
    """Delete a workload. That of a job schedule goes back to being Batchdeck's own, and lasts as long as that does."""
    if not workload.job_schedule:
        return delete_workload(access, workload)
    values = WorkloadChoicesSerializer.parse({"name": workload.name, "account": workload.account.name})
    save_workload(access, values | usual_terms(workload.job_schedule), workload, with_runs=False)
    Workload.objects.filter(pk=workload.pk).update(saved_by="")


def _losses(workload: Workload) -> list[str]:
    if workload.job_schedule:
        return ["Only its settings go. Batchdeck keeps a workload for each job schedule that it finds."]
    runs = workload.runs.count()
    return [f"With it goes the record of {count(runs, 'run')}."] if runs else []


def _stand_in(name: str) -> None:
    account = Account.objects.first() or Account.objects.create()
    Workload.objects.get_or_create(key=name, defaults={"name": name, "account": account})


WORKLOADS = Kind(
    "workloads",
    "workload",
    _WorkloadEntry,
    rows=_rows,
    describe=_describe,
    save=_save,
    delete=_delete,
    references={"account": ACCOUNTS, "team": TEAMS},
    stand_in=_stand_in,
    losses=_losses,
    automatic=lambda: set(Workload.objects.filter(saved_by="").values_list("key")),
)
