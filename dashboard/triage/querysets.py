"""Which incidents and error output a team sees. Each goes with the pool, job, workload or team that it is about."""

from collections.abc import Sequence
from typing import Any, Self

from django.db.models import BigIntegerField, Case, Exists, Expression, F, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.functions import Coalesce, Concat, Lower, StrIndex, Substr
from django.db.models.lookups import Exact, In, IsNull
from django.utils import timezone

from dashboard.access.models import Role, Team
from dashboard.access.roles import Share
from dashboard.base.querysets import Reader, RestrictedQuerySet, TeamPks
from dashboard.history.models import seen_everywhere
from dashboard.mirror.models import Job, Pool, Schedule, pools_seen_by
from dashboard.workloads.models import Workload

PREPARATION = "Preparation task"
# Of the incidents about a whole account, these bear on every team.
_FOR_EVERYONE = ("sync-failing", "quota-near")
_OF_A_TEAM = Q(subject__startswith="teams/")


def _root_key(column: str = "subject") -> Expression:
    """Build the first id of the outer row's path, in lower case."""
    rest = Substr(OuterRef(column), StrIndex(OuterRef(column), Value("/")) + 1)
    return Lower(Substr(rest, 1, StrIndex(Concat(rest, Value("/")), Value("/")) - 1))


def _holders(rows: QuerySet[Any], key: Expression, until: str) -> QuerySet[Any]:
    """Select those that had taken the id by the outer row's `until`, or by now where that is null."""
    was_there = Q(creation_time__lte=Coalesce(OuterRef(until), F("creation_time"))) | Q(creation_time=None)
    return rows.filter(was_there, account=OuterRef("account"), key=key).order_by("-creation_time")


def _owner(until: str, *first: When) -> Case:
    kinds: tuple[Any, ...] = (Pool, Job, Schedule)
    workloads = Workload.objects.filter(account=OuterRef("account"), key=_root_key())
    found = {kind.collection: _holders(kind.objects.all(), _root_key(), until) for kind in kinds}
    whens = (
        When(subject__startswith=f"{name}/", then=Subquery(rows.values("team")[:1]))
        for name, rows in (found | {"workloads": workloads}).items()
    )
    return Case(*first, *whens, output_field=BigIntegerField())


def _incident_owner() -> Case:
    teams = Team.objects.filter(key=_root_key(), created_at__lte=OuterRef("opened_at"))
    return _owner("resolved_at", When(_OF_A_TEAM, then=Subquery(teams.values("pk"))))


def _is_one_of(owner: Case, teams: TeamPks) -> Q:
    return Q(IsNull(owner, True) if teams == (None,) else In(owner, teams))


class IncidentQuerySet(RestrictedQuerySet[Any]):
    def visible_to(self, access: Reader) -> Self:
        """Also tell, as `is_root`, those that no other incident explains, of the ones that this person sees."""
        rows, is_root = super().visible_to(access), Q(caused_by=None)
        # A cause in maintenance alerts nobody, so it does not speak for what is outside the window.
        in_window = Q(maintenance_until__gt=timezone.now())
        is_root |= Q(caused_by__in=self.model.objects.filter(in_window, resolved_at=None).values("pk")) & ~in_window
        if not access.manages_dashboard:
            # A team's budget is for all accounts together, whichever one has the incident.
            rows = rows.filter(~_OF_A_TEAM | seen_everywhere(access, self.owned_by))
        if access.team_filter or access.partly_seen:
            causes = RestrictedQuerySet.visible_to(self.model.objects.filter(pk=OuterRef("caused_by")), access)
            is_root |= ~Q(Exists(causes))
        return rows.alias(is_root=is_root)

    def owned_by(self, teams: TeamPks) -> Q:
        return _is_one_of(_incident_owner(), teams)

    def seen_by(self, teams: TeamPks, access: Reader) -> Q:
        shared = _holders(pools_seen_by(teams, access), _root_key(), "resolved_at")
        return self.owned_by(teams) | Q(Exists(shared), subject__startswith="pools/") | Q(rule__in=_FOR_EVERYONE)

    def with_teams(self) -> Self:
        return self.annotate(owner_pk=_incident_owner())

    def with_one_owner(self, access: Reader) -> Self:
        """For a team, drop those whose subject's id passed to it while they were open: their past is another's."""
        if not (access.team_filter or access.partly_seen):
            return self
        then, since = (
            Coalesce(_owner(until), 0, output_field=BigIntegerField()) for until in ("opened_at", "resolved_at")
        )
        return self.filter(Exact(then, since))

    def conceal(self, rows: Sequence[Any], account_pk: int, access: Any) -> None:
        """Also drop the causes and facts that they cannot see, and the remedies that are for others to apply."""
        incidents, account = self.model.objects, next(each for each in access.accounts if each.pk == account_pk)
        causes = {row.caused_by_id for row in rows} - {None}
        seen = {*incidents.filter(pk__in=causes).for_teams_of(access).values_list("pk", flat=True)} if causes else ()
        teams = dict(incidents.filter(pk__in=[row.pk for row in rows]).with_teams().values_list("pk", "owner_pk"))
        roots = {_root(offer) for row in rows for offer in row.offers} - {_root(vars(row)) for row in rows}
        owners = {_root(vars(row)): teams.get(row.pk) for row in rows} | _owners_of(account, roots - {""})
        for row in rows:
            row.team_id = teams.get(row.pk)
            if row.caused_by_id not in seen:
                row.caused_by_id, row.fold = None, "" if row.caused_by_id else row.fold
            if row.peers:
                others = incidents.filter(caused_by=row.pk, rule=row.rule, resolved_at=None)
                row.peers = others.for_teams_of(access).count()
            row.offers = [
                offer
                for offer in row.offers
                if not _root(offer) or access.has(Role.OPERATOR, Share(account, owners.get(_root(offer))))
            ]
        links = {offer.get("url") for row in rows for offer in row.offers}
        facts = [row.facts for row in rows]
        super().conceal(rows, account_pk, access)
        for row, whole in zip(rows, facts, strict=True):
            row.facts = [fact for fact, before in zip(row.facts, whole, strict=True) if fact == list(before)]
            row.offers = [offer for offer in row.offers if offer.get("url") in links]


def _root(named: dict[str, Any]) -> str:
    return "/".join(named.get("subject", "").lower().split("/")[:2])


def _owners_of(account: Any, roots: set[str]) -> dict[str, int | None]:
    found: dict[str, int | None] = {}
    for rows in (account.pools, account.jobs, account.schedules):
        prefix = f"{rows.model.collection}/"
        if keys := [root.removeprefix(prefix) for root in roots if root.startswith(prefix)]:
            found |= {prefix + key: pk for key, pk in rows.living().filter(key__in=keys).values_list("key", "team")}
    return found


class EvidenceQuerySet(RestrictedQuerySet[Any]):
    def owned_by(self, teams: TeamPks) -> Q:
        # A preparation task is filed under its node, but is its job's.
        job_key = Lower(Substr(OuterRef("source"), len(f"{PREPARATION} of ") + 1))
        jobs = _holders(Job.objects.all(), job_key, "failed_at").values("team")[:1]
        return _is_one_of(_owner("failed_at", When(source__startswith=PREPARATION, then=Subquery(jobs))), teams)
