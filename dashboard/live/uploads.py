"""The logs that a task uploaded through `outputFiles`, for when its files are no longer on a node.

The task's definition holds a signature, so it is read again for each use, and nothing that holds it is cached.
"""

import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial

from dashboard.accounts.connect import storage_client
from dashboard.base.times import latest_of, parse_time
from dashboard.base.words import span
from dashboard.batch import BatchClient, BatchError, Download, NotFound
from dashboard.batch.blobs import Blob, BlobNotFound, StorageError
from dashboard.batch.storage import BlobProperties
from dashboard.live.output_files import OutputFile, is_log, known_logs, output_files
from dashboard.mirror.models import Node, Task
from dashboard.mirror.store import same_creation

# Azure's codes for a task whose files are not to be had from its node.
FILES_LOST = frozenset(
    ("nodenotfound", "poolnotfound", "nodenotready", "taskfilescleanedup", "taskfilesunavailable", "filenotfound")
)
# A blob's time is in whole seconds, by another service's clock.
CLOCK_SLACK = timedelta(seconds=2)
# How far a log's upload may be from the moment that its task is marked completed.
UPLOAD_SLACK = timedelta(minutes=2)
# So many tasks that ended about then are asked whether they upload to the same name.
RIVALS_ASKED = 2
MAX_LOGS = 8
# Of one log, and of the patterns whose folders are listed.
MAX_DESTINATIONS = 4

_SELECT = "id,creationTime,state,executionInfo,nodeInfo,outputFiles,environmentSettings"


class NotUploaded(NotFound):
    """The task's definition does not have it upload this file."""


@dataclass(frozen=True)
class UploadedLog:
    """Where a log lies. It holds no signature."""

    url: str
    properties: BlobProperties
    # Says so if the blob may be another run's. Empty if nothing suggests that.
    doubt: str
    # False if it should not be taken for this task's output.
    is_own: bool


