"""Times the search of failures over 100,000 failed tasks in 200 jobs, with 20,000 outputs of 4 KB kept.

python -m benchmarks.failure_search                    # SQLite
TEST_ON=postgres python -m benchmarks.failure_search   # PostgreSQL
"""

import json
import random
from datetime import timedelta

from benchmarks.jump import report, run

JOBS, FAILURES, OUTPUTS = 200, 500, 100
ERRORS = (
    "java.lang.OutOfMemoryError: Java heap space",
    "OSError: [Errno 28] No space left on device: '/mnt/work/{0}.tmp'",
    "requests.exceptions.HTTPError: 403 Client Error: Forbidden for url: https://example.test/{0}",
    "FileNotFoundError: [Errno 2] No such file or directory: 'sample-{0}.bam'",
)
SEARCHES = {
    "nothing that exists": "absent",
    "one task's file": "sample-77-3.bam",
    "a quarter of the outputs": "heap space",
    "every output": "INFO step",
    "a detail of 10,000 reports": "blob does not exist",
    "every report": "task",
}


def fill():
    from django.db import connection
    from django.utils import timezone

    from dashboard.accounts.models import Account
    from dashboard.base.crypto import encrypt
    from dashboard.base.sql import adapt_time, insert_rows
    from dashboard.mirror.models import Job, Task
    from dashboard.triage.models import Evidence, Failure

    now, chance = timezone.now(), random.Random(0)
    account = Account.objects.create(name="large")
    columns = ["job_id", "name", "key", "failure_code", "exit_code", "failure_info", "end_time"]
    rest = {
        field.name: field.default for field in Task._meta.fields if field.has_default() and field.name not in columns
    }
    rest |= {"changed_at": adapt_time(now), "state": "completed", "result": "failure"}
    for n in range(JOBS):
        job = Job.objects.create(account=account, name=f"job-{n}", key=f"job-{n}", changed_at=now)
        times = [now - timedelta(minutes=n, seconds=k) for k in range(FAILURES)]
        rows = [(job.pk, f"t{k}", f"t{k}", *_failure(n, k), adapt_time(times[k])) for k in range(FAILURES)]
        insert_rows(Task, [*columns, *rest], [(*row, *rest.values()) for row in rows])
        evidence = Evidence.objects.bulk_create(
            Evidence(
                account=account,
                subject=f"{job.subject}/tasks/t{k}",
                source="Task",
                failed_at=times[k],
                exit_code=1,
                encrypted_text=encrypt(_output(chance, ERRORS[k % 4].format(f"{n}-{k}"))),
            )
            for k in range(OUTPUTS)
        )
        read = {k: {"evidence_pk": each.pk, "pattern": k % 4} for k, each in enumerate(evidence)}
        Failure.objects.bulk_create(
            Failure(account=account, job=job, task_pk=n * FAILURES + k, task_digest=0, failed_at=at, **read.get(k, {}))
            for k, at in enumerate(times)
        )
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")
    return account


def _failure(job, task):
    """A tenth of the tasks never started, and each of those has details of its own."""
    code, exit_code, details = "FailureExitCode", 1, {"Message": "The task process exited with an unexpected exit code"}
    if task >= FAILURES * 0.9:
        code, exit_code = "BlobNotFound", None
        details = {"Message": "The specified blob does not exist.", "FilePath": f"input-{job}-{task}.csv"}
    pairs = [{"name": name, "value": value} for name, value in details.items()]
    return code, exit_code, json.dumps({"code": code, "message": "The task failed", "details": pairs})


def _output(chance, error):
    lines = (
        f"12:{n:02}:07 INFO step {n} of the run wrote {chance.getrandbits(128):x} in {chance.random():.2f} s"
        for n in range(60)
    )
    return "\n".join([*lines, error, ""])[-4096:]


def measure(account):
    from django.test import Client
    from django.test.utils import setup_test_environment

    from dashboard.access.models import Grant, Role, User

    setup_test_environment()
    pages, user = Client(), User.objects.create(username="operator")
    Grant.objects.create(user=user, role=Role.OPERATOR)
    pages.force_login(user)

    def look(text):
        return f"{pages.get('/failures/', {'search': text}).text.count('<mark>')} marks on the first page"

    for label, text in SEARCHES.items():
        report(label, lambda text=text: look(text))


if __name__ == "__main__":
    run(fill, measure)
