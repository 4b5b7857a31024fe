"""Lists the periodic tasks. Rows hold their names, so a name never changes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.alerts.announce import announce_finishes
from dashboard.alerts.deliver import forget_old_deliveries
from dashboard.alerts.plan import plan_alerts
from dashboard.analytics.estimate import estimate_large_jobs
from dashboard.analytics.summarise import EVERY_SECONDS, UNSUMMARISED, bring_up_to_date, summarise_changed
from dashboard.base.broker import Queue
from dashboard.base.interpreter import lazy_function
from dashboard.history.budgets.forecast import store_forecasts
from dashboard.history.retention import expire
from dashboard.history.rollup import roll_up
from dashboard.history.sampling import take_sample
from dashboard.mirror.settling import settle_jobs
from dashboard.quotas.read import read_quotas
from dashboard.teams.owners import update_owners
from dashboard.triage.collect import collect
from dashboard.triage.context import ended_badly
from dashboard.triage.failures.track import UNTRACKED
from dashboard.triage.images import refresh_images
from dashboard.triage.outlook import finishes_of
from dashboard.triage.retention import forget_the_old
from dashboard.triage.review import review
from dashboard.triage.side_tasks import read_side_tasks
from dashboard.triage.stuck.commands import read_commands
from dashboard.upkeep.ping import ping_heartbeat
from dashboard.upkeep.verdict import FOLLOW, REVIEW
from dashboard.workloads.folders import read_work_folders
from dashboard.workloads.follow import STILL_IN_A_RUN, follow_workloads, forget_old_runs


@dataclass(frozen=True)
class PeriodicTask:
    name: str
    every_seconds: float
    # Takes the account, or nothing if it is not `per_account`. One that returns True has more to do at once.
    work: Callable[..., object]
    per_account: bool = True
    # DEEP for one that may take more than a few seconds.
    queue: Queue = Queue.FAST
    # Whether `batchdeck sync` runs it too, after the mirror.
    after_sync: bool = False


def _settle(account: Account) -> bool:
    return settle_jobs(account, unless=UNSUMMARISED | UNTRACKED | STILL_IN_A_RUN | ended_badly(timezone.now()))


def _follow(account: Account) -> bool:
    return follow_workloads(account, finishes_of)


# Those that follow a sync run in this order.
_TASKS = (
    # The catalog of actions is slow to load, and `batchdeck sync` seldom needs it.
    PeriodicTask("end holds", 5, lazy_function("dashboard.actions.holds.end_holds")),
    PeriodicTask("follow reruns", 5, lazy_function("dashboard.actions.reruns.follow_reruns")),
    PeriodicTask("erase drafts", 600, lazy_function("dashboard.actions.drafts.erase_old_drafts"), per_account=False),
    PeriodicTask("bulk actions", 2, lazy_function("dashboard.bulk.run.advance")),
    PeriodicTask("assign owners", 60, update_owners, queue=Queue.DEEP, after_sync=True),
    PeriodicTask("quotas", 600, read_quotas, queue=Queue.DEEP, after_sync=True),
    # One sample is kept for each minute. Trying more often means that few minutes are missed.
    PeriodicTask("history samples", 20, take_sample, after_sync=True),
    PeriodicTask("forecast budgets", 120, store_forecasts, queue=Queue.DEEP, after_sync=True),
    PeriodicTask("settle ended jobs", 300, _settle, queue=Queue.DEEP),
    PeriodicTask("roll up usage", 300, roll_up, queue=Queue.DEEP),
    PeriodicTask("retention", 3600, partial(expire, before_tasks_go=bring_up_to_date), queue=Queue.DEEP),
    PeriodicTask("job analytics", EVERY_SECONDS, summarise_changed, queue=Queue.DEEP, after_sync=True),
    PeriodicTask("finish times of large jobs", 10, estimate_large_jobs, queue=Queue.DEEP, after_sync=True),
    PeriodicTask("group failures and keep evidence", 10, collect, queue=Queue.DEEP, after_sync=True),
    PeriodicTask("read preparation tasks", 60, read_side_tasks, queue=Queue.DEEP, after_sync=True),
    PeriodicTask("compare slow tasks' commands", 60, read_commands, queue=Queue.DEEP, after_sync=True),
    PeriodicTask("read supported images", 300, refresh_images, queue=Queue.DEEP, after_sync=True),
    PeriodicTask("read work folders", 10, read_work_folders, queue=Queue.DEEP, after_sync=True),
    PeriodicTask(FOLLOW, 10, _follow, queue=Queue.DEEP, after_sync=True),
    PeriodicTask("forget old runs", 3600, forget_old_runs, queue=Queue.DEEP),
    PeriodicTask(REVIEW, 10, review, after_sync=True),
    PeriodicTask("forget old incidents and evidence", 3600, forget_the_old, queue=Queue.DEEP),
    # Sending is not here: the scheduler wakes a thread for each channel that has something due.
    PeriodicTask("plan alerts", 1, plan_alerts, per_account=False),
    PeriodicTask("announce finishes", 5, announce_finishes, per_account=False),
    PeriodicTask("forget old alerts", 3600, forget_old_deliveries, per_account=False, queue=Queue.DEEP),
    PeriodicTask("ping the heartbeat URL", 30, ping_heartbeat, per_account=False),
)
PERIODIC_TASKS = {task.name: task for task in _TASKS}
