"""Arranges incidents: symptoms behind their cause, and those with one fault behind one of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from dashboard.base.batches import grouped
from dashboard.base.times import latest_of
from dashboard.triage.context import Key, RuleContext
from dashboard.triage.faults import awaited, comes_and_goes, digest_in, fault_digest, silences
from dashboard.triage.models import Incident, Severity
from dashboard.triage.rule import Finding

WEIGHT: dict[str, int] = {Severity.NOTICE: 1, Severity.WARNING: 2, Severity.CRITICAL: 3}
# A fold of look-alikes takes new members until it has gained none for this long, so an old fault hides no new one.
JOIN_WINDOW = timedelta(minutes=30)


@dataclass(frozen=True)
class Fold:
    """Incidents of one rule that have one fault behind them. It may have only one member so far."""

    key: str
    # The leader is first.
    members: list[Key]
    grown_at: datetime
    # The incident that already stands for the fault. It is to be the leader's, whichever member that now is.
    head: Incident | None


class Folding:
    """The arrangement of a pass's open incidents. One that is undecided keeps its place."""

    def __init__(self, context: RuleContext, findings: dict[Key, Finding]) -> None:
        self._context, self._findings, self._now = context, findings, timezone.now()
        self._keys = {incident.pk: key for key, incident in context.incidents.items()}
        # The members of each fold as the last pass left them.
        self._former = grouped((each for each in context.incidents.values() if each.fold), lambda each: each.fold)
        self._grown_at = {
            fold: latest_of(each.grown_at for each in members) or members[0].opened_at
            for fold, members in self._former.items()
        }
        self._former_heads = {each.fold: each for each in context.incidents.values() if each.leads}
        self._joinable = {digest_in(fold): fold for fold in self._former if self._takes_members(fold)}

        open_keys = sorted(context.open_keys)
        causes = {key: cause for key in open_keys if (cause := self._cause(key))}
        self.severities = {key: str((findings.get(key) or context.incidents[key]).severity) for key in open_keys}
        # One alert speaks for a cause and its symptoms, so the cause is as severe as the worst of them.
        for key, root in _roots(causes).items():
            self.severities[root] = max(self.severities[root], self.severities[key], key=WEIGHT.__getitem__)

        sharing = grouped((key for key in open_keys if key not in causes), self._fold_key)
        sharing.pop("", None)
        heads = self._heads(sharing)
        folds = [self._fold(fold_key, members, heads.get(fold_key)) for fold_key, members in sharing.items()]
        self.folds = {key: fold for fold in folds for key in fold.members}
        self.roots = _roots(causes | {key: fold.members[0] for fold in folds for key in fold.members[1:]})

    def _cause(self, key: Key) -> Key | None:
        suspects = self._findings[key].causes if key in self._findings else self._former_causes(key)
        return next((suspect for suspect in suspects if suspect in self._context.open_keys), None)

    def _former_causes(self, key: Key) -> Iterator[Key]:
        incidents = self._context.incidents
        if not incidents[key].fold and (root := self._keys.get(incidents[key].caused_by_id or 0)):
            yield root
            # If that led a fold, any other member can stand for it.
            yield from (self._keys[each.pk] for each in self._former.get(incidents[root].fold, ()))

    def _fold_key(self, key: Key) -> str:
        stored = self._context.incidents[key].fold if key in self._context.incidents else ""
        finding = self._findings.get(key)
        if finding is None or finding.signature is None:
            return stored
        if not (finding.shared_fault or finding.signature):
            return ""
        digest = fault_digest(self._context, key[0], finding.shared_fault or finding.signature)
        if finding.shared_fault:
            return digest
        if stored.startswith(digest):
            return stored
        if digest in self._joinable:
            return self._joinable[digest]
        earlier = self._context.once(awaited).get(digest)
        return earlier.fold if earlier else f"{digest}-{int(self._now.timestamp()):x}"

    def _takes_members(self, fold: str) -> bool:
        # A fault that is stopping one job now is the same fault when the next job shows it, however long that takes.
        head = self._former_heads.get(fold)
        of_jobs = head and head.severity != Severity.NOTICE and comes_and_goes(self._context, head.subject)
        return bool(of_jobs) or abs(self._now - self._grown_at[fold]) < JOIN_WINDOW

    def _heads(self, sharing: dict[str, list[Key]]) -> dict[str, Incident]:
        """Find the incident that already stands for each fault."""
        heads, incidents = {}, self._context.incidents
        for fold in sharing:
            head = self._former_heads.get(fold) or self._context.once(awaited).get(digest_in(fold))
            if head and head.fold == fold:
                heads[fold] = head
        taken = set(heads.values())
        for fold, members in sharing.items():
            rows = [incidents[key] for key in members if key in incidents and fold not in heads]
            # One that led before it was traced to a cause, or the head of a fault that has turned into this one.
            leading = [each for each in rows if not each.caused_by_id or (each.grown_at and not each.fold)]
            left = [head for each in rows if (head := self._former_heads.get(each.fold))]
            leading += [head for head in left if self._keys[head.pk] not in self._context.open_keys]
            if free := [each for each in leading if each not in taken]:
                heads[fold] = min(free, key=lambda each: (bool(each.caused_by_id), each.pk))
                taken.add(heads[fold])
        return heads

    def _fold(self, fold_key: str, members: list[Key], head: Incident | None) -> Fold:
        own = self._keys.get(head.pk) if head else None
        stays = head is not None and not (own in members and len(members) > 1 and self._silenced_alone(head, fold_key))

        def precedence(key: Key) -> tuple[int, bool, bool, bool, bool, int]:
            incident, finding = self._context.incidents.get(key), self._findings.get(key)
            silenced = incident.silenced if incident else key in self._context.once(silences)
            weight, impact = WEIGHT[self.severities[key]], finding.impact if finding else 0
            return weight, stays and key == own, not silenced, key == own, finding is not None, impact

        members.sort(key=precedence, reverse=True)
        # A member that is worse than the fault has ever been is news, so it leads with an incident of its own.
        if head and own in members[1:] and not (stays and _has_been(head, self.severities[members[0]])):
            head = None
        has_grown = fold_key not in self._former or self._has_grown(fold_key, members)
        return Fold(fold_key, members, self._now if has_grown else self._grown_at[fold_key], head)

    def _silenced_alone(self, head: Incident, fold_key: str) -> bool:
        """Tell whether its silence was meant for one pool, which the others only resemble."""
        if not head.silenced or head.peers or is_one_fault(self._context, fold_key, head.subject):
            return False
        return not head.symptoms.filter(rule=head.rule).exists()

    def _has_grown(self, fold_key: str, members: list[Key]) -> bool:
        if {self._keys[each.pk] for each in self._former[fold_key]}.issuperset(members):
            return False
        if not comes_and_goes(self._context, members[0][1]):
            return True
        # One job that overlaps the next is no spread.
        return sum(subject not in self._context.once(_ended_jobs) for _, subject in members) > 2


def is_one_fault(context: RuleContext, fold_key: str, subject: str) -> bool:
    """Tell whether a silence on this fold is meant for whatever has the fault next."""
    return fold_key == digest_in(fold_key) or comes_and_goes(context, subject)


def _has_been(incident: Incident, severity: str) -> bool:
    as_bad = [each for each in WEIGHT if WEIGHT[each] >= WEIGHT[severity]]
    return incident.severity in as_bad or incident.entries.filter(severity__in=as_bad).exists()


def _ended_jobs(context: RuleContext) -> set[str]:
    return {job.subject for job in context.jobs if job.finished}


def _roots(causes: dict[Key, Key]) -> dict[Key, Key]:
    """Find the end of each chain of causes. A circle has none."""

    def root(key: Key) -> Key:
        passed = {key}
        while key in causes and causes[key] not in passed:
            passed.add(key := causes[key])
        return key

    return {key: found for key in causes if (found := root(key)) not in causes}
