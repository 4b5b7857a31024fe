"""The file browser, and what the viewer in it asks for."""

from dataclasses import asdict
from typing import Any

from django.http import HttpRequest, JsonResponse
from django.http.response import HttpResponseBase
from django.template.defaultfilters import filesizeformat
from django.urls import reverse
from django.utils.safestring import SafeString
from django.views.decorators.cache import never_cache
from lucide.templatetags.lucide import lucide

from dashboard.access.models import Role
from dashboard.access.roles import access_of
from dashboard.accounts.connect import CALL_FAILURES
from dashboard.base.paging import BadQuery
from dashboard.batch import BatchError
from dashboard.batch.blobs import StorageNotAllowed
from dashboard.live import chunks
from dashboard.live.downloads import download_response, head_response, picture_type
from dashboard.live.file_refs import SEPARATOR, FileRef, file_url, open_file, record_read
from dashboard.live.files import FileProperties
from dashboard.live.folders import FILES, is_recursive, read_folder
from dashboard.live.lists import LiveItem
from dashboard.live.output_files import is_log
from dashboard.live.uploaded_files import uploaded_paths
from dashboard.live.uploads import task_that_lost
from dashboard.mirror.models import Task
from dashboard.web.components.frame import Link, is_refresh
from dashboard.web.components.live_cells import dialog_url
from dashboard.web.components.markup import NOTHING, ago, html, joined, with_note
from dashboard.web.components.tables import Column
from dashboard.web.views.live.lists import LiveListPage, show_list, show_live, status_of
from dashboard.web.views.resources.common import resource_at

MAX_PICTURE_BYTES = 20 * 2**20
_TEMPLATE = "live/files.html"


@never_cache
def files(request: HttpRequest, kind: Any, path: str = "", **ids: str) -> HttpResponseBase:
    file_ref = open_file(access_of(request), resource_at(request, kind, ids, Role.OPERATOR), path)
    context = {"title": file_ref.name or "Files", "path_links": _path_links(file_ref)}
    if request.GET.get("format") == "text":
        return _chunk(request, file_ref)
    try:
        if is_refresh(request):
            return show_live(request, _TEMPLATE, file_ref.owner, context)
        if request.method == "HEAD" and path:
            record_read(access_of(request), file_ref, "inspected")
            return head_response(file_ref)
        if "download" in request.GET and path:
            record_read(access_of(request), file_ref, "downloaded")
            return download_response(file_ref, request.headers)
        if file := _file_at(file_ref):
            return show_live(request, _TEMPLATE, file_ref.owner, context | _about_file(request, file_ref, file))
        return _folder(request, file_ref, context)
    except (BadQuery, *CALL_FAILURES) as error:
        return show_live(request, _TEMPLATE, file_ref.owner, context | _ways_on(request, file_ref, error), error)


def _ways_on(request: HttpRequest, file_ref: FileRef, error: Exception) -> dict[str, Any]:
    """Link to what there is in place of a lost file: the task's uploaded logs, and for an admin the allow-list."""
    task = task_that_lost(file_ref.owner, error)
    may_allow = isinstance(error, StorageNotAllowed) and access_of(request).manages_dashboard
    return {
        "uploaded_logs": _uploaded_links(task) if task else [],
        "allow_url": reverse("connection-storage", args=[file_ref.owner.account.name]) if may_allow else "",
    }


def _uploaded_links(task: Task) -> list[dict[str, str]]:
    refs = [FileRef(task, path) for path in uploaded_paths(task)]
    return [{"name": each.name, "url": each.get_absolute_url()} for each in refs]


def _file_at(file_ref: FileRef) -> FileProperties | None:
    """Return the file's properties, or None for a folder: Azure may refuse to describe one, yet list it."""
    if not file_ref.path:
        return None
    try:
        file = file_ref.properties()
    except BatchError as error:
        is_lost_log = task_that_lost(file_ref.owner, error) and is_log(file_ref.path)
        if error.cause == "refused" and not is_lost_log and read_folder(file_ref):
            return None
        raise
    return None if file.is_directory else file


def _about_file(request: HttpRequest, file_ref: FileRef, file: FileProperties) -> dict[str, Any]:
    delete_url = dialog_url(request, f"{file_ref.owner.noun}.deletefile", file_ref.owner, path=file_ref.path)
    return {
        "file_ref": file_ref,
        "file": file,
        "is_picture": picture_type(file_ref) and file.size <= MAX_PICTURE_BYTES,
        "delete_url": "" if file.uploaded else delete_url,
    }


