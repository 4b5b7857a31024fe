from functools import cached_property
from urllib.parse import unquote

import msgspec
from django.db import models
from django.db.models import Q, QuerySet
from django.utils import timezone

from dashboard.access.models import Role
from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.base.crypto import DecryptionError, decrypt, encrypt
from dashboard.base.urls import reverse_cached
from dashboard.base.words import count
from dashboard.batch import scrub
from dashboard.mirror.models import Job, Task
from dashboard.mirror.states import Status
from dashboard.triage.causes.signature import DETAILS, Signature
from dashboard.triage.exit_codes import Cause, cause_of, wrote_output
from dashboard.triage.querysets import EvidenceQuerySet, IncidentQuerySet
from dashboard.triage.remedy import Remedy
from dashboard.triage.wording import agree


class Severity(models.TextChoices):
    # Work is stopped.
    CRITICAL = "critical"
    # Work is slowed or at risk.
    WARNING = "warning"
    # Waste or housekeeping. It never pages anyone.
    NOTICE = "notice"


_TONES: dict[str, str] = {Severity.CRITICAL: "bad", Severity.WARNING: "wait", Severity.NOTICE: "quiet"}


class Incident(models.Model):
    account = models.ForeignKey(Account, models.CASCADE, related_name="incidents")
    rule = models.TextField()
    title = models.TextField(default="")
    # A path such as `pools/p1`, or empty for the account.
    subject = models.TextField()
    severity = models.TextField(choices=Severity)
    # Orders by severity, then by how much is affected. It is 0 once resolved.
    rank = models.BigIntegerField(default=0)
    summary = models.TextField()
    advice = models.TextField(default="")
    affected = models.TextField(default="")
    # Which of its rule's diagnoses this is. The timeline notes a change of it, but not a change of numbers.
    diagnosis = models.TextField(default="")
    # Pairs of a label and a text. Like the sentences, they are fit for viewers.
    facts = models.JSONField(default=list)
    # Ids of Evidence.
    evidence = models.JSONField(default=list)
    offers = models.JSONField(default=list)
    # Always a root: causes do not chain.
    caused_by = models.ForeignKey("self", models.SET_NULL, null=True, related_name="symptoms")
    # Shared by the incidents that have one fault behind them. One of them leads, and is `caused_by` of the rest.
    # That one belongs to the fault: when its subject leaves the fold, it takes another member's.
    fold = models.TextField(default="")
    # Of a fold's leader: how many others there are, and when the last one joined.
    peers = models.IntegerField(default=0)
    grown_at = models.DateTimeField(null=True)
    # When the fault began, by Azure's timestamps. That can be long before it was noticed.
    began_at = models.DateTimeField(default=timezone.now)
    opened_at = models.DateTimeField(default=timezone.now)
    resolved_at = models.DateTimeField(null=True)
    acknowledged_at = models.DateTimeField(null=True)
    acknowledged_by = models.TextField(default="")
    silenced_until = models.DateTimeField(null=True)
    # The maintenance window that silences it now, which is in a higher package, and when one last did or will.
    window_pk = models.IntegerField(null=True)
    maintenance_until = models.DateTimeField(null=True)
    # Channels hear nothing of it before then. Open, it has just lost its cause and may be about to follow it.
    # Resolved, its last job has ended, and it reopens if the next one has the same fault.
    held_until = models.DateTimeField(null=True)

    objects = IncidentQuerySet.as_manager()

    masked_fields = ("summary", "advice", "affected", "facts", "offers")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["account", "rule", "subject"], condition=Q(resolved_at=None), name="incident_open_once"
            )
        ]
        indexes = [
            models.Index(fields=["fold"], name="incident_by_fold"),
            *(models.Index(fields=[name], name=f"incident_by_{name}") for name in ("rank", "began_at", "opened_at")),
            models.Index(
                fields=["resolved_at"], name="incident_by_resolved_at", condition=Q(resolved_at__isnull=False)
            ),
            models.Index(
                fields=["silenced_until"], name="incident_silenced", condition=Q(silenced_until__isnull=False)
            ),
        ]

    def get_absolute_url(self) -> str:
        return reverse_cached("incident-detail", incident=self.pk)

    @property
    def subject_name(self) -> str:
        return last_id(self.subject) or self.account.name

    @property
    def subject_kind(self) -> str:
        """The noun for its subject, such as "pool"."""
        path = self.subject.split("/")[-2] if "/" in self.subject else "accounts"
        return "schedule" if path == "jobschedules" else path.removesuffix("s")

    @property
    def leads(self) -> bool:
        """Whether it stands for a fold, which may have no other member."""
        return bool(self.fold) and not self.caused_by_id

    @property
    def speaks_for_all(self) -> bool:
        """Whether its sentence and remedies cover its whole fold, as those about a pool's bad nodes do."""
        return self.subject_kind == "node"

    @property
    def fold_size(self) -> str:
        """The size of the fold that it leads, such as "500 pools". Empty if it leads none."""
        return count(self.peers + 1, self.subject_kind) if self.peers else ""

    @property
    def state(self) -> str:
        return "resolved" if self.resolved_at else "open"

    @property
    def status(self) -> Status:
        """Its badge."""
        if self.resolved_at and self.held:
            return Status("Job ended", "quiet")
        return Status("Resolved", "ok") if self.resolved_at else Status(self.severity.title(), _TONES[self.severity])

    @property
    def silenced(self) -> bool:
        return self.silenced_until is not None and self.silenced_until > timezone.now()

    @property
    def in_maintenance(self) -> bool:
        return not self.resolved_at and self.maintenance_until is not None and self.maintenance_until > timezone.now()

    @property
    def held(self) -> bool:
        return self.held_until is not None and self.held_until > timezone.now()

    @property
    def remedies(self) -> list[Remedy]:
        offered = msgspec.convert(self.offers, list[Remedy])
        return [remedy for remedy in offered if remedy.afterwards or not self.resolved_at]

    @cached_property
    def team_id(self) -> int | None:
        pk: int | None = Incident.objects.filter(pk=self.pk).with_teams().values_list("owner_pk", flat=True).first()
        return pk

    def timeline_for(self, access: Access, most: int | None = None) -> list["IncidentEntry"]:
        """List its latest entries, oldest first, as this person may read them."""
        entries = list(self.entries.order_by("-at", "-pk")[:most])[::-1]
        for entry, text in zip(entries, access.mask(self.account_id, [each.text for each in entries]), strict=True):
            entry.text = text
        return entries

    def error_output_for(self, access: Access) -> "QuerySet[Evidence]":
        """Select the rows that `evidence` names, of those on which this person is an operator."""
        return (
            self.account.evidence.visible_to(access.with_role(Role.OPERATOR))
            .filter(pk__in=self.evidence)
            .order_by("pk")
        )


