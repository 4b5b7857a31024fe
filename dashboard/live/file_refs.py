"""A file or folder that a person asks for, and the audit of what they read there."""

import re
from contextlib import AbstractContextManager
from dataclasses import dataclass

from django.core import signing
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import Http404

from dashboard.access.models import Role
from dashboard.access.roles import Access
from dashboard.audit.trail import record
from dashboard.base.urls import reverse_cached
from dashboard.batch import BatchClient, BatchError, Download, NotFound
from dashboard.live.files import FileProperties, api_path, get_properties, range_header, read_range
from dashboard.live.output_files import is_log
from dashboard.live.reads import cached_read
from dashboard.live.uploaded_files import uploaded_log
from dashboard.live.uploads import Uploads, task_that_lost
from dashboard.mirror.models import Node, Task

MAX_PATH_LENGTH = 4096
FOLLOW_SECONDS = 2
TICKET_SECONDS = 12 * 3600
# Windows nodes list backslashes, and take either.
SEPARATOR = re.compile(r"[/\\]")


@dataclass(frozen=True)
class FileRef:
    owner: Task | Node
    # Empty for the owner's top folder.
    path: str = ""

    def __post_init__(self) -> None:
        if len(self.path) > MAX_PATH_LENGTH:
            raise Http404(f"A file's path is at most {MAX_PATH_LENGTH:,} characters long.")
        if {".", ".."} & set(SEPARATOR.split(self.path)):
            raise Http404("A file's path cannot have a part that is . or ..")

    @property
    def name(self) -> str:
        return SEPARATOR.split(self.path)[-1]

    def get_absolute_url(self) -> str:
        return file_url(self.owner.noun, self.path, **self.owner.url_kwargs)

    @property
    def owner_is_gone(self) -> bool:
        parent = self.owner.job if isinstance(self.owner, Task) else self.owner.pool
        return bool(self.owner.gone_at or parent.gone_at)

    def require_owner(self) -> None:
        """Raise `NotFound` if the owner is gone: its id may now be another's, whose files these are not."""
        if self.owner_is_gone:
            raise NotFound(f"This {self.owner.noun} is gone from Azure, and its files went with it.", status=404)

    def properties(self) -> FileProperties:
        """Describe the file on its node or, for a log that is lost there, the copy that its task uploaded."""
        self.require_owner()
        subject = self.owner.subject
        try:
            return cached_read(
                self.owner.account,
                ("file", subject, self.path),
                lambda client: get_properties(client, subject, self.path),
                FOLLOW_SECONDS,
            )
        except BatchError as error:
            if not ((task := task_that_lost(self.owner, error)) and is_log(self.path)):
                raise
            log = uploaded_log(task, self.path, error)
        return FileProperties(False, log.properties.size, log.properties.modified, None, "", log)

    def read(self, client: BatchClient, file: FileProperties, start: int, end: int) -> bytes:
        """Read a range from wherever `file` was found."""
        if file.uploaded and isinstance(self.owner, Task):
            return Uploads(client, self.owner).read(self.path, file.uploaded, start, end)
        return read_range(client, self.owner.subject, self.path, start, end)

    def stream(
        self, client: BatchClient, file: FileProperties, part: tuple[int, int] | None
    ) -> AbstractContextManager[Download]:
        """Open it, or one range of it, wherever `file` was found."""
        if file.uploaded and isinstance(self.owner, Task):
            return Uploads(client, self.owner).stream(self.path, file.uploaded, *part or (0, file.size))
        return client.stream(api_path(self.owner.subject, self.path), headers=range_header(*part) if part else {})


def open_file(access: Access, owner: Task | Node, path: str) -> FileRef:
    """Refer to a file for an operator of its owner. A node also has the files of every job that has run on it."""
    file_ref, account = FileRef(owner, path), owner.account
    if isinstance(owner, Task) or access.has(Role.OPERATOR, account):
        return file_ref
    top, job, *_ = (*SEPARATOR.split(path.lower()), "")
    on_pool = account.jobs.filter(pool_key=owner.pool.key)
    teams = access.with_role(Role.OPERATOR).partly_seen[account.pk]
    others = on_pool.exclude(team__in=teams)
    # A schedule's jobs share a folder that has its id.
    in_folder = Q(key=job) | Q(key__startswith=f"{job}:")
    is_theirs = top == "workitems" and on_pool.filter(in_folder).exists() and not others.filter(in_folder).exists()
    if top != "startup" and not is_theirs and others.exists():
        raise PermissionDenied(
            "Other teams' jobs have run on this pool, so you can open only its start task's folder, and your own jobs'."
        )
    return file_ref


def file_url(noun: str, path: str, /, **ids: str) -> str:
    """Return the page of a file or folder on the task or node with these ids."""
    if not path:
        return reverse_cached(f"{noun}-files", **ids)
    return reverse_cached(f"{noun}-file", **ids, path=path).replace("%2F", "/")


def record_read(access: Access, file_ref: FileRef, verb: str, ticket: str = "") -> str:
    """Record a read, unless `ticket` shows that it goes on with one already recorded. Return the ticket for that."""
    owner = file_ref.owner
    signer = signing.TimestampSigner(salt=ascii((access.user.pk, owner.account.pk, owner.subject, file_ref.path, verb)))
    try:
        signer.unsign(ticket, TICKET_SECONDS)
    except signing.BadSignature:
        what = file_ref.path or "the files"
        summary = f"{verb.capitalize()} {what} of {owner.noun} {owner.name}."
        record(
            access.name, f"file.{verb}", summary, account=owner.account, team_pk=owner.team_id, subject=owner.subject
        )
        return signer.sign("open")
    return ticket
