"""Incidents as a stakeholder hears of them.

An incident's own text names other jobs, pools, nodes and people, so none of it is used: only fixed sentences.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.triage.models import Incident, Severity

_TOO_FEW = "Fewer machines are available than were asked for."
_CANNOT_START = "Some machines are not working."
_SENTENCES = {
    "resize-failed": _TOO_FEW,
    "resize-slow": "A change in the number of machines is taking longer than usual.",
    "autoscale-failed": "The number of machines is not following the amount of work.",
    "scale-in-requeues": "Some tasks were interrupted and had to start again.",
    "start-task-failed": _CANNOT_START,
    "nodes-stuck": _CANNOT_START,
    "nodes-unusable": _CANNOT_START,
    "spot-preempted": "Azure has taken back some low-cost machines for now.",
    "node-failing-tasks": "A faulty machine is making tasks fail.",
    "job-pool-missing": "There are no machines to run on.",
    "job-scheduling-failed": "The job could not be started.",
    "job-preparation-failed": "Some machines could not be set up for this job.",
    "job-waiting": "The work is waiting for a machine to run on.",
    "job-stuck-terminating": "The job is taking unusually long to close.",
    "tasks-too-large": "Some tasks are too large for the machines.",
    "tasks-blocked": "Some tasks are waiting for earlier ones that did not succeed.",
    "tasks-failing": "Many tasks are failing.",
    "tasks-stuck": "Some tasks are taking much longer than the others.",
}
# Worth an operator's attention, but no hindrance to the work.
_HARMLESS = ("pool-idle", "image-retiring", "pool-stuck-deleting", "over-budget")


@dataclass(frozen=True)
class PublicIssue:
    sentence: str
    stops_work: bool
    someone_is_on_it: bool


class PublicIssues:
    """An account's open incidents, by the job or pool that they bear on."""

    def __init__(self, account: Account, access: Access | None = None) -> None:
        incidents = Incident.objects.filter(account=account, resolved_at=None)
        incidents = incidents.visible_to(access) if access else incidents
        rows = incidents.values_list("pk", "rule", "subject", "severity", "caused_by", "acknowledged_at")
        acknowledged = {pk for pk, *_, acknowledged_at in rows if acknowledged_at}
        self._by_subject: dict[str, list[PublicIssue]] = defaultdict(list)
        for pk, rule, subject, severity, cause, _ in rows:
            if severity != Severity.NOTICE and rule not in _HARMLESS:
                sentence = _SENTENCES.get(rule, "A technical problem is affecting it.")
                on_it = pk in acknowledged or cause in acknowledged
                # A node's trouble is its pool's.
                owner = "/".join(subject.lower().split("/")[:2])
                self._by_subject[owner].append(PublicIssue(sentence, severity == Severity.CRITICAL, on_it))

    def on(self, subjects: Iterable[str]) -> list[PublicIssue]:
        """List each sentence once, the gravest first. Where two share a sentence, one that nobody has taken speaks."""
        found = [issue for subject in subjects for issue in self._by_subject.get(subject.lower(), ())]
        found.sort(key=lambda issue: (not issue.stops_work, issue.someone_is_on_it, issue.sentence))
        first: dict[str, PublicIssue] = {}
        for issue in found:
            first.setdefault(issue.sentence, issue)
        return list(first.values())
