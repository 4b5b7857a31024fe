"""The action that adds many tasks, in as many requests as Azure's limits take, with a result for each task."""

from collections import Counter
from itertools import islice
from typing import Any

import msgspec
from django.db.models import Count
from rest_framework.serializers import ValidationError

from dashboard.access.models import Role
from dashboard.actions.action import Action, ActionOutcome, Observation, SendContext, failed, succeeded
from dashboard.actions.catalog.jobs import has_ended
from dashboard.actions.documents import MAX_TASKS, LongList
from dashboard.actions.editing import restore_secrets
from dashboard.actions.exports import is_annotation
from dashboard.actions.models import Operation, State, TaskResult
from dashboard.actions.parameters import Many, Parameters, Values
from dashboard.actions.serializers.tasks import NewTask
from dashboard.base.crypto import decrypt, encrypt
from dashboard.base.words import count, listed
from dashboard.batch import Reply
from dashboard.mirror.models import Job, Poll
from dashboard.mirror.redact import clean_text
from dashboard.mirror.watch import request_poll

TASKS_PER_REQUEST = 100
# Azure takes a request of under 1 MB.
BYTES_PER_REQUEST = 950_000
MAX_TRIES = 3

Status = TaskResult.Status


class _Named(msgspec.Struct):
    id: str


def _id_of(task: msgspec.Raw) -> str:
    return msgspec.json.decode(task, type=_Named).id


def _each_can_be_sent(collection: Values) -> None:
    first: dict[str, int] = {}
    for position, task in enumerate(collection["value"]):
        if (earlier := first.setdefault((name := _id_of(task)).lower(), position)) != position:
            raise ValidationError(f"value[{position}]: The id {name} is also that of value[{earlier}].")
        if len(task) > BYTES_PER_REQUEST:
            raise ValidationError(f"value[{position}]: This task alone is over Azure's limit of 1 MB.")


class _EncodedTasks(Many):
    """Keeps each task as JSON once it is checked. As objects, they would take ten times the memory."""

    def validated(self, item: Any) -> msgspec.Raw:
        return msgspec.Raw(msgspec.json.encode(restore_secrets(super().validated(item), {}), order="sorted"))


class TaskCollection(Parameters):
    needs = ("value",)
    rules = (_each_can_be_sent,)
    value = _EncodedTasks(NewTask, allow_empty=False, max_length=MAX_TASKS)

    def to_internal_value(self, data: Any) -> Values:
        return super().to_internal_value(_wrapped(data))


def _wrapped(data: Any) -> Any:
    """Wrap a bare list or one task, which `az batch task create` also takes, as `{"value": [...]}`."""
    if isinstance(data, dict) and "id" in map(str.lower, data):
        data = [data]
    elif isinstance(data, dict):
        data = {key: part for key, part in data.items() if not is_annotation(key)}
    return {"value": data} if isinstance(data, list | LongList) else data


def not_yet_added(operation: Operation, given: Any) -> list[Any] | None:
    """Return the tasks of the operation's document that Azure does not have, or None if that is all of them."""
    tasks = next(filter(None, _wrapped(given).values()))
    lacking = operation.results.filter(status__in=(Status.FAILED, Status.UNSENT)).order_by("position")
    rest = [tasks[position] for position in lacking.values_list("position", flat=True)]
    return rest if len(rest) < len(tasks) else None


def _count_statuses(operation: Operation) -> Counter[str]:
    return Counter(dict(operation.results.values_list("status").annotate(Count("pk")).order_by()))


def _store(operation: Operation, values: Values) -> Values:
    tasks = enumerate(values["value"])
    while batch := list(islice(tasks, TASKS_PER_REQUEST)):
        TaskResult.objects.bulk_create(
            TaskResult(operation=operation, position=position, name=_id_of(task), encrypted_definition=encrypt(task))
            for position, task in batch
        )
    return {"tasks": len(values["value"])}


def _unsent(operation: Operation) -> Any:
    return operation.results.filter(status=Status.UNSENT).order_by("position")


def _next_tasks(context: SendContext[Job]) -> Values:
    tasks, size = [], 0
    for encrypted in _unsent(context.operation).values_list("encrypted_definition", flat=True)[:TASKS_PER_REQUEST]:
        task = decrypt(encrypted)
        size += len(msgspec.json.encode(task))
        if size > BYTES_PER_REQUEST:
            break
        tasks.append(task)
    return {"value": tasks}


def _receive(operation: Operation, body: Values, reply: Reply) -> str | None:
    answers = {str(answer.get("taskId")).lower(): answer for answer in (reply.json() or {}).get("value", [])}
    added = []
    for row in _unsent(operation).defer("encrypted_definition")[: len(body["value"])]:
        answer = answers.get(row.name.lower(), {})
        if str(answer.get("status")).lower() == "success":
            added.append(row.pk)
        else:
            _note_refusal(row, answer, maybe_sent=operation.maybe_sent)
    TaskResult.objects.filter(pk__in=added).update(status=Status.ADDED, error_code="", message="")
    request_poll(Poll.objects.filter(job=operation.target_pk))
    following = _unsent(operation).first()
    return following and f"Sent {following.position:,} of {count(operation.parameters['tasks'], 'task')}."


def _note_refusal(row: TaskResult, answer: Values, *, maybe_sent: bool) -> None:
    error = answer.get("error") or {}
    said = (error.get("message") or {}).get("value") or "Azure gave no result for this task."
    row.error_code, row.message = clean_text(error.get("code", "")), clean_text(said.partition("\nRequestId")[0])
    if row.error_code == "TaskExists" and (maybe_sent or row.tries):
        row.status, row.message = Status.UNKNOWN, "A task has this id. It may be from an earlier try at this request."
    elif str(answer.get("status")).lower() == "clienterror" or row.tries + 1 == MAX_TRIES:
        row.status = Status.FAILED
    row.tries += 1
    row.save(update_fields=["status", "tries", "error_code", "message"])


def _outcome(observation: Observation[Job]) -> ActionOutcome:
    counts = _count_statuses(observation.operation)
    if counts[Status.FAILED]:
        return failed(f"Azure refused {count(counts[Status.FAILED], 'task')}.")
    if counts[Status.UNKNOWN]:
        return ActionOutcome(State.UNKNOWN, "Every id is now in the job, but a reply was lost on the way.")
    return succeeded(f"Added {count(counts[Status.ADDED], 'task')}.")


def _summary(operation: Operation) -> str:
    counts = _count_statuses(operation)
    words = {Status.ADDED: "added", Status.FAILED: "refused", Status.UNKNOWN: "uncertain", Status.UNSENT: "not sent"}
    parts = [f"{counts[status]:,} {word}" for status, word in words.items() if counts[status] or word == "added"]
    return f"Of {count(counts.total(), 'task')}: {listed(parts)}."


ADD_COLLECTION = Action(
    name="job.addtaskcollection",
    label="Add tasks from a file",
    target=Job,
    role=Role.ADMIN,
    suffix="addtaskcollection",
    parameters=TaskCollection,
    inputs=(),
    store=_store,
    body=_next_tasks,
    blocked=has_ended,
    effect=lambda job, values: [f"Queues {count(len(values['value']), 'task')} in {job.name}."],
    receive=_receive,
    outcome=_outcome,
    # Azure refuses an id that it has, so no task can be added twice.
    repeatable=True,
    left_undone=_summary,
)

ACTIONS = (ADD_COLLECTION,)
