"""Which incidents and error output a team sees. Each goes with the pool, job, workload or team that it is about."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

from django.db.models import BigIntegerField, Exists, Expression, OuterRef, Q
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact, In, IsNull
from django.utils import timezone

from dashboard.access.models import Role
from dashboard.access.roles import Share
from dashboard.base.querysets import Reader, RestrictedQuerySet, TeamPks
from dashboard.history.models import seen_everywhere
from dashboard.mirror.models import shared_pools
from dashboard.triage.owners import evidence_owner, incident_owner, incident_pool, incident_team, owner_at

# Of the incidents about a whole account, these bear on every team.
_FOR_EVERYONE = ("sync-failing", "quota-near")
_OF_A_TEAM = Q(subject__startswith="teams/")


def _is_one_of(owner: Expression, teams: TeamPks) -> Q:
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
            rows = rows.filter(~_OF_A_TEAM | seen_everywhere(access, partial(_is_one_of, incident_team())))
        if access.team_filter or access.partly_seen:
            causes = RestrictedQuerySet.visible_to(self.model.objects.filter(pk=OuterRef("caused_by")), access)
            is_root |= ~Q(Exists(causes))
        return rows.alias(is_root=is_root)

    def owned_by(self, teams: TeamPks) -> Q:
        return _is_one_of(incident_owner(), teams)

    def seen_by(self, teams: TeamPks, access: Reader) -> Q:
        seen, shared = self.owned_by(teams) | Q(rule__in=_FOR_EVERYONE), shared_pools(teams, access)
        return seen | Q(In(incident_pool(), shared)) if shared else seen

    def with_teams(self) -> Self:
        return self.annotate(owner_pk=incident_owner())

    def with_one_owner(self, access: Reader) -> Self:
        """For a team, drop those whose subject's id passed to it while they were open: their past is another's."""
        if not (access.team_filter or access.partly_seen):
            return self
        then, since = (
            Coalesce(owner_at(until), 0, output_field=BigIntegerField()) for until in ("opened_at", "resolved_at")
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
        return _is_one_of(evidence_owner(), teams)
