from dashboard.access.models import Role
from dashboard.actions.action import (
    Action,
    ActionOutcome,
    Input,
    Observation,
    RetryLater,
    SendContext,
    succeeded,
    under_way,
)
from dashboard.actions.catalog.jobs import has_ended
from dashboard.actions.catalog.lifecycle import cloning, creation, deletion, editing
from dashboard.actions.parameters import Values
from dashboard.actions.reruns import result_of
from dashboard.actions.serializers.tasks import NewTask, TaskChanges
from dashboard.mirror.models import Task
from dashboard.mirror.watch import poll_of, request_poll

_CONSTRAINTS = (
    Input("constraints.maxWallClockTime", "Time limit", "Such as 2 h."),
    Input("constraints.maxTaskRetryCount", "Retries", "-1 for no limit."),
    Input("constraints.retentionTime", "Keep its files for", "P7D by default."),
)
_INPUTS = (
    Input("id", "Id"),
    Input("requiredSlots", "Slots"),
    Input(
        "commandLine",
        "Command",
        "No shell is implied. For one, write /bin/sh -c '…' or cmd /c … Empty runs a container's entry point.",
    ),
    *_CONSTRAINTS,
    Input("containerSettings.imageName", "Container image"),
)


def _terminate_effect(task: Task, values: Values) -> list[str]:
    stop = "The task will not run." if task.state == "active" else "The task is stopped on its node."
    return [stop, "It is marked as completed, and is not retried."]


def _has_completed(task: Task) -> str | None:
    return "The task has already completed." if task.state == "completed" else None


def _cannot_rerun(task: Task) -> str | None:
    if task.state != "completed":
        return "The task has not completed."
    if task.result == "success":
        return "The task succeeded. Azure reruns only tasks that failed: clone it instead."
    return has_ended(task.job)


def _body_once_recorded(context: SendContext[Task]) -> Values:
    """A rerun wipes the failure off the task. The mirror keeps it, but only if it has seen it."""
    if not Task.objects.filter(pk=context.target.pk, state="completed", end_time=context.target.end_time).exists():
        request_poll(poll_of(context.target), awaited=True)
        raise RetryLater("Waiting until the task's latest failure is recorded.")
    return {}


def _was_reactivated(observation: Observation[Task]) -> bool:
    ran_again = observation.moved("end_time") or observation.moved("state_transition_time")
    return observation.target.state != "completed" or ran_again


def _rerun_outcome(observation: Observation[Task]) -> ActionOutcome:
    if not _was_reactivated(observation):
        return under_way("Waiting for Azure to queue the task.")
    result, message = result_of(observation.target)
    observation.operation.write(result=result)
    return succeeded(message)


RERUN = Action(
    name="task.rerun",
    label="Rerun",
    target=Task,
    role=Role.OPERATOR,
    suffix="reactivate",
    conditional=True,
    body=_body_once_recorded,
    blocked=_cannot_rerun,
    effect=lambda task, values: [
        "The task is queued again, with its retries reset.",
        "Its failure stays on record here. Its output on the node may be overwritten.",
    ],
    landed=_was_reactivated,
    outcome=_rerun_outcome,
    repeatable=False,
    prominent=True,
)

TERMINATE = Action(
    name="task.terminate",
    label="Terminate",
    target=Task,
    role=Role.OPERATOR,
    suffix="terminate",
    blocked=_has_completed,
    effect=_terminate_effect,
    landed=lambda observation: (
        observation.target.state == "completed" and observation.target.failure_code == "TaskEnded"
    ),
    outcome=lambda observation: (
        succeeded("The task has ended.")
        if observation.target.state == "completed"
        else under_way("The task is ending.")
    ),
    repeatable=True,
    disruptive=True,
    prominent=True,
)

ADD = creation(
    Task,
    NewTask,
    name="task.add",
    label="Add task",
    inputs=_INPUTS,
    blocked=has_ended,
    effect=lambda job, values: [f"Queues the task {values['id']} in {job.name}."],
)
CLONE = cloning(
    Task,
    NewTask,
    inputs=_INPUTS,
    blocked=lambda task: has_ended(task.job),
    effect=lambda task, values: [f"Queues the task {values['id']} as a copy of {task.name}."],
)
EDIT = editing(
    Task,
    TaskChanges,
    label="Edit constraints",
    method="PUT",
    inputs=_CONSTRAINTS,
    in_mirror=False,
    effect=lambda task, values: ["Replaces the task's constraints. One that is left out takes its default."],
)
DELETE = deletion(
    Task,
    effect=lambda task, values: [
        "Deletes the task, with its files on the node.",
        *(["It is running, and will be stopped."] if task.state in ("preparing", "running") else []),
    ],
    typed_confirmation=False,
)

ACTIONS = (ADD, RERUN, TERMINATE, EDIT, CLONE, DELETE)
