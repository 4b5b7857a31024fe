"""The incidents that alerts are about, as triage arranged them or as one channel has to see them."""

from collections.abc import Collection, Iterable, Sequence
from copy import copy
from datetime import datetime

from django.db.models import Q, QuerySet

from dashboard.alerts.models import Thread
from dashboard.base.batches import grouped
from dashboard.base.times import latest_of
from dashboard.triage.folds import WEIGHT
from dashboard.triage.models import Incident, Severity


def watched(*, with_followers: bool) -> QuerySet[Incident]:
    """Select the open roots that page or lead a fold, or else all that are open; and any that has a thread."""
    wanted = Q(resolved_at=None)
    if not with_followers:
        wanted &= Q(caused_by=None) & ~Q(severity=Severity.NOTICE, fold="")
    return Incident.objects.filter(wanted | Q(pk__in=Thread.objects.exclude(incident=None).values("incident")))


def load(*, with_followers: bool) -> dict[int, Incident]:
    # One query, so that all are seen as of one moment.
    found = watched(with_followers=with_followers).defer("facts", "evidence", "offers").select_related("account")
    return found.order_by("pk").in_bulk()


class RootIncidents:
    """Incidents as triage arranged them."""

    def __init__(self, by_id: dict[int, Incident]) -> None:
        self.by_id = by_id
        # A fault that waits for its next job is not over.
        leading = [each for each in by_id.values() if each.leads and (each.held or not each.resolved_at)]
        self.leaders = {each.fold: each for each in sorted(leading, key=lambda each: not each.resolved_at)}
        # By leader, when a member of its fold last came out of a maintenance window.
        self.emerged_at: dict[int, datetime | None] = {}
        # The ids of those whose own page would not show what their message says.
        self.without_page: set[int] = set()

    def followers_of(self, roots: Sequence[Incident]) -> list[Incident]:
        """List the open incidents behind these, the worst first."""
        followers = Incident.objects.filter(caused_by__in=roots, resolved_at=None).select_related("account")
        return list(followers.only("rule", "subject", "account__name").order_by("-rank", "pk"))

    def conceal(self, incidents: Sequence[Incident]) -> None:
        """Take out of their sentences the names that the channel may not be told."""

    def subjects_of(self, thread: Thread) -> list[str]:
        """Return what a thread's `subjects` should now be."""
        return []


class Rearranged(RootIncidents):
    """Copies of some incidents, in which none is behind one that is absent or in maintenance, and so would be lost."""

    def __init__(self, heard: Iterable[Incident], stored: dict[int, Incident], told: Collection[int | None]) -> None:
        by_id = {each.pk: copy(each) for each in heard}
        still_open = [each for each in by_id.values() if not each.resolved_at]
        regrouped = set()
        for root_pk, family in grouped(still_open, lambda each: each.caused_by_id or each.pk).items():
            root = by_id.get(root_pk)
            if root is None or (root.in_maintenance and not root.silenced):
                leader = _regroup(family, told)
                if leader and leader is not root:
                    leader.grown_at = stored.get(root_pk, leader).grown_at
                    regrouped.add(leader.pk)
        super().__init__(by_id)
        self._followers = grouped(
            (each for each in still_open if not each.in_maintenance), lambda each: each.caused_by_id
        )
        for root in still_open:
            peers = [each for each in self._followers.get(root.pk, ()) if each.fold]
            root.peers = len(peers)
            if peers:
                self.emerged_at[root.pk] = latest_of(each.maintenance_until for each in (root, *peers))
            if peers and root.pk in regrouped:
                # Pages list its members apart, so any of them may be the one that is acknowledged.
                root.acknowledged_at = latest_of(each.acknowledged_at for each in (root, *peers))
                self.without_page.add(root.pk)

    def followers_of(self, roots: Sequence[Incident]) -> list[Incident]:
        followers = [each for root in roots for each in self._followers.get(root.pk, ())]
        return sorted(followers, key=lambda each: (-each.rank, each.pk))


def _regroup(family: list[Incident], told: Collection[int | None]) -> Incident | None:
    """Choose a leader for what is left of a fold, if anything is. A symptom that it does not speak for is a root."""

    def precedence(each: Incident) -> tuple[bool, bool, int, bool, int]:
        return not each.in_maintenance, not each.silenced, WEIGHT[each.severity], each.pk in told, -each.pk

    leader = max((each for each in family if each.fold), key=precedence, default=None)
    for each in family:
        follows = leader and each is not leader and (each.fold or _speaks_for(leader, each))
        each.caused_by_id = leader.pk if leader and follows else None
    return leader


def _speaks_for(leader: Incident, symptom: Incident) -> bool:
    # Nobody silenced a workload by silencing a pool.
    is_heard = not (leader.in_maintenance or (leader.silenced and symptom.subject_kind == "workload"))
    return is_heard and WEIGHT[leader.severity] >= WEIGHT[symptom.severity]
