"""The files on a node. Those of tasks are worked out from the task, so they cost nothing until read."""

import math
from collections.abc import Iterable

from dashboard.simulator.model.disk import DiskFile
from dashboard.simulator.model.job import Job
from dashboard.simulator.model.node import Node
from dashboard.simulator.model.outcome import SideTaskRun
from dashboard.simulator.model.task import Task

Tree = dict[str, DiskFile | None]  # By path from the node's root. None is a directory.
_ROOTS = ("applications", "fsmounts", "shared", "startup", "volatile", "workitems")
_ENDLESS_TASK_PACE = 600  # Seconds over which a task that never ends writes its lines.


def _streams(node: Node, directory: str, out: str, err: str, created: float, modified: float) -> Tree:
    if not node.disk.survives(directory, created):
        return {}
    tree: Tree = {f"{directory}/wd": None}
    for name, text in (("stdout.txt", out), ("stderr.txt", err)):
        content = (text.replace("\n", "\r\n") if node.pool.windows else text).encode()
        tree[f"{directory}/{name}"] = DiskFile(content, len(content), created, modified)
    return {path: file for path, file in tree.items() if node.disk.survives(path, created)}


def _of_run(node: Node, directory: str, run: SideTaskRun) -> Tree:
    said, until = run.outcome or run.so_far, run.ended or run.started
    return _streams(node, directory, f"Preparing the node\n{said.stdout}", said.stderr, run.started, until)


def output_of(task: Task) -> tuple[str, str]:
    """Return the stdout and stderr that a task has written so far."""
    script, until = task.definition.script, task.ended or task.job.timeline.now
    lines = (script.stdout(task) if callable(script.stdout) else script.stdout).splitlines(keepends=True)
    if task.result != "success":
        seconds = script.seconds_of(task)
        share = (until - (task.started or until)) / ((seconds if seconds < math.inf else _ENDLESS_TASK_PACE) or 1)
        # The last line is the one that says it went well.
        lines = lines[: min(int(share * len(lines)) + 1, max(len(lines) - 1, 1))]
    out, err = (task.outcome.stdout, task.outcome.stderr) if task.outcome else ("", "")
    return "".join(lines) + out, err


def _of_task(node: Node, task: Task) -> Tree:
    if task.started is None or task.node is not node:
        return {}
    return _streams(node, task.job.directory(task.id), *output_of(task), task.started, task.ended or node.timeline.now)


def tree_of(node: Node, *, jobs: Iterable[Job] = (), task: Task | None = None) -> Tree:
    """List the node's own files, and those that these jobs or this one task left on it."""
    tree: Tree = dict.fromkeys(_ROOTS)
    if node.start_run:
        tree |= _of_run(node, "startup", node.start_run)
    if task:
        tree |= _of_task(node, task)
    for job in jobs:
        for _, run, directory in job.side_runs(node):
            tree |= _of_run(node, directory, run)
        for each in job.tasks.scan() if job.pool is node.pool else ():
            if each.node is node and not each.files_expired:
                tree |= _of_task(node, each)
    tree |= {path: file for path, file in node.disk.files.items() if node.disk.survives(path, file.created)}
    for path in list(tree):
        while (path := path.rpartition("/")[0]) and path not in tree:
            tree[path] = None
    return tree
