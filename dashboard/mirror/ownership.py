"""Decides which team owns each pool, schedule and job, and stores that in its row."""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from django.utils import timezone

from dashboard.access.models import Team
from dashboard.accounts.models import Account
from dashboard.base.batches import batched, grouped
from dashboard.base.selection import metadata_in
from dashboard.mirror.models import Job, Pool, Reassignment, Schedule

Ownable = Pool | Schedule | Job

# Jobs come last, since they go by the others' owners.
_KINDS: tuple[Any, ...] = (Pool, Schedule, Job)
_BATCH = 1000
_COLUMNS = {
    Pool: (),
    Schedule: ("properties",),
    Job: ("pool_key", "end_time", "gone_at"),
}


def claimants(teams: Sequence[Team], row: Ownable) -> list[Team]:
    """List the teams that select the row itself, its owner first.

    A pattern of ids beats metadata, and the pattern with more letters beats the other. Then it goes by name.
    """
    keys = (row.key, f"{row.key}:job-1") if isinstance(row, Schedule) else (row.key,)
    field = "pools" if isinstance(row, Pool) else "jobs"
    claims = [(-max(team.fit(field, key) for key in keys), 0, team.key, team) for team in teams]
    claims = [claim for claim in claims if claim[0]]
    # What a schedule puts on its jobs comes before its own metadata, so that it is owned as they are.
    for place, within in enumerate(("jobSpecification", "") if isinstance(row, Schedule) else ("",)):
        claims += [
            (0, place, team.key, team)
            for team in teams
            if team.metadata and team.has_any(metadata_in(row.encrypted_properties, within))
        ]
    return list(dict.fromkeys(claim[-1] for claim in sorted(claims, key=lambda claim: claim[:-1])))


def pool_key_of(row: Schedule | Job) -> str:
    if isinstance(row, Job):
        return row.pool_key
    return str(row.properties.get("jobSpecification", {}).get("poolInfo", {}).get("poolId", "")).lower()


def _schedule_key_of(row: Ownable) -> str:
    """Return the id of the schedule that made a job, or nothing. Another job may have that very id."""
    return row.key.rpartition(":")[0]


def owners_of(teams: Sequence[Team], account: Account, rows: Sequence[Ownable]) -> list[int | None]:
    """Find each row's team: the one that selects it, or its schedule's, or its pool's.

    The rows are of one kind, and may be unsaved. An auto pool that no team selects goes with its job.
    """
    own = [_selector(teams, row) for row in rows]
    rest: list[Any] = [row for row, pk in zip(rows, own, strict=True) if teams and not pk]
    if not rest:
        return own
    if isinstance(rest[0], Pool):
        makers = _auto_pool_makers(teams, account, [row.key for row in rest])
        return [pk or makers.get(row.key) for row, pk in zip(rows, own, strict=True)]
    pool_keys = set(map(pool_key_of, rest))
    pools = _holders(account.pools.all(), pool_keys)
    schedules = _holders(account.schedules.all(), set(map(_schedule_key_of, rest)) - {""})

    # A pool that was gone before it was ever read has only its id to go by.
    by_id = {key: _selector(teams, Pool(key=key)) if key else None for key in pool_keys}

    def inherited(row: Any) -> int | None:
        ended_at = getattr(row, "end_time", None) or row.gone_at
        of_schedule = _team_then(schedules[_schedule_key_of(row)], row.creation_time)
        return of_schedule or _team_then(pools[pool_key_of(row)], ended_at) or by_id[pool_key_of(row)]

    return [pk or inherited(row) for row, pk in zip(rows, own, strict=True)]


def _has_auto_pool(job: Job) -> bool:
    return "autoPoolSpecification" in job.properties.get("poolInfo", {})


def _auto_pool_makers(teams: Sequence[Team], account: Account, keys: Sequence[str]) -> dict[str, int | None]:
    """Find, for the auto pools among these, the team that selects the job that each was made for, or its schedule.

    It is not that job's stored owner, which may have come from the pool.
    """
    first = account.jobs.filter(pool_key=OuterRef("key")).order_by("creation_time").values("pk")[:1]
    pks = account.pools.filter(key__in=keys).values_list(Subquery(first), flat=True)
    jobs = list(filter(_has_auto_pool, Job.objects.filter(pk__in=list(pks))))
    schedules = _loaded(account, Schedule).filter(key__in=set(map(_schedule_key_of, jobs)) - {""})
    holders = [(row.key, row.creation_time, _selector(teams, row)) for row in schedules.order_by("-creation_time")]
    by_key = grouped(holders, lambda holder: holder[0])
    return {
        job.pool_key: _selector(teams, job) or _team_then(by_key[_schedule_key_of(job)], job.creation_time)
        for job in jobs
    }


