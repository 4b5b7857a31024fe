"""Chooses what to do about a pool's sick nodes: by their error, and then by what has already been tried."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from dashboard.actions.models import unfinished_on
from dashboard.base.batches import grouped
from dashboard.base.times import latest_of, parse_time
from dashboard.base.words import count
from dashboard.mirror.models import USABLE_NODE_STATES, Node, Pool
from dashboard.triage.context import Key, RuleContext
from dashboard.triage.models import Incident
from dashboard.triage.node_errors import DISK_FULL, NodeFault, Origin
from dashboard.triage.remedy import Remedy, act_on_all, act_on_each, link_to
from dashboard.triage.rule import UNDECIDED, Verdict
from dashboard.triage.sick_nodes import TIME_TO_START, NodesByPool, Peers, failed_at, not_yet_proven, peers_in
from dashboard.triage.wording import agree, clause

REBOOT, REPLACE, FIX = "reboot", "replace", "fix"
# A fault that is back this soon after it resolved was not cured.
_RELAPSE = timedelta(hours=1)
_LATER_BATCH = timedelta(minutes=10)
_SAME_MOMENT = timedelta(minutes=1)
_MAX_IDS_IN_A_LINK = 20
# The option that spares running tasks.
_OPTIONS = {REBOOT: "nodeRebootOption", REPLACE: "nodeDeallocationOption"}


class Step(NamedTuple):
    # REBOOT, REPLACE or FIX.
    do: str
    # Why, as a word for the incident's diagnosis and as advice.
    reason: str
    advice: str


class Treatment(NamedTuple):
    """The commonest fault and the step for it, and the buttons for all the nodes."""

    fault: NodeFault
    step: Step
    remedies: list[Remedy]

    @property
    def diagnosis(self) -> str:
        return f"{self.step.do} {self.step.reason} {self.fault.what}".strip()


@dataclass(frozen=True)
class Case:
    """One rule's sick nodes in one pool."""

    context: RuleContext
    rule: str
    pool: Pool
    # Loads the rule's nodes in all pools.
    load: Callable[[RuleContext], NodesByPool]
    # What to try first where the error says nothing and other nodes work: REBOOT or REPLACE.
    first: str
    # What to check where it says nothing and none works.
    suspect: str
    # Opens the part of the definition that can be edited while the pool has nodes, if the fault may lie there.
    edit: Remedy | None = None

    @property
    def peers(self) -> Peers:
        return self.context.once(_peers, self.load).get(self.pool.pk, Peers())

    @property
    def earlier(self) -> Incident | None:
        key = self.rule, self.pool.subject
        return self.context.incidents.get(key) or self.context.once(_lately_resolved).get(key)

    def treat(self, faults: dict[Node, NodeFault], total: int, *, unread: bool = False) -> Treatment:
        """Choose a step for each fault. `total` counts the nodes that were not examined too."""
        groups = sorted(grouped(faults, faults.__getitem__).items(), key=lambda group: -len(group[1]))
        steps = [(self._step(fault, nodes, unread), nodes) for fault, nodes in groups]
        remedies = []
        for do in dict.fromkeys(step.do for step, _ in steps):
            nodes = [node for step, alike in steps if step.do == do for node in alike]
            if do != FIX:
                remedies.append(self._on_nodes(do, nodes, total if len(nodes) == len(faults) else None))
            elif self.edit:
                remedies.append(self.edit)
        return Treatment(groups[0][0], steps[0][0], [*remedies, self._link(list(faults), total)])

    def _step(self, fault: NodeFault, nodes: list[Node], unread: bool) -> Step:
        them = agree(len(nodes), "it", "them")
        step = self._by_error(fault, nodes, unread)
        if step.do != FIX and self._replaced_in_vain(nodes):
            step = self._fix("replaced", "New nodes fail too, so replacing them again will not help.", fault)
        elif step.do == REBOOT and self._restarted_in_vain(nodes):
            tried = "A restart did not help"
            replace = Step(REPLACE, "restarted", f"{tried}, and other nodes work, so replace {them}.")
            others_prove_it = self.peers.number and not self._only_newer_fail(nodes)
            step = (
                replace if others_prove_it else self._fix("restarted", f"{tried}, so this is no passing fault.", fault)
            )
        if step.do == FIX and self.edit and self._edited_since(nodes):
            return Step(REBOOT, "edited", f"The pool was edited after this. If that fixed it, reboot {them}.")
        if step.do == REPLACE and self.pool.allocation_state != "steady":
            return step._replace(advice=f"{step.advice} A replacement waits until the pool has finished resizing.")
        return step

    def _by_error(self, fault: NodeFault, nodes: list[Node], unread: bool) -> Step:
        them, peers = agree(len(nodes), "it", "them"), self.peers
        or_else = f"If it comes back, {clause(fault.fix)}."
        if fault.origin is Origin.PASSING:
            return Step(REBOOT, "passing", f"That usually passes, so reboot {them}. {or_else}")
        if fault.origin is Origin.MACHINE:
            in_start_task = self.first == REBOOT and not any(node.total_tasks_run for node in nodes)
            if fault is DISK_FULL and in_start_task and len(nodes) > 1 and not peers.number:
                return self._fix("all", "The disks filled before any task ran, so new ones would too.", fault)
            return Step(REPLACE, "machine", f"Replace {them}: the pool keeps its size. {or_else}")
        if peers.last_booted and peers.last_booted > _last_failure(nodes) + _SAME_MOMENT:
            return Step(self.first, "since", f"Another node has started well since, so {self.first} {them}.")
        if fault.origin is Origin.DEFINITION:
            return self._fix("definition", "Rebooted or new nodes would fail the same way.", fault)
        if unread:
            return Step(REBOOT, "unread", f"Its output has not been read yet. Read it before you reboot {them}.")
        if peers.number and self._only_newer_fail(nodes):
            return self._fix("newer", "Every newer node fails, so something has probably changed since.", fault)
        if peers.number:
            return Step(self.first, "few", f"Other nodes work, so {self.first} {them}.")
        if len(nodes) == 1:
            return Step(self.first, "only", f"The error does not say where the fault lies, so {self.first} it once.")
        return self._fix("all", "No node works, so rebooted or new ones would probably fail too.", fault)

    def _fix(self, reason: str, why: str, fault: NodeFault) -> Step:
        then = "Then reboot the nodes."
        if not self.edit and fault.origin is Origin.DEFINITION:
            then = "Then reboot the nodes or, to edit a mount or an image, first shrink the pool to 0."
        return Step(FIX, reason, f"{why} {fault.fix or self.suspect} {then}")

    def _only_newer_fail(self, nodes: list[Node]) -> bool:
        newest = self.peers.last_allocated
        later = (newest and node.creation_time and node.creation_time - newest > _LATER_BATCH for node in nodes)
        # An unusable node that has run tasks did start well.
        started_well = self.first == REPLACE and any(node.total_tasks_run for node in nodes)
        return len(nodes) > 1 and all(later) and not started_well

    def _restarted_in_vain(self, nodes: list[Node]) -> bool:
        """Tell whether each has booted since the fault was reported, and not for the first time."""
        if self.earlier is None:
            return False
        reported = self.earlier.opened_at + self.context.skew
        boots = ((node.creation_time, node.last_boot_time or node.state_transition_time) for node in nodes)
        return all(
            created and booted and booted > reported and (created <= reported or booted - created > _LATER_BATCH)
            for created, booted in boots
        )

    def _replaced_in_vain(self, nodes: list[Node]) -> bool:
        """Tell whether a replacement was advised, and the nodes that have come since failed from their start."""
        earlier, newest = self.earlier, self.peers.last_allocated
        if not (earlier and earlier.diagnosis.startswith((REPLACE, f"{FIX} replaced"))):
            return False
        reported = earlier.opened_at + self.context.skew
        never_worked = all(node.state in USABLE_NODE_STATES or not node.total_tasks_run for node in nodes)
        are_new = all(node.creation_time and node.creation_time > reported for node in nodes)
        return are_new and never_worked and not (newest and newest > reported)

    def _edited_since(self, nodes: list[Node]) -> bool:
        edited = parse_time(self.pool.properties.get("lastModified"))
        if not edited or edited <= _last_failure(nodes):
            return False
        # A resize moves `lastModified` too, and then the allocation's time.
        noticed = self.earlier is not None and self.earlier.diagnosis.startswith(f"{REBOOT} edited")
        return noticed or edited > (self.pool.allocation_state_transition_time or edited)

    def _on_nodes(self, do: str, nodes: list[Node], total: int | None) -> Remedy:
        """Offer an action on these nodes or, given a `total`, on all that are in their states."""
        states = {node.state for node in nodes}
        if total and states <= {"starttaskfailed", "unusable", "unknown"}:
            label = f"{do.capitalize()} {count(total, 'node')}"
            return act_on_all(label, f"node.{do}", self.pool, state=",".join(sorted(states)))
        gently = {_OPTIONS[do]: "taskcompletion"} if states & set(USABLE_NODE_STATES) else {}
        label = f"{do.capitalize()} {count(len(nodes), 'node')}"
        return act_on_each(label, f"node.{do}", (node.pk for node in nodes), **gently)

    def _link(self, nodes: list[Node], total: int) -> Remedy:
        states = {node.state for node in nodes}
        by_id = not states.isdisjoint(USABLE_NODE_STATES) and len(nodes) <= _MAX_IDS_IN_A_LINK
        query = {"ids": ",".join(node.name for node in nodes)} if by_id else {"state": ",".join(sorted(states))}
        return link_to(f"See the {agree(total, 'node', 'nodes')}", self.pool.get_page_url("nodes", query))


