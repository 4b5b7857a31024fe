"""Workloads at size, and how well a run's finish is forecast from the runs before it.

python -m benchmarks.run workloads.at_size workloads.nights workloads.pipelines
"""

import random
import statistics
import time
from datetime import timedelta

from django.db import connection, transaction
from django.test import Client
from django.utils import timezone

from benchmarks.bench import report, start_afresh
from benchmarks.estimates import Trial, score
from dashboard import simulator
from dashboard.access.models import Role
from dashboard.access.people import add_user
from dashboard.access.roles import Access
from dashboard.access.tokens import issue_token
from dashboard.accounts.models import Account
from dashboard.analytics.forecast import Bounds, Unknown
from dashboard.base.broker import Queue
from dashboard.base.crypto import encrypt
from dashboard.mirror.models import Job, Poll
from dashboard.mirror.sync.foreground import sync_account
from dashboard.simulator.engines import Nextflow, read_pipeline
from dashboard.triage.review import review
from dashboard.upkeep.heartbeats import SCHEDULER
from dashboard.upkeep.models import Heartbeat
from dashboard.upkeep.periodic import PERIODIC_TASKS
from dashboard.upkeep.run import run_after_sync
from dashboard.upkeep.verdict import FOLLOW
from dashboard.workloads.manage import save_workload
from dashboard.workloads.models import Run, RunState
from tests.engines.watch import watching
from tests.shared import workload_data
from tests.workloads.nights import watch_nights

WORKLOADS, NIGHTS, STEPS = 200, 365, ("load", "report")


def _median_ms(*works, times=15):
    """They take turns, so that a busy moment weighs on all alike."""
    took = [[] for _ in works]
    for _ in range(times):
        for own, work in zip(took, works, strict=True):
            began = time.perf_counter()
            work()
            own.append(1000 * (time.perf_counter() - began))
    return [statistics.median(each) for each in took]


def _add_year(account, number, due):
    counts = {"total_tasks": 100, "succeeded_tasks": 100}
    settled = {"settled_gone": False, "settled_failed_tasks": 0} | {f"settled_{name}": 100 for name in counts}
    jobs = []
    for night in range(NIGHTS):
        for place, step in enumerate(STEPS):
            start = due - timedelta(days=night) + timedelta(minutes=20 * place)
            name, end = f"w{number}x-{step}-{start:%Y%m%d}", start + timedelta(minutes=18)
            times = dict.fromkeys(("end_time", "last_task_change", "state_transition_time", "changed_at"), end)
            jobs.append(
                Job(
                    account=account,
                    name=name,
                    key=name,
                    state="completed",
                    creation_time=start,
                    pool_key="p0",
                    **times,
                    **counts,
                    **settled,
                )
            )
    Job.objects.bulk_create(jobs)


def _keep_fresh():
    Poll.objects.exclude(due_at=None).update(synced_at=timezone.now())
    Heartbeat.objects.all().delete()
    Heartbeat.objects.bulk_create(Heartbeat(role, role, timezone.now()) for role in (*Queue, SCHEDULER))


