"""Says why a pool lacks the nodes it should have, for both the rules and "why is it waiting"."""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, Max, Q

from dashboard.base.times import latest_of, parse_time
from dashboard.base.words import count
from dashboard.formula.results import error_position, variables
from dashboard.mirror.models import Node, Pool
from dashboard.mirror.problems import Problem, problem
from dashboard.triage.context import RuleContext
from dashboard.triage.wording import are, clause, roughly

_DEFAULT_INTERVAL = timedelta(minutes=15)
_MAX_QUOTE_LENGTH = 200


class ResizeFault(NamedTuple):
    # A kind of quota, or capacity, timeout, configuration or other.
    kind: str
    because: str
    advice: str
    error: Problem
    # For a quota of cores, which it counts: dedicated, family or spot.
    cores: str = ""

    @property
    def is_quota(self) -> bool:
        return self.kind in ("dedicated", "family", "spot", "quota")


class FormulaFault(NamedTuple):
    # samples, error or silent.
    kind: str
    # What the formula does: "fails at line 2, column 5: ...".
    does: str
    error: Problem | None = None
    line: int = 0


class Departure(NamedTuple):
    """The nodes that a shrink has yet to remove."""

    nodes: int = 0
    # Of those, the ones that are running tasks, and the ones that have only the files of earlier tasks.
    busy: int = 0
    used: int = 0
    # When the last of them was seen to change.
    changed_at: datetime | None = None
    # The formula's deallocation option. Azure does not report that of a resize.
    option: str = ""

    @property
    def waits_for_tasks(self) -> bool:
        return bool(self.busy or (self.used and self.option == "retaineddata"))

    @property
    def words(self) -> str:
        """What they are doing, fit to follow "while"."""
        if self.busy:
            return f"{are(self.busy, 'leaving node', 'finishes its', 'finish their')} tasks"
        if self.waits_for_tasks:
            return f"{are(self.used, 'leaving node', 'keeps its', 'keep their')} tasks' files for their retention time"
        return f"{are(self.nodes, 'node')} still leaving"


_THEN = "Another resize can get further only once cores are freed or the quota is raised."
_QUOTA = {
    "dedicated": (
        "it hit the account's quota of dedicated cores",
        f"Shrink another pool, use Spot nodes, or ask Azure for more cores. {_THEN}",
    ),
    "family": (
        "it hit the account's core quota for the VM family of {size}",
        f"Shrink another pool of that family, move the work to another family, or ask Azure for more. {_THEN}",
    ),
    "spot": (
        "it hit the account's quota of Spot cores",
        f"Shrink another Spot pool, use dedicated nodes, or ask Azure for more Spot cores. {_THEN}",
    ),
    "quota": (
        "it hit a quota of the subscription",
        "Azure's message names the quota. Free some of it or ask for more, and then resize.",
    ),
}
# Which cores a subscription's quota counts, by Azure's words for it.
_SUBSCRIPTION_CORES = {"spot": r"low.?priority|\bspot\b", "family": r"family", "dedicated": r"total regional"}
_QUOTA_CODES = {
    "accountcorequotareached": "dedicated",
    "accountvmseriescorequotareached": "family",
    "accountlowprioritycorequotareached": "spot",
    "accountspotcorequotareached": "spot",
}
_CAPACITY = (
    "capacity",
    "Azure has no {size} capacity to spare in this region",
    "Capacity comes and goes, so another try may work. If not, use another VM size or region.",
)
# AllocationFailed has many causes, and only its details tell them apart. The first that matches wins.
_BY_DETAILS = (
    (
        r"subnet.{0,200}(full|enough|capacity|address)|(insufficient|enough).{0,40}(ip|address)",
        "configuration",
        "its subnet has no free addresses",
        "Free addresses in the subnet and then resize, or make the pool again in a larger one.",
    ),
    (r"quota", "quota", *_QUOTA["quota"]),
    (
        r"authoriz|permission|forbidden|policy|locked",
        "configuration",
        "a permission, policy or lock in the subscription refuses the nodes",
        "Azure's details name what refused. Correct that, then resize.",
    ),
    (
        r"\bimage|hypervisor|generation",
        "configuration",
        "its image cannot start on {size}",
        "Make the pool again with an image and a VM size that suit each other.",
    ),
    (r"capacity|overconstrained|skunotavailable|zonalallocation", *_CAPACITY),
    (
        r"subnet|virtual ?network|vnet",
        "configuration",
        "Azure cannot use its virtual network",
        "Azure's details say what is wrong with the network. Correct that, then resize.",
    ),
)


def resize_faults(pool: Pool) -> list[ResizeFault]:
    """List the errors of the last resize. One that was stopped on purpose is no fault."""
    errors = [problem(error) for error in pool.resize_errors]
    faults = [_diagnosed(error) for error in errors if error.code.lower() != "resizestopped"]
    return [fault._replace(because=fault.because.replace("{size}", pool.vm_size)) for fault in faults]


