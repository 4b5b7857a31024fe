"""All that a status page shows. Its template gets nothing else, so nothing else can be given away."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Q, Sum

from dashboard.access.roles import Access
from dashboard.analytics.estimate import select_estimate_inputs
from dashboard.base.selection import any_matching
from dashboard.mirror.freshness import FreshnessState, freshness
from dashboard.mirror.models import UNFINISHED_JOB, Poll
from dashboard.mirror.states import Status
from dashboard.status.cards import JobCard, PoolCard, job_card, pool_card
from dashboard.status.headline import Work
from dashboard.status.issues import PublicIssues
from dashboard.status.models import StatusPage
from dashboard.status.selection import chosen_jobs, chosen_pools
from dashboard.status.workload_card import WorkloadCard, workload_card
from dashboard.triage.outlook import finishes_of

MAX_JOBS_SHOWN = 24
_AT_WORK = UNFINISHED_JOB & (Q(active_tasks__gt=0) | Q(running_tasks__gt=0) | Q(total_tasks=0))
_TROUBLED = Q(failed_tasks__gt=0) | Q(scheduling_error__isnull=False) | Q(state="completed", active_tasks__gt=0)


@dataclass(frozen=True)
class Board:
    title: str
    headline: str
    tone: str
    # In all the chosen jobs, shown or not.
    failed_tasks: int
    # When all the jobs will have finished, if that is known of each.
    earliest: datetime | None
    latest: datetime | None
    # Otherwise, a time before which they will not have.
    not_before: datetime | None
    needed_by: datetime | None
    jobs: list[JobCard]
    jobs_not_shown: int
    # The page's ids and patterns that match nothing.
    missing_jobs: list[str]
    pools: list[PoolCard]
    workload: WorkloadCard | None
    synced_at: datetime | None
    stale: bool
    # As an account's `state`, of what this page rests on.
    freshness: FreshnessState


def board_of(page: StatusPage, access: Access | None, *, stopped: bool, checked: bool) -> Board:
    """Build the page from the database alone, asking for no fresher data.

    `access` is the reader's, or None behind a published link, which shows all that an admin chose to publish.
    A team's page shows every reader what that team sees.
    `stopped` says that no worker is reading Azure, and `checked` that the account's incidents are up to date.
    """
    account, access = page.account, Access.of_teams([page.team_id]) if page.team_id else access
    matches, pools = chosen_jobs(account, page), chosen_pools(account, page)
    if access:
        matches, pools = matches.visible_to(access), pools.visible_to(access)
    totals = matches.aggregate(
        all=Count("pk"),
        at_work=Count("pk", filter=_AT_WORK),
        failures=Sum("failed_tasks", default=0),
        troubled=Count("pk", filter=_TROUBLED),
        **{f"choice_{number}": Count("pk", filter=any_matching([choice])) for number, choice in enumerate(page.jobs)},
    )
    jobs = list(
        select_estimate_inputs(matches).alias(busy=_AT_WORK).order_by("-busy", "-creation_time", "key")[:MAX_JOBS_SHOWN]
    )

    # What holds up a job is found in its pool too.
    job_pools = account.pools.living().filter(key__in={job.pool_key for job in jobs if not job.finished})
    listings = [Poll.Kind.POOLS, Poll.Kind.JOBS] if page.jobs or page.metadata or page.workload else [Poll.Kind.POOLS]
    below = Poll.objects.filter(Q(job__in=jobs) | Q(pool__in=[*pools, *job_pools.values_list("pk", flat=True)]))
    # A job or pool that has only just appeared says so itself. It does not make the rest old.
    begun = [poll for poll in below if freshness([poll]).state != FreshnessState.SYNCING]
    fresh = freshness([*account.polls.filter(kind__in=listings), *begun])
    stale = stopped or account.paused or not fresh.keeps_up

    issues, finishes = PublicIssues(account, access), finishes_of(account, jobs, stopped=stale)
    job_cards = [job_card(job, finishes.get(job.pk), issues, stale=stale) for job in jobs]
    pool_cards = [pool_card(pool, issues) for pool in pools]
    trusted = checked and fresh.state == FreshnessState.FRESH
    work = Work(
        cards=job_cards,
        jobs=totals["all"],
        at_work=totals["at_work"],
        troubled=totals["troubled"],
        missing=[choice for number, choice in enumerate(page.jobs) if not totals[f"choice_{number}"]],
    )
    workload = page.workload if page.workload and page.team_id in (None, page.workload.team_id) else None
    card = workload_card(workload, access, issues, trusted=trusted and not stale) if workload else None
    if stale:
        headline = Status("This page is out of date", "bad")
    elif card:
        headline = Status(card.label, card.tone)
    elif page.workload:
        headline = Status("Not known: its workload is no longer this team's", "quiet")
    elif job_cards:
        headline = work.headline(page.needed_by, trusted=trusted)
    elif page.metadata and not pool_cards:
        headline = Status("Not started yet", "quiet")
    else:
        headline = work.before_any_job(page.needed_by, pool_cards)
    if headline.tone == "ok" and not (trusted or card):
        headline = Status(headline.label, "quiet")
    return Board(
        title=page.title,
        headline=headline.label,
        tone=headline.tone,
        failed_tasks=card.failed_tasks if card else totals["failures"],
        earliest=(card or work).earliest,
        latest=(card or work).latest,
        not_before=(card or work).not_before,
        needed_by=card.needed_by if card else page.needed_by,
        jobs=job_cards,
        jobs_not_shown=totals["all"] - len(jobs),
        missing_jobs=work.missing,
        pools=pool_cards,
        workload=card,
        synced_at=fresh.synced_at,
        stale=stale,
        freshness=FreshnessState.STALE if stale and fresh.keeps_up else fresh.state,
    )
