"""The one verdict on a run, which its pages, its status pages, the API and the rules all give."""

from datetime import datetime, timedelta

from django.utils import timezone

from dashboard.analytics.estimate import Estimate
from dashboard.analytics.forecast import Unknown
from dashboard.mirror.states import Status
from dashboard.workloads.models import UNDECIDED_STATES, Run, RunState, Workload

# A run that is under way and has not been looked at for this long is not known.
CHECKED_WITHIN = timedelta(minutes=3)

NOT_KNOWN = Status("Not known", "wait")
HELD_UP = Status("Held up", "bad")
OUT_OF_TIME = Status("Likely to be stopped by its time limit", "bad")
LATE = Status("Late, and not yet finished", "bad")
LIKELY_LATE = Status("Likely to finish late", "bad")
MAY_BE_LATE = Status("May finish late", "wait")
ON_TIME_WITH_FAILURES = Status("On time, but with failures", "wait")
ON_COURSE = Status("On course to finish on time", "ok")
_WITHOUT_A_FINISH = {
    Unknown.HELD_UP: HELD_UP,
    Unknown.TIME_LIMIT: OUT_OF_TIME,
    Unknown.NEAR_TIME_LIMIT: Status("May be stopped by its time limit", "wait"),
    Unknown.NO_NODES: Status("Waiting for machines", "wait"),
    Unknown.STALLED: Status("Not moving", "wait"),
    Unknown.STUCK: Status("Some tasks are stuck", "wait"),
    Unknown.PAUSED: Status("Paused", "wait"),
}


def against(deadline: datetime | None, soonest: datetime | None, latest: datetime | None) -> Status | None:
    """Compare a finish with its deadline, where enough is known to."""
    if deadline and soonest and soonest > deadline:
        return LIKELY_LATE
    if deadline and latest:
        return MAY_BE_LATE if latest > deadline else ON_COURSE
    return None


def without_a_finish(why: Unknown | None) -> Status | None:
    """Say what work is called for the reason why it has no finish time, if that is a worry."""
    return _WITHOUT_A_FINISH.get(why) if why else None


def is_known(run: Run) -> bool:
    """Tell whether what is stored of the run still stands."""
    checked = run.checked_at is not None and abs(timezone.now() - run.checked_at) < CHECKED_WITHIN
    return checked or run.state not in UNDECIDED_STATES


def finish_of(run: Run) -> Estimate | None:
    """Return the run's stored finish, or None unless it is under way."""
    if run.state != RunState.RUNNING:
        return None
    if not is_known(run):
        return Estimate(unknown=Unknown.STALE)
    now = timezone.now()
    return Estimate(
        earliest=run.earliest and max(run.earliest, now),
        latest=run.latest and max(run.latest, now),
        not_before=run.not_before if run.not_before and run.not_before > now else None,
        unknown=Unknown(run.unknown) if run.unknown else None,
        slowdown=run.slowdown,
    )


def lateness(run: Run) -> Status | None:
    """Compare a run that is under way with its deadline."""
    if not (run.finish_by and run.working and run.checked_at):
        return None
    return (
        LATE if run.checked_at > run.finish_by else against(run.finish_by, run.earliest or run.not_before, run.latest)
    )


def verdict(run: Run, *, trusted: bool = True) -> Status:
    """Judge a run. Unless the account's data and incidents are `trusted`, one that is under way is never green."""
    if not is_known(run):
        return NOT_KNOWN
    if run.state == RunState.RUNNING:
        found = _under_way(run)
        return found if trusted or found.tone != "ok" else NOT_KNOWN
    if run.state == RunState.EXPECTED:
        return Status("Due to start", "quiet")
    if run.state == RunState.MISSED:
        return Status("Did not start", "bad")
    if run.state == RunState.FAILED and not run.tolerated:
        return Status("Failed", "bad")
    if run.finish_by and run.ended_at and run.ended_at > run.finish_by:
        return Status("Finished late", "wait")
    if run.failed_tasks or run.reason:
        return Status("Finished, with a few failures" if run.failed_tasks else "Finished, with fewer tasks", "wait")
    if run.partly_seen:
        return Status("Finished, with no failure seen", "quiet")
    return Status("Finished on time" if run.finish_by else "Succeeded", "ok")


def standing(workload: Workload, *, trusted: bool) -> Status:
    """Judge a workload by its leading run. That says nothing of one that fell due while nobody was looking."""
    if workload.schedule and workload.next_due_at and timezone.now() - workload.next_due_at > CHECKED_WITHIN:
        return NOT_KNOWN
    run = workload.leading_run
    return verdict(run, trusted=trusted) if run else Status("Not started yet", "quiet")


def _under_way(run: Run) -> Status:
    timing, worry = lateness(run), without_a_finish(Unknown(run.unknown) if run.unknown else None)
    if timing is ON_COURSE and run.failed_tasks:
        return ON_TIME_WITH_FAILURES
    if timing or worry or run.busy:
        return timing or worry or Status("Running", "busy")
    return Status("Waiting for its next step" if run.awaited else "Nothing is running now", "quiet")
