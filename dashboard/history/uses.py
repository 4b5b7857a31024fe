"""What a node's time goes on."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from dashboard.mirror.models import BROKEN_NODE_STATES, STARTING_NODE_STATES


class Use(NamedTuple):
    name: str
    label: str
    tone: str
    wasted: bool


# In the order in which they are stacked: the usable nodes first.
USES = (
    Use("busy", "Busy", "busy", wasted=False),
    Use("idle", "Idle", "ok", wasted=True),
    Use("starting", "Starting", "wait", wasted=False),
    Use("broken", "Broken", "bad", wasted=True),
    Use("drained", "Drained or leaving", "quiet", wasted=True),
)
WASTED = tuple(use.name for use in USES if use.wasted)
ALL = tuple(use.name for use in USES)
BUSY, NOT_BUSY = ALL[:1], ALL[1:]
KINDS = ("dedicated", "spot")
NODE_TIME = tuple(f"{use}_{kind}" for use in ALL for kind in KINDS)

_USE_OF_STATE = (
    {"running": "busy", "idle": "idle"}
    | dict.fromkeys(STARTING_NODE_STATES, "starting")
    | dict.fromkeys(BROKEN_NODE_STATES, "broken")
)


class Minutes(NamedTuple):
    """All that a pool or job is ranked by: node-minutes, and slot-minutes."""

    dedicated: float
    spot: float
    wasted_dedicated: float
    wasted_spot: float
    slots: float

    @classmethod
    def of(cls, sums: Mapping[str, float]) -> "Minutes":
        nodes = (sum(sums.get(f"{use}_{kind}", 0) for use in uses) for uses in (ALL, WASTED) for kind in KINDS)
        return cls._make((*nodes, sums.get("slots", 0)))


def node_measures(node_counts: dict[str, dict[str, int]]) -> Counter[str]:
    """Turn a pool's counts by state into a sample's. Preempted and deallocated nodes have no machine to pay for."""
    measures: Counter[str] = Counter()
    for kind, states in node_counts.items():
        for state, number in states.items():
            if state == "preempted":
                measures["preempted"] += number
            elif state != "deallocated":
                measures[f"{_USE_OF_STATE.get(state, 'drained')}_{kind}"] += number
    return measures


def node_hours(sums: Mapping[str, float], use: str) -> float:
    return sum(sums.get(f"{use}_{kind}", 0) for kind in KINDS) / 60
