"""Makes the stored configuration what a file says, in one transaction.

Every entry goes through the function that pages and the API save it with. A dry run, and a file with a mistake, do the
same and are then rolled back, so they find whatever a real run would.
"""

from django.core.exceptions import ValidationError
from django.db import transaction

from dashboard.access.models import Role, User
from dashboard.access.roles import Access
from dashboard.actions.submit import Blocked
from dashboard.audit.trail import record
from dashboard.base.sql import serialized
from dashboard.configuration.changes import Change, Outcome
from dashboard.configuration.document import END, Document
from dashboard.configuration.entries import Entry, check_entries, read_entries
from dashboard.configuration.kind import Kind
from dashboard.configuration.kinds import DELETING_ORDER, KINDS
from dashboard.configuration.kinds.accounts import ACCOUNTS
from dashboard.configuration.mistakes import Mistake, Refused
from dashboard.configuration.stored import Configuration, Stored, read_stored
from dashboard.triage.wording import some

MAX_ATTEMPTS = 3


def apply(document: Document, *, source: str, actor: str, prune: bool = False, dry_run: bool = False) -> Outcome:
    """Apply all of a file, or none of it and raise Refused. `source` names it in the audit trail."""
    for _ in range(MAX_ATTEMPTS):
        stored, outcome = read_stored(), Outcome(dry_run)
        entries, mistakes = read_entries(document)
        if document.is_cut_export:
            # Its last entry may have lost the keys that narrow it.
            mistakes.append(Mistake(f"This export has been cut short. If that is meant, end it with [{END}]."))
        elif prune and (danger := _why_not_prune(document, entries, stored)):
            mistakes.append(Mistake(danger))
        # What a misspelt section or a missing end leaves out is not meant to go.
        may_prune = prune and not mistakes
        # Before the transaction, since Azure may be slow to answer.
        check_entries(entries, stored, prune=may_prune)
        with serialized("configuration"):
            if read_stored() != stored:
                continue
            _save_all(entries, stored, outcome, actor)
            mistakes += [mistake for entry in entries for mistake in entry.mistakes]
            if may_prune:
                mistakes += _delete_rest(outcome, {entry.kind for entry in entries if entry.mistakes}, actor)
            if mistakes:
                raise Refused(mistakes, document.text)
            if dry_run or not outcome.changes:
                transaction.set_rollback(True)
                return outcome
            record(actor, "configuration.applied", f"Applied the configuration in {source}: {outcome.counts}.")
        for kind in dict.fromkeys(change.kind for change in outcome.changes):
            kind.afterwards()
        return outcome
    raise Refused([Mistake("The configuration kept being changed while the file was checked. Apply it again.")])


def _why_not_prune(document: Document, entries: list[Entry], stored: Configuration) -> str | None:
    """Tell whether this looks like a piece of a file, or like the file of another installation."""
    if not entries:
        return "The file has no entries, so --prune would delete everything."
    if not document.is_whole:
        return f"--prune needs [{END}] as the file's last line, to show that the file has not been cut short."
    if stored[ACCOUNTS] and not any(entry.kind is ACCOUNTS and entry.key in stored[ACCOUNTS] for entry in entries):
        names = some([each.row.name for each in stored[ACCOUNTS].values()])
        advice = "If that is meant, first use `batchdeck account remove`."
        return f"The file has none of the accounts here ({names}), so --prune would delete them all. {advice}"
    return None


def _save_all(entries: list[Entry], stored: Configuration, outcome: Outcome, actor: str) -> None:
    for kind in KINDS:
        own, access = [entry for entry in entries if entry.kind is kind], _admin(actor)
        for entry in sorted(own, key=lambda entry: kind.order(entry.values) if entry.values else 0):
            before = stored[kind].get(entry.key)
            with entry.noting_errors(follow_on=True):
                outcome.changes += _save(entry, before, access)
            if entry.mistakes and not before and entry.key[0].isprintable():
                kind.stand_in(entry.key[0])
            if kind.secret and before and kind.secret.is_held_by(before.row) and not entry.secret:
                outcome.unset.append(entry.variable)
        wanted = {entry.key for entry in own} | kind.automatic()
        outcome.left += [(kind, each) for key, each in stored[kind].items() if key not in wanted]


def _save(entry: Entry, before: Stored | None, access: Access) -> list[Change]:
    """Save an entry. Undo that, with its audit entries, if it was only another spelling of what is stored."""
    if entry.values is None:
        return []
    kind = entry.kind
    with transaction.atomic():
        saved = kind.save(access, entry.values, before and kind.rows().get(pk=before.row.pk))
        after = Stored.of(kind, kind.rows().get(pk=saved.pk))
        transaction.set_rollback(after == before)
    return [] if after == before else [Change(kind, before, after, kind.caveats(after.row))]


def _delete_rest(outcome: Outcome, refused: set[Kind], actor: str) -> list[Mistake]:
    """Delete what is left. Pass over the kinds that a refused entry may still hold on to."""
    held = refused | {named for kind in refused for named in kind.references.values()}
    mistakes, access = [], _admin(actor)
    left = sorted(outcome.left, key=lambda pair: DELETING_ORDER.index(pair[0]))
    deletions = [(kind, stored, kind.losses(stored.row)) for kind, stored in left if kind not in held]
    for kind, stored, losses in deletions:
        outcome.changes.append(Change(kind, stored, None, losses))
        try:
            with transaction.atomic():
                kind.delete(access, stored.row)
        except (ValidationError, Blocked) as error:
            reason = " ".join(error.messages) if isinstance(error, ValidationError) else error
            message = f"It is not in the file, but cannot be deleted. {reason}"
            mistakes.append(Mistake(message, where=kind.label(stored.values)))
    outcome.left = []
    return mistakes


def _admin(actor: str) -> Access:
    """Stand for whoever runs the command. It remembers the accounts and teams that it first finds."""
    access = Access(User(username=actor))
    access.roles = {(None, None): Role.ADMIN}
    return access
