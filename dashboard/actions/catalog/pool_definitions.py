"""Actions that make, change and delete pools."""

from dataclasses import replace
from typing import Any

from rest_framework.serializers import ValidationError

from dashboard.accounts.models import Account
from dashboard.actions.action import Input, SendContext
from dashboard.actions.catalog.lifecycle import (
    being_deleted,
    cloning,
    creation,
    deletion,
    editing,
    patch_effect,
    replacing,
    running_effect,
)
from dashboard.actions.catalog.pool_state import saved_autoscale
from dashboard.actions.editing import identity_references
from dashboard.actions.fields import IMAGE
from dashboard.actions.parameters import Values
from dashboard.actions.retired import NO_IDENTITY
from dashboard.actions.serializers.pools import (
    DEDICATED,
    FORMULA,
    INTERVAL,
    SPOT,
    WHILE_EMPTY,
    NewPool,
    PoolChanges,
    PoolProperties,
)
from dashboard.base.words import count, listed
from dashboard.mirror.models import Pool

_ID = Input("id", "Id")
_IMAGE = Input(IMAGE, "Image")
_START_TASK = Input("startTask.commandLine", "Start task", "A command that each node runs when it joins or restarts.")
_INPUTS = (
    _ID,
    Input("vmSize", "VM size", "Such as standard_d4s_v5."),
    _IMAGE,
    Input(DEDICATED, "Dedicated nodes"),
    Input(SPOT, "Spot nodes"),
    Input("enableAutoScale", "Autoscale"),
    Input("resizeTimeout", "Resize timeout", "Such as 15 min, the default."),
    Input(FORMULA, "Autoscale formula"),
    Input(INTERVAL, "Evaluate every", "From 5 min to 168 h."),
    Input("taskSlotsPerNode", "Task slots per node", "Up to 4 per core, and 256."),
    Input("taskSchedulingPolicy.nodeFillType", "Fill nodes"),
    Input("enableInterNodeCommunication", "Inter-node communication"),
    Input("upgradePolicy.mode", "OS upgrades"),
    _START_TASK,
    Input("networkConfiguration.subnetId", "Subnet", "The resource id of a subnet in your virtual network."),
)


def _sizing(values: Values) -> str:
    if values.get("enableAutoScale"):
        return "Its formula sets its size."
    dedicated, spot = values.get(DEDICATED) or 0, values.get(SPOT) or 0
    if not dedicated + spot:
        return "It starts with no nodes."
    return f"Azure starts {dedicated:,} dedicated and {spot:,} Spot nodes, and bills for them."


def _definition(source: Pool, pool: Values) -> Values:
    """Return the settings to clone: for a held pool, its formula rather than the size of the moment.

    Azure reports targets even where a formula sets them, and a last resize's timeout that it would not take.
    """
    if not pool.get("enableAutoScale") and (saved := saved_autoscale(source)):
        pool = pool | saved | {"enableAutoScale": True}
    left_out = (DEDICATED, SPOT) if pool.get("enableAutoScale") else (FORMULA, INTERVAL)
    return {name: value for name, value in pool.items() if name not in (*left_out, "resizeTimeout")}


def _uses_no_identity(pool: Values) -> None:
    if paths := identity_references(pool):
        raise ValidationError({path: [f"{NO_IDENTITY} Give a key or a SAS here instead."] for path in paths})


def _create_effect(account: Account, values: Values) -> list[str]:
    paths = identity_references(values)
    broken = [f"{NO_IDENTITY} So {listed(paths)} cannot work."] if paths else []
    return [f"Creates the pool {values['id']}.", _sizing(values), *broken]


def _clone_effect(source: Pool, values: Values) -> list[str]:
    return [
        f"Creates the pool {values['id']} as a copy of {source.name}, which stays as it is.",
        _sizing(_definition(source, source.properties) | values),
    ]


def _edit_effect(pool: Pool, values: Values) -> list[str]:
    effects = [patch_effect(values)]
    if pool.current_nodes and (fixed := [name for name in values if name in WHILE_EMPTY]):
        effects.append(f"Azure changes {listed(fixed)} only while the pool is empty, and this one has nodes.")
    if pool.current_nodes and values.keys() & {"startTask", "applicationPackageReferences"}:
        effects.append("The nodes it has now take up the change when they are rebooted or reimaged.")
    return effects


def _required_lists(context: SendContext[Any]) -> Values:
    certificates = ["certificateReferences"] if context.client.api_version < "2025-06-01" else []
    return {name: [] for name in ("applicationPackageReferences", "metadata", *certificates)}


def _delete_effect(pool: Pool, values: Values) -> list[str]:
    return [
        f"Deletes the pool and its {count(pool.current_nodes, 'node')}, with every file on them.",
        running_effect(pool.running_tasks, "be stopped and queued again"),
        *([f"{count(pool.queued_tasks, 'queued task')} will have nowhere to run."] if pool.queued_tasks else []),
    ]


CREATE = creation(Pool, NewPool, inputs=_INPUTS, effect=_create_effect)
_Copy = type("PoolCopy", (NewPool,), {"rules": (*NewPool.rules, _uses_no_identity)})
CLONE = cloning(Pool, _Copy, _definition, inputs=_INPUTS, effect=_clone_effect)
UPGRADE_OS = replace(
    CLONE,
    name="pool.upgradeos",
    label="Upgrade OS",
    inputs=(Input("id", "Id of the new pool"), _IMAGE),
    initial=lambda pool: {"id": f"{pool.name[:60]}-new"},
    effect=lambda pool, values: [
        *CLONE.effect(pool, values),
        "Azure cannot upgrade a pool in place. Move its jobs to the new pool, then delete it.",
    ],
)
EDIT = editing(Pool, PoolChanges, inputs=(_START_TASK,), blocked=being_deleted, effect=_edit_effect)
REPLACE = replacing(
    Pool,
    PoolProperties,
    method="POST",
    suffix="updateproperties",
    # Azure takes no If-Match here.
    conditional=False,
    complete=_required_lists,
    blocked=being_deleted,
)
DELETE = deletion(Pool, blocked=being_deleted, effect=_delete_effect)

ACTIONS = (CREATE, EDIT, REPLACE, CLONE, UPGRADE_OS, DELETE)
