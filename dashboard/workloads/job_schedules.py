"""Gives each of Batch's own job schedules a workload, without being asked."""

import re
from itertools import count
from typing import Any

from dashboard.accounts.models import Account
from dashboard.base.sql import serialized
from dashboard.mirror.models import Schedule
from dashboard.workloads.judge import MANY_FAILURES
from dashboard.workloads.models import Workload

# Another page has this address.
RESERVED_NAMES = ("add",)


def adopt_schedules(account: Account, workloads: list[Workload]) -> tuple[list[Workload], dict[str, Schedule]]:
    """Return the account's workloads, with one for each schedule that there is, and those schedules by key."""
    schedules = {each.key: each for each in account.schedules.living().defer("encrypted_properties")}
    left_over = [each.pk for each in workloads if each.job_schedule not in schedules and not each.saved_by]
    new = sorted(schedules.keys() - {each.job_schedule for each in workloads})
    if not (new or left_over):
        return workloads, schedules
    with serialized("workloads"):
        # Its runs come back from the mirror if the schedule is made again.
        account.workloads.filter(pk__in=left_over, saved_by="", status_pages=None, channels=None).delete()
        for key in new:
            name = free_name(schedules[key].name, account)
            account.workloads.create(name=name, key=name.lower(), team_id=schedules[key].team_id, **usual_terms(key))
    return list(account.workloads.all()), schedules


def usual_terms(key: str) -> dict[str, Any]:
    """Return the fields of the workload that Batchdeck makes for a job schedule."""
    return {"jobs": [f"{key}:*"], "job_schedule": key, "failures_allowed": 100 * MANY_FAILURES}


def free_name(wanted: str, account: Account, *, other_than: str = "") -> str:
    """Return this name or, if it is taken, one that is like it."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", wanted).strip("-")[:64] or "workload"
    taken = {*Workload.objects.filter(key__startswith=plain.lower()).values_list("key", flat=True), *RESERVED_NAMES}
    longer = f"{plain}-{re.sub(r'[^A-Za-z0-9_-]+', '-', account.name)[:24]}"
    names = (plain if number == 0 else longer if number == 1 else f"{longer}-{number}" for number in count())
    return next(name for name in names if name.lower() not in {*taken, other_than})
