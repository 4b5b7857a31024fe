"""Why a job's tasks are queued, in words, and the checks behind them."""

from dataclasses import dataclass, replace
from datetime import datetime

from dashboard.access.roles import Access
from dashboard.base.words import count
from dashboard.mirror.models import Job, Pool
from dashboard.triage.context import RuleContext
from dashboard.triage.sick_nodes import TIME_TO_START
from dashboard.triage.waiting import checks
from dashboard.triage.waiting.checks import Check
from dashboard.triage.waiting.preparation import preparation
from dashboard.triage.waiting.sizes import task_size
from dashboard.triage.wording import agree

# Waits that are part of ordinary work.
ORDINARY = ("busy", "moving", "parallel-limit", "dependencies")
# Waits that end by themselves.
PASSING = ("allocating", "starting", "enabling")
# Reasons that stop some tasks for good, even while others can run.
_LASTING = ("too-large", "blocked", "preparation")
# Tasks that wait for these are not counted by a formula.
_UNCOUNTED = ("disabled", "enabling", "blocked", "dependencies")
# Of the checks that make a busy pool smaller than it should be, the first is named in the sentence.
_SHRINKING = (
    "resize-failed",
    "formula",
    "preempted",
    "start-task",
    "unusable",
    "drained",
    "leaving",
    "allocating",
    "starting",
)


@dataclass(frozen=True)
class WaitingReason:
    job: Job
    checks: list[Check]
    pool: Pool | None
    now: datetime

    @property
    def cause(self) -> Check | None:
        return next((check for check in self.checks if check.decisive), None)

    @property
    def reason(self) -> str:
        return self.cause.reason if self.cause else "unknown"

    @property
    def obstacles(self) -> list[Check]:
        """The cause, and whatever else would keep tasks waiting once that was cured."""
        cause = self.cause
        return [cause, *(check for check in self.checks if check is not cause and self._adds(check))] if cause else []

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys(check.reason for check in self.obstacles))

    def _adds(self, check: Check) -> bool:
        if check.reason == "starting":
            return check.since is not None and self.now - check.since > TIME_TO_START
        if check.reason in (*ORDINARY, *PASSING):
            return False
        if check.reason == "empty" and self.pool and self.pool.follows_tasks:
            return not any(other.reason in _UNCOUNTED for other in self.checks)
        return check.decisive or check.reason in _LASTING

    def besides(self, *told: str) -> str:
        """Describe the obstacles that have none of these reasons, after a space. Return "" if there are none."""
        found = [check.found for check in self.obstacles if check.reason not in told and self._adds(check)]
        return f" Also, {'. And '.join(found)}." if found else ""

    @property
    def shortage(self) -> Check | None:
        """What keeps a busy pool from having more room."""
        factors = {check.reason: check for check in self.checks if self.reason == "busy"}
        return next((factors[reason] for reason in _SHRINKING if reason in factors), None)

    @property
    def sentence(self) -> str:
        return self.describe()

    def describe(self, *, naming_the_job: bool = False) -> str:
        queued, whose = self.job.queued_tasks, f" of job {self.job.name}" * naming_the_job
        waiting = f"{count(queued, 'task')}{whose} {agree(queued, 'is', 'are')} waiting"
        if self.cause is None:
            factor = next((check for check in self.checks if check.reason), None)
            if factor:
                others = [check.found for check in self.checks if check is not factor and self._adds(check)]
                return f"{waiting}, which is explained only in part: {'. Also, '.join([factor.found, *others])}."
            return f"{waiting}, and nothing that Batchdeck checked explains why."
        also = f", while {self.shortage.found}" if self.shortage else ""
        return f"{waiting} because {self.cause.found}{also}.{self.besides(self.reason)}"


def why_waiting_for(access: Access, job: Job) -> WaitingReason | None:
    """Find why a job's tasks are queued, in words that name nothing that this person may not see."""
    if (answer := why_waiting(job)) is None:
        return None
    texts = access.mask(job.account_id, [check.found for check in answer.checks])
    return replace(
        answer, checks=[replace(check, found=text) for check, text in zip(answer.checks, texts, strict=True)]
    )


def why_waiting(job: Job, context: RuleContext | None = None) -> WaitingReason | None:
    """Find why a job's tasks are queued. Return None if none is.

    Without a context, this neither writes nor scans the job's tasks.
    """
    if not job.queued_tasks:
        return None
    context = context or RuleContext(job.account, around=job)
    made = [checks.job_state(job), checks.pool_exists(context, job)]
    pool = context.pools.get(job.pool_key)
    if pool and pool.state != "deleting":
        # In this order, since the first that is decisive gives the answer: more nodes would not help the first three.
        made += [
            task_size(context, job, pool),
            checks.dependencies_met(context, job),
            checks.parallel_limit(job),
            context.once(checks.pool_size, pool),
            context.once(checks.autoscale, pool),
            context.once(checks.nodes_able, pool),
            preparation(context, job, pool),
            checks.free_slots(context, job, pool),
        ]
    return WaitingReason(job, made, pool, context.now)


def also_waiting(context: RuleContext, job: Job, reason: str) -> str:
    """Return what an incident about this reason should add to its sentence: the job's other obstacles, if any."""
    answer = why_waiting(job, context)
    return answer.besides(reason) if answer else ""
