"""Formulas to start from."""

LET_TASKS_FINISH = "$NodeDeallocationOption = taskcompletion"
_MOST_NODES = 10


def starters(slots: int) -> dict[str, str]:
    return {
        "Follow the queue": follow_the_queue(slots, _MOST_NODES, 0),
        "Spot first": (
            f"{_demand(slots, _MOST_NODES)}// Dedicated nodes stand in for Spot nodes that Azure has taken back.\n"
            "$TargetDedicatedNodes = min(nodes, max(0, $PreemptedNodeCount.GetSample(1)));\n"
            f"$TargetLowPriorityNodes = nodes;\n{LET_TASKS_FINISH};"
        ),
        "Working hours": (
            "// The clock is UTC. Monday is 1.\nnow = time();\n"
            "working = now.weekday >= 1 && now.weekday <= 5 && now.hour >= 8 && now.hour < 18;\n"
            f"$TargetDedicatedNodes = working ? {_MOST_NODES} : 0;\n{LET_TASKS_FINISH};"
        ),
    }


def _demand(slots: int, most: int) -> str:
    """Return the statements that set `nodes` to what the pending tasks need."""
    # With too few samples, asking for a span of them is an error, so the latest one stands in.
    return f"""mostNodes = {most};
slots = {slots};
sampled = $PendingTasks.GetSamplePercent(TimeInterval_Minute * 5);
latest = max(0, $PendingTasks.GetSample(1));
tasks = sampled < 70 ? latest : max(latest, avg($PendingTasks.GetSample(TimeInterval_Minute * 5)));
nodes = min(mostNodes, ceil(tasks / slots));
"""


def follow_the_queue(slots: int, dedicated: int, spot: int) -> str:
    """Return a formula that goes from no nodes up to these, the dedicated ones first."""
    targets = (f"min(nodes, {dedicated})", f"max(0, nodes - {dedicated})") if spot else ("nodes", "0")
    return (
        f"{_demand(slots, dedicated + spot)}$TargetDedicatedNodes = {targets[0]};\n"
        f"$TargetLowPriorityNodes = {targets[1]};\n{LET_TASKS_FINISH};"
    )
