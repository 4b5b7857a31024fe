"""Actions that restart nodes, and take them in and out of service."""

from collections.abc import Callable
from functools import partial

from dashboard.access.models import Role
from dashboard.actions.action import Action, ActionOutcome, Observation, failed, succeeded, under_way
from dashboard.actions.catalog.lifecycle import reaching, running_effect
from dashboard.actions.parameters import RUNNING_TASKS, Values, fate_of_tasks, make_serializer
from dashboard.base.words import count
from dashboard.mirror.models import STARTING_NODE_STATES, Node
from dashboard.mirror.problems import problem

# Azure's docs allow only idle and running nodes, yet it has rebooted starting ones and advises it for unusable ones.
_BUSY = {
    "rebooting": "The node is rebooting.",
    "reimaging": "The node is being reimaged.",
    "leavingpool": "The node is leaving its pool.",
    "deallocating": "The node is being deallocated.",
    "deallocated": "The node is deallocated.",
}
# Each of these ends in a boot.
_BOOTS = {"rebooting", "reimaging", "upgradingos", "preempted", "deallocated"}


def fate_of_running(node: Node, values: Values) -> str:
    option = next((value for name, value in values.items() if name.endswith("Option")), None)
    return running_effect(node.running_tasks_count, fate_of_tasks(option), " on it")


def _effect(what: str) -> Callable[[Node, Values], list[str]]:
    return lambda node, values: [what, fate_of_running(node, values)]


def _busy(node: Node) -> str | None:
    return _BUSY.get(node.state)


def _restarted(via: str, observation: Observation[Node]) -> bool:
    """Tell whether the node shows this restart. A new boot time counts only where nothing else explains it."""
    before, since = observation.state_before, observation.states_seen
    was_to_boot_anyway = before in (*STARTING_NODE_STATES, *_BOOTS) or _BOOTS & set(since)
    booted_again = observation.moved("last_boot_time") and observation.times_before["last_boot_time"] is not None
    return via in since or (booted_again and not was_to_boot_anyway)


def _comes_back(via: str, observation: Observation[Node]) -> ActionOutcome:
    node = observation.target
    booted = via in observation.states_seen or observation.moved("last_boot_time")
    restarted = booted or observation.state_before == "deallocated"
    if node.state in ("idle", "running", "offline") and restarted and node.gone_at is None:
        return succeeded(f"The node is back, and {'drained' if node.state == 'offline' else node.state}.")
    if booted or observation.moved("state_transition_time"):
        if node.state == "starttaskfailed":
            return failed("The node restarted, but its start task failed.", "StartTaskFailed")
        if node.state == "unusable":
            found = problem(node.errors[0]) if node.errors else None
            return failed(
                f"The node is unusable. {found.meaning if found else ''}".strip(), found.code if found else ""
            )
        if node.state in ("preempted", "leavingpool", "deallocated"):
            return failed("The node was taken out of service before it came back.")
    return under_way("The node is starting." if restarted else "Waiting for the node to restart.")


def _drain_effect(node: Node, values: Values) -> list[str]:
    counted = ["Autoscale still counts it, and adds no node in its place."] * node.pool.enable_auto_scale
    return [
        "The node takes no new tasks. It stays in the pool, and is still billed.",
        *counted,
        fate_of_running(node, values),
    ]


def _drain_outcome(observation: Observation[Node]) -> ActionOutcome:
    node = observation.target
    if node.scheduling_state != "disabled":
        return failed("Something else has let the node take tasks again.")
    if node.running_tasks_count:
        return under_way(f"It takes no new tasks. {count(node.running_tasks_count, 'task')} still running.")
    return succeeded("The node is drained.")


_node_action = partial(Action[Node], target=Node, role=Role.OPERATOR)

REBOOT = _node_action(
    name="node.reboot",
    label="Reboot",
    suffix="reboot",
    parameters=make_serializer("Reboot", nodeRebootOption=RUNNING_TASKS),
    blocked=_busy,
    effect=_effect("The node restarts, and runs its pool's start task again."),
    landed=partial(_restarted, "rebooting"),
    outcome=partial(_comes_back, "rebooting"),
    repeatable=False,
    disruptive=True,
    prominent=True,
)

REIMAGE = _node_action(
    name="node.reimage",
    label="Reimage",
    suffix="reimage",
    parameters=make_serializer("Reimage", nodeReimageOption=RUNNING_TASKS),
    blocked=_busy,
    effect=_effect("The node's operating system is installed afresh, and the files on it are lost."),
    landed=partial(_restarted, "reimaging"),
    outcome=partial(_comes_back, "reimaging"),
    repeatable=False,
    disruptive=True,
)

DRAIN = _node_action(
    name="node.drain",
    label="Drain",
    suffix="disablescheduling",
    parameters=make_serializer("Drain", nodeDisableSchedulingOption=RUNNING_TASKS),
    blocked=lambda node: "The node is already drained." if node.scheduling_state == "disabled" else None,
    effect=_drain_effect,
    landed=lambda observation: observation.target.scheduling_state == "disabled",
    outcome=_drain_outcome,
    repeatable=True,
    disruptive=True,
)

UNDRAIN = _node_action(
    name="node.undrain",
    label="Undrain",
    suffix="enablescheduling",
    blocked=lambda node: None if node.scheduling_state == "disabled" else "The node is not drained.",
    effect=lambda node, values: ["The node takes tasks again."],
    landed=lambda observation: observation.target.scheduling_state == "enabled",
    outcome=lambda observation: (
        succeeded("The node takes tasks again.")
        if observation.target.scheduling_state == "enabled"
        else failed("Something else has drained the node again.")
    ),
    repeatable=True,
    prominent=True,
)

DEALLOCATE = _node_action(
    name="node.deallocate",
    label="Deallocate",
    suffix="deallocate",
    parameters=make_serializer("Deallocate", nodeDeallocateOption=RUNNING_TASKS),
    blocked=_busy,
    effect=_effect("The node is shut down. It keeps its place in the pool until it is started again."),
    landed=lambda observation: observation.target.state in ("deallocating", "deallocated"),
    # A node that is left to finish its tasks first goes between running and idle meanwhile.
    outcome=lambda observation: (
        under_way("Waiting for the node to shut down.")
        if observation.target.state in ("idle", "running", "offline")
        else reaching("deallocated", "deallocating", "The node is deallocated.")(observation)
    ),
    repeatable=True,
    disruptive=True,
)

START = _node_action(
    name="node.start",
    label="Start",
    suffix="start",
    blocked=lambda node: None if node.state == "deallocated" else "Only a deallocated node can be started.",
    effect=lambda node, values: ["The node starts, takes tasks, and is billed again."],
    landed=lambda observation: observation.target.state not in ("deallocated", "leavingpool"),
    outcome=partial(_comes_back, "starting"),
    repeatable=True,
    prominent=True,
)

ACTIONS = (START, UNDRAIN, REBOOT, REIMAGE, DRAIN, DEALLOCATE)
