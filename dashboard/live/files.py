"""Reading one file on a node, and its text. `subject` is the path of a task or a node, such as `jobs/j1/tasks/t1`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from os.path import commonprefix

import httpx

from dashboard import batch
from dashboard.batch import BatchClient, BatchError, Throttled, scrub
from dashboard.batch.replies import parse_http_date
from dashboard.live.uploads import UploadedLog

# How far before a cut the start of a secret is looked for.
CONTEXT_BYTES = 4096

_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]{0,40}[ -/]?[@-~]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


@dataclass(frozen=True)
class FileProperties:
    is_directory: bool
    size: int
    modified: datetime | None
    created: datetime | None
    mode: str
    # Set where the node no longer has the file, and the task's upload stands in for it.
    uploaded: UploadedLog | None = None


def api_path(subject: str, path: str) -> str:
    """Return the file's path in Azure's API."""
    return f"/{subject}/files{batch.path(path)}"


def range_header(start: int, end: int) -> dict[str, str]:
    return {"ocp-range": f"bytes={start}-{end - 1}"}


def get_properties(client: BatchClient, subject: str, path: str) -> FileProperties:
    try:
        headers = _head(client, api_path(subject, path))
    except BatchError as error:
        # The answer to a HEAD has no body, so only a GET says whether the file, the task or the node is missing.
        if error.status and httpx.codes.is_client_error(error.status) and not isinstance(error, Throttled):
            read_range(client, subject, path, 0, 1)
        raise
    length = headers.get("content-length", "")
    return FileProperties(
        headers.get("ocp-batch-file-isdirectory", "").lower() == "true",
        int(length) if length.isdecimal() else 0,
        parse_http_date(headers.get("last-modified", "")),
        parse_http_date(headers.get("ocp-creation-time", "")),
        headers.get("ocp-batch-file-mode", ""),
    )


def _head(client: BatchClient, url: str) -> httpx.Headers:
    try:
        return client.request("HEAD", url).headers
    except Throttled as error:
        # Azure often answers a first HEAD of a file with a bare 503, and the next in full. That is no reason to pause
        # the whole account.
        if error.status != httpx.codes.SERVICE_UNAVAILABLE or error.retry_after:
            raise
        return client.request("HEAD", url).headers


def read_range(client: BatchClient, subject: str, path: str, start: int, end: int) -> bytes:
    """Read the bytes from `start` up to `end`, or fewer if the file has shrunk."""
    if start >= end:
        return b""
    content = bytearray()
    try:
        with client.stream(api_path(subject, path), headers=range_header(start, end)) as download:
            for chunk in download.chunks():
                content += chunk
                if len(content) > end - start:
                    break
    except BatchError as error:
        if error.status != httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
            raise
    return bytes(content[: end - start])


def tail(client: BatchClient, subject: str, path: str, max_bytes: int) -> str:
    """Read a file's end from a line's start, scrubbed. It takes two calls, and raises the client's errors."""
    return tail_of(partial(read_range, client, subject, path), get_properties(client, subject, path).size, max_bytes)


def tail_of(read: Callable[[int, int], bytes], size: int, max_bytes: int) -> str:
    """Do as `tail` does, for anything of this size whose ranges `read` gives."""
    start = max(0, size - max_bytes)
    lead = min(start, CONTEXT_BYTES)
    content = read(start - lead, size)
    return readable(content, lead + first_whole_line(content[lead:]) if start else 0)


def readable(content: bytes, skipped: int = 0) -> str:
    """Decode it as a terminal would have left it, and mask its secrets.

    The first `skipped` bytes are left out only afterwards: they can hold the name that betrays a secret.
    """
    if skipped >= len(content):
        return ""
    content, skipped = content[max(0, skipped - CONTEXT_BYTES) :], min(skipped, CONTEXT_BYTES)
    text = _masked(content)
    return text[len(commonprefix([_masked(content[:skipped]), text])) :]  # noqa: RUF071


def _masked(content: bytes) -> str:
    lines = _TERMINAL_CODE.sub("", _decoded(content)).split("\n")
    # A progress bar draws over itself after each carriage return.
    drawn = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
    return scrub(_CONTROL.sub("", drawn))


def _decoded(content: bytes) -> str:
    # Windows PowerShell redirects to UTF-16, where every other byte of Latin text is 0. A tail may start on either.
    even, odd = content[::2].count(0), content[1::2].count(0)
    if max(even, odd) > len(content) * 0.4 > 8 * min(even, odd):
        pairs = content[even > odd :]
        return pairs[: len(pairs) // 2 * 2].decode("utf-16-le", "replace").removeprefix("\ufeff")
    # One program's UTF-16 can also lie among another's UTF-8.
    return content.replace(b"\0", b"").replace(b"\xff\xfe", b"").decode("utf-8-sig", "replace")


def first_whole_line(content: bytes) -> int:
    """Find where to start in part of a file. That is 0 if it is all one line."""
    return content.find(b"\n", 0, -1) + 1


def is_text(content: bytes) -> bool:
    """Tell text from binary. A few stray bytes, as from another encoding's accents, leave a log worth reading."""
    text = content.decode("utf-8", "replace")
    return text.count("\0") + text.count("\N{REPLACEMENT CHARACTER}") <= max(3, len(text) // 5)
