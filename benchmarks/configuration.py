"""`batchdeck export` and `batchdeck apply` at size, as whole commands.

python -m benchmarks.run configuration.at_size
"""

import statistics
import time

from benchmarks.bench import report, start_afresh
from dashboard import simulator
from dashboard.accounts.models import Account
from dashboard.mirror.models import Job
from dashboard.mirror.sync.foreground import sync_account
from tests.processes import batchdeck

TEAMS, WORKLOADS, JOBS = 100, 200, 1000


def _file(hours):
    teams = (
        f'[[teams]]\nname = "t{n}"\njobs = ["t{n}-*"]\nmetadata = {{ team = "t{n}" }}\n'
        f'[[group_roles]]\ngroup = "g{n}"\nteam = "t{n}"\nrole = "operator"\n'
        f'[[budgets]]\nteam = "t{n}"\namount = 1000\n'
        for n in range(TEAMS)
    )
    workloads = (
        f'[[workloads]]\nname = "w{n}"\naccount = "prod"\nteam = "t{n % TEAMS}"\njobs = ["*-w{n}-*"]\n'
        f'schedule = "0 2 * * *"\nfinish_within = "{hours} h"\n'
        for n in range(WORKLOADS)
    )
    return "".join([*teams, *workloads])


def _timed(*arguments, stdin="", says="", times=1):
    took = []
    for _ in range(times):
        began = time.perf_counter()
        done = batchdeck(*arguments, stdin=stdin)
        took.append(time.perf_counter() - began)
        assert done.returncode == 0, done.stderr
        assert says in done.stdout, done.stdout[-300:]
    return statistics.median(took)


def at_size():
    start_afresh()
    azure = simulator.Account("prod")
    azure.quotas.active_jobs = JOBS
    azure.add_pool("shared", 1)
    for n in range(JOBS):
        azure.add_job(f"t{n % TEAMS}-w{n % WORKLOADS}-{n}", "shared")
    with simulator.serve(azure) as server:
        added = batchdeck("account", "add", "prod", "--url", server.url, AZURE_BATCH_ACCESS_KEY=azure.key)
        assert added.returncode == 0, added.stderr
        assert sync_account(Account.objects.get(), threads=1) == []
    bare = _timed("account", "list", times=3)
    took = {
        "Applying 100 teams, their roles and budgets, and 200 workloads": _timed(
            "apply", "-", stdin=_file(4), says="Added 500."
        ),
        "Applying them again": _timed("apply", "-", stdin=_file(4), says="Nothing to change.", times=3),
        "Applying a change to all 200 workloads": _timed("apply", "-", stdin=_file(5), says="Changed 200."),
        "Exporting them": _timed("export", says='name = "w199"', times=3),
    }
    assert not Job.objects.filter(team=None).exists()
    for work, seconds in took.items():
        report(work, "", f"{seconds:.1f} s ({seconds / bare:.1f}x `account list`)")
