"""Plays the timings of real workflows to the comparison behind `tasks-stuck`, as each kind of client shows them."""

import csv
import heapq
import math
from collections import defaultdict
from typing import NamedTuple

from dashboard.simulator.engines import read_graph
from dashboard.triage.stuck.likeness import MIN_STUCK, Run, compare

# No task of these graphs takes 30 minutes, so they are also played this much slower.
SLOWED = 60
_SLOTS, _LOOKS_EVERY = 32, 300


class Timed(NamedTuple):
    id: str
    kind: str
    added: float
    start: float
    end: float
    slots: int = 1
    stage: int = 0
    failed: bool = False


def timings(path, slowed=1):
    if path.parent.name == "graphs":
        return list(_scheduled(read_graph(path), slowed))
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [
        Timed(
            f"{row['process']}-{number}",
            row["process"],
            *(float(row[name]) for name in ("submitted", "started", "ended")),
            slots=max(1, round(float(row["cpus"]))),
            failed=row["failed"] == "1",
        )
        for number, row in enumerate(rows)
    ]


def _scheduled(steps, slowed):
    children, left, done = defaultdict(list), {step.id: len(step.parents) for step in steps}, {}
    for step in steps:
        for parent in step.parents:
            children[parent].append(step)
    ready, free = sorted((0, step) for step in steps if not step.parents), [0] * _SLOTS
    while ready:
        added, step = heapq.heappop(ready)
        start = max(added, free[0])
        stage = max((done[parent].stage + 1 for parent in step.parents), default=0)
        done[step.id] = Timed(step.id, step.kind, added, start, start + step.seconds * slowed, stage=stage)
        heapq.heapreplace(free, done[step.id].end)
        yield done[step.id]
        for child in children[step.id]:
            left[child.id] -= 1
            if not left[child.id]:
                heapq.heappush(ready, (max(done[parent].end for parent in child.parents), child))


def job_for_each_step(tasks):
    """As Nextflow does."""
    jobs = defaultdict(list)
    for task in tasks:
        jobs[task.kind].append((task, "nf", 0))
    return list(jobs.values())


def named_in_one_job(tasks):
    """As Snakemake does, or a client that uses Batch's dependencies."""
    return [[(task, task.id, task.stage) for task in tasks]]


def unnamed_in_one_job(tasks):
    """As TES does."""
    return [[(task._replace(slots=1), "", 0) for task in tasks]]


def verdicts(job, now):
    """Returns "notice" or "alert" for each task that is called stuck now."""

    def run(task, name, stage):
        return Run(task.id, name, task.added, task.start, min(now, task.end) - task.start, task.slots, stage)

    running = [run(*each) for each in job if each[0].start <= now < each[0].end]
    if all(each.seconds < MIN_STUCK for each in running):
        return {}
    finished = [run(*each) for each in job if each[0].end <= now and not each[0].failed]
    return {
        each.key: "alert" if each.seconds >= (usual.alert_after or math.inf) else "notice"
        for runs, usual in compare(running, finished)
        for each in runs
        if each.seconds >= usual.notice_after
    }


def false_alarms(job):
    """Returns the worst that is said of each task of a healthy job."""
    # A task looks worst just before it, or another, ends.
    long = [task for task, *_ in job if task.end - task.start > MIN_STUCK]
    moments = {task.end // _LOOKS_EVERY * _LOOKS_EVERY for task, *_ in job}
    found = {}
    for now in sorted(at for at in moments if any(task.start + MIN_STUCK <= at < task.end for task in long)):
        found |= {key: said for key, said in verdicts(job, now).items() if found.get(key) != "alert"}
    return found


def hang(job, place, within):
    """Lets one task hang. Returns after how long it is first called stuck, and first pages: None if not `within`."""
    task, *shown = job[place]
    # Other steps that were added after it would have ended may have needed it.
    job = [each for each in job if each[0] is not task and (each[0].added < task.end or each[0].kind == task.kind)]
    job.append((task._replace(end=math.inf), *shown))
    first, seconds = {}, MIN_STUCK
    while seconds <= within and "alert" not in first:
        first.setdefault(verdicts(job, task.start + seconds + 1).get(task.id), seconds)
        seconds *= 1.15
    return min((first[said] for said in ("notice", "alert") if said in first), default=None), first.get("alert")
