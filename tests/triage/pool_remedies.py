"""Every action that a rule about pools can offer, with a fault that it cures. `test_pool_remedies` presses them."""

import json
from collections.abc import Callable
from typing import NamedTuple

from dashboard.formula.starters import LET_TASKS_FINISH
from dashboard.simulator import catalog

MINUTE, HOUR = 60, 3600
KINDS = ("fixed", "autoscale", "held", "spot")
BY_HAND = ("fixed", "held", "spot")
LOCK = "E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 2211 (unattended-upgr)\n"
POOL_RULES = (
    *("resize-failed", "resize-slow", "spot-preempted", "pool-stuck-deleting", "autoscale-failed", "scale-in-requeues"),
    *("start-task-failed", "nodes-stuck", "nodes-unusable", "image-retiring", "pool-idle", "quota-near"),
)


class Press(NamedTuple):
    # How the button's label begins.
    label: str
    action: str
    kinds: tuple = KINDS
    # Takes the pool, and returns what is typed into the dialog.
    typed: Callable = lambda pool: {}
    # For a copy: what its advice says to do next.
    then: Callable = lambda pool: None
    # Whether it says that it changes the number of Spot nodes.
    changes_spot: bool = False


class Case(NamedTuple):
    name: str
    rule: str
    inject: Callable
    # Rounds of presses. Each is made on the incident as the last round left it.
    rounds: tuple
    kinds: tuple = KINDS
    # Nodes that are running a task, which nothing may interrupt.
    busy: int = 1
    seconds: float = HOUR
    # Happens once the fault has been seen.
    meanwhile: Callable | None = None
    # The one kind that an ordinary run of the tests takes.
    usually: str = ""


def formula_for(dedicated, spot):
    return f"$TargetDedicatedNodes = {dedicated}; $TargetLowPriorityNodes = {spot}; {LET_TASKS_FINISH};"


def _more(pool, nodes=2):
    """Returns targets with more of the pool's main kind of node, which any formula then asks for too."""
    dedicated, spot = pool.target_dedicated, pool.target_spot
    targets = (dedicated + nodes, spot) if dedicated else (0, spot + nodes)
    if pool.props["enableAutoScale"]:
        pool.props["autoScaleFormula"] = formula_for(*targets)
    return dict(zip(("dedicated", "spot"), targets, strict=True))


def _resize_error(code, **values):
    return lambda pool: pool.fail_resize(code, **_more(pool), ago=MINUTE, **values)


def _quota(pool):
    _resize_error("AccountCoreQuotaReached" if pool.target_dedicated else "AccountSpotCoreQuotaReached")(pool)


def _quota_with_a_holder(nodes):
    def inject(pool):
        if "holder" not in pool.account.pools:
            pool.account.add_pool("holder", nodes, spot=nodes, ago=20 * MINUTE)
        _quota(pool)

    return inject


def _holder_goes(azure):
    azure.pools["holder"].remove()


def _on_a_spare_node(fault):
    return lambda pool: fault(next(node for node in pool.nodes.all() if not node.running))


def _on_every_node(fault):
    return lambda pool: [fault(node) for node in pool.nodes.all()]


def _unguarded(fault):
    def inject(pool):
        pool.props["startTask"]["waitForSuccess"] = False
        fault(pool)

    return inject


def _queue(pool, tasks=6):
    job = pool.account.add_job(f"queue-{pool.id}", pool.id)
    pool.account.add_tasks(job.id, tasks, seconds=9 * HOUR)


def _preempt(pool):
    for node in pool.nodes.all()[1:]:
        pool.target_dedicated -= node.dedicated
        pool.target_spot += node.dedicated
        node.dedicated = False
        node.preempt()
    if pool.props["enableAutoScale"]:
        pool.props["autoScaleFormula"] = formula_for(pool.target_dedicated, pool.target_spot)
    _queue(pool)


def _stall(pool):
    pool.autoscale.stall()
    pool.autoscale.last_run = None
    _queue(pool)


def _fill(pool):
    _queue(pool, 3)


def _scale_in_roughly(azure):
    azure.pools["autoscale"].autoscale.enable("$TargetDedicatedNodes = 1; $TargetLowPriorityNodes = 0;")


def _stuck_stopping(pool):
    pool.allocation.state = "stopping"


def _open_job(pool):
    pool.account.add_job(f"adfv2-{pool.id}", pool.id, ago=3 * HOUR)


def _old_image(pool):
    pool.props["virtualMachineConfiguration"] = catalog.ALMA_8.configuration()


def _remove(pool):
    pool.remove()


def _formula(dedicated, spot):
    return lambda pool: {"autoScaleFormula": formula_for(dedicated, spot)}


REBOOT, REPLACE = Press("Reboot", "node.reboot"), Press("Replace", "node.replace")
EDIT = Press("Edit the start task", "pool.edit", typed=lambda pool: {"startTask.commandLine": "./fixed.sh"})
COPY = Press("Copy the pool", "pool.clone", typed=lambda pool: {"id": f"{pool.id}-copy"})
MOVE = COPY._replace(then=_remove)
_PACKAGES = {"json": json.dumps({"applicationPackageReferences": [{"applicationId": "tools", "version": "1.0"}]})}
_RETRY = (
    Press("Resize it now", "pool.resize", BY_HAND),
    Press("Run the formula", "pool.enableautoscale", ("autoscale",)),
)
_SETTLE = Press("Settle for", "pool.resize", BY_HAND, changes_spot=True)
_END_HOLD = Press("End the hold", "pool.endhold", ("held",), changes_spot=True)
_LOWER = Press("Edit the formula", "pool.enableautoscale", ("autoscale",), _formula(0, 0), changes_spot=True)
_AUTOSCALE = ("autoscale",)