def at_size():
    """Two accounts have the same 20 busy jobs and a year of ended ones. Only one has the workloads."""
    start_afresh()
    due = timezone.now().replace(second=0, microsecond=0) - timedelta(hours=2)
    admin, accounts = add_user("admin", None, Role.ADMIN, actor="benchmark"), []
    for name in ("with", "without"):
        azure = simulator.Account(name)
        for number in range(20):
            azure.add_job(f"busy-{number}", azure.add_pool(f"p{number}", 2).id)
            azure.add_tasks(f"busy-{number}", 20, seconds=9000)
        with simulator.serve(azure) as server:
            accounts.append(
                Account.objects.create(name=name, azure_name=name, url=server.url, encrypted_secret=encrypt(azure.key))
            )
            assert sync_account(accounts[-1], threads=1) + run_after_sync(accounts[-1]) == []
        for number in range(WORKLOADS):
            _add_year(accounts[-1], number, due)
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")
    numbers, terms = (
        iter(range(WORKLOADS)),
        {"schedule": f"{due.minute} {due.hour} * * *", "finish_within": timedelta(hours=4)},
    )

    def make():
        _keep_fresh()
        name = f"w{next(numbers)}x"
        save_workload(Access(admin), {"account": "with", "name": name, "jobs": [f"{name}-*"], **terms})

    [making] = _median_ms(make, times=WORKLOADS)
    assert Run.objects.filter(state=RunState.SUCCEEDED).count() == WORKLOADS * NIGHTS
    report("Making a workload that has a year of runs", "", f"{making:.0f} ms")
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")
    _keep_fresh()
    with_them, without = _median_ms(*(lambda account=account: review(account) for account in accounts), times=101)
    more = with_them / without - 1
    report(
        "A triage pass with 200 workloads, and with none",
        "under 10% more",
        f"{more:+.0%} ({with_them:.1f} ms, {without:.1f} ms)",
        more < 0.1,
    )
    [following] = _median_ms(lambda: PERIODIC_TASKS[FOLLOW].work(accounts[0]))
    report("Following 200 workloads, with no change", "", f"{following:.0f} ms")

    client = Client(headers={"Authorization": f"Bearer {issue_token(admin, actor='benchmark')}"})
    client.force_login(admin)
    run = f"workloads/w7x/runs/{Run.objects.filter(workload__key='w7x').latest('at').pk}/"
    paths = ["workloads/", "workloads/?attention=true", "workloads/w7x/", "workloads/w7x/runs/", run]
    paths = ["/", "/metrics", *(f"{prefix}/{path}" for prefix in ("", "/api/v1") for path in paths)]
    ratios = {}
    for path in paths:
        _keep_fresh()
        assert client.get(path).status_code == 200
        own, empty = _median_ms(*(lambda each=each: client.get(each) for each in (path, "/status-pages/")))
        ratios[path] = own / empty
        print(f"{path:<45}{own:6.0f} ms {own / empty:5.1f}x")
    worst = max(ratios, key=ratios.get)
    report(
        "Pages and API with 200 workloads, against an empty page",
        "within 20x",
        f"worst {ratios[worst]:.1f}x ({worst})",
        ratios[worst] <= 20,
    )


def _ask(asked):
    """Note what is said of the run under way, once three runs have gone before it."""
    for run in Run.objects.filter(state=RunState.RUNNING, usual_runs__gte=3):
        ahead = [each.timestamp() - time.time() for each in (run.earliest, run.latest) if each]
        asked.append((run.pk, time.time(), Bounds(*ahead) if ahead else Unknown.TOO_EARLY))


def _report_ranges(work, asked):
    ends = {run.pk: run.ended_at.timestamp() for run in Run.objects.exclude(ended_at=None)}
    found = score([Trial(ends[pk] - at, said) for pk, at, said in asked if ends[pk] > at])
    report(work, "", f"offered {found.offered:.0%}, held {found.held:.0%}, median width {found.median_width:.0%}")


def nights():
    start_afresh()
    with transaction.atomic(), watching() as watch:
        asked = []
        for _ in watch_nights(watch, 30, lambda chance: range(1, 110, 6)):
            _ask(asked)
        report(
            "Thirty healthy nights, looked at every 6 min", "No alert", f"{len(watch.alerts)} alerts", not watch.alerts
        )
        _report_ranges("A nightly run of three jobs", asked)
        transaction.set_rollback(True)


def pipelines():
    """Real pipelines' tasks, each run five times with made-up variation: 8% for each run, and 15% for each task."""
    start_afresh()
    for name in ("eager", "methylseq", "chipseq"):
        with transaction.atomic(), watching() as watch:
            _report_ranges(f"Nextflow's {name}", _repeat(watch, read_pipeline(workload_data(f"pipelines/{name}.csv"))))
            print(name, [run.reason or run.state for run in Run.objects.order_by("at")], watch.alerts)
            transaction.set_rollback(True)


def _repeat(watch, steps):
    chance, asked, pool = random.Random(1), [], None
    admin = Access(add_user("admin", None, Role.ADMIN, actor="benchmark"))
    save_workload(admin, {"account": "prod", "name": "pipeline", "pools": ["nf-pool-*"]})
    for _ in range(5):
        pace = chance.lognormvariate(0, 0.08)
        varied = [each._replace(seconds=each.seconds * pace * chance.lognormvariate(0, 0.15)) for each in steps]
        run = Nextflow(watch.azure, varied, pool=pool, nodes=40)
        pool = run.pool
        while not run.finished_at:
            watch.run(1, every=900)
            _ask(asked)
        watch.run(3 * 3600, every=1800)
    return asked