class IncidentEntry(models.Model):
    """A line in an incident's timeline."""

    class Kind(models.TextChoices):
        OPENED = "opened"
        CHANGED = "changed"
        RESOLVED = "resolved"
        ACKNOWLEDGED = "acknowledged"
        SILENCED = "silenced"
        NOTE = "note"

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="entries")
    at = models.DateTimeField(default=timezone.now)
    kind = models.TextField(choices=Kind)
    # Empty for what Batchdeck itself noticed.
    actor = models.TextField(default="")
    text = models.TextField()
    # The incident's severity at that time, where the text is its diagnosis.
    severity = models.TextField(default="")


class KeptWarm(models.Model):
    """A pool whose idle nodes are wanted. It goes by id, so that it holds for a pool that is made again."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="kept_warm", db_index=False)
    pool_key = models.TextField()
    by = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "pool_key"], name="kept_warm_once")]


class RuleCache(models.Model):
    """Rules' cached queries on a job's tasks: by function name, what the answer depends on, and the answer."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="study")
    answers = models.JSONField(default=dict)


class SideTasks(models.Model):
    """A job's failed or running preparation tasks and running release tasks, which only a call of their own reveals."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="side_tasks")
    read_at = models.DateTimeField()
    failed_preparations = models.JSONField(default=list)
    hung_preparations = models.JSONField(default=list)
    # Node ids.
    releasing = models.JSONField(default=list)


class CommandKinds(models.Model):
    """Which tasks of a job have command lines that are alike, read while one is slow. It holds no command line."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="+")
    read_at = models.DateTimeField()
    # Whether `running` names every task that had long been running.
    complete = models.BooleanField(default=False)
    # A number for each task's key, of tasks that had long been running and of those that had succeeded.
    running = models.JSONField(default=dict)
    succeeded = models.JSONField(default=dict)


