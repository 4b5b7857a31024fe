"""One job or pool in plain words."""

from dataclasses import dataclass
from datetime import datetime

from dashboard.analytics.estimate import Estimate, expects_more
from dashboard.analytics.forecast import Unknown
from dashboard.base.urls import segment
from dashboard.mirror.models import STARTING_NODE_STATES, Job, Pool
from dashboard.mirror.states import Status
from dashboard.status.issues import PublicIssue, PublicIssues
from dashboard.workloads.verdict import HELD_UP, without_a_finish


@dataclass(frozen=True)
class TaskCounts:
    """A job's task counts, with those that its client has deleted since, so that progress does not go backwards."""

    succeeded: int
    failed: int
    # Deleted, before they ran or with nothing to say how they ended.
    removed: int
    running: int
    waiting: int
    total: int

    @property
    def done(self) -> int:
        return self.succeeded + self.failed + self.removed

    @property
    def percent(self) -> int:
        return 100 * self.done // (self.total or 1)


@dataclass(frozen=True)
class JobCard:
    name: str
    label: str
    tone: str
    finished: bool
    finished_at: datetime | None
    tasks: TaskCounts
    earliest: datetime | None
    latest: datetime | None
    not_before: datetime | None
    why_no_estimate: str
    # The API's name for its issues.
    hitches: list[PublicIssue]


@dataclass(frozen=True)
class PoolCard:
    name: str
    label: str
    tone: str
    busy: int
    idle: int
    starting: int
    wanted: int
    hitches: list[PublicIssue]

    @property
    def ready(self) -> int:
        return self.busy + self.idle


def job_card(job: Job, estimate: Estimate | None, issues: PublicIssues, *, stale: bool) -> JobCard:
    tasks, more = _tasks(job), expects_more(job)
    poll = getattr(job, "poll", None)
    # Until its tasks have been read to the end, and once more after it has ended, the counts are not the whole story.
    reading = poll is not None and poll.due_at is not None and (poll.swept_at is None or job.finished)
    all_done = estimate is None and tasks.total > 0 and tasks.done == tasks.total and not reading
    finished = job.finished or (all_done and more is not Unknown.MORE_TO_COME)
    subjects = [job.subject, *([f"pools/{segment(job.pool_name)}"] if estimate else [])]
    found = [] if finished else issues.on(subjects)
    if reading and not job.gone_at:
        status = Status("Closing" if job.state == "terminating" else "Counting its tasks", "quiet")
    elif all_done and more:
        status = Status("Waiting for more tasks", "quiet")
    else:
        status = _result(job, tasks) if finished else _progress(job, estimate, found)
    if stale and status.tone == "ok" and not job.finished:
        status = Status(status.label, "quiet")
    end_was_seen = finished and not more and (not job.cut_short or tasks.done == tasks.total)
    estimate = estimate or Estimate()
    return JobCard(
        name=job.display_name or job.name,
        label=status.label,
        tone=status.tone,
        finished=finished,
        finished_at=(job.end_time or job.last_task_change) if end_was_seen else None,
        tasks=tasks,
        earliest=estimate.earliest,
        latest=estimate.latest,
        not_before=estimate.not_before,
        why_no_estimate=estimate.why,
        hitches=found,
    )


def pool_card(pool: Pool, issues: PublicIssues) -> PoolCard:
    states, found = ({}, []) if pool.gone_at else (pool.node_states, issues.on([pool.subject]))
    starting = sum(states.get(state, 0) for state in STARTING_NODE_STATES)
    wanted = 0 if pool.gone_at or pool.state == "deleting" else pool.target_nodes
    if pool.gone_at or not (wanted or states or found):
        status = Status("Switched off", "quiet")
    elif pool.state == "deleting":
        status = Status("Switching off", "quiet")
    elif found:
        status = Status("Not working", "bad") if not pool.usable_nodes else Status("Has problems", "wait")
    elif pool.usable_nodes < wanted:
        status = Status("Starting up" if starting or pool.allocation_state == "resizing" else "Below strength", "wait")
    else:
        status = Status("Working", "busy") if states.get("running") else Status("Ready", "ok")
    name = pool.display_name or pool.name
    return PoolCard(name, *status, states.get("running", 0), states.get("idle", 0), starting, wanted, found)


def _tasks(job: Job) -> TaskCounts:
    return TaskCounts(
        succeeded=job.succeeded_tasks,
        failed=job.failed_tasks,
        removed=job.unknown_tasks + job.cancelled_tasks,
        running=job.running_tasks,
        waiting=job.active_tasks,
        total=job.total_tasks + job.cancelled_tasks,
    )


def _result(job: Job, tasks: TaskCounts) -> Status:
    """Say how a job ended. It is a success only where every task was seen to succeed."""
    if job.scheduling_error:
        return Status("Could not start", "bad")
    if tasks.failed:
        return Status("Finished with failures" if tasks.done == tasks.total else "Stopped early, with failures", "bad")
    if tasks.done < tasks.total:
        # A job that was deleted between two reads may well have run to its end.
        unseen = job.gone_at and job.state != "completed"
        return Status("Removed before its end was seen", "quiet") if unseen else Status("Stopped early", "bad")
    if job.terminate_reason.lower() in ("maxwallclocktimeexpiry", "taskfailed"):
        return Status("Stopped early", "bad")
    if tasks.total and tasks.succeeded == tasks.total:
        if job.inferred_tasks:
            return Status("Finished, with no failure seen", "quiet")
        # A job that is still open may yet be given more.
        return Status("Finished successfully" if job.finished else "All tasks succeeded", "ok")
    return Status("Finished", "quiet")


def _progress(job: Job, estimate: Estimate | None, issues: list[PublicIssue]) -> Status:
    if job.state in ("disabled", "disabling"):
        return Status("Paused", "wait")
    why = estimate.unknown if estimate else None
    if why is Unknown.HELD_UP or any(issue.stops_work for issue in issues):
        return HELD_UP
    if why is not Unknown.STUCK and (worry := without_a_finish(why)):
        return worry
    if issues:
        return Status("Slowed", "wait")
    if estimate is None or not (job.running_tasks or job.completed_tasks or estimate.latest):
        return Status("Waiting to start", "quiet")
    if why is Unknown.BEHIND_OTHERS and not job.running_tasks:
        return Status("Waiting its turn", "quiet")
    return Status("Running", "busy")
