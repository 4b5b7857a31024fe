"""Gives the runs that are under way their finish and, where they are late, the nodes that would help."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Protocol

import msgspec

from dashboard.accounts.models import Account
from dashboard.analytics.estimate import Estimate, select_estimate_inputs
from dashboard.analytics.forecast import Unknown
from dashboard.analytics.learning import forget_precedents, remember, teach
from dashboard.analytics.precedent import FEWEST_RUNS
from dashboard.mirror.models import Job
from dashboard.workloads.finish import finish_of_run, tail_of
from dashboard.workloads.models import Run, RunState, Step
from dashboard.workloads.more_nodes import can_use_nodes, find_offer
from dashboard.workloads.update import Update
from dashboard.workloads.usual import Usual
from dashboard.workloads.verdict import LATE, LIKELY_LATE, lateness

# An offer stands for this long, and a second more for so many tasks.
_OFFER_REST, _TASKS_PER_SECOND_OF_REST = timedelta(minutes=1), 200
_JOBS_REMEMBERED = 20


class Finishes(Protocol):
    """`triage.outlook.finishes_of`, which is in a higher package."""

    def __call__(self, account: Account, jobs: Sequence[Job], *, stopped: bool) -> dict[int, Estimate]: ...


def forecast_runs(update: Update, finishes: Finishes) -> None:
    account = update.workload.account
    for run in update.touched.values():
        if run.state == RunState.RUNNING and run.checked_at == update.now:
            usual, busy = update.usual_for(run), [step for step in run.members if step.busy]
            jobs = list(select_estimate_inputs(account.jobs.filter(pk__in=[step.job_id for step in busy])))
            for step in filter(_is_plain, busy):
                alike = (each for earlier in usual.runs for each in _one_like(step, earlier, usual.name_of))
                teach(step.job_id, [each.job_id for each in alike])
            estimates = finishes(account, jobs, stopped=False)
            found = finish_of_run(run, usual, estimates, update.now)
            run.earliest, run.latest, run.not_before = found.earliest, found.latest, found.not_before
            run.unknown, run.slowdown = found.unknown or "", found.slowdown
            run.checked_at = None if found.unknown is Unknown.STALE else run.checked_at
            _offer_nodes(update, run, usual, jobs, estimates)


def remember_ended(update: Update) -> None:
    """Keep the times of the latest runs' tasks, which retention may drop before the next run."""
    ended = [run for run in update.runs.all[-FEWEST_RUNS - 1 :] if run.ended_at and id(run) in update.touched]
    forget_precedents([step.job_id for run in ended for step in run.members])
    plain = (list(filter(_is_plain, run.members))[:_JOBS_REMEMBERED] for run in ended if run.whole)
    remember([step.job_id for steps in plain for step in steps])


def _is_plain(step: Step) -> bool:
    """Tell whether the step is a whole job that can have a finish of its own."""
    return not (step.engine or step.since)


def _one_like(step: Step, run: Run, name_of: Callable[[Step], str]) -> list[Step]:
    return [each for each in run.members if _is_plain(each) and name_of(each) == name_of(step)][:1]


def _offer_nodes(
    update: Update, run: Run, usual: Usual, jobs: Sequence[Job], estimates: Mapping[int, Estimate]
) -> None:
    queueing = [job for job in jobs if job.queued_tasks and job.pk in estimates and estimates[job.pk].latest]
    tail, now, pool = tail_of(run, usual, run.slowdown), update.now, None
    if queueing and lateness(run) in (LATE, LIKELY_LATE):
        last = max(queueing, key=lambda job: estimates[job.pk].latest or now)
        pool = update.workload.account.pools.living().filter(key=last.pool_key).first()
    if not (pool and tail and run.finish_by and can_use_nodes(pool)):
        run.offer = run.offered_at = None
        return
    rest = _OFFER_REST + timedelta(seconds=run.total_tasks // _TASKS_PER_SECOND_OF_REST)
    if run.offered_at is None or abs(now - run.offered_at) > rest:
        at_work = [job for job in jobs if job.pk in estimates]
        offer = find_offer(pool, at_work, estimates, tail.most, run.finish_by, now)
        run.offer, run.offered_at = msgspec.to_builtins(offer), now
