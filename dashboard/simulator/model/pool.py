"""A pool, which offers its free nodes to its jobs."""

from collections import Counter, defaultdict
from typing import Protocol

from dashboard.simulator import catalog
from dashboard.simulator.errors import ServiceError, bad_property
from dashboard.simulator.formats import Json, drop_nulls, iso
from dashboard.simulator.model.allocation import Allocation, resize_error
from dashboard.simulator.model.autoscale import Autoscale, check_formula
from dashboard.simulator.model.base import BaseAccount, ById, ResourceTable
from dashboard.simulator.model.node import DEFAULT_IDENTITY, BasePool, Node, node_errors
from dashboard.simulator.model.outcome import Outcome


class PoolJob(Protocol):
    """A job as the pool that it runs on sees it."""

    props: Json

    def dispatch(self, pool: "Pool") -> None: ...
    def pool_changed(self) -> None: ...
    def node_booted(self, node: Node) -> None: ...
    def task_counts(self) -> Counter[str]: ...


class Pool(BasePool):
    collection, noun = "pools", "Pool"

    def __init__(self, pools: "PoolTable", id: str, props: Json) -> None:
        defaults = {
            "virtualMachineConfiguration": catalog.UBUNTU.configuration(),
            "resizeTimeout": "PT15M",
            "enableAutoScale": False,
            "enableInterNodeCommunication": False,
            "taskSlotsPerNode": 1,
            "taskSchedulingPolicy": {"nodeFillType": "Spread"},
            "targetNodeCommunicationMode": "default",
            "currentNodeCommunicationMode": "simplified",
        }
        super().__init__(pools.account, id, defaults | props)
        self.target_dedicated = self.props.pop("targetDedicatedNodes", 0)
        self.target_spot = self.props.pop("targetLowPriorityNodes", 0)
        self.nodes = ById("Node")
        self.free_nodes: dict[Node, None] = {}  # Those with a free slot, in the order in which they get tasks.
        self.jobs = pools.open_jobs[id.lower()]
        self.allocation = Allocation(self, self._room)
        self.autoscale = Autoscale(self, self.allocation, self._task_counts)
        self._pools = pools
        self._awake = False
        pools[id] = self
        self.configure({})

    def configure(self, changes: Json) -> None:
        props = self.props = drop_nulls(self.props | changes)
        props["vmSize"] = props["vmSize"].lower()
        policy = props["taskSchedulingPolicy"]
        props["taskSchedulingPolicy"] = policy | {"nodeFillType": policy["nodeFillType"].capitalize()}
        if "startTask" in props:
            defaults = {"userIdentity": DEFAULT_IDENTITY, "maxTaskRetryCount": 0, "waitForSuccess": True}
            props["startTask"] = defaults | props["startTask"]
        if "startTask" in changes:
            self.start_task_failure = self.start_task_hang = None
        if changes.keys() & {"applicationPackageReferences", "mountConfiguration", "virtualMachineConfiguration"}:
            self.boot_errors = None
        self.size = catalog.vm_size(props["vmSize"])
        self.slots = props["taskSlotsPerNode"]
        self.windows = "windows" in props["virtualMachineConfiguration"]["nodeAgentSKUId"]
        for job in self.jobs:
            job.pool_changed()

    def _task_counts(self) -> Counter[str]:
        return sum((job.task_counts() for job in self.jobs), Counter())

    def _room(self, dedicated: bool) -> tuple[int, str]:
        """Return how many more nodes the tightest quota allows, and its error code."""
        size, quotas, used = self.size, self.account.quotas, self._pools.cores_in_use
        if not dedicated:
            limits = [(quotas.spot_cores - used(dedicated=False), "AccountLowPriorityCoreQuotaReached")]
        else:
            limits = [(quotas.dedicated_cores - used(), "AccountCoreQuotaReached")]
            if size.family in quotas.family_cores:
                left = quotas.family_cores[size.family] - used(family=size.family)
                limits.append((left, "AccountVMSeriesCoreQuotaReached"))
        cores, code = min(limits)
        return max(0, cores // size.cores), code

    def resize(self, dedicated: int = 0, spot: int = 0, option: str = "requeue", *, ago: float = 0) -> None:
        with self.timeline.moment(ago):
            self.allocation.resize(dedicated, spot, option)

    def remove_nodes(self, nodes: list[Node], option: str = "requeue") -> None:
        with self.timeline.moment():
            for node in nodes:
                node.leave(option)
            staying = [node.dedicated for node in self.nodes.all() if node.state != "leavingpool"]
            self.resize(staying.count(True), staying.count(False), option)

    def delete(self, *, stuck: bool = False, ago: float = 0) -> None:
        with self.timeline.moment(ago):
            if self.state == "active":
                self.move_to("deleting")
                self.resize(0, 0)
                if not stuck:
                    self.set_timer(self.account.timings.delete, self.remove)

    def remove(self) -> None:
        """Remove the pool at once. Its tasks go back to their queues."""
        with self.timeline.moment():
            self.timer.cancel()
            self.state = "deleting"
            for node in self.nodes.all():
                node.remove()
            del self._pools[self.id]

    def fail_resize(
        self,
        code: str = "AllocationFailed",
        message: str = "",
        *,
        dedicated: int | None = None,
        spot: int | None = None,
        lasting: bool = False,
        ago: float = 0,
        **values: str,
    ) -> None:
        """Make a resize to these targets have just failed. If `lasting`, later ones fail too."""
        with self.timeline.moment(ago):
            self.target_dedicated = self.target_dedicated if dedicated is None else dedicated
            self.target_spot = self.target_spot if spot is None else spot
            error = resize_error(code, message, **values)
            self.allocation.move_to("steady")
            self.allocation.errors, self.allocation.failure = [error], error if lasting else None

    def stick_resize(self, dedicated: int = 0, spot: int = 0, *, ago: float = 0) -> None:
        """Begin a resize that only stopping ends."""
        with self.timeline.moment(ago):
            self.allocation.stuck = True
            self.resize(dedicated, spot)

    def break_start_task(
        self, exit_code: int | None = 1, stderr: str = "", *, stdout: str = "", code: str | None = None, ago: float = 0
    ) -> None:
        """Fail the start task on every node, now and at every boot until it is edited."""
        with self.timeline.moment(ago):
            self.props.setdefault("startTask", {"commandLine": "./setup.sh"})
            self.start_task_failure = Outcome(exit_code, stderr, code, stdout=stdout)
            for node in self.nodes.all():
                node.fail_start_task(exit_code, stderr, stdout=stdout, code=code)

    def hang_start_task(self, stderr: str = "", *, stdout: str = "", ago: float = 0) -> None:
        """Hang the start task on every node, now and at every boot until it is edited."""
        with self.timeline.moment(ago):
            self.props.setdefault("startTask", {"commandLine": "./setup.sh"})
            self.start_task_hang = Outcome(stderr=stderr, stdout=stdout)
            for node in self.nodes.all():
                node.hang_start_task(stderr, stdout=stdout)

    def break_nodes(self, code: str | None, message: str = "", *, ago: float = 0, **details: str) -> None:
        """Make every node unusable, now and at every boot until the packages, mounts or image are edited."""
        with self.timeline.moment(ago):
            self.boot_errors = node_errors(code, message, **details)
            for node in self.nodes.all():
                node.make_unusable(code, message, lasting=False, ago=0, **details)

    def node_changed(self, node: Node, has_room: bool) -> None:
        # The first free node gets the next task, so moving a node to the back spreads the work.
        if not has_room or self.props["taskSchedulingPolicy"]["nodeFillType"] == "Spread":
            self.free_nodes.pop(node, None)
        if has_room:
            self.free_nodes[node] = None
            self.wake()

    def node_booted(self, node: Node) -> None:
        for job in self.jobs:
            job.node_booted(node)

    def node_removed(self, node: Node) -> None:
        del self.nodes[node.id]
        self.allocation.check()

    def wake(self) -> None:
        if not self._awake:
            self._awake = True
            self.timeline.after(self.account.timings.dispatch, self._dispatch)

    def _dispatch(self) -> None:
        for job in sorted(self.jobs, key=lambda job: -job.props["priority"]) if self.free_nodes else ():
            job.dispatch(self)
        self._awake = False

    def wire(self) -> Json:
        fields: Json = {
            **self.identity(),
            "allocationState": self.allocation.state,
            "allocationStateTransitionTime": iso(self.allocation.since),
            "currentDedicatedNodes": self.current_dedicated,
            "targetDedicatedNodes": self.target_dedicated,
            "currentLowPriorityNodes": self.current_spot,
            "targetLowPriorityNodes": self.target_spot,
            "resizeErrors": self.allocation.errors or None,
            "autoScaleRun": self.autoscale.last_run,
            **self.props,
        }
        if users := fields.get("userAccounts"):
            fields["userAccounts"] = [drop_nulls(user | {"password": None}) for user in users]
        return drop_nulls(fields)


class PoolTable(ResourceTable[Pool]):
    def __init__(self, account: BaseAccount) -> None:
        super().__init__(Pool.noun)
        self.account = account
        # Unfinished jobs by lower-case pool id, since a job may name a pool that does not exist yet.
        self.open_jobs: defaultdict[str, list[PoolJob]] = defaultdict(list)

    def cores_in_use(self, *, dedicated: bool = True, family: str | None = None) -> int:
        return sum(
            pool.size.cores * (pool.current_dedicated if dedicated else pool.current_spot)
            for pool in self.all()
            if family in (None, pool.size.family)
        )

    def create(self, id: str, props: Json) -> Pool:
        """Make a pool as the service does for a client: checked, and with its nodes still to come."""
        _check_pool(props)
        self.account.check_packages(props)
        self.require_unused(id)
        if len(self) >= self.account.quotas.pools:
            raise ServiceError("PoolQuotaReached")
        pool = Pool(self, id, props)
        if props.get("enableAutoScale"):
            pool.autoscale.enable(props["autoScaleFormula"])
        else:
            pool.resize(pool.target_dedicated, pool.target_spot)
        return pool


def _check_pool(props: Json) -> None:
    for name in ("vmSize", "virtualMachineConfiguration"):
        if name not in props:
            raise ServiceError("MissingRequiredProperty", PropertyName=name)
    if not props["vmSize"].lower().startswith(("standard_", "basic_")):
        raise bad_property("vmSize", props["vmSize"], "The specified VM size is not supported")
    if (slots := props.get("taskSlotsPerNode", 1)) > min(4 * catalog.vm_size(props["vmSize"]).cores, 256):
        raise bad_property("taskSlotsPerNode", slots, "It cannot exceed 4 times the cores of a node, or 256")
    if props.get("enableAutoScale"):
        if "autoScaleFormula" not in props or props.get("targetDedicatedNodes") or props.get("targetLowPriorityNodes"):
            raise ServiceError("InvalidAutoScalingSettings", Reason="Autoscale needs a formula, and takes no targets")
        check_formula(props["autoScaleFormula"])
    elif "autoScaleFormula" in props:
        raise ServiceError("InvalidAutoScalingSettings", Reason="A formula needs enableAutoScale")
