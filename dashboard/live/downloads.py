"""Downloads: a file's exact bytes, passed on as they arrive. A browser never takes them for a page."""

import re
from collections.abc import Generator
from contextlib import suppress
from pathlib import PurePosixPath
from threading import BoundedSemaphore

from django.http import HttpResponse, StreamingHttpResponse
from django.http.request import HttpHeaders
from django.http.response import HttpResponseBase
from django.utils.http import content_disposition_header, http_date

from dashboard.accounts.budget import Share
from dashboard.accounts.connect import connected
from dashboard.base.paging import BadQuery
from dashboard.batch import Unreachable
from dashboard.live.file_refs import FileRef
from dashboard.live.files import FileProperties
from dashboard.live.reads import acquired

# Not SVG, which can hold scripts.
PICTURES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif"}

# Until Azure answers, each holds one of the process's eight threads for pages.
_openers = BoundedSemaphore(3)
_RANGE = re.compile(r"bytes=([0-9]{1,18})?-([0-9]{1,18})?")


def picture_type(file_ref: FileRef) -> str | None:
    return PICTURES.get(PurePosixPath(file_ref.name).suffix.lower())


def head_response(file_ref: FileRef) -> HttpResponseBase:
    """Answer a HEAD with the headers that a download would have."""
    file = file_ref.properties()
    return HttpResponse(headers=_headers(file_ref, file) | {"Content-Length": str(file.size)})


def download_response(file_ref: FileRef, request_headers: HttpHeaders) -> HttpResponseBase:
    """Stream the file as long as it is now, or the part that a `Range` or `ocp-range` header names."""
    file = file_ref.properties()
    if file.is_directory:
        raise BadQuery(f"{file_ref.path} is a folder. Only a file can be downloaded.")
    headers, status, start, end = _headers(file_ref, file), 200, 0, file.size
    wanted = _RANGE.fullmatch(request_headers.get("ocp-range") or request_headers.get("Range", ""))
    unchanged = request_headers.get("If-Range") in (None, headers.get("Last-Modified"))
    if wanted and any(wanted.groups()) and unchanged:
        first, last = wanted.groups()
        start = int(first) if first else max(0, end - int(last))
        end = min(end, int(last) + 1) if first and last else end
        if start >= end:
            return HttpResponse(status=416, headers={"Content-Range": f"bytes */{file.size}"})
        status, headers["Content-Range"] = 206, f"bytes {start}-{end - 1}/{file.size}"
    chunks = _chunks(file_ref, file, start, end, ranged=status == 206)
    # Opens the file now, so that a refusal is an error and not a broken download.
    with acquired(_openers, "Azure is slow to answer, and other downloads are waiting for it."):
        next(chunks)
    return StreamingHttpResponse(chunks, status=status, headers=headers | {"Content-Length": str(end - start)})


def _chunks(
    file_ref: FileRef, file: FileProperties, start: int, end: int, *, ranged: bool
) -> Generator[bytes, None, None]:
    with (
        connected(file_ref.owner.account, Share.PAGES) as client,
        file_ref.stream(client, file, (start, end) if ranged else None) as reply,
    ):
        yield b""
        left = end - start
        # It is too late to say why. The download ends short of its stated length, which every client reports.
        with suppress(Unreachable):
            for chunk in reply.chunks():
                yield chunk[:left]
                if (left := left - len(chunk)) <= 0:
                    return


def _headers(file_ref: FileRef, file: FileProperties) -> dict[str, str]:
    name = "".join(letter if letter.isprintable() else "_" for letter in file_ref.name)
    headers = {
        "Content-Type": picture_type(file_ref) or "application/octet-stream",
        "Content-Disposition": content_disposition_header(True, name),
        "Content-Security-Policy": "sandbox; default-src 'none'",
        # Keeps the compressing middleware, which would drop the length, away.
        "Content-Encoding": "identity",
        "Cache-Control": "no-store",
        "Accept-Ranges": "bytes",
        "Last-Modified": file.modified and http_date(file.modified.timestamp()),
        "ocp-creation-time": file.created and http_date(file.created.timestamp()),
        "ocp-batch-file-isdirectory": str(file.is_directory),
        "ocp-batch-file-mode": file.mode,
        "Uploaded-To": file.uploaded and file.uploaded.url,
        "Upload-Warning": file.uploaded and file.uploaded.doubt,
    }
    return {name: value for name, value in headers.items() if value}
