"""Chooses the most telling of the logs that a failed task uploaded."""

from functools import partial

from dashboard.batch.blobs import BlobNotFound, StorageError
from dashboard.live.files import tail_of
from dashboard.live.uploads import NotUploaded, Uploads
from dashboard.triage.causes.excerpt import more_telling, states_cause

MAX_LOGS_READ = 4


def uploaded_tail(uploads: Uploads, lost_path: str, max_bytes: int) -> tuple[str, str]:
    """Return the end of a log that can stand in for a lost file, and its URL. Raise for why none can."""
    # What the program printed does not say why its upload failed.
    paths = uploads.logs() if lost_path == "stderr.txt" else []
    best: tuple[str, str] | None = None
    failures: list[StorageError | NotUploaded] = []
    for path in paths[:MAX_LOGS_READ] or [lost_path]:
        try:
            log = uploads.find(path)
            if not log.is_own:
                raise StorageError(f"Its uploaded log was not used. {log.doubt}")
            text = tail_of(partial(uploads.read, path, log), log.properties.size, max_bytes)
        except (StorageError, NotUploaded) as error:
            if error.cause == "service":
                raise
            failures.append(error)
            continue
        if best is None or more_telling(text, than=best[0]):
            best = text, log.url
        if states_cause(best[0]):
            break
    if best is None:
        raise min(failures, key=lambda error: isinstance(error, BlobNotFound))
    return best
