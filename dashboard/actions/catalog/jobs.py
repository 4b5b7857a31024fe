from dataclasses import replace
from functools import partial

from dashboard.access.models import Role
from dashboard.actions.action import Action, Input
from dashboard.actions.catalog.lifecycle import (
    being_deleted,
    cloning,
    creation,
    deletion,
    editing,
    patch_effect,
    reaching,
    replacing,
    running_effect,
)
from dashboard.actions.catalog.retirement import body_if_left
from dashboard.actions.parameters import Flag, Option, Parameters, Text, Values, fate_of_tasks, make_serializer
from dashboard.actions.serializers.jobs import JobChanges, JobProperties, NewJob
from dashboard.base.words import count, span
from dashboard.mirror.engines import engine_of
from dashboard.mirror.idle_jobs import left_after
from dashboard.mirror.models import Job, Resource

_FORCE = Flag(label="Force: do not wait for nodes to clean up")
_CHANGEABLE = (
    Input("poolInfo.poolId", "Pool"),
    Input("priority", "Priority", "From -1000 to 1000."),
    Input("maxParallelTasks", "Most tasks at once", "-1 for no limit."),
    Input("constraints.maxWallClockTime", "Time limit", "Such as 12 h."),
    Input("constraints.maxTaskRetryCount", "Retries per task", "-1 for no limit."),
    Input("onAllTasksComplete", "When all tasks complete"),
)
_INPUTS = (
    Input("id", "Id"),
    *_CHANGEABLE,
    Input("usesTaskDependencies", "Task dependencies"),
    Input("jobPreparationTask.commandLine", "Preparation task", "Runs on each node before the job's first task there."),
)

Terminate = make_serializer(
    "Terminate",
    terminateReason=Text(label="Note for Azure", max_length=1000, help_text="Kept on the job as its terminate reason."),
    force=_FORCE,
)
Disable = make_serializer(
    "Disable",
    "disableTasks",
    disableTasks=Option(
        [
            ("requeue", "Stop them and queue them again"),
            ("wait", "Let them finish"),
            ("terminate", "Stop them for good"),
        ],
        label="Running tasks",
        initial="requeue",
    ),
)
Force = make_serializer("Force", force=_FORCE)


def has_completed(row: Resource) -> str | None:
    return f"The {row.noun} has completed." if row.state == "completed" else being_deleted(row)


def has_ended(row: Resource) -> str | None:
    return f"The {row.noun} is terminating." if row.state == "terminating" else has_completed(row)


def terminating_unforced(row: Resource, values: Values) -> str | None:
    return None if values.get("force") else has_ended(row)


def _terminate_effect(job: Job, values: Values) -> list[str]:
    return [
        running_effect(job.running_tasks, "be stopped"),
        *([f"{count(job.queued_tasks, 'queued task')} will never run."] if job.queued_tasks else []),
        "A terminated job cannot be started again, and its tasks cannot be rerun.",
        *_breaks_engine(job),
    ]


def _has_work(job: Job) -> str | None:
    return "The job has queued or running tasks." if job.queued_tasks or job.running_tasks else None


def _breaks_engine(job: Job) -> list[str]:
    engine = engine_of(job)
    return [f"This looks like a job of {engine}, which fails if it comes back to a job that has ended."] * bool(engine)


def _ends_while_empty(job: Values) -> bool:
    """Tell whether Azure would end this new job at once: it counts as complete unless it has a manager task."""
    return _ends_by_itself(job) and not job.get("jobManagerTask")


def _ends_by_itself(job: Values) -> bool:
    return str(job.get("onAllTasksComplete")).lower() == "terminatejob"


def _definition(source: Job, job: Values) -> Values:
    return job | {"onAllTasksComplete": "noaction"} if _ends_while_empty(job) else job


def _create_effect(values: Values) -> list[str]:
    tasks = "its manager task" if values.get("jobManagerTask") else "no tasks"
    too_soon = "It is set to terminate when all its tasks are complete, so Azure will end it before any is added."
    return [
        f"Creates the job {values['id']}, with {tasks}. It counts against the quota of active jobs.",
        *([too_soon] if _ends_while_empty(values) else []),
    ]