def _folder(request: HttpRequest, file_ref: FileRef, context: dict[str, Any]) -> HttpResponseBase:
    recursive = is_recursive(request.GET.get("recursive", ""))
    ticket = record_read(access_of(request), file_ref, "listed", request.headers.get("Opening", ""))
    page = LiveListPage(
        source=FILES,
        title="Files",
        columns=lambda *_: _columns(request, file_ref),
        template=_TEMPLATE,
        view_parameters=("recursive",),
    )
    context = context | {"ticket": ticket, "is_folder": True, "recursive": recursive}
    rows = read_folder(file_ref, recursive)
    context["uploads_only"] = any(row["uploaded_to"] for row in rows[:1])
    return show_list(request, page, file_ref.owner, lambda: rows, **context)


def _chunk(request: HttpRequest, file_ref: FileRef) -> JsonResponse:
    """Answer the viewer. `after` follows the end; `start` and `end` name a range, and `side` which chunk of it."""
    ticket = record_read(access_of(request), file_ref, "viewed", request.headers.get("Opening", ""))
    try:
        after, start, end = (_offset(request, name) for name in ("after", "start", "end"))
        file = file_ref.properties()
        if start is None or end is None:
            chunk = chunks.read_end(file_ref, file.size, after)
        else:
            read = chunks.read_first if request.GET.get("side") == "top" else chunks.read_last
            chunk = read(file_ref, start, end)
    except (BadQuery, *CALL_FAILURES) as error:
        answer = {"detail": str(error), "ticket": ticket} | _ways_on(request, file_ref, error)
        return JsonResponse(answer, status=status_of(error))
    answer = asdict(chunk) | {"size": file.size, "modified": file.modified, "ticket": ticket}
    if file.uploaded and isinstance(file_ref.owner, Task):
        answer |= {"uploaded_to": file.uploaded.url, "upload_warning": file.uploaded.doubt}
        answer |= {"uploaded_logs": _uploaded_links(file_ref.owner)}
    return JsonResponse(answer)


def _offset(request: HttpRequest, name: str) -> int | None:
    text = request.GET.get(name)
    if text is not None and not (text.isdecimal() and len(text) < 19):
        raise BadQuery(f"{name}: give a number of bytes.")
    return None if text is None else int(text)


def _path_links(file_ref: FileRef) -> list[Link]:
    ends = {0, *(found.start() for found in SEPARATOR.finditer(file_ref.path)), len(file_ref.path)}
    above = [FileRef(file_ref.owner, file_ref.path[:end]) for end in sorted(ends)]
    return [Link(each.name if each.path else "Files", each.get_absolute_url()) for each in above]


def _columns(request: HttpRequest, folder: FileRef) -> list[Column[LiveItem]]:
    icons = {name: lucide(name) for name in ("folder", "file", "download", "trash-2")}
    noun, ids = folder.owner.noun, folder.owner.url_kwargs

    def lead(row: LiveItem) -> SafeString:
        entry = html(
            '<a class="name entry" href="{}">{}<bdi>{}</bdi></a>',
            file_url(noun, row["name"], **ids),
            icons["folder" if row["is_directory"] else "file"],
            row["name"][len(folder.path) + 1 :] if folder.path else row["name"],
        )
        return with_note(entry, row["uploaded_to"], row["upload_warning"]) if row["uploaded_to"] else entry

    def actions(row: LiveItem) -> SafeString:
        button = '<a class="button plain" href="{0}" title="{1}" aria-label="{1} {2}" {3}>{4}</a>'
        name, buttons = row["name"], []
        if not row["is_directory"]:
            url = f"{file_url(noun, name, **ids)}?download"
            buttons.append(html(button, url, "Download", name, "", icons["download"]))
        if not row["uploaded_to"] and (url := dialog_url(request, f"{noun}.deletefile", folder.owner, path=name)):
            buttons.append(html(button, url, "Delete", name, "data-dialog", icons["trash-2"]))
        return joined(buttons)

    def size(row: LiveItem) -> str:
        return NOTHING if row["content_length"] is None else filesizeformat(row["content_length"])

    return [
        Column("Name", lead, "name", "lead path"),
        Column("Size", size, "-content_length", "num"),
        Column("Changed", lambda row: ago(row["last_modified"]), "-last_modified", "num"),
        Column("Actions", actions, css="row-actions"),
    ]
