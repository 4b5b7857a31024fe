"""The live parts of a resource's page. These tags only lay out what the browser then loads."""

from typing import Any

from django import template

from dashboard.live.file_refs import FileRef
from dashboard.mirror.engines import Engine, engine_of
from dashboard.mirror.models import Node, Task
from dashboard.web.components.live_cells import dialog_url

register = template.Library()

_OUTPUT = ("stdout.txt", "stderr.txt")


@register.inclusion_tag("live/output.html")
def task_output(task: Task) -> dict[str, Any]:
    """Show a task's output. A failed one opens on its stderr, and any other on its stdout, as does Nextflow's."""
    if FileRef(task).owner_is_gone or not task.node_name or task.state == "active":
        return {}
    names = [*_OUTPUT, *(["fileuploaderr.txt"] if task.failure_code.startswith("FileUpload") else [])]
    shown = _output("Output", task, names, task.failed, task.start_time)
    # Nextflow sends all that a task writes to stdout.
    return shown | {"file_ref": shown["file_refs"][0]} if engine_of(task.job) is Engine.NEXTFLOW else shown


@register.inclusion_tag("live/output.html")
def start_task_output(node: Node) -> dict[str, Any]:
    """Show the start task's output, but only while that is what someone would have come for."""
    info = node.start_task_info
    failed = node.state == "starttaskfailed" or bool(info.get("failureInfo"))
    if FileRef(node).owner_is_gone or not (failed or node.state == "waitingforstarttask"):
        return {}
    return _output("Start task output", node, [f"startup/{name}" for name in _OUTPUT], failed, info.get("startTime"))


@register.filter
def file_url(owner: Task | Node, path: str) -> str:
    return FileRef(owner, path).get_absolute_url()


@register.simple_tag(takes_context=True)
def add_certificate_url(context: template.Context) -> str:
    return dialog_url(context["request"], "certificate.add", context["account"])


def _output(title: str, owner: Task | Node, paths: list[str], failed: bool, run: Any) -> dict[str, Any]:
    file_refs = [FileRef(owner, path) for path in paths]
    return {
        "title": title,
        "file_refs": file_refs,
        "file_ref": file_refs[1 if failed else 0],
        "all_files": FileRef(owner).get_absolute_url(),
        # Another run, or a failure, gets a new viewer.
        "run": f"{run} {failed}",
        "settled": failed or owner.state == "completed",
    }
