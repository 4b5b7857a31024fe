"""Reads the work folder of each Nextflow job, which tells runs on one pool apart. Only a digest is kept."""

import re
from contextlib import suppress
from itertools import islice

from django.db.models import F

from dashboard.accounts.budget import Share
from dashboard.accounts.connect import CALL_FAILURES, connected
from dashboard.accounts.models import Account
from dashboard.base.crypto import fingerprint
from dashboard.base.isolation import run_each
from dashboard.live.output_files import output_files
from dashboard.mirror.engines import Engine, engine_of
from dashboard.mirror.models import Job
from dashboard.workloads.models import WorkFolder

TIME_LIMIT_SECONDS = 2
_MAX_JOBS = 200
# A task's own folder in it is named for the task's hash.
_TASK_FOLDER = re.compile(r"(?:^|/)[0-9a-f]{2}/[0-9a-f]{30}/")


def read_work_folders(account: Account) -> bool:
    """Read one task of each Nextflow job that has one, and whose folder is not known. Return True if there are more."""
    if account.paused:
        return False
    unread = account.jobs.living().filter(unsettled=True, work_folder=None, key__regex=r"^(job|nf)-[0-9a-f]{16}")
    kept = unread.filter(total_tasks__gt=F("deleted_succeeded_tasks") + F("deleted_failed_tasks") + F("unknown_tasks"))
    jobs = [job for job in kept.order_by("-creation_time")[:_MAX_JOBS] if engine_of(job) is Engine.NEXTFLOW]
    read: list[Job] = []

    def read_one(job: Job) -> None:
        with suppress(*CALL_FAILURES), connected(account, Share.EVIDENCE) as client:
            tasks = client.items(f"/{job.subject}/tasks", select="id,outputFiles", query={"maxresults": 1})
            for task in islice(tasks, 1):
                WorkFolder(job=job, digest=_digest(task, job)).save()
                read.append(job)

    return run_each(read_one, jobs, seconds=TIME_LIMIT_SECONDS) and bool(read)


def _digest(task: dict[str, object], job: Job) -> str:
    for upload in output_files(task, job.name):
        if found := _TASK_FOLDER.search(upload.destination):
            folder = f"{upload.container_url.partition('?')[0]}/{upload.destination[: found.start()]}"
            return f"{fingerprint(folder.encode()) % 2**64:016x}"
    return ""
