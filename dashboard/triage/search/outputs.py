"""Searches the error output that was kept. It is decrypted for each search: an index would give its words away."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from dashboard.access.models import Role
from dashboard.accounts.models import Account
from dashboard.base.batches import batched
from dashboard.base.crypto import DecryptionError, decrypt
from dashboard.base.words import count, listed
from dashboard.triage.evidence import TASK
from dashboard.triage.models import Evidence, Failure, last_id
from dashboard.triage.owners import PREPARATION
from dashboard.triage.search.hits import OUTPUT, Findings, Hit, Place, Scope
from dashboard.triage.start_tasks import FAILED as START_TASK

MAX_OUTPUTS = 50_000
READ_AT_ONCE = 500


def search_outputs(scope: Scope) -> Findings:
    """Search the accounts on which the reader is an operator. Nothing about the others' output is even read."""
    findings = Findings()
    accounts = [account for account in scope.accounts if scope.access.has_somewhere(Role.OPERATOR, account)]
    if others := [account.name for account in scope.accounts if account not in accounts]:
        findings.gaps.append(f"Error output is for operators, so it was not searched in {listed(others)}.")
    readable = Evidence.objects.visible_to(scope.access.with_role(Role.OPERATOR))
    kept = readable.filter(scope.during("failed_at"), account__in=accounts)
    # This reads an index alone. The rows are large, so each is then read once.
    pks = list(kept.order_by("failed_at").values_list("pk", flat=True))
    if older := pks[:-MAX_OUTPUTS]:
        findings.gaps.append(
            f"Only the latest {MAX_OUTPUTS:,} outputs were searched. Choose fewer days or one account."
        )
        findings.seen.update(_place(*row) for row in _rows(older, "account", "source", "subject"))
    hits, unreadable = {}, 0
    columns = ("pk", "account", "source", "subject", "encrypted_text", "exit_code", "failed_at")
    for pk, account_id, source, subject, encrypted, exit_code, at in _rows(pks[-MAX_OUTPUTS:], *columns):
        place = _place(account_id, source, subject)
        findings.seen[place] += 1
        try:
            line = scope.terms.line_in(decrypt(encrypted))
        except DecryptionError:
            unreadable += 1
            continue
        if line:
            hits[pk] = Hit(place, OUTPUT, "", exit_code, line, last_id(subject), at, at)
    if unreadable:
        findings.gaps.append(f"{count(unreadable, 'output')} could not be decrypted with the present secret key.")
    findings.hits = _with_causes(hits, accounts) if hits else []
    return findings


def _rows(pks: list[int], *columns: str) -> Iterator[Any]:
    for batch in batched(sorted(pks), READ_AT_ONCE):
        yield from Evidence.objects.filter(pk__in=batch, missed="").values_list(*columns)


def _with_causes(hits: dict[int, Hit], accounts: list[Account]) -> list[Hit]:
    """Add the failure code and the pattern to those hits, by evidence, whose failures are in a group."""
    failures = Failure.objects.filter(account__in=accounts, evidence_pk__range=(min(hits), max(hits)))
    for pk, code, pattern in failures.values_list("evidence_pk", "failure_code", "pattern"):
        if pk in hits:
            hits[pk] = hits[pk]._replace(failure_code=code, pattern=pattern)
    return list(hits.values())


def _place(account_id: int, source: str, subject: str) -> Place:
    if source.startswith(PREPARATION):
        return Place(account_id, PREPARATION, source.removeprefix(f"{PREPARATION} of ").lower())
    return Place(account_id, TASK if source == TASK else START_TASK, unquote(subject.split("/")[1]).lower())
