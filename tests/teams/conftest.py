"""An account that two teams share. Whatever is only the other team's has MARKER in it."""

import pytest

from dashboard.history.sampling import take_sample
from dashboard.quotas.limits import save_typed_quotas
from dashboard.upkeep.run import run_after_sync

MARKER = "zebra"
THEIRS = [{"name": "team", "value": "zebra"}, {"name": "zebra-note", "value": "zebra-secret"}]


@pytest.fixture
def blue(add_team):
    return add_team("blue")


@pytest.fixture
def zebra(add_team):
    return add_team("zebra", pools=["zebra*"], jobs=["zebra*"], metadata={"team": "zebra"})


@pytest.fixture
def shared(azure, account, sync, workers_alive, blue, zebra):
    """Both teams have jobs on blue's pool, on `lent`, which is zebra's, and on `common`, which is nobody's."""
    azure.clock.freeze()
    old = {"ago": 7200}
    azure.add_pool("blue-pool", dedicated=3, **old)
    azure.add_pool("common", dedicated=2, **old)
    azure.add_pool("lent", dedicated=2, metadata=THEIRS, startTask={"commandLine": "zebra-setup"}, **old)
    azure.add_pool("zebra-pool", dedicated=2, displayName="Zebra pool", **old)
    azure.add_pool("zebra-broken", dedicated=2, **old).break_start_task(1, "zebra: not found\n", ago=3600)
    azure.add_pool("blue-small", dedicated=1, **old)
    for pool in ("zebra-pool", "blue-small"):
        azure.pools[pool].fail_resize("AccountCoreQuotaReached", dedicated=8, ago=3600)
    azure.add_schedule("zebra-nightly", pool="common", **old)
    azure.add_schedule("blue-nightly", pool="blue-pool", **old)
    for pool in ("blue-pool", "common", "lent", "zebra-pool"):
        for team in ("zebra", "blue")[: 1 if pool == "zebra-pool" else 2]:
            job = azure.add_job(f"{team}-on-{pool}", pool, priority=10 * (team == "zebra"), **old).id
            ended = {"state": "completed", "ago": 3000}
            azure.add_tasks(job, 5, prefix=f"{team}-done", **ended)
            azure.add_tasks(job, 12, prefix=f"{team}-bad", exit_code=1, stderr=f"Error: no {team} input\n", **ended)
            azure.add_tasks(job, 5, prefix=f"{team}-task", seconds=36000, commandLine=f"{team}-run", ago=2400)
    preparation = {"id": "zebra-prepare", "commandLine": "zebra-mount"}
    azure.add_job("zebra-unprepared", "blue-small", jobPreparationTask=preparation, **old)
    azure.add_tasks("zebra-unprepared", 2, prefix="zebra-task", ago=3000)
    azure.jobs["zebra-unprepared"].fail_preparation(1, "zebra: permission denied\n")
    azure.add_job("zebra-lost", "zebra-missing", **old)
    azure.add_tasks("zebra-lost", 2, prefix="zebra-task", ago=3000)
    sync()
    save_typed_quotas(account, {"pools": 6, "jobs": 12, "dedicated": 24}, actor="admin")
    take_sample(account)
    assert run_after_sync(account) == []
