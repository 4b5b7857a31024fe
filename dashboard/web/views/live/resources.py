"""The live pages and lists below a node, a job, a task or a schedule."""

from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils.safestring import SafeString

from dashboard.access.models import Role
from dashboard.access.roles import access_of
from dashboard.accounts.connect import CALL_FAILURES
from dashboard.accounts.models import Account
from dashboard.base.paging import BadQuery
from dashboard.base.urls import reverse_cached
from dashboard.live import counts, dependencies, executions, extensions
from dashboard.live.file_refs import file_url
from dashboard.live.lists import LiveItem
from dashboard.live.login import pool_users, rdp_response, remote_login
from dashboard.mirror.models import Job, Node, Schedule, Task
from dashboard.mirror.problems import problem
from dashboard.mirror.watch import covering
from dashboard.web.components import resource_columns
from dashboard.web.components.frame import HtmxRequest, is_refresh
from dashboard.web.components.lists import list_page
from dashboard.web.components.live_cells import dialog_url, state_badge, with_note
from dashboard.web.components.markup import NOTHING, ago, html, joined, link, name_link, or_nothing
from dashboard.web.components.tables import Column
from dashboard.web.views.live.lists import LiveListPage, require_living, show_detail, show_live, status_of
from dashboard.web.views.resources.common import resource_at, resource_context


def schedule_jobs(request: HttpRequest, **ids: str) -> HttpResponseBase:
    schedule = resource_at(request, Schedule, ids)
    return list_page(
        request,
        resource_columns.JOBS,
        schedule.account.jobs.visible_to(access_of(request)).of_schedule(schedule.key).for_list(),
        resource_context(schedule) | {"base": "resources/base.html", "kind": "job"},
        exported=partial(resource_columns.exported, access_of(request)),
        account=schedule.account,
        polls=covering(schedule.account, Job),
    )


def task_counts(request: HttpRequest, **ids: str) -> HttpResponse:
    job = resource_at(request, Job, ids)

    def read() -> dict[str, Any]:
        require_living(job)
        found = counts.read_task_counts(job)
        rows = [
            (state_badge(state), found["task_counts"].get(state), found["task_slot_counts"].get(state))
            for state in ("active", "running", "succeeded", "failed")
        ]
        return {"counts": rows, "read_at": found["synced_at"]}

    return show_detail(request, "live/task_counts.html", job, "Azure's task counts", read)


def _node_ids(account: Account, row: LiveItem) -> dict[str, str]:
    return {"account": account.name, "pool": row["pool_id"] or "", "node": row["node_id"] or ""}


def _node(account: Account, row: LiveItem) -> SafeString:
    if not row["node_id"]:
        return NOTHING
    url = reverse_cached("node-detail", **_node_ids(account, row))
    return html('<a class="name clipped" href="{0}" title="{1}"><bdi>{1}</bdi></a>', url, row["node_id"])


def _may_open_output(request: HttpRequest, job: Job) -> bool:
    """Tell whether they are an operator of the job, and of the pool on whose nodes the output is."""
    access = access_of(request)
    pool = job.account.pools.living().filter(key=job.pool_key).first()
    return access.has(Role.OPERATOR, job) and access.has(Role.OPERATOR, pool or job.account)


def _execution(account: Account, row: LiveItem, execution: dict[str, Any] | None, *, linked: bool) -> SafeString:
    """Show its outcome, why it failed, and if `linked` the links to its output."""
    if not execution:
        return NOTHING
    parts = [state_badge(executions.outcome(execution))]
    folder = execution.get("task_root_directory")
    if folder and linked:
        folder, ids = folder.replace("\\", "/").strip("/"), _node_ids(account, row)
        parts += [link(file_url("node", f"{folder}/{name}.txt", **ids), name) for name in ("stderr", "stdout")]
    failure = execution.get("failure_info")
    exit_code = f" Exit code {execution['exit_code']}." if execution.get("exit_code") else ""
    why = failure and problem(failure).meaning + exit_code
    return with_note(html('<span class="run">{}</span>', joined(parts, " ")), why, "bad")


