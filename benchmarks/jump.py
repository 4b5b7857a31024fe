"""Times the id search, and the quota count, over 1,000,000 tasks in 1,000 jobs and 10,000 nodes in 500 pools.

python -m benchmarks.jump                    # SQLite
TEST_ON=postgres python -m benchmarks.jump   # PostgreSQL
"""

import hashlib
import os
import statistics
import time
from contextlib import ExitStack

import django

from dashboard.access.roles import Access

SEARCHES = {
    "a whole task id, in one job": "frame-500-0500",
    "a whole task id, in every job": "merge",
    "the start of 999,000 task ids": "fra",
    "the start of 10 task ids": "frame-731-042",
    "the middle of a task id": "990-0421",
    "job/task": "job-0002/frame-2-0007",
    "the middle of a node id": hashlib.sha256(b"7-7").hexdigest()[20:30],
    "nothing that exists": "absent",
}


def fill():
    from django.db import connection
    from django.utils import timezone

    from dashboard.accounts.models import Account
    from dashboard.base.sql import adapt_time, insert_rows
    from dashboard.mirror.models import Job, Node, Pool, Task

    def named(name):
        return {"name": name, "key": name, "changed_at": timezone.now()}

    account = Account.objects.create(name="large")
    for n in range(500):
        pool = Pool.objects.create(
            account=account, vm_size="standard_d4s_v5", current_dedicated_nodes=20, **named(f"pool-{n}")
        )
        ids = (f"tvmps_{hashlib.sha256(f'{n}-{k}'.encode()).hexdigest()}_d" for k in range(20))
        Node.objects.bulk_create(Node(pool=pool, **named(name)) for name in ids)
    rest = {field.name: field.default for field in Task._meta.fields if field.has_default()}
    rest["changed_at"] = adapt_time(timezone.now())
    for n in range(1000):
        job = Job.objects.create(account=account, pool_key=f"pool-{n % 500}", **named(f"job-{n:04}"))
        ids = ["merge", *(f"frame-{n}-{k:04}" for k in range(999))]
        insert_rows(Task, ["job_id", "name", "key", *rest], [(job.pk, name, name, *rest.values()) for name in ids])
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")
    return account


def report(label, work):
    times = []
    for _ in range(7):
        began = time.perf_counter()
        note = work()
        times.append(1000 * (time.perf_counter() - began))
    print(f"{label:<32} {statistics.median(times):6.0f} ms  {note}")


def measure(account):
    from dashboard.quotas.usage import quota_usage
    from dashboard.search.find import search

    def look(text):
        found = search(Access.of_teams([None]), text)
        return f"{len(found.matches)} listed" + ", cut short" * bool(found.cut_short)

    for label, text in SEARCHES.items():
        report(label, lambda text=text: look(text))
    report("quota use", lambda: f"{len(quota_usage(account))} quotas")


def run(fill, measure):
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    with ExitStack() as servers:
        for server in django.conf.settings.TEST_SERVERS:
            servers.enter_context(server)
        django.db.connection.creation.create_test_db(verbosity=0, autoclobber=True, serialize=False)
        measure(fill())


if __name__ == "__main__":
    run(fill, measure)