def resize_fault(pool: Pool) -> ResizeFault | None:
    """Return the weightiest error of the last resize."""
    return max(resize_faults(pool), key=lambda fault: fault.is_quota, default=None)


def departure(context: RuleContext, pool: Pool) -> Departure:
    option = formula_results(pool).get("$nodedeallocationoption", "").lower()
    if pool.node_states.get("leavingpool") and (leaving := context.once(_leaving).get(pool.pk)):
        return leaving._replace(option=option)
    # Whether a node shows as leaving while it finishes its tasks is unconfirmed.
    surplus = max(0, pool.current_dedicated_nodes - pool.target_dedicated_nodes)
    surplus += max(0, pool.current_low_priority_nodes - pool.target_low_priority_nodes)
    return Departure(surplus, min(surplus, pool.node_states.get("running", 0)), option=option)


def formula_results(pool: Pool) -> dict[str, str]:
    """Return the values that the formula's last run gave its variables, by their names in lower case."""
    results = pool.properties.get("autoScaleRun", {}).get("results") if pool.enable_auto_scale else ""
    return {name.lower(): value for name, value in variables(str(results or "")).items()}


def shortfall(pool: Pool) -> int:
    dedicated = pool.target_dedicated_nodes - pool.current_dedicated_nodes
    return max(0, dedicated) + max(0, pool.target_low_priority_nodes - pool.current_low_priority_nodes)


def size_reached(pool: Pool) -> str:
    """Word its size, as "4 of 20 nodes". Azure counts preempted nodes as present, but they are no capacity."""
    preempted = pool.node_states.get("preempted", 0)
    size = f"{max(0, pool.current_nodes - preempted):,} of {count(pool.target_nodes, 'node')}"
    return f"{size} (not counting {preempted:,} preempted)" if preempted else size


def evaluation_interval(pool: Pool) -> timedelta:
    return pool.duration("autoScaleEvaluationInterval") or _DEFAULT_INTERVAL


def formula_fault(context: RuleContext, pool: Pool) -> FormulaFault | None:
    if not pool.enable_auto_scale:
        return None
    if pool.auto_scale_error:
        error = problem(pool.auto_scale_error)
        texts = [*(value for _, value in error.details), error.message, error.meaning]
        at = error_position(texts)
        does = f"fails at line {at.line}, column {at.column}" if at else "fails"
        said = clause((at and at.message) or next(filter(None, texts)))[:_MAX_QUOTE_LENGTH]
        kind = "samples" if error.code.lower() == "insufficientsampledata" else "error"
        return FormulaFault(kind, f"{does}: {said}", error, at.line if at else 0)
    # A formula does not run while its pool resizes.
    ran = parse_time(pool.properties.get("autoScaleRun", {}).get("timestamp")) or pool.creation_time
    settled = latest_of((ran, pool.allocation_state_transition_time))
    interval = evaluation_interval(pool)
    if pool.allocation_state == "steady" and context.age(settled) > 2 * interval:
        return FormulaFault(
            "silent", f"should run every {roughly(interval)}, but has not for {roughly(context.age(ran))}"
        )
    return None


def _leaving(context: RuleContext) -> dict[int, Departure]:
    pools = [pool for pool in context.living_pools if pool.node_states.get("leavingpool")]
    busy, used = Q(running_tasks_count__gt=0), Q(running_tasks_count=0, total_tasks_run__gt=0)
    nodes = Node.objects.living().filter(pool__in=pools, state="leavingpool").values_list("pool").order_by()
    rows = nodes.annotate(
        Count("pk"), busy=Count("pk", filter=busy), used=Count("pk", filter=used), at=Max("changed_at")
    )
    return {pool: Departure(*values) for pool, *values in rows}


def _diagnosed(error: Problem) -> ResizeFault:
    code = error.code.lower()
    if code in _QUOTA_CODES:
        return ResizeFault(_QUOTA_CODES[code], *_QUOTA[_QUOTA_CODES[code]], error, _QUOTA_CODES[code])
    if code == "allocationtimedout":
        advice = "Try again with a longer timeout. If that fails too, the region is short of this VM size."
        return ResizeFault("timeout", "Azure did not find the {size} nodes before the resize timed out", advice, error)
    if code.startswith("overconstrained"):
        return ResizeFault(*_CAPACITY, error)
    if code in ("unsupportedvmsize", "communicationenabledpoolreachedmaxvmcount"):
        return ResizeFault("configuration", clause(error.meaning), error.remedy, error)
    details = " ".join([code, *(value for _, value in error.details)]).lower()
    for pattern, kind, because, advice in _BY_DETAILS:
        if re.search(pattern, details):
            named = (cores for cores, words in _SUBSCRIPTION_CORES.items() if re.search(words, details))
            return ResizeFault(kind, because, advice, error, next(named, "") if kind == "quota" else "")
    reason = next((value for name, value in error.details if name.lower() == "reason"), "")
    because = clause(error.meaning) + (f" ({clause(reason)[:_MAX_QUOTE_LENGTH]})" if reason else "")
    return ResizeFault("other", because, error.remedy or "Read Azure's details, then resize again.", error)
