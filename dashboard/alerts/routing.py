"""What the channel of some teams or workloads hears of, and in which words."""

from collections.abc import Sequence
from functools import cached_property

from django.db.models import Max
from django.utils import timezone

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.alerts.models import Channel, Thread
from dashboard.alerts.roots import Rearranged, RootIncidents, watched
from dashboard.alerts.subjects import Subjects
from dashboard.base.batches import grouped
from dashboard.base.querysets import TeamPks
from dashboard.triage.faults import NEXT_JOB_WAIT
from dashboard.triage.models import Incident, Severity


def reader_of(teams: TeamPks, accounts: Sequence[Account]) -> Access:
    """Stand for someone who sees only what these teams do or, with `(None,)`, what no team owns."""
    reader = Access.of_teams(filter(None, teams))
    reader.accounts, reader.partly_seen = list(accounts), {account.pk: teams for account in accounts}
    return reader


def teams_behind(channel: Channel, owner_pk: int | None) -> TeamPks:
    """Say as whom a channel reads what it gets for a workload's sake. Empty if nothing need be hidden."""
    return (owner_pk,) if owner_pk or channel.teams.all() else ()


class Router:
    """Shares out one reading of all the open incidents."""

    def __init__(self, stored: RootIncidents, subjects: Subjects) -> None:
        self.stored, self.subjects = stored, subjects
        self._seen: dict[TeamPks, list[int]] = {}

    def readers(self, channel: Channel) -> dict[int, TeamPks]:
        """Find the ids of the incidents that are the channel's, each with the teams as whom it reads that one."""
        found = {}
        for is_its in map(self.subjects.in_workload, channel.workloads.all()):
            for each in filter(is_its, self.stored.by_id.values()):
                found[each.pk] = teams_behind(channel, self.subjects.of(each).team_id)
        if teams := tuple(sorted(team.pk for team in channel.teams.all())):
            found |= dict.fromkeys(self._seen_by(teams), teams)
        return found

    @cached_property
    def open_by_key(self) -> dict[tuple[int, str, str], int]:
        """The open incidents' ids, by account, rule and subject."""
        rows = self.stored.by_id.values()
        return {(each.account_id, each.rule, each.subject): each.pk for each in rows if not each.resolved_at}

    @cached_property
    def _accounts(self) -> list[Account]:
        # All of them, or a team's budget would not be seen.
        return list(Account.objects.all())

    def _seen_by(self, teams: TeamPks) -> list[int]:
        if self.stored.by_id and teams not in self._seen:
            rows = watched(with_followers=True).visible_to(reader_of(teams, self._accounts))  # type: ignore[attr-defined]
            # A fault's incident may have passed to another team's pool since it was read.
            self._seen[teams] = [
                pk
                for pk, subject in rows.values_list("pk", "subject")
                if (read := self.stored.by_id.get(pk)) and read.subject == subject
            ]
        return self._seen.get(teams, [])


class Routed(Rearranged):
    """The incidents of a channel's teams and workloads, and stand-ins for those that it was told of and has lost.

    It loses one when the subject changes owner, or when the fault's incident passes to another team's subject.
    """

    def __init__(self, router: Router, channel: Channel, threads: list[Thread]) -> None:
        self._router, self._readers, stored = router, router.readers(channel), router.stored.by_id
        heard = (stored[pk] for pk in sorted(self._readers))
        super().__init__(heard, stored, {thread.incident_id for thread in threads})
        self._stand_ins: set[int] = set()
        for thread in threads:
            if (real := stored.get(thread.incident_id or 0)) and (stand_in := self._stand_in(thread, real)):
                self.by_id[real.pk] = stand_in
                self._stand_ins.add(real.pk)
                if stand_in.held:
                    self.leaders.setdefault(stand_in.fold, stand_in)
        self.without_page |= self._stand_ins
        self._folds = grouped(
            (
                each
                for each in self.by_id.values()
                if each.fold and not (each.resolved_at or each.pk in self._stand_ins)
            ),
            lambda each: each.fold,
        )

    def conceal(self, incidents: Sequence[Incident]) -> None:
        own = [each for each in incidents if each.pk not in self._stand_ins and self._readers[each.pk]]
        for (account, teams), alike in grouped(own, lambda each: (each.account, self._readers[each.pk])).items():
            texts = reader_of(teams, [account]).mask(account.pk, [[each.summary, each.advice] for each in alike])
            for each, (summary, advice) in zip(alike, texts, strict=True):
                each.summary, each.advice = summary, advice

    def subjects_of(self, thread: Thread) -> list[str]:
        incident = self.by_id.get(thread.incident_id or 0)
        if incident is None or incident.resolved_at or incident.pk in self._stand_ins:
            return list(thread.subjects)
        members = self._folds[incident.fold] if incident.fold else [incident]
        return sorted({*(each.subject for each in members), *self._lost_but_open(thread, incident)})

    def _lost_but_open(self, thread: Thread, incident: Incident) -> list[str]:
        # One that has none dates from when the channel got everything.
        subjects = thread.subjects or [incident.subject]
        pks = {each: self._router.open_by_key.get((incident.account_id, incident.rule, each)) for each in subjects}
        return [subject for subject, pk in pks.items() if pk and pk not in self._readers]

    def _stand_in(self, thread: Thread, real: Incident) -> Incident | None:
        """Rebuild a thread's incident from what the channel was told, unless the real one will do."""
        is_heard = real.pk in self._readers
        if is_heard and not real.resolved_at:
            return None
        is_open, leader = bool(self._lost_but_open(thread, real)), self._router.stored.leaders.get(thread.fold)
        # While other teams' jobs have the fault, triage does not wait for this team's next job, so that is done here.
        may_return = real.subject_kind == "job" and leader and leader.pk not in self._readers
        if is_heard and not (is_open or may_return):
            return None
        stand_in = Incident(
            pk=real.pk,
            account=real.account,
            rule=real.rule,
            subject=thread.message["subject"],
            summary=thread.summary,
            # So that it sends nothing but its ending.
            severity=Severity.NOTICE,
            fold=thread.fold,
            opened_at=thread.opened_at,
        )
        if not is_open:
            ended = real.account.incidents.filter(rule=real.rule, subject__in=thread.subjects[:500] or [real.subject])
            stand_in.resolved_at = ended.aggregate(at=Max("resolved_at"))["at"] or timezone.now()
            stand_in.held_until = stand_in.resolved_at + NEXT_JOB_WAIT if may_return else None
        return stand_in