def _preparation_columns(request: HttpRequest, job: Job) -> list[Column[LiveItem]]:
    linked = _may_open_output(request, job)

    def stage(name: str, row: LiveItem) -> SafeString:
        return _execution(job.account, row, row[executions.STAGES[name]], linked=linked)

    return [
        Column("Node", lambda row: _node(job.account, row), "node_id", "lead node"),
        Column("Preparation", partial(stage, "preparation"), "preparation"),
        Column("Release", partial(stage, "release"), "release"),
        Column("Started", lambda row: ago(row["start_time"]), "-start_time", "num wide"),
    ]


def _subtask_columns(request: HttpRequest, task: Task) -> list[Column[LiveItem]]:
    linked = _may_open_output(request, task.job)
    return [
        Column("Subtask", lambda row: f"Subtask {row['id']}", "id", "lead node"),
        Column("State", lambda row: _execution(task.account, row, row, linked=linked), "outcome"),
        Column("Node", lambda row: _node(task.account, row), "node_id"),
        Column("Started", lambda row: ago(row["start_time"]), "-start_time", "num wide"),
        Column("Ended", lambda row: ago(row["end_time"]), "-end_time", "num wide"),
    ]


def _dependency_columns(request: HttpRequest, task: Task) -> list[Column[LiveItem]]:
    def lead(row: LiveItem) -> Any:
        page = reverse_cached("task-detail", **task.job.url_kwargs, task=row["id"])
        return name_link(page, row["id"]) if row["state"] else row["id"]

    return [
        Column("Task", lead, "id", "lead"),
        Column("State", lambda row: state_badge(row["outcome"]), "outcome"),
        Column("Exit code", lambda row: or_nothing(row["exit_code"]), "-exit_code", "num"),
    ]


def connect(request: HtmxRequest, rdp: bool = False, **ids: str) -> HttpResponse:
    node = resource_at(request, Node, ids, Role.OPERATOR)
    users = pool_users(node)
    user = request.GET.get("user", users[0] if users else "").strip()
    context: dict[str, Any] = {
        "title": "Connect",
        "node": node,
        "user": user,
        "users": users,
        "add_user_url": dialog_url(request, "node.adduser", node),
    }
    failure = None
    try:
        require_living(node)
        if rdp:
            return rdp_response(node, user)
        if not is_refresh(request):
            context["login"] = remote_login(node, user)
    except (BadQuery, *CALL_FAILURES) as error:
        context["problem"], failure = str(error).removeprefix("user: "), error
    if request.htmx.target in ("dialog", "login"):
        return render(request, "live/connect_form.html", context | {"in_dialog": True}, status=status_of(failure))
    return show_live(request, "live/connect.html", node, context, failure)


def _statuses(row: LiveItem) -> SafeString:
    return joined(
        with_note(
            status.get("display_status") or status.get("code", ""),
            html('<span class="extension-message">{}</span>', status.get("message", "")),
            "bad" if str(status.get("level")).lower() == "error" else "",
        )
        for status in row["statuses"] or ()
    )


def _extension_columns(request: HttpRequest, node: Node) -> list[Column[LiveItem]]:
    def lead(row: LiveItem) -> SafeString:
        return with_note(
            row["id"], " ".join(filter(None, (row["publisher"], row["type"], row["type_handler_version"])))
        )

    return [
        Column("Extension", lead, "id", "lead"),
        Column("State", lambda row: state_badge(row["state"]), "state"),
        Column("It reports", lambda row: or_nothing(_statuses(row))),
    ]


LISTS = (
    LiveListPage(source=extensions.EXTENSIONS, title="Extensions", columns=_extension_columns),
    LiveListPage(
        source=executions.PREPARATIONS,
        title="Preparation and release",
        columns=_preparation_columns,
        shortcuts={"Failed": {"state": "failed"}, "Running": {"state": "running"}},
    ),
    LiveListPage(
        source=executions.SUBTASKS,
        title="Subtasks",
        columns=_subtask_columns,
        shortcuts={"Failed": {"outcome": "failed"}},
        counted_by="outcome",
    ),
    LiveListPage(
        source=dependencies.DEPENDENCIES,
        title="Depends on",
        columns=_dependency_columns,
        shortcuts={
            "Failed or missing": {"outcome": "failed,missing"},
            "Unfinished": {"state": "active,preparing,running"},
        },
        counted_by="outcome",
    ),
)
