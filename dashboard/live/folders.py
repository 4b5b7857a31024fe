"""What a folder on a node holds."""

from datetime import datetime

from dashboard.base.paging import BadQuery
from dashboard.base.times import parse_time
from dashboard.batch import BatchClient, BatchError, literal
from dashboard.live.file_refs import FileRef
from dashboard.live.lists import LiveItem, LiveList, live_items, natural_key
from dashboard.live.reads import cached_read, read_all
from dashboard.live.uploaded_files import uploaded_logs
from dashboard.live.uploads import UploadedLog, task_that_lost
from dashboard.mirror.models import Resource
from dashboard.mirror.parse import Object

SHARED_SECONDS = 5


def is_recursive(text: object) -> bool:
    if (word := str(text).lower()) not in ("", "true", "false"):
        raise BadQuery("recursive: give true or false.")
    return word == "true"


def read_folder(folder: FileRef, recursive: bool = False) -> list[LiveItem]:
    """List a folder, its subfolders first, or the uploaded logs of a task whose files are lost.

    The caller checks that an operator is asking.
    """
    folder.require_owner()
    subject = folder.owner.subject

    def read(client: BatchClient) -> list[LiveItem]:
        rows = live_items(map(_entry, list_folder(client, subject, folder.path, recursive)))
        return sorted(rows, key=lambda row: (not (row["is_directory"] or recursive), natural_key(row["name"])))

    try:
        return cached_read(folder.owner.account, ("folder", subject, folder.path, recursive), read, SHARED_SECONDS)
    except BatchError as error:
        if folder.path or not (task := task_that_lost(folder.owner, error)):
            raise
        return live_items(_uploaded_entry(path, log) for path, log in uploaded_logs(task, error).items())


def list_folder(client: BatchClient, subject: str, folder: str, recursive: bool = False) -> list[Object]:
    """Fetch Azure's entries for what a folder of a task or a node holds."""
    for prefix in _prefixes(folder):
        items = client.items(
            f"/{subject}/files",
            filter=prefix and f"startswith(name,{literal(prefix)})",
            query={"recursive": recursive or None},
        )
        if found := read_all(items, "Open a smaller folder, or connect to the node."):
            return found
    return []


def _prefixes(path: str) -> list[str]:
    """Spell the folder with each separator: nothing says which of them a Windows node matches in a filter."""
    prefix = f"{path}/"
    return list(dict.fromkeys((prefix, prefix.replace("\\", "/"), prefix.replace("/", "\\")))) if path else [""]


def _entry(item: Object) -> Object:
    properties = item.get("properties", {})
    length = str(properties.get("contentLength"))
    return {
        "id": item["name"],
        "name": item["name"],
        "is_directory": bool(item.get("isDirectory")),
        "content_length": int(length) if length.isdecimal() else None,
        "last_modified": parse_time(properties.get("lastModified")),
        "creation_time": parse_time(properties.get("creationTime")),
        "content_type": properties.get("contentType"),
        "file_mode": properties.get("fileMode"),
    }


def _uploaded_entry(path: str, log: UploadedLog) -> Object:
    return _entry({"name": path}) | {
        "content_length": log.properties.size,
        "last_modified": log.properties.modified,
        "uploaded_to": log.url,
        "upload_warning": log.doubt or None,
    }


FILES = LiveList(
    noun="file",
    owner=Resource,
    path="files",
    read=lambda owner, access: read_folder(FileRef(owner)),
    fields={
        "name": str,
        "is_directory": bool,
        "content_length": int,
        "last_modified": datetime,
        "creation_time": datetime,
        "content_type": str,
        "file_mode": str,
        "uploaded_to": str,
        "upload_warning": str,
    },
    searched=("name",),
    filters=("is_directory",),
)
