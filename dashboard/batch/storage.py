"""Reads the blobs that a task uploaded, from allowed storage accounts only."""

import re
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import datetime
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

import httpx

from dashboard.batch import network
from dashboard.batch.auth import Bearer
from dashboard.batch.blobs import Blob, BlobNotFound, StorageError, StorageNotAllowed
from dashboard.batch.errors import BatchError
from dashboard.batch.replies import Download, parse_http_date
from dashboard.batch.session import Waiting

# The same in every cloud.
SCOPE = "https://storage.azure.com/.default"
API_VERSION = "2021-08-06"
TIMEOUT_SECONDS = 10.0
MAX_LISTED = 500
MAX_LISTING_BYTES = 2 * 2**20

_ROLE = "the Storage Blob Data Reader role"


@dataclass(frozen=True)
class BlobProperties:
    size: int
    modified: datetime | None
    etag: str


@dataclass(frozen=True)
class StorageClient:
    """Reads blobs in the `allowed` storage accounts, with a blob's own signature or else as `identity`."""

    allowed: Collection[str]
    identity: Bearer | None = None
    waiting: Waiting = nullcontext

    def properties(self, blob: Blob) -> BlobProperties:
        with closing(self._open("HEAD", blob, {})) as response:
            headers = response.headers
        length = headers.get("content-length", "")
        modified = parse_http_date(headers.get("last-modified", ""))
        return BlobProperties(int(length) if length.isdecimal() else 0, modified, headers.get("etag", ""))

    @contextmanager
    def stream(self, blob: Blob, start: int, end: int, etag: str) -> Iterator[Download]:
        """Open the bytes from `start` up to `end`, provided that the blob is still the one with this eTag."""
        headers = {"Range": f"bytes={start}-{end - 1}" if end > start else "", "If-Match": etag}
        with closing(self._open("GET", blob, {name: value for name, value in headers.items() if value})) as response:
            if start and response.status_code != httpx.codes.PARTIAL_CONTENT:
                raise StorageError(f"{blob.storage} did not send the part that was asked for.")
            yield Download(response, httpx.URL(blob.storage))

    def read(self, blob: Blob, start: int, end: int, etag: str) -> bytes:
        if start >= end:
            return b""
        with self.stream(blob, start, end, etag) as download:
            return self._content(blob, download, end - start)

    def names_in(self, folder: Blob) -> dict[str, datetime | None]:
        """List the first blobs in a folder, by their names within it, with when each was written."""
        container, _, prefix = folder.path.partition("/")
        query = {"restype": "container", "comp": "list", "prefix": prefix, "maxresults": str(MAX_LISTED)}
        with closing(self._open("GET", replace(folder, path=container), {}, query)) as response:
            content = self._content(folder, Download(response, httpx.URL(folder.storage)), MAX_LISTING_BYTES)
        try:
            # Expat fetches no outside entity, and limits how far an inner one expands.
            blobs = ElementTree.fromstring(content).iter("Blob")
        except (SyntaxError, ValueError):
            raise StorageError(f"{folder.storage} did not answer with a list of blobs.") from None
        written = {each.findtext("Name", ""): each.findtext("Properties/Last-Modified", "") for each in blobs}
        return {name.removeprefix(prefix): parse_http_date(date) for name, date in written.items()}

    def _content(self, blob: Blob, download: Download, limit: int) -> bytes:
        content, deadline = bytearray(), time.monotonic() + TIMEOUT_SECONDS
        with self.waiting(), _as_storage_errors():
            for chunk in download.chunks():
                content += chunk
                if len(content) > limit:
                    break
                if time.monotonic() > deadline:
                    raise BatchError(f"{blob.storage} answers too slowly.")
        return bytes(content[:limit])

    def _open(
        self, method: str, blob: Blob, headers: dict[str, str], listing: dict[str, str] | None = None
    ) -> httpx.Response:
        """Send a request with the blob's signature or, if that will not do, a token. Return its success, unread."""
        if blob.storage not in self.allowed:
            raise StorageNotAllowed(
                f"The task uploads its log to the storage account {blob.storage}, which an admin has not allowed "
                "Batchdeck to contact."
            )
        verb, query = ("list", listing) if listing else ("read", {})
        if not (fault := blob.sas_fault(verb)):
            response = self._send(method, blob.url, query | blob.sas, headers)
            if response.status_code not in (400, 401, 403):
                return _checked(blob, response)
            fault = f"The SAS with which the task uploads its log was refused ({_code(response)})"
        if self.identity is None:
            raise StorageError(
                f"{fault}, and this Batch account signs in with a key. Give tasks a SAS that can {verb}, or sign in "
                f"with an Entra ID identity that has {_ROLE} on {blob.storage}."
            )
        response = self._send(method, blob.url, query, headers, self.identity)
        if response.status_code in (401, 403):
            raise StorageError(
                f"{fault}, and the account's Entra ID identity was refused ({_code(response)}). Give it {_ROLE} on "
                f"{blob.storage}, and check that the storage account's firewall lets Batchdeck in."
            )
        return _checked(blob, response)

    def _send(
        self, method: str, url: str, query: dict[str, str], headers: dict[str, str], identity: Bearer | None = None
    ) -> httpx.Response:
        """Send one request. A failure's body, which can quote the signature, is left unread."""
        request = httpx.Request(
            method,
            f"{url}?{urlencode(query, quote_via=quote, errors='replace')}".removesuffix("?"),
            headers={"x-ms-version": API_VERSION, "Accept-Encoding": "identity", "User-Agent": "batchdeck", **headers},
            extensions={"timeout": httpx.Timeout(TIMEOUT_SECONDS).as_dict()},
        )
        with self.waiting(), _as_storage_errors():
            if identity:
                identity.authorize(request)
            response = network.send(request)
        if not response.is_success:
            response.close()
        return response


@contextmanager
def _as_storage_errors() -> Iterator[None]:
    try:
        yield
    except BatchError as error:
        raise StorageError(f"The uploaded log cannot be read. {error}", cause="service") from None


def _code(response: httpx.Response) -> str:
    code = response.headers.get("x-ms-error-code", "")
    return code if re.fullmatch(r"[A-Za-z]{1,60}", code) else f"HTTP {response.status_code}"


def _checked(blob: Blob, response: httpx.Response) -> httpx.Response:
    status = response.status_code
    if response.is_success:
        return response
    if status == httpx.codes.NOT_FOUND:
        raise BlobNotFound(
            f"The task's log is not in {blob.storage}: its upload failed, or it was deleted.", status=status
        )
    if status == httpx.codes.PRECONDITION_FAILED:
        raise StorageError("The uploaded log was replaced while it was being read. Try again shortly.", cause="service")
    if status < httpx.codes.BAD_REQUEST:
        raise StorageError(f"{blob.storage} answered with a redirect, which is never followed.")
    passing = status >= httpx.codes.INTERNAL_SERVER_ERROR or status in (408, 429)
    raise StorageError(
        f"{blob.storage} would not give the uploaded log ({_code(response)}).", cause="service" if passing else None
    )