CASES = (
    Case("a full quota", "resize-failed", _quota, ((_SETTLE,),), BY_HAND),
    Case("a freed quota", "resize-failed", _quota_with_a_holder(8), (_RETRY,), meanwhile=_holder_goes),
    Case(
        "a quota freed in part",
        "resize-failed",
        _quota_with_a_holder(1),
        ((Press("Grow to", "pool.resize", changes_spot=True),),),
        BY_HAND,
        meanwhile=_holder_goes,
        usually="spot",
    ),
    Case(
        "a timeout",
        "resize-failed",
        _resize_error("AllocationTimedout"),
        ((COPY, Press("Try again", "pool.resize", BY_HAND)),),
        BY_HAND,
        usually="held",
    ),
    Case(
        "a full subnet",
        "resize-failed",
        _resize_error("AllocationFailed", Reason="Subnet is full"),
        ((MOVE,),),
        busy=0,
        usually="autoscale",
    ),
    Case(
        "a resize that hangs",
        "resize-slow",
        lambda pool: pool.stick_resize(**_more(pool), ago=HOUR),
        ((Press("Stop the resize", "pool.stopresize"),),),
        usually="autoscale",
    ),
    Case("a stop that hangs", "resize-slow", _stuck_stopping, ((MOVE,),), ("fixed",), busy=0),
    Case(
        "preemption",
        "spot-preempted",
        _preempt,
        (
            (
                Press("Swap in", "pool.resize", BY_HAND, changes_spot=True),
                Press("Swap in", "pool.hold", _AUTOSCALE, changes_spot=True),
            ),
        ),
    ),
    Case(
        "preemption under a formula",
        "spot-preempted",
        _preempt,
        ((_LOWER._replace(typed=_formula(2, 0)),),),
        _AUTOSCALE,
    ),
    Case(
        "a typo in the formula",
        "autoscale-failed",
        lambda pool: pool.autoscale.enable("$TargetDedicatedNodes = $pendng;"),
        ((Press("Edit the formula", "pool.enableautoscale", typed=_formula(1, 1)),),),
        _AUTOSCALE,
    ),
    Case(
        "a silent formula",
        "autoscale-failed",
        _stall,
        ((Press("Edit the formula", "pool.enableautoscale"),),),
        _AUTOSCALE,
    ),
    Case(
        "a rough scale-in",
        "scale-in-requeues",
        _fill,
        ((Press("Let tasks finish", "pool.enableautoscale", changes_spot=True),),),
        _AUTOSCALE,
        busy=0,
        meanwhile=_scale_in_roughly,
    ),
    Case(
        "a lock everywhere",
        "start-task-failed",
        _on_every_node(lambda node: node.fail_start_task(100, LOCK)),
        ((REBOOT,),),
        busy=0,
    ),
    Case(
        "a start task that fails on one machine",
        "start-task-failed",
        _on_a_spare_node(lambda node: node.fail_start_task(1, "It went wrong", lasting=True)),
        ((REBOOT,), (REPLACE,)),
        usually="fixed",
    ),
    Case(
        "a missing command that no task waits for",
        "start-task-failed",
        _unguarded(lambda pool: pool.break_start_task(127, "azcopy: command not found")),
        ((EDIT,), (REBOOT,)),
        seconds=12,
        usually="held",
    ),
    Case(
        "a start task that always hangs",
        "nodes-stuck",
        lambda pool: pool.hang_start_task(ago=90 * MINUTE),
        ((EDIT,), (REBOOT,)),
        busy=0,
        usually="autoscale",
    ),
    Case(
        "a reboot that hangs",
        "nodes-stuck",
        _on_a_spare_node(lambda node: node.force_state("rebooting", ago=HOUR)),
        ((REPLACE,),),
        usually="spot",
    ),
    Case(
        "a full disk", "nodes-unusable", _on_a_spare_node(lambda node: node.make_unusable(lasting=True)), ((REPLACE,),)
    ),
    Case(
        "a bad package",
        "nodes-unusable",
        lambda pool: pool.break_nodes("ApplicationPackageError", ago=10 * MINUTE),
        ((Press("Edit the pool", "pool.edit", typed=lambda pool: _PACKAGES),), (REBOOT,)),
        busy=0,
        usually="spot",
    ),
    Case("a retiring image", "image-retiring", _old_image, ((MOVE,),), busy=0, usually="held"),
    Case(
        "idle nodes",
        "pool-idle",
        lambda pool: None,
        ((Press("Shrink to 0", "pool.resize", ("fixed", "spot"), changes_spot=True), _END_HOLD, _LOWER),),
        busy=0,
    ),
    Case(
        "idle nodes under an open job",
        "pool-idle",
        _open_job,
        ((Press("Scale it", "pool.enableautoscale", changes_spot=True),),),
        ("fixed", "spot"),
        busy=0,
        usually="spot",
    ),
)
# These act on something other than the incident's pool, so each has a test of its own.
ELSEWHERE = (("resize-failed", Press("Shrink", "pool.resize")), ("quota-near", Press("Terminate", "job.retire")))
PRESSED = (*ELSEWHERE, *((case.rule, press) for case in CASES for presses in case.rounds for press in presses))


def is_pressed(rule, remedy):
    return any(
        (rule, remedy.action) == (of, press.action) and remedy.label.startswith(press.label) for of, press in PRESSED
    )