class Uploads:
    """What one completed task uploaded, by its definition as Azure has it now."""

    def __init__(self, client: BatchClient, task: Task) -> None:
        self.task, self.storage = task, storage_client(task.account)
        self._entries_of = cache(partial(_entries, client))
        self.entries = self._entries_of(task)

    def logs(self) -> list[str]:
        """List the paths that its uploaded logs had on the node, most telling first."""
        entries = [entry for entry in self.entries if entry.applies(self.task.exit_code)]
        paths = known_logs(entries)
        # Only the container knows which files a pattern such as *.log matched.
        for entry in [each for each in entries if each.base and is_log(each.pattern)][:MAX_DESTINATIONS]:
            try:
                names = self.storage.names_in(Blob.at(entry.container_url, entry.folder))
            except StorageError:
                if not paths:
                    raise
                break
            during = [f"{entry.base}{name}" for name, written in names.items() if self._ran_at(written)]
            paths += [
                path for path in during if entry.blob_names(path) and not {".", ".."} & set(re.split(r"[/\\]", path))
            ]
        return list(dict.fromkeys(paths))[:MAX_LOGS]

    def find(self, path: str) -> UploadedLog:
        """Find the blob of one log. If it has several destinations and none can be read, raise for the first."""
        failures = []
        for blob in self._blobs(path):
            try:
                properties = self.storage.properties(blob)
            except StorageError as error:
                failures.append(error)
            else:
                return UploadedLog(blob.url, properties, *self._judge(path, blob, properties.modified))
        raise min(failures, key=lambda error: isinstance(error, BlobNotFound))

    def read(self, path: str, log: UploadedLog, start: int, end: int) -> bytes:
        return self.storage.read(self._blob(path, log), start, end, log.properties.etag)

    def stream(self, path: str, log: UploadedLog, start: int, end: int) -> AbstractContextManager[Download]:
        return self.storage.stream(self._blob(path, log), start, end, log.properties.etag)

    def _blob(self, path: str, log: UploadedLog) -> Blob:
        """Return the blob that `find` chose, with its signature."""
        for blob in self._blobs(path):
            if blob.url == log.url:
                return blob
        raise NotUploaded(f"The task no longer uploads {path}.")

    def _blobs(self, path: str) -> list[Blob]:
        matching = [entry for entry in self.entries if is_log(path) and entry.blob_names(path)]
        if blobs := _blobs([entry for entry in matching if entry.applies(self.task.exit_code)], path):
            return blobs
        when = "fails" if self.task.exit_code == 0 else "succeeds"
        raise NotUploaded(f"The task uploads it only when it {when}." if matching else "")

    @property
    def _ended(self) -> datetime:
        return latest_of((self.task.end_time, self.task.state_transition_time)) or self.task.changed_at

    def _ran_at(self, moment: datetime | None) -> bool:
        began = self.task.start_time or self._ended
        return moment is None or began - CLOCK_SLACK <= moment <= self._ended + UPLOAD_SLACK

    def _judge(self, path: str, blob: Blob, written: datetime | None) -> tuple[str, bool]:
        """Return the doubt about whose output the blob is, and whether it is taken for this task's all the same."""
        task, ended, named = self.task, self._ended, _is_named_for(self.task, blob)
        if written is None or self._ran_at(written):
            rival = None if named else self._rival(path, blob, written or ended)
            if rival is None:
                return "", True
            return f"It may be the log of task {rival.name}, which uploaded to the same name at about that time.", False
        if written < ended:
            early = span((task.start_time or ended) - written, parts=1)
            return f"It was written {early} before this run began, so it is an earlier run's or another task's.", False
        # Setting a blob's metadata moves its time too, so a name that is this task's alone counts for more.
        namesakes = Task.objects.filter(job__in=task.account.jobs.all(), key=task.key, end_time__gt=ended)
        late = span(written - ended, parts=1)
        doubt = f"It was changed {late} after this task ended, so another run may have replaced it."
        return doubt, named and not namesakes.exists()

    def _rival(self, path: str, blob: Blob, written: datetime) -> Task | None:
        """Find another task of the job that may have written this blob last."""
        others = self.task.job.tasks.living().filter(state="completed").exclude(pk=self.task.pk)
        then = (min(written, self._ended) - CLOCK_SLACK, written + UPLOAD_SLACK)
        for other in others.filter(state_transition_time__range=then).order_by("state_transition_time")[:RIVALS_ASKED]:
            try:
                entries = [entry for entry in self._entries_of(other) if entry.applies(other.exit_code)]
                if blob in _blobs(entries, path):
                    return other
            except (NotFound, StorageError):
                continue
        return None


def task_that_lost(owner: Task | Node, error: Exception) -> Task | None:
    """Return the owner of a file that was refused, if it is a task whose uploads could make up for that."""
    is_lost = isinstance(error, BatchError) and error.code.lower() in FILES_LOST
    return owner if is_lost and isinstance(owner, Task) and owner.state == "completed" else None


def _entries(client: BatchClient, task: Task) -> list[OutputFile]:
    """Read a task's `outputFiles`. There are none if it has been rerun since, or its id is now another's."""
    description = client.get(f"/{task.subject}", select=_SELECT)
    run = description.get("executionInfo")
    same_run = isinstance(run, dict) and same_creation(task.end_time, parse_time(run.get("endTime")))
    if not (same_run and str(description.get("state")).lower() == "completed"):
        return []
    return output_files(description, task.job.name)


def _blobs(entries: list[OutputFile], path: str) -> list[Blob]:
    named = [(entry.container_url, name) for entry in entries for name in entry.blob_names(path)]
    return [Blob.at(url, name) for url, name in named[:MAX_DESTINATIONS]]


def _is_named_for(task: Task, blob: Blob) -> bool:
    """Tell whether the blob's name has the task's id in it, or the hash that Nextflow splits over two folders."""
    name, longest = blob.path.lower(), max(task.key.split("-"), key=len)
    if len(longest) >= 16 and longest in name.replace("/", ""):
        return True
    is_small_number = task.key.isdecimal() and len(task.key) < 4
    return not is_small_number and bool(re.search(rf"(?<![a-z0-9]){re.escape(task.key)}(?![a-z0-9])", name))
