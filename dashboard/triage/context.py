"""An account as the rules see it. Each part is loaded once, when it is first needed."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache, cached_property
from typing import Any, TypeVar, get_type_hints

import msgspec
from django.db.models import Q, QuerySet
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.base.batches import grouped
from dashboard.mirror.freshness import ACCOUNT_WIDE, JUDGED_FIELDS, is_current
from dashboard.mirror.models import OPEN_JOB, Job, Poll, Pool
from dashboard.quotas.usage import QuotaUsage, quota_usage
from dashboard.triage.models import Incident, RuleCache, SideTasks

Answer = TypeVar("Answer")
Loaded = TypeVar("Loaded")
# A rule's name and a subject.
Key = tuple[str, str]

# For how long something that has ended badly is worth an alert, and for how long a notice.
STILL_NEWS, AFTERMATH = timedelta(hours=1), timedelta(days=1)
# Azure's clock is read from a header with whole seconds, some time after the poll began.
_CLOCK_NOISE = timedelta(seconds=30)


def ended_badly(now: datetime) -> Q:
    """Select the ended jobs that rules still look at. They are not settled until that is over."""
    never_ran = Q(scheduling_error__isnull=False, state_transition_time__gt=now - AFTERMATH)
    lately = Q(state_transition_time__gt=now - STILL_NEWS) | Q(gone_at__gt=now - STILL_NEWS)
    return never_ran | Q(lately, failed_tasks__gt=0)


class RuleContext:
    """What the rules read in one pass over an account.

    With `around`, it holds only that job's pool and the jobs on it, and reads no tasks: a page can afford that.
    """

    def __init__(self, account: Account, around: Job | None = None) -> None:
        self.account, self.around = account, around
        # The incidents that are open, going by the rules that have run so far in this pass.
        self.open_keys: set[Key] = set()
        self._changed_answers: set[int] = set()
        self._loaded: dict[tuple[Any, ...], Any] = {}

    @cached_property
    def skew(self) -> timedelta:
        """Azure's clock less ours. Only a lag shows here, and only a lag could make a young fault look old."""
        poll = self.listings.get(Poll.Kind.JOBS)
        skew = poll.watermark - poll.synced_at if poll and poll.watermark and poll.synced_at else timedelta()
        return skew if abs(skew) > _CLOCK_NOISE else timedelta()

    @cached_property
    def now(self) -> datetime:
        """The time on Azure's clock, like the timestamps that it is compared with."""
        return timezone.now() + self.skew

    def age(self, time: datetime | None) -> timedelta:
        return self.now - time if time else timedelta()

    @cached_property
    def pools(self) -> dict[str, Pool]:
        pools = self.account.pools.living().defer("encrypted_properties").order_by("key")
        return {pool.key: pool for pool in (pools.filter(key=self.around.pool_key) if self.around else pools)}

    @cached_property
    def living_pools(self) -> list[Pool]:
        return [pool for pool in self.pools.values() if pool.state != "deleting"]

    @cached_property
    def jobs(self) -> list[Job]:
        """The jobs that have not completed, and those that lately ended badly."""
        if self.around:
            jobs = self.account.jobs.living().filter(unsettled=True).order_by("key")
            ahead = jobs.filter(pool_key=self.around.pool_key, running_tasks__gt=0)
            columns = ("account", "name", "key", "state", "gone_at", "pool_key", "priority", "running_tasks")
            return list(ahead.only(*columns, "last_task_change", "last_unseen_end"))
        return [job for job in self._jobs_even_deleted if not job.gone_at]

    @cached_property
    def deleted_jobs(self) -> list[Job]:
        """The jobs that ended badly and were lately deleted, the last for each id that is not in use again."""
        in_use = {job.key for job in self.jobs}
        return list({job.key: job for job in self._jobs_even_deleted if job.key not in in_use}.values())

    @cached_property
    def unfinished_jobs(self) -> list[Job]:
        return [job for job in self.jobs if not job.finished]

    def jobs_on(self, pool: Pool) -> list[Job]:
        return self._jobs_by_pool.get(pool.key, [])

    @cached_property
    def quotas(self) -> list[QuotaUsage]:
        return quota_usage(self.account)

    @cached_property
    def kept_warm(self) -> set[str]:
        return set(self.account.kept_warm.values_list("pool_key", flat=True))

    @cached_property
    def incidents(self) -> dict[Key, Incident]:
        """The incidents that were open when the pass began."""
        return {(each.rule, each.subject): each for each in self.account.incidents.filter(resolved_at=None)}

    @cached_property
    def side_tasks(self) -> dict[int, SideTasks]:
        return {row.job_id: row for row in self._of_jobs(SideTasks.objects.all())}

    @cached_property
    def listings(self) -> dict[str, Poll]:
        return {poll.kind: poll for poll in self.account.polls.filter(ACCOUNT_WIDE)}

    def listed(self, kind: str) -> bool:
        return is_current(self.listings.get(kind))

    def nodes_known(self, pool: Pool) -> bool:
        poll = self._polls_below.get((pool.pk, None))
        return is_current(poll) and bool(pool.node_states or not pool.current_nodes)

    def tasks_known(self, job: Job) -> bool:
        poll = self._polls_below.get((None, job.pk))
        return poll is None or (poll.swept_at is not None and is_current(poll))

    def once(self, load: Callable[..., Loaded], *arguments: Any) -> Loaded:
        """Return `load(context, *arguments)`, calling it only once in this pass."""
        key = (load, *arguments)
        if key not in self._loaded:
            self._loaded[key] = load(self, *arguments)
        loaded: Loaded = self._loaded[key]
        return loaded

    def ask(self, question: Callable[..., Answer], job: Job, *arguments: Any, unless: Any = None) -> Answer | None:
        """Return `question(job, *arguments)`, which may query tasks. It is cached until the job's tasks change.

        `unless` replaces that test: the answer stands unless this value has changed. A page's context gets the last
        answer, or None if there is none yet.
        """
        answers = self._answers.setdefault(job.pk, {})
        tasks = [job.last_task_activity, job.listed_tasks, job.active_tasks, job.running_tasks, job.failed_tasks]
        basis = msgspec.json.encode(unless or [tasks, arguments]).decode()
        last_basis, last = answers.get(question.__name__, ("", None))
        if self.around or basis == last_basis:
            # An upgrade may have changed the answer's type.
            with suppress(msgspec.ValidationError):
                stored: Answer | None = msgspec.convert(last, _answer_type(question))
                return stored
        if self.around:
            return None
        answer = question(job, *arguments)
        answers[question.__name__] = basis, msgspec.to_builtins(answer)
        self._changed_answers.add(job.pk)
        return answer

    def period(self, job: Job) -> int:
        """Return a value for `unless` that changes every five minutes, at another moment for each job."""
        return int(self.now.timestamp() + 7 * job.pk) // 300

    def save_answers(self) -> None:
        rows = [RuleCache(job_id=pk, answers=self._answers[pk]) for pk in self._changed_answers]
        RuleCache.objects.bulk_create(rows, update_conflicts=True, update_fields=["answers"], unique_fields=["job"])

    @cached_property
    def _jobs_even_deleted(self) -> list[Job]:
        return list(self._of_interest().defer("encrypted_properties").order_by("key", "pk"))

    @cached_property
    def _answers(self) -> dict[int, dict[str, Any]]:
        return dict(self._of_jobs(RuleCache.objects.all()).values_list("job", "answers"))

    @cached_property
    def _jobs_by_pool(self) -> dict[str, list[Job]]:
        return grouped(self.jobs, lambda job: job.pool_key)

    @cached_property
    def _polls_below(self) -> dict[tuple[int | None, int | None], Any]:
        """The running polls of nodes and tasks. A retired one has read all there will ever be."""
        polls = self.account.polls.filter(kind__in=(Poll.Kind.NODES, Poll.Kind.TASKS), due_at__isnull=False)
        columns = ("pool", "job", "swept_at", *JUDGED_FIELDS)
        return {(poll.pool, poll.job): poll for poll in polls.values_list(*columns, named=True)}

    def _of_jobs(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        if self.around:
            return rows.filter(job=self.around)
        return rows.filter(job__in=self._of_interest())

    def _of_interest(self) -> QuerySet[Job]:
        return self.account.jobs.filter(OPEN_JOB | ended_badly(self.now), unsettled=True)


@cache
def _answer_type(question: Callable[..., Any]) -> Any:
    return get_type_hints(question)["return"] | None
