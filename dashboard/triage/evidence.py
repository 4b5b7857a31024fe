"""Stores the end of a failure's error output, which otherwise goes when its node does."""

import time
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from django.conf import settings
from django.core.cache import cache
from django.db.models import Sum
from django.utils import timezone

from dashboard.access.models import Role
from dashboard.access.roles import Access
from dashboard.accounts.budget import Share
from dashboard.accounts.connect import connected
from dashboard.accounts.models import Account
from dashboard.base.crypto import encrypt, fingerprint
from dashboard.batch import BatchError
from dashboard.live.files import tail
from dashboard.live.uploads import FILES_LOST, Uploads
from dashboard.mirror.models import Resource, Task
from dashboard.triage.causes.excerpt import excerpt, more_telling, states_cause
from dashboard.triage.models import Evidence
from dashboard.triage.uploaded_logs import uploaded_tail

TASK = "Task"
# A cause can come long before the end, and a long range takes no more calls than a short one.
MAX_BYTES = 65_536
# Each file takes two calls, so evidence uses at most a fifth of the account's budget.
READS_PER_BUDGETED_CALL = 0.1
MAX_READS_PER_MINUTE = 120
TIME_LIMIT_SECONDS = 5
MAX_ATTEMPTS_SHOWN = 10

NODE_GONE = "The node had left the pool before Batchdeck could read it."
_MISSED = {
    "nodenotfound": NODE_GONE,
    "poolnotfound": "The pool had been deleted before Batchdeck could read it.",
    "taskfilescleanedup": "Azure had cleaned up the task's files before Batchdeck could read them.",
    "taskfilesunavailable": "Azure could no longer reach the task's files when Batchdeck asked.",
    "tasknotfound": "The task had been deleted before Batchdeck could read it.",
    "jobnotfound": "The job had been deleted before Batchdeck could read it.",
    "filenotfound": "The file was not on the node when Batchdeck looked.",
    "nodenotready": "The node was not answering when Batchdeck asked.",
}
# The reasons for which a task's uploaded log can make up.
LOST = sorted(_MISSED[code] for code in FILES_LOST)


class ReadLimitReached(Exception):
    """Raised when no more may be read now. `more` tells whether a new run could start at once."""

    def __init__(self, more: bool) -> None:
        self.more = more


class Collector:
    """One run of reading an account's error output, within its share of the call budget."""

    def __init__(self, account: Account) -> None:
        self.account, self.deadline = account, time.monotonic() + TIME_LIMIT_SECONDS
        lately = account.evidence.filter(read_at__gt=timezone.now() - timedelta(minutes=1))
        self.allowance = max(1, min(MAX_READS_PER_MINUTE, int(settings.CALLS_PER_MINUTE * READS_PER_BUDGETED_CALL)))
        self.allowance -= lately.aggregate(files=Sum("files_read", default=0))["files"]

    def read(
        self,
        subject: str,
        source: str,
        failed_at: datetime,
        exit_code: int | None,
        path: str,
        task: Task | None = None,
        *,
        tells: Callable[[str], bool] = states_cause,
    ) -> Evidence:
        """Return the stored evidence of this failure, reading it from Azure if there is none.

        Where `path` is a stderr.txt that states no cause, the stdout.txt beside it is kept if that says more.
        Where the files of `task` are lost, a log that it uploaded is kept.
        `tells` judges whether an output states a cause.
        """
        identity = {"subject": subject, "source": source, "failed_at": failed_at}
        stored: Evidence | None = self.account.evidence.filter(**identity).first()
        if stored:
            return stored
        if self.allowance <= 0 or time.monotonic() > self.deadline:
            raise ReadLimitReached(more=self.allowance > 0)
        evidence = Evidence(account=self.account, **identity, exit_code=exit_code, path=path)
        text, evidence.missed = self._tail(subject, path)
        if path.endswith("stderr.txt") and not evidence.missed and not tells(text):
            stdout_path = path.removesuffix("stderr.txt") + "stdout.txt"
            # On a busy account, giving up here would spend every turn on the same stderr.
            stdout, _ = self._tail(subject, stdout_path, wait=True)
            evidence.files_read = 2
            if tells(stdout) or (not states_cause(text) and more_telling(stdout, than=text)):
                text, evidence.path = stdout, stdout_path
        if task and evidence.missed in LOST and self.account.storage_accounts:
            text = self._uploaded(task, evidence)
        if not evidence.missed:
            evidence.encrypted_text = encrypt(excerpt(text))
        evidence.save()
        return evidence

    def _tail(self, subject: str, path: str, *, wait: bool = False) -> tuple[str, str]:
        """Return the end of a file, or else why it cannot be had."""
        self.allowance -= 1
        try:
            with connected(self.account, Share.EVIDENCE, prepay=2, wait=wait) as client:
                return tail(client, subject, path, MAX_BYTES), ""
        except BatchError as error:
            self._raise_if_passing(error, f"{subject}/{path}")
            return "", _MISSED.get(error.code.lower(), f"Azure would not give it to Batchdeck. {error}")

    def _uploaded(self, task: Task, evidence: Evidence) -> str:
        """Return the end of the task's uploaded log and make that the evidence's file, or add why it cannot be had."""
        self.allowance -= 1
        evidence.files_read += 1
        try:
            with connected(self.account, Share.EVIDENCE, wait=True) as client:
                text, evidence.path = uploaded_tail(Uploads(client, task), evidence.path, MAX_BYTES)
        except BatchError as error:
            self._raise_if_passing(error, evidence.subject)
            evidence.missed = f"{evidence.missed} {error}".strip()
            return ""
        evidence.missed = ""
        return text

    def _raise_if_passing(self, error: BatchError, file: str) -> None:
        # A fault of the whole account passes. One of this file would come back for ever, and block the rest.
        if error.cause not in ("refused", "service") or (error.cause == "service" and _first_fault(self.account, file)):
            raise error


def _first_fault(account: Account, file: str) -> bool:
    return cache.add(f"evidence-fault-{account.pk}-{fingerprint(file.encode())}", True, 3600)


def sample_evidence(account: Account, source: str, subjects: Sequence[str], since: datetime) -> list[int]:
    """Return the id of one piece of evidence for each exit code: the latest that has text, if any has."""
    rows = account.evidence.filter(source=source, subject__in=subjects, failed_at__gte=since)
    found = rows.order_by("-missed", "failed_at", "pk").values_list("exit_code", "pk")
    return sorted(dict(found).values())[:5]


def evidence_of(access: Access, resource: Resource) -> list[Evidence]:
    """List the evidence of a resource's attempts, latest first. An earlier resource with the same id has its own."""
    rows = resource.account.evidence.visible_to(access.with_role(Role.OPERATOR)).filter(subject=resource.subject)
    rows = rows.filter(failed_at__gte=resource.creation_time) if resource.creation_time else rows
    return list(rows.order_by("-failed_at")[:MAX_ATTEMPTS_SHOWN])
