"""The company's daily runs: one that is well, one that is late, and one that has not started."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from dashboard.simulator.account import Account
from dashboard.simulator.formats import DAY, HOUR, MINUTE
from dashboard.simulator.load import Load
from dashboard.simulator.model.pool import Pool
from dashboard.simulator.scenarios.workloads import program, standard_pool

_EARLIER_DAYS = 10
_PAUSE = MINUTE


class _Step(NamedTuple):
    name: str
    tasks: int
    seconds: float


_VAR = (
    _Step("nightly-var-prices", 10, 3 * MINUTE),
    _Step("nightly-var-simulate", 200, 5 * MINUTE),
    _Step("nightly-var-report", 1, 6 * MINUTE),
)
_SETTLEMENT = (
    _Step("settlement-extract", 8, 8 * MINUTE),
    _Step("settlement-match", 40, 12 * MINUTE),
    _Step("settlement-post", 4, 10 * MINUTE),
)


def add_daily_runs(account: Account) -> None:
    """Add ten days of each run, and today's. Each is due as the company is built, or an hour before."""
    risk = standard_pool(account, "var-grid", "Overnight risk", "finance", "Standard_F16s_v2", dedicated=10)
    ledger = standard_pool(account, "settlement", "Settlement", "finance", "Standard_D4s_v5", dedicated=2, slots=2)
    for pool in (risk, ledger):
        account.loads[pool.id] = Load("One run a day", 0.05, 0.3, 3, 1.0, 240, 0)
    for pool, steps, slower in ((risk, _VAR, 4), (ledger, _SETTLEMENT, 1)):
        _earlier_runs(account, pool, steps, ago=0)
        _submit(account, pool, steps, slower)
    _earlier_runs(account, ledger, [_Step("fx-rates", 4, 5 * MINUTE)], ago=HOUR)


def _job_id(step: _Step, at: float) -> str:
    return f"{step.name}-{datetime.fromtimestamp(at, UTC):%Y%m%d}"


def _earlier_runs(account: Account, pool: Pool, steps: Sequence[_Step], ago: float) -> None:
    slots = len(pool.nodes) * pool.slots
    for day in range(_EARLIER_DAYS, 0, -1):
        start = due = ago + day * DAY
        for step in steps:
            seconds = step.seconds * account.random.uniform(0.93, 1.07)
            waves, tasks = -(-step.tasks // slots), program(f"./{step.name}.sh", "rows", seconds, 0)
            # The longest task takes 1.4 times the usual.
            end = start - (waves + 0.4) * seconds
            job = account.add_job(_job_id(step, account.timeline.now - due), pool.id, ago=start)
            account.add_tasks(job.id, step.tasks, state="completed", ago=end, over=(waves - 1) * seconds, **tasks)
            job.terminate("AllTasksComplete", ago=end)
            start = end - _PAUSE


def _submit(account: Account, pool: Pool, steps: Sequence[_Step], slower: float) -> None:
    """Submit the first step, and each of the others once the one before has ended. Those of many tasks are slower."""
    began = account.timeline.now

    def submit(number: int) -> None:
        step = steps[number]
        job = account.add_job(_job_id(step, began), pool.id)
        seconds = step.seconds * (slower if step.tasks > 100 else 1)
        account.add_tasks(job.id, step.tasks, **program(f"./{step.name}.sh", "rows", seconds, 0))
        job.props["onAllTasksComplete"] = "terminatejob"
        if steps[number + 1 :]:
            job.when_completed = lambda done: account.timeline.after(_PAUSE, lambda: submit(number + 1))

    submit(0)
