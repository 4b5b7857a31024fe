"""The simulator's state and the mirror's, in one shape, so that they can be compared."""

from dashboard.mirror.models import Node, Task


def in_azure(azure):
    state = {}
    for pool in azure.pools.all():
        counts = (pool.current_dedicated, pool.current_spot, pool.target_dedicated, pool.target_spot)
        state["pool", pool.id] = (pool.state, pool.allocation.state, *counts)
        state |= {("node", pool.id, node.id): node.state for node in pool.nodes.all()}
    for job in azure.jobs.all():
        tasks = job.tasks.all()
        failed = sum(task.state == "completed" and task.result == "failure" for task in tasks)
        state["job", job.id] = (job.state, len(tasks), sum(task.state == "active" for task in tasks), failed)
        state |= {("task", job.id, task.id): (task.state, task.exit_code) for task in tasks}
    return state | {("schedule", schedule.id): schedule.state for schedule in azure.schedules.all()}


def in_mirror(account):
    state = {}
    for pool in account.pools.living():
        current = (pool.current_dedicated_nodes, pool.current_low_priority_nodes)
        target = (pool.target_dedicated_nodes, pool.target_low_priority_nodes)
        state["pool", pool.name] = (pool.state, pool.allocation_state, *current, *target)
    for job in account.jobs.living():
        state["job", job.name] = (job.state, job.listed_tasks, job.active_tasks, job.listed_failed_tasks)
    for pool, name, node_state in (
        Node.objects.living().filter(pool__account=account).values_list("pool__name", "name", "state")
    ):
        state["node", pool, name] = node_state
    tasks = Task.objects.living().filter(job__account=account, job__gone_at=None)
    for job, name, *facts in tasks.values_list("job__name", "name", "state", "exit_code"):
        state["task", job, name] = tuple(facts)
    return state | {("schedule", row.name): row.state for row in account.schedules.living()}