def _selector(teams: Sequence[Team], row: Ownable) -> int | None:
    return next((team.pk for team in claimants(teams, row)), None)


def _holders(rows: QuerySet[Any], keys: set[str]) -> dict[str, list[Any]]:
    """Load, by id, all that have had these ids, newest first."""
    holders = rows.filter(key__in=keys).order_by("-creation_time").values_list("key", "creation_time", "team")
    return grouped(holders, lambda holder: holder[0])


def _team_then(holders: Sequence[Any], moment: datetime | None) -> int | None:
    """Return the team of the last to have taken an id by this time, or by now."""
    return next((team for _, born, team in holders if not (born and moment) or born <= moment), None)


def assign(account: Account, rows: Sequence[Ownable], teams: Sequence[Team]) -> list[Ownable]:
    """Store the owners of these rows, which are of one kind. Return those whose owner has changed."""
    changed = []
    for row, team_pk in zip(rows, owners_of(teams, account, rows), strict=True):
        if row.team_id != team_pk:
            row.team_id = team_pk
            changed.append(row)
    for team_pk, alike in grouped(changed, lambda row: row.team_id).items():
        type(alike[0]).objects.filter(pk__in=[row.pk for row in alike]).update(team=team_pk)
    return changed


def assign_written(account: Account, rows: Sequence[Ownable]) -> None:
    """Assign rows that sync has just committed, and what goes by their owners.

    After the commit, so that of a pool and its job that are written at once, one's writer sees the other.
    """
    if not (teams := list(Team.objects.all())):
        return
    if auto_pools := [row.pool_key for row in rows if isinstance(row, Job) and _has_auto_pool(row)]:
        assign(account, list(_loaded(account, Pool).filter(key__in=auto_pools)), teams)
    changed = assign(account, rows, teams)
    if changed and not isinstance(changed[0], Job):
        _assign_current(account, teams, [kind for kind in _KINDS if not isinstance(changed[0], kind)])
        # Its ended jobs go with it, unless it is too new to have any.
        if any(account.jobs.filter(pool_key=row.key, unsettled=False).exists() for row in changed):
            start_reassigning(account)


def start_reassigning(account: Account) -> None:
    """Have `assign_owners` go through all the account's rows, and not only the current ones."""
    Reassignment(account=account, asked_at=timezone.now()).save()


def assign_owners(account: Account, *, seconds: float) -> bool:
    """Assign what is current, in case sync was stopped half-way, and then older rows. Return True if some are left."""
    if not (teams := list(Team.objects.all())):
        return False
    _assign_current(account, teams, _KINDS)
    cursor = Reassignment.objects.filter(account=account).first()
    deadline = time.monotonic() + seconds
    return cursor is not None and any(time.monotonic() > deadline for _ in _reassign(account, cursor, teams))


def _loaded(account: Account, kind: Any) -> QuerySet[Any]:
    columns = ("account", "key", "team", "creation_time", "gone_at", "encrypted_properties", *_COLUMNS[kind])
    rows: QuerySet[Any] = getattr(account, f"{kind.noun}s").only(*columns)
    return rows


def _assign_current(account: Account, teams: Sequence[Team], kinds: Sequence[Any]) -> None:
    for kind in kinds:
        rows = _loaded(account, kind).filter(**{"unsettled": True} if kind is Job else {"gone_at": None})
        for batch in batched(list(rows), _BATCH):
            assign(account, batch, teams)


def _reassign(account: Account, cursor: Reassignment, teams: Sequence[Team]) -> Iterator[None]:
    """Assign one batch for each step that is taken, newest first. It stops if the teams change again."""
    unchanged = Reassignment.objects.filter(account=account, asked_at=cursor.asked_at)
    while cursor.stage < len(_KINDS):
        rows = _loaded(account, _KINDS[cursor.stage]).order_by("-pk")
        batch = list((rows.filter(pk__lt=cursor.below) if cursor.below else rows)[:_BATCH])
        assign(account, batch, teams)
        cursor.stage, cursor.below = (cursor.stage, batch[-1].pk) if len(batch) == _BATCH else (cursor.stage + 1, None)
        if not unchanged.update(stage=cursor.stage, below=cursor.below):
            return
        yield
    unchanged.delete()