class ImageList(models.Model):
    account = models.OneToOneField(Account, models.CASCADE, primary_key=True)
    read_at = models.DateTimeField()
    images = models.JSONField()


class Evidence(models.Model):
    """The end of a failure's error output. It is for operators only, and encrypted."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="evidence", db_index=False)
    # The task, or for a start task or preparation task the node.
    subject = models.TextField()
    # Such as "Start task". With `failed_at`, this tells the attempts of one subject apart.
    source = models.TextField()
    failed_at = models.DateTimeField()
    exit_code = models.BigIntegerField(null=True)
    path = models.TextField()
    # 2 where both stderr and stdout were read. It counts against the call budget.
    files_read = models.SmallIntegerField(default=1)
    read_at = models.DateTimeField(default=timezone.now)
    encrypted_text = models.TextField(default="")
    # Why there is no text.
    missed = models.TextField(default="")

    objects = EvidenceQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["account", "subject", "source", "failed_at"], name="evidence_once")
        ]
        indexes = [models.Index(fields=["account", "read_at"], name="evidence_by_age")]

    @property
    def subject_name(self) -> str:
        return last_id(self.subject)

    @property
    def text(self) -> str:
        return _decrypted(self.encrypted_text)


class Failure(models.Model):
    """A task that is failed now or was deleted so, and what its error output showed."""

    account = models.ForeignKey(Account, models.CASCADE, db_index=False)
    job = models.ForeignKey(Job, models.CASCADE, related_name="failures", db_index=False)
    # Sync replaces a task's row under the same id, which a foreign key would not survive.
    task_pk = models.BigIntegerField(unique=True)
    task_digest = models.BigIntegerField()
    failed_at = models.DateTimeField()
    failure_code = models.TextField()
    exit_code = models.BigIntegerField(null=True)
    pool_name = models.TextField()
    node_name = models.TextField()
    # A fingerprint of its cause, once its output or Azure's details have been read.
    pattern = models.BigIntegerField(null=True)
    evidence_pk = models.BigIntegerField(null=True)
    # Why its output cannot be read.
    missed = models.TextField(default="")

    class Meta:
        indexes = [
            models.Index(fields=["job", "failure_code", "exit_code", "task_digest"], name="failure_by_kind"),
            models.Index(fields=["account", "failed_at"], name="failure_by_time"),
        ]


class GroupingState(models.Model):
    """How a job's tasks stood when its failures were last grouped."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="sorting")
    failed_tasks = models.IntegerField()
    last_task_change = models.DateTimeField(null=True)
    last_failure = models.DateTimeField(null=True)


