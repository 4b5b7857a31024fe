"""The bottom of the model: what the parts of an account share, and what pools, jobs and schedules have in common."""

import random
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self, TypeVar

from dashboard.simulator.clock import Clock, Timeline, Timer
from dashboard.simulator.errors import ServiceError
from dashboard.simulator.formats import Json, drop_nulls, etag, iso, maybe_iso
from dashboard.simulator.record import Record

T = TypeVar("T")
R = TypeVar("R", bound="Resource")
_CLOSED = {"completed": "Completed", "terminating": "BeingTerminated", "deleting": "BeingDeleted"}


class ById(Mapping[str, T]):
    """A mapping whose ids match without case and keep their own. It iterates over a copy, as the server may run."""

    def __init__(self, noun: str) -> None:
        self.noun = noun  # As Azure's error codes spell it.
        self._items: dict[str, tuple[str, T]] = {}

    def __getitem__(self, id: str) -> T:
        return self._items[id.lower()][1]

    def __setitem__(self, id: str, item: T) -> None:
        self._items[id.lower()] = (id, item)

    def __delitem__(self, id: str) -> None:
        del self._items[id.lower()]

    def __iter__(self) -> Iterator[str]:
        return iter([id for id, _ in self._items.values()])

    def __len__(self) -> int:
        return len(self._items)

    def all(self) -> list[T]:
        return [item for _, item in self._items.values()]

    def find(self, id: str) -> T:
        if id not in self:
            raise ServiceError(f"{self.noun}NotFound")
        return self[id]


@dataclass
class Timings:
    """The seconds that the service takes to do things."""

    resize: float = 2
    boot: float = 1
    start_task: float = 1
    reboot: float = 2
    reimage: float = 3
    dispatch: float = 0  # From a free slot and a queued task to the task starting.
    prepare: float = 1
    task: float = 5  # A task added over HTTP with no `sleep N` in its command line.
    disable: float = 1
    terminate: float = 1
    delete: float = 2
    between_autoscale_calls: float = 30


@dataclass
class AccountQuotas:
    """The limits that requests are held to. Builders ignore them."""

    dedicated_cores: int = 10_000
    spot_cores: int = 10_000
    family_cores: dict[str, int] = field(default_factory=dict)  # Dedicated cores, by `VmSize.family`.
    pools: int = 500
    jobs: int = 1000  # Unfinished jobs and schedules.


class BaseAccount:
    """The part of an account that its pools, nodes and jobs rely on. It knows none of them."""

    def __init__(self, clock: Clock, seed: str) -> None:
        self.clock = clock
        self.timeline = Timeline(clock)
        self.random = random.Random(seed)
        self.record = Record(self.timeline)
        self.quotas = AccountQuotas()
        self.timings = Timings()
        self.url = "http://127.0.0.1"
        self.applications: ById[Json] = ById("Application")
        self.serves_storage = False  # Whether `storage_url` stands in for the storage accounts of `outputFiles`.

    @property
    def storage_url(self) -> str:
        return f"{self.url}/storage"

    def new_guid(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def check_packages(self, props: Json) -> None:
        for reference in props.get("applicationPackageReferences", ()):
            versions = self.applications.get(reference["applicationId"], {}).get("versions")
            if not versions or reference.get("version", versions[0]) not in versions:
                error = ServiceError("InvalidApplicationPackageReferences")
                error.values[reference["applicationId"]] = "The specified application package does not exist."
                raise error


class Resource:
    """A pool, job or schedule."""

    collection: str  # As its URL spells it.
    noun: str  # As error codes spell it.

    def __init__(self, account: BaseAccount, id: str, props: Json) -> None:
        self.account = account
        self.timeline = account.timeline
        self.id = id
        self.props = props  # Spelt as Azure does, and sent back as they are.
        self.created = self.modified = self.since = self.timeline.stamp()
        self.state = "active"
        self.previous: str | None = None
        self.previous_since: float | None = None
        self.timer = Timer()
        self.stats: Json = {}
        self.stats_expire = 0.0

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id} {self.state}>"

    @property
    def url(self) -> str:
        return f"{self.account.url}/{self.collection}/{self.id}"

    def touch(self) -> Self:
        """Move the eTag. Only a client's edit does that; the service's own progress does not."""
        self.modified = self.timeline.stamp()
        return self

    def move_to(self, state: str) -> None:
        self.previous, self.previous_since = self.state, self.since
        self.state, self.since = state, self.timeline.now

    def set_timer(self, seconds: float, action: Callable[[], object]) -> None:
        self.timer.cancel()
        self.timer = self.timeline.after(seconds, action)

    def require_open(self, *, unless: tuple[str, ...] = ()) -> Self:
        """Refuse with an error such as `JobCompleted` or `PoolBeingDeleted` if it has ended or is ending."""
        if self.state in _CLOSED and self.state not in unless:
            raise ServiceError(self.noun + _CLOSED[self.state])
        return self

    def identity(self) -> Json:
        return {
            "id": self.id,
            "url": self.url,
            "eTag": etag(self.modified),
            "lastModified": iso(self.modified),
            "creationTime": iso(self.created),
            "state": self.state,
            "stateTransitionTime": iso(self.since),
        }

    def wire_with(self, execution: Json) -> Json:
        """Return the JSON of a job or schedule, given its `executionInfo`."""
        previous = {"previousState": self.previous, "previousStateTransitionTime": maybe_iso(self.previous_since)}
        return drop_nulls(self.identity() | previous | {"executionInfo": drop_nulls(execution)} | self.props)


class ResourceTable(ById[R]):
    def require_unused(self, id: str) -> None:
        if id in self:
            raise ServiceError(self.noun + ("BeingDeleted" if self[id].state == "deleting" else "Exists"))
