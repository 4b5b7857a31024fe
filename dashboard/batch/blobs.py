"""The addresses of storage accounts and blobs.

A task's author writes its container's URL. So a request's address is never that text: it is built again from the
storage account, from the names, and from the parameters that a signature has.
"""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from dashboard.batch.endpoints import CLOUDS, origin_of
from dashboard.batch.errors import BatchError, NotFound

MAX_NAME_LENGTH = 1024

_HINT = "Give a storage account's name, or its blob endpoint, such as https://name.blob.core.windows.net."
_ACCOUNT_NAME = re.compile(r"[a-z0-9]{3,24}")
# On these hosts, as Azurite has it, the account's name is the first part of the path.
_PATH_STYLE = re.compile(r"[\d.]+|.*:.*|localhost|host\.docker\.internal")
_SAS_PARAMETERS = frozenset(
    "sv ss srt sp se st sip spr sr si sdd ses sig skoid sktid skt ske sks skv skdutid sduoid saoid suoid scid "  # noqa: SIM905
    "rscc rscd rsce rscl rsct".split()
)


class StorageError(BatchError):
    """A blob cannot be read. It says nothing about the Batch account, so it never pauses calls to that."""


class StorageNotAllowed(StorageError):
    """The blob is in a storage account that Batchdeck may not contact."""


class BlobNotFound(StorageError, NotFound):
    """The storage account has no such blob."""


def storage_url(text: str, cloud: str) -> str:
    """Reduce a storage account's name or endpoint to one spelling. Errors never repeat the text, which may be a key."""
    text = text.strip().lower()
    if _ACCOUNT_NAME.fullmatch(text):
        return f"https://{text}.blob.{CLOUDS[cloud].storage_domain}"
    storage, rest = _split(text)
    if rest or "?" in text or "#" in text:
        raise ValueError(f"The URL must name the account alone, with no container or signature. {_HINT}")
    return storage


def _split(url: str) -> tuple[str, list[str]]:
    """Return the storage account's URL, and the parts of the path within it."""
    origin = origin_of(url, _HINT)
    path = unquote(urlsplit(url if "://" in url else f"//{url}").path)
    parts = [part for part in path.split("/") if part]
    if not _PATH_STYLE.fullmatch(urlsplit(origin).hostname or ""):
        return origin, parts
    if not (parts and _ACCOUNT_NAME.fullmatch(parts[0])):
        raise ValueError("On this host the account's name follows the port: http://127.0.0.1:10000/devstoreaccount1.")
    return f"{origin}/{parts[0]}", parts[1:]


@dataclass(frozen=True)
class Blob:
    storage: str
    # The container, and the blob's name.
    path: str
    sas: dict[str, str] = field(repr=False, compare=False)

    @classmethod
    def at(cls, container_url: str, name: str) -> "Blob":
        try:
            storage, container = _split(container_url.strip())
            # A plus sign in a signature is one, even unescaped.
            query = parse_qsl(urlsplit(container_url.strip()).query.replace("+", "%2B"))
        except ValueError:
            raise StorageError("The task uploads to a URL that is not a storage account's HTTPS address.") from None
        # Storage takes a backslash for a slash. A part that is .. could lead to another account on the same host.
        path = "/".join([*container, name.lstrip("/")]).replace("\\", "/")
        if not container or len(path) > MAX_NAME_LENGTH or {".", ".."} & set(path.split("/")):
            raise StorageError("The task uploads to a container or blob name that is not valid.")
        return cls(storage, path, {key: value for key, value in query if key in _SAS_PARAMETERS})

    @property
    def url(self) -> str:
        """Its address, without the signature."""
        return f"{self.storage}/{quote(self.path, errors='replace')}"

    def sas_fault(self, verb: str) -> str:
        """Say why its signature cannot "read" or "list", as far as that shows without asking. Empty if it may."""
        if not self.sas.get("sig"):
            return "The task uploads its log without a SAS"
        if verb[0] not in self.sas.get("sp", verb[0]):
            return f"The SAS with which the task uploads its log cannot {verb}"
        try:
            expiry = datetime.fromisoformat(self.sas.get("se", ""))
        except ValueError:
            return ""
        expired = expiry.replace(tzinfo=expiry.tzinfo or UTC) < datetime.now(UTC)
        return "The SAS with which the task uploads its log has expired" if expired else ""
