"""Actions that take nodes out of a pool. Azure does one resize at a time, so they wait, and go together."""

from collections import Counter
from collections.abc import Collection

from django.utils import timezone

from dashboard.access.models import Role
from dashboard.actions.action import (
    Action,
    ActionOutcome,
    Observation,
    Refused,
    RetryLater,
    SendContext,
    failed,
    succeeded,
    times_of,
    under_way,
)
from dashboard.actions.catalog.lifecycle import being_deleted, running_effect
from dashboard.actions.catalog.nodes import fate_of_running
from dashboard.actions.catalog.pool_state import (
    REMOVALS,
    current_nodes,
    has_settled,
    pool_wait_reason,
    resize_wait_reason,
    scales_itself,
    size,
    sizing_action,
    targets,
    unsteady,
)
from dashboard.actions.catalog.pools import about_hold, resize_failure
from dashboard.actions.catalog.saved_formula import resuming_autoscale, suspend_autoscale, while_suspended
from dashboard.actions.models import Hold, Operation, State, unfinished_on
from dashboard.actions.parameters import RUNNING_TASKS, Many, Text, Values, fate_of_tasks, make_serializer
from dashboard.actions.serializers.pools import DEDICATED, RESIZE_TIMEOUT, SPOT
from dashboard.base.words import count
from dashboard.mirror.lookup import read_live
from dashboard.mirror.models import Node, Pool

_ALLOCATED = "allocation_state_transition_time"
REMOVED = "The node is removed, with the files on it."

Removal = make_serializer("Removal", nodeDeallocationOption=RUNNING_TASKS)
RemoveNodes = make_serializer(
    "RemoveNodes",
    "nodeList",
    nodeList=Many(
        Text(max_length=200), allow_empty=False, max_length=100, label="Node ids", help_text="One on each line."
    ),
    nodeDeallocationOption=RUNNING_TASKS,
    resizeTimeout=RESIZE_TIMEOUT,
)


def _removal_wait_reason(pool: Pool, operation: Operation) -> str | None:
    """Say what a removal waits for. The oldest goes first and takes the others along, to share one resize."""
    if reason := pool_wait_reason(pool, operation):
        return reason
    unsent = unfinished_on(pool, *REMOVALS).filter(stage=0, state__in=(State.QUEUED, State.SENDING))
    behind = unsent.filter(created_at__lt=operation.created_at).exists()
    return "Waiting for an earlier removal from this pool." if behind else None


def _prepare(pool: Pool, description: Values, operation: Operation) -> None:
    """Get the pool ready to lose nodes, and note how it was."""
    if refusal := being_deleted(pool):
        raise Refused(refusal)
    if reason := resize_wait_reason(pool, operation):
        raise RetryLater(reason)
    suspend_autoscale(pool, description, operation)
    operation.notes["prepared_at"] = timezone.now().isoformat()
    operation.notes |= {"size": targets(pool), "current": current_nodes(pool), "allocated": times_of(pool)[_ALLOCATED]}


def _note_shrinking(pool: Pool, nodes: Collection[Node], operation: Operation) -> None:
    """Note the targets that the removal can leave, so that another's resize can be told from it.

    Whether Azure counts down from the target or from the nodes that the pool has is unconfirmed.
    """
    notes, leaving = operation.notes, Counter(DEDICATED if node.is_dedicated else SPOT for node in nodes)
    notes["after"] = {
        kind: [target, *(max(0, start - leaving[kind]) for start in (target, notes["current"][kind]))]
        for kind, target in notes["size"].items()
    }
    if hold := Hold.objects.filter(pool=pool.pk).first():
        hold.expect(notes["size"], notes["after"])


def _removal_body(context: SendContext[Node]) -> Values:
    pool, description = read_live(context.client, context.target.pool)
    # The request goes to the pool.
    context.description, context.etag = description, description.get("eTag")
    _prepare(pool, description, context.operation)
    return context.values


def _combined_body(operation: Operation, body: Values, nodes: list[Node]) -> Values:
    _note_shrinking(nodes[0].pool, nodes, operation)
    return body | {"nodeList": [node.name for node in nodes]}


def _is_leaving(observation: Observation[Node]) -> bool:
    return observation.target.gone_at is not None or observation.target.state == "leavingpool"


