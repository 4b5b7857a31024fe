"""Job analytics, status pages and metrics at size, and the finish-time range through the simulator and the mirror.

python -m benchmarks.analytics [size] [ranges] [workflows] [pipelines]    # on PostgreSQL with TEST_ON=postgres
"""

import os
import statistics
import sys
import time
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from random import Random

import django
import psutil
import time_machine

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

# ruff: noqa: E402
from django.conf import settings
from django.core.cache import cache
from django.db import connection
from django.test import Client
from django.utils import timezone

from benchmarks.estimates import GRAPHS, HEADINGS, MOMENTS, Trial, score, trials
from dashboard import simulator
from dashboard.access.models import Role
from dashboard.access.people import add_user
from dashboard.access.roles import Access
from dashboard.access.tokens import issue_token
from dashboard.accounts.models import Account
from dashboard.analytics import summarise
from dashboard.analytics.estimate import estimate_large_jobs
from dashboard.analytics.forecast import AtLeast, Bounds, Unknown
from dashboard.analytics.models import JobSummary
from dashboard.base.batches import grouped
from dashboard.base.broker import Queue
from dashboard.base.crypto import encrypt
from dashboard.base.sql import adapt_time, insert_rows
from dashboard.mirror.models import Poll, Pool, Task
from dashboard.mirror.sync.foreground import sync_account
from dashboard.simulator.engines import Nextflow, read_graph, read_pipeline
from dashboard.status import manage
from dashboard.upkeep.heartbeats import SCHEDULER
from dashboard.upkeep.models import Heartbeat
from dashboard.upkeep.run import run_after_sync


def add_job(account, name, tasks, slots):
    """Nine tenths done, by tasks of a minute that ran `slots` at a time."""
    now, done = timezone.now(), tasks * 9 // 10
    counts = {"succeeded_tasks": done, "running_tasks": slots, "active_tasks": tasks - done - slots}
    job = account.jobs.create(
        name=name,
        key=name,
        state="active",
        changed_at=now,
        last_task_change=now,
        total_tasks=tasks,
        pool_key="p0",
        **counts,
    )
    Poll.objects.create(
        account=account, job=job, kind="tasks", interval=9999, synced_at=now, swept_at=now, watermark=now
    )
    added = now - timedelta(seconds=60 * (done / slots + 1))
    same = {field.name: field.default for field in Task._meta.fields if field.has_default()}
    same |= {"job_id": job.pk, "changed_at": adapt_time(now), "creation_time": adapt_time(added), "pool_name": "p"}

    def row(number):
        start = added + timedelta(seconds=60 * number / slots)
        times = [added, start, start + timedelta(seconds=60)][: 1 + (number < done + slots) + (number < done)]
        return same | {
            "name": f"t{number}",
            "key": f"t{number}",
            "state": ("active", "running", "completed")[len(times) - 1],
            "state_transition_time": adapt_time(times[-1]),
            "start_time": adapt_time(start) if times[1:] else None,
            "end_time": adapt_time(times[2]) if times[2:] else None,
            "run_seconds": 60 if times[2:] else None,
            "node_name": f"n{number % slots}" if times[1:] else None,
        }

    for first in range(0, tasks, 10_000):
        insert_rows(
            Task, list(row(0)), [tuple(row(each).values()) for each in range(first, min(tasks, first + 10_000))]
        )
    return job


def size():
    account = Account.objects.create(name="large")
    large = add_job(account, "large", 1_000_000, 5000)
    for number in range(1000):
        add_job(account, f"job-{number}", 200, 10)
    nodes = {"dedicated": {"running": 20}}
    Pool.objects.bulk_create(
        Pool(account=account, key=f"p{n}", changed_at=timezone.now(), node_counts=nodes) for n in range(500)
    )
    pool = account.pools.get(key="p0")
    Pool.objects.filter(pk=pool.pk).update(
        target_dedicated_nodes=20, task_slots_per_node=750, allocation_state="steady"
    )
    for n in range(20):
        pool.nodes.create(key=f"n{n}", state="running", changed_at=timezone.now(), running_task_slots_count=750)
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")

    began, memory = time.perf_counter(), psutil.Process().memory_info().rss
    summarise.bring_up_to_date([large.pk])
    grown = (psutil.Process().memory_info().rss - memory) / 1e6
    print(f"summary of 1,000,000 tasks: {time.perf_counter() - began:.1f} s, {grown:+.0f} MB")
    while summarise.summarise_changed(account):
        pass
    timed("periodic task, 1,000 jobs, none changed", lambda: summarise.summarise_changed(account))
    JobSummary.objects.update(running_tasks=0)
    timed("periodic task, 1,000 jobs, all changed", lambda: summarise.summarise_changed(account))
    print(f"  jobs summed up in a turn: {JobSummary.objects.exclude(running_tasks=0).count() // 5}")

    admin = add_user("admin", None, Role.ADMIN, actor="benchmark")
    client = Client(headers={"Authorization": f"Bearer {issue_token(admin, actor='benchmark')}"})
    client.force_login(admin)
    page = manage.save_page(Access(admin), {"account": "large", "title": "All", "jobs": ["*"]})
    link = manage.link_path(manage.publish(Access(admin), page, {}))
    for label, path, expected in (
        ("analytics of 1,000,000 tasks", "/accounts/large/jobs/large/analytics/", "Should finish"),
        ("status page over 1,001 jobs", link, "Should finish"),
        ("metrics of 500 pools", "/metrics", "p499"),
    ):
        for role in (*Queue, SCHEDULER):
            Heartbeat(role, role, timezone.now()).save()
        assert expected in client.get(path).text
        timed(label, lambda path=path: client.get(path))
        timed("  with no estimate cached", lambda path=path: (cache.clear(), client.get(path)))

    large.tasks.filter(key="t999999").update(display_name="merge")
    began = time.perf_counter()
    estimate_large_jobs(account)
    print(f"a worker's estimate of 1,000,000 tasks of two kinds: {time.perf_counter() - began:.1f} s")
    assert large.estimate.latest


