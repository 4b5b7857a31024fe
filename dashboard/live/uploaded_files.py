"""A task's uploaded logs as the file browser has them, standing in for files that are no longer on the node."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from dashboard.accounts.connect import CALL_FAILURES
from dashboard.base.words import listed
from dashboard.batch import BatchError
from dashboard.batch.blobs import BlobNotFound, StorageError
from dashboard.live.reads import Answer, cached_read
from dashboard.live.uploads import NotUploaded, UploadedLog, Uploads
from dashboard.mirror.models import Task

SHARED_SECONDS = 30


def uploaded_log(task: Task, path: str, lost: BatchError) -> UploadedLog:
    """Find the copy of a lost file. If that fails too, the error says both why the file and the copy cannot be had."""

    def find(uploads: Uploads) -> UploadedLog:
        try:
            return uploads.find(path)
        except NotUploaded as error:
            others = uploads.logs()
            raise NotUploaded(f"{error} The task uploads {listed(others)}." if others else str(error)) from None

    try:
        return _shared(task, ("log", path), find)
    except (NotUploaded, StorageError) as error:
        raise _both(lost, error) from None


def uploaded_logs(task: Task, lost: BatchError) -> dict[str, UploadedLog]:
    """Find every uploaded log that can be read, by path. Raise as `uploaded_log` does if there is none."""

    def find_all(uploads: Uploads) -> dict[str, UploadedLog]:
        found, failures = {}, []
        for path in uploads.logs():
            try:
                found[path] = uploads.find(path)
            except StorageError as error:
                failures.append(error)
                if error.cause == "service":
                    break
        if not found:
            raise min(failures, key=lambda error: isinstance(error, BlobNotFound), default=NotUploaded(""))
        return found

    try:
        return _shared(task, ("logs",), find_all)
    except (NotUploaded, StorageError) as error:
        raise _both(lost, error) from None


def uploaded_paths(task: Task) -> list[str]:
    """List the logs that the task is set to upload, to offer in place of a lost file."""
    with suppress(*CALL_FAILURES):
        return _shared(task, ("paths",), Uploads.logs)
    return []


def _shared(task: Task, what: tuple[Any, ...], read: Callable[[Uploads], Answer]) -> Answer:
    account = task.account
    return cached_read(
        account,
        ("uploaded", task.subject, *what),
        lambda client: read(Uploads(client, task)),
        SHARED_SECONDS,
        version=(task.digest, account.storage_accounts, account.auth),
    )


def _both(lost: BatchError, error: BatchError) -> BatchError:
    if not (why := str(error).strip()):
        return lost
    kind = type(lost if isinstance(error, NotUploaded) else error)
    return kind(f"This cannot be read from the task's node ({lost.code}). {why}", status=lost.status, code=lost.code)