def _removal_outcome(observation: Observation[Node]) -> ActionOutcome:
    node, pool, notes = observation.target, observation.target.pool, observation.operation.notes
    if node.gone_at:
        return succeeded("The node has left the pool.")
    resized = pool.allocation_state == "steady" and times_of(pool)[_ALLOCATED] != notes["allocated"]
    if resized and pool.resize_errors and not _is_leaving(observation):
        return resize_failure(pool, "The node is still in the pool.")
    if resized and has_settled(pool):
        return failed("The pool has stopped resizing, and the node is still in it.")
    return under_way("The node is leaving the pool.")


def afterwards(pool: Pool, if_fixed: str, *if_autoscaled: str) -> list[str]:
    """Say what becomes of the pool's size."""
    if scales_itself(pool):
        resumes = "Autoscale is off meanwhile, as Azure requires. Then its formula is put back, and sets the size."
        return [*if_autoscaled, resumes]
    return [if_fixed, *about_hold(pool)]


def _remove_effect(node: Node, values: Values) -> list[str]:
    shrinks = "The pool shrinks by one node, and nothing takes its place."
    return [REMOVED, fate_of_running(node, values), *afterwards(node.pool, shrinks)]


def _listed(pool: Pool, values: Values) -> list[Node]:
    return list(pool.nodes.living().filter(key__in=[name.lower() for name in values["nodeList"]]))


def _listed_effect(pool: Pool, values: Values) -> list[str]:
    nodes = count(len({name.lower() for name in values["nodeList"]}), "node")
    running = sum(node.running_tasks_count for node in _listed(pool, values))
    fate = fate_of_tasks(values.get("nodeDeallocationOption"))
    return [
        f"Removes {nodes}, with the files on them.",
        running_effect(running, fate, " on them"),
        *afterwards(pool, "The pool shrinks, and nothing takes their place."),
    ]


def _listed_body(context: SendContext[Pool]) -> Values:
    _prepare(context.target, context.description, context.operation)
    _note_shrinking(context.target, _listed(context.target, context.values), context.operation)
    context.operation.notes["nodes"] = [name.lower() for name in context.values["nodeList"]]
    return context.values


def _listed_staying(observation: Observation[Pool]) -> list[str]:
    """Read the states of the named nodes that are still there. The pool's own listing does not tell."""
    nodes = observation.client.items(f"/{observation.target.subject}/nodes", select="id,state")
    named = observation.operation.notes["nodes"]
    return [str(node.get("state")).lower() for node in nodes if node["id"].lower() in named]


def _listed_outcome(observation: Observation[Pool]) -> ActionOutcome:
    pool = observation.target
    if pool.gone_at or pool.allocation_state != "steady" or not observation.moved(_ALLOCATED):
        return under_way("The nodes are leaving the pool.")
    if not (staying := _listed_staying(observation)):
        return succeeded(f"The nodes have left. The pool has {size(pool)}.")
    lead = f"{count(len(staying), 'node')} did not leave."
    if pool.resize_errors:
        return resize_failure(pool, lead)
    leaving = "leavingpool" in staying and not has_settled(pool)
    return under_way("The nodes are leaving the pool.") if leaving else failed(lead)


REMOVE = Action(
    name="node.remove",
    label="Remove",
    target=Node,
    role=Role.OPERATOR,
    own_route=True,
    under=lambda node: node.pool,
    suffix="removenodes",
    conditional=True,
    parameters=Removal,
    body=_removal_body,
    combined=_combined_body,
    blocked=lambda node: "The node is already leaving." if node.state == "leavingpool" else being_deleted(node.pool),
    waits=lambda node, operation: _removal_wait_reason(node.pool, operation),
    effect=_remove_effect,
    landed=_is_leaving,
    outcome=_removal_outcome,
    repeatable=True,
    left_undone=while_suspended,
    then=(resuming_autoscale(lambda node: node.pool, "The node has left the pool."),),
    disruptive=True,
)


REMOVE_LISTED = sizing_action(
    name="pool.removenodes",
    label="Remove nodes",
    suffix="removenodes",
    parameters=RemoveNodes,
    body=_listed_body,
    blocked=lambda pool: being_deleted(pool) or unsteady(pool),
    waits=_removal_wait_reason,
    effect=_listed_effect,
    landed=lambda observation: observation.moved(_ALLOCATED) and set(_listed_staying(observation)) <= {"leavingpool"},
    outcome=_listed_outcome,
    repeatable=True,
    left_undone=while_suspended,
    then=(resuming_autoscale(lambda pool: pool, "The nodes have left the pool."),),
    disruptive=True,
)

ACTIONS = (REMOVE, REMOVE_LISTED)