def timed(label, work):
    times = []
    for _ in range(5):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    print(f"{label}: {1000 * statistics.median(times):.0f} ms")


@contextmanager
def watching(name):
    """Yield a simulated account, and a function that lets time pass, syncs, and asks the API about some of its jobs."""
    settings.CALLS_PER_MINUTE = 1_000_000
    with (
        time_machine.travel(time.time(), tick=False) as clock,
        simulator.serve(azure := simulator.Account(name)) as server,
    ):
        azure.quotas.dedicated_cores = azure.quotas.spot_cores = 10_000
        account = Account.objects.create(
            name=name, azure_name=name, url=server.url, encrypted_secret=encrypt(azure.key)
        )
        user = add_user(name, None, Role.VIEWER, actor="benchmark")
        client = Client(headers={"Authorization": f"Bearer {issue_token(user, actor='benchmark')}"})

        def ask(seconds, jobs):
            clock.shift(seconds)
            for role in (*Queue, SCHEDULER):
                Heartbeat(role, role, timezone.now()).save()
            assert sync_account(account, threads=1) + run_after_sync(account) == []
            answers = {job: client.get(f"/api/v1/accounts/{name}/jobs/{job.id}/estimate/").json() for job in jobs}
            return [(job, time.time(), left) for job, said in answers.items() if (left := time_left(said))]

        yield azure, ask


def time_left(said):
    ahead = [
        datetime.fromisoformat(at).timestamp() - time.time()
        for name in ("earliest", "latest", "not_before")
        if (at := said.get(name))
    ]
    if said.get("latest"):
        return Bounds(*ahead)
    return AtLeast(*ahead, said["unknown"]) if ahead else said.get("unknown") and Unknown(said["unknown"])


def report(label, asked, tasks):
    finish = {job: max(task.ended for task in alike) for job, alike in grouped(tasks, lambda task: task.job).items()}
    print(f"{label:<44}{len(asked):>6}{score([Trial(finish[job] - at, said) for job, at, said in asked])}")


def is_running(jobs):
    return any(task.ended is None for job in jobs for task in job.tasks.all())


def ranges():
    """60 jobs, some sharing a pool. A pool may be resized or lose a Spot node at any time. Asked every 10 minutes."""
    random, asked = Random(1), []
    with watching("sim") as (azure, ask):
        for number in range(60):
            if number % 6 != 5:
                pool = azure.add_pool(f"p{number}", dedicated=random.randint(2, 6), spot=random.randint(0, 3), slots=2)
            usual, spread = random.uniform(60, 600), random.choice((0.05, 0.3, 0.6, 0.9))
            azure.add_job(f"j{number}", pool=pool.id)
            tasks = int(2 * len(pool.nodes.all()) * random.uniform(3000, 9000) / usual)
            azure.add_tasks(
                f"j{number}", tasks, seconds=lambda task, a=usual, b=spread: a * random.lognormvariate(0, b)
            )
        while is_running(azure.jobs.all()):
            for pool in azure.pools.all():
                if random.random() < 0.02:
                    pool.resize(pool.target_dedicated + random.choice((-1, 1, 2)) or 1, pool.target_spot)
                elif random.random() < 0.1 and (spot := [node for node in pool.nodes.all() if not node.dedicated]):
                    random.choice(spot).preempt(seconds=random.uniform(300, 1200))
            asked += ask(600, azure.jobs.all())
        report("like tasks", asked, [task for job in azure.jobs.all() for task in job.tasks.all()])


def workflows():
    """Real workflows through the whole path, each beside what `benchmarks.estimates` makes of it."""
    runs = {"1000genome-10ch-250k-001": 24, "blast-medium-004": 48, "epigenomics-hep-3seq-100k-001": 12}
    for number, (run, slots) in enumerate(runs.items()):
        steps = read_graph(GRAPHS / f"{run}.csv")
        played = list(trials(steps, slots))
        with watching(f"flow{number}") as (azure, ask):
            job = azure.add_job("run", pool=azure.add_pool("p", dedicated=slots // 4, slots=4).id)
            for step in steps:
                parents = {"dependsOn": {"taskIds": list(step.parents)}} if step.parents else {}
                azure.add_tasks(job.id, ids=[step.id], seconds=step.seconds, **parents)
            asked = []
            while is_running([job]):
                asked += ask(played[0].left / MOMENTS, [job])
            report(f"{run} on {slots}", asked, job.tasks.all())
        print(f"{'  on the model of a pool':<44}{len(played):>6}{score(played)}")


def pipelines():
    """Real pipelines as Nextflow runs them: a job for each process, whose successes are deleted."""
    for path in sorted(GRAPHS.with_name("pipelines").glob("*.csv")):
        with watching(path.stem) as (azure, ask):
            run, asked = Nextflow(azure, read_pipeline(path), nodes=12), []
            while not run.finished_at:
                ask(1770, [])
                asked += ask(30, run.jobs)
            report(path.stem, asked, run.tasks)


if __name__ == "__main__":
    with ExitStack() as servers:
        for server in settings.TEST_SERVERS:
            servers.enter_context(server)
        connection.creation.create_test_db(verbosity=0, autoclobber=True, serialize=False)
        parts = {part.__name__: part for part in (ranges, workflows, pipelines, size)}
        print(f"{'':<44}{'asked':>6}{HEADINGS}")
        for name in sys.argv[1:] or parts:
            parts[name]()