def recovering(context: RuleContext, rule: str, pool: Pool) -> Verdict:
    """Leave an open incident undecided while its nodes restart or are replaced: they have not shown that they work."""
    incident = context.incidents.get((rule, pool.subject))
    if incident is None:
        return None
    reported = incident.opened_at + context.skew
    unproven = not_yet_proven(pool, max(reported, context.now - TIME_TO_START))
    if pool.usable_nodes and not incident.diagnosis.startswith(REPLACE):
        unproven = unproven.filter(creation_time__lte=reported)
    elif pool.usable_nodes:
        # A pool that keeps growing always has new nodes. Any one of them that works settles it.
        works = pool.nodes.living().filter(state__in=USABLE_NODE_STATES, creation_time__gt=reported)
        unproven = unproven.filter(creation_time__lte=reported) if works.exclude(pk__in=unproven).exists() else unproven
    return UNDECIDED if unproven.exists() or unfinished_on(pool, "node.replace").exists() else None


def _last_failure(nodes: list[Node]) -> datetime:
    return max(latest_of((failed_at(node), node.creation_time)) or node.changed_at for node in nodes)


def _peers(context: RuleContext, load: Callable[[RuleContext], NodesByPool]) -> dict[int, Peers]:
    return peers_in(nodes[0].pool for nodes in context.once(load).values() if nodes[0].pool.usable_nodes)


def _lately_resolved(context: RuleContext) -> dict[Key, Incident]:
    resolved = context.account.incidents.filter(resolved_at__gt=timezone.now() - _RELAPSE, subject__startswith="pools/")
    rows = resolved.only("account", "rule", "subject", "diagnosis", "opened_at").order_by("opened_at")
    return {(each.rule, each.subject): each for each in rows}