class FailureGroup(models.Model):
    """Failed tasks of one job with one cause. It stays, with a count of 0, after they have been rerun."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="failure_groups")
    failure_code = models.TextField()
    exit_code = models.BigIntegerField(null=True)
    pattern = models.BigIntegerField(null=True)
    # Where all the output that was read for these codes is alike, the tasks that were not read belong here too.
    takes_unread = models.BooleanField(default=False)
    count = models.IntegerField(default=0)
    read = models.IntegerField(default=0)
    # Those whose output is still to be had.
    readable = models.IntegerField(default=0)
    first_at = models.DateTimeField()
    last_at = models.DateTimeField()
    nodes = models.IntegerField(default=0)
    # Pairs of a node's id and its failures, most first.
    worst_nodes = models.JSONField(default=list)
    sample_task = models.TextField(default="")
    sample = models.ForeignKey(Evidence, models.SET_NULL, null=True, related_name="+")
    encrypted_line = models.TextField(default="")
    # The file that the line is from, or `failureInfo` for Azure's details.
    line_from = models.TextField(default="")
    # No line stated an error, so the line is only the last thing that the task wrote.
    line_is_guess = models.BooleanField(default=False)
    missed = models.TextField(default="")

    class Meta:
        indexes = [
            models.Index(fields=["job"], name="group_readable", condition=Q(readable__gt=0)),
            models.Index(fields=["last_at"], name="group_emptied", condition=Q(count=0)),
        ]

    def get_absolute_url(self) -> str:
        query = {"gone": self.job_id} if self.job.gone_at else None
        return reverse_cached("failure-group-detail", query, **self.job.url_kwargs, group=self.pk)

    def get_rerun_url(self) -> str:
        return reverse_cached("failure-group-rerun", **self.job.url_kwargs, group=self.pk)

    @property
    def cause(self) -> Cause:
        return cause_of(self.failure_code, self.exit_code)

    @property
    def spread(self) -> str:
        if not self.nodes:
            return "Never reached a node"
        most = self.worst_nodes[0][1]
        if self.nodes == 1:
            return "All on one node" if self.count > 1 else "On one node"
        gathered = self.count >= 10 and self.nodes > 2 and most > self.count / 2
        return f"On {count(self.nodes, 'node')}" + (f", {most:,} of them on one" if gathered else "")

    @property
    def coverage(self) -> str:
        """How far the grouping rests on output that was really read. Empty when it does so entirely."""
        if not self.count or self.read == self.count:
            return "" if self.sample_id or self.pattern is None else self.missed
        if not wrote_output(self.failure_code, self.exit_code):
            return f"{agree(self.count, 'It', 'They')} failed before the program started, so there is no error output."
        if self.read:
            return f"Error output read for {self.read:,} of them, all alike. The rest have the same codes."
        if self.readable:
            return f"{agree(self.count, 'Its', 'Their')} error output has not been read, so only the codes are known."
        return f"No error output was kept. {self.missed}"

    @property
    def description(self) -> str:
        return f"in {self.job.subject}, one failure group: {self.cause.words}"

    @property
    def line(self) -> str:
        return _decrypted(self.encrypted_line)

    @property
    def line_is_public(self) -> bool:
        """Whether viewers may read the line. They see Azure's details on the task's page too."""
        return self.line_from == DETAILS

    @property
    def line_origin(self) -> str:
        """Where the line is from, in words."""
        if self.line_is_public:
            return "From Azure's details"
        if self.line_is_guess:
            return f"From {self.line_from}, where no cause was found"
        return self.line_from and f"From {self.line_from}"

    def quote(self, signature: Signature) -> None:
        self.encrypted_line = encrypt(signature.line)
        self.line_from, self.line_is_guess = signature.source, signature.is_guess

    @property
    def failures(self) -> QuerySet[Failure]:
        same = Q(pattern=self.pattern) | Q(pattern=None) if self.takes_unread else Q(pattern=self.pattern)
        found = self.job.failures.filter(same, failure_code=self.failure_code, exit_code=self.exit_code)
        return found if self.count else found.none()

    @property
    def tasks(self) -> QuerySet[Task]:
        """The tasks that still show the failure that put them here."""
        return self.job.tasks.living().filter(
            pk__in=self.failures.values("task_pk"), digest__in=self.failures.values("task_digest")
        )


def last_id(subject: str) -> str:
    return unquote(subject.rpartition("/")[2])


def _decrypted(encrypted: str) -> str:
    try:
        # Again, for what was stored before its kind of secret was known.
        return scrub(str(decrypt(encrypted))) if encrypted else ""
    except DecryptionError as error:
        return f"({error})"