def _clone_effect(source: Job, values: Values) -> list[str]:
    copy = _definition(source, source.properties) | values
    stays_open = (
        "Unlike that job it stays open, or Azure would end it while it is empty. "
        "Once it has its tasks, edit it to terminate when they complete."
    )
    differs = _ends_by_itself(source.properties) and not _ends_by_itself(copy)
    return [*_create_effect(copy), f"It is set up as {source.name}.", *([stays_open] if differs else [])]


def _edit_effect(job: Job, values: Values) -> list[str]:
    effects = [patch_effect(values)]
    if _ends_by_itself(values) and not _ends_by_itself(job.properties):
        when = "once its tasks are complete" if _has_work(job) else "now, as it has no queued or running task"
        effects.append(f"Azure terminates the job {when}. That cannot be switched off again.")
        effects += _breaks_engine(job)
    return effects


_state_change = partial(Action[Job], target=Job, role=Role.OPERATOR, repeatable=True, prominent=True)

DISABLE = _state_change(
    name="job.disable",
    label="Disable",
    suffix="disable",
    parameters=Disable,
    blocked=has_ended,
    effect=lambda job, values: [
        "No task of the job starts until it is enabled again.",
        running_effect(job.running_tasks, fate_of_tasks(values["disableTasks"])),
    ],
    landed=lambda observation: observation.entered("disabling", "disabled"),
    outcome=reaching("disabled", "disabling", "The job is disabled."),
    disruptive=True,
)

ENABLE = _state_change(
    name="job.enable",
    label="Enable",
    suffix="enable",
    blocked=lambda job: has_ended(job) or ("The job is not disabled." if job.state in ("active", "enabling") else None),
    effect=lambda job, values: [f"{count(job.queued_tasks, 'queued task')} can start again."],
    landed=lambda observation: observation.target.state in ("enabling", "active"),
    outcome=reaching("active terminating completed", "enabling", "The job is enabled."),
)

TERMINATE = _state_change(
    name="job.terminate",
    label="Terminate",
    suffix="terminate",
    in_query=("force",),
    parameters=Terminate,
    blocked=has_completed,
    blocked_with=terminating_unforced,
    effect=_terminate_effect,
    landed=lambda observation: (
        observation.entered("terminating", "completed")
        and observation.target.terminate_reason in (observation.sent.get("terminateReason"), "UserTerminate")
    ),
    outcome=reaching("completed", "terminating", "The job has ended."),
    disruptive=True,
)

RETIRE = replace(
    TERMINATE,
    name="job.retire",
    label="Terminate if still idle",
    own_route=True,
    in_query=(),
    parameters=Parameters,
    body=body_if_left,
    blocked=lambda job: has_ended(job) or _has_work(job),
    effect=lambda job, values: [
        f"The job is terminated, unless it was in use in the last {span(left_after(job))} or is likely to be again.",
        "That frees its place in the job quota. It cannot be started again, and its tasks cannot be rerun.",
    ],
    prominent=False,
)

CREATE = creation(Job, NewJob, inputs=_INPUTS, effect=lambda account, values: _create_effect(values))
CLONE = cloning(Job, NewJob, _definition, inputs=_INPUTS, effect=_clone_effect)
EDIT = editing(Job, JobChanges, inputs=_CHANGEABLE, blocked=being_deleted, effect=_edit_effect)
REPLACE = replacing(Job, JobProperties, blocked=being_deleted)
DELETE = deletion(
    Job,
    parameters=Force,
    in_query=("force",),
    effect=lambda job, values: [
        f"Deletes the job and its {count(job.listed_tasks, 'task')}, with their files on the nodes.",
        running_effect(job.running_tasks, "be stopped"),
    ],
)

ACTIONS = (CREATE, ENABLE, DISABLE, TERMINATE, RETIRE, EDIT, REPLACE, CLONE, DELETE)
