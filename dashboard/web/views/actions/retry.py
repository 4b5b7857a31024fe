"""Edit and try again: the form of an operation that did not succeed, as its author filled it in."""

import json
from dataclasses import asdict, replace
from typing import Any
from uuid import UUID

from dashboard.access.limits import MAX_BODY_BYTES
from dashboard.access.roles import Access
from dashboard.actions.action import Action
from dashboard.actions.catalog import ACTIONS
from dashboard.actions.catalog.collection import not_yet_added
from dashboard.actions.drafts import retryable_drafts, save_draft, without_secrets
from dashboard.actions.models import Draft, Operation, State
from dashboard.actions.parameters import WITHHELD
from dashboard.actions.submit import forbidden
from dashboard.actions.targets import AnyTarget, deleted
from dashboard.base.crypto import DecryptionError, decrypt
from dashboard.base.words import listed
from dashboard.web.components.links import action_url
from dashboard.web.forms.action_fields import inputs_of
from dashboard.web.forms.definition import DefinitionInput, initial_input, json_in, pretty, rebase_edit


def save_form(operation: Operation, action: Action[Any], form_data: DefinitionInput) -> None:
    """Save a form that was accepted, less its secrets. One with nothing to fill in is not kept."""
    inputs = inputs_of(action)
    if not inputs and action.inputs is None:
        return
    secret = {each.path for each, field in inputs if field.style.get("secret")}
    typed = {path: value for path, value in form_data.typed.items() if path not in secret}
    kept = replace(
        form_data, typed=without_secrets(typed), text=form_data.text if len(form_data.text) <= MAX_BODY_BYTES else ""
    )
    if (harmless := without_secrets(given := json_in(kept))) != given:
        kept.text = pretty(harmless)
    save_draft(operation, {"filled": asdict(kept), "lacks": sorted(secret & form_data.typed.keys())})


def retry_url(access: Access, operation: Operation) -> str | None:
    """Return where this person can correct the operation's form, or None if they cannot."""
    action = ACTIONS[operation.action]
    may_run_twice = operation.state == State.UNKNOWN and not action.repeatable
    if not operation.finished or may_run_twice or forbidden(access, action, operation):
        return None
    if not retryable_drafts(access.user).filter(operation=operation).exists():
        return None
    target = action.target.objects.visible_to(access).filter(pk=operation.target_pk).first()
    return action_url(action, target, retry=operation.pk) if target and not deleted(target) else None


def load_form(
    access: Access, action: Action[Any], target: AnyTarget, pk: str
) -> tuple[DefinitionInput, dict[str, Any]] | None:
    """Return the form and what to say above it, or None if it is not kept. Raises one of CALL_FAILURES."""
    drafts = retryable_drafts(access.user).filter(operation__action=action.name, operation__target_pk=target.pk)
    try:
        draft = drafts.select_related("operation").get(operation=UUID(pk))
        form = decrypt(draft.encrypted_form)
    except (ValueError, Draft.DoesNotExist, DecryptionError):
        return None
    form_data, operation = DefinitionInput(**form["filled"]), draft.operation
    notes = []
    if form_data.etag and (current := initial_input(action, target)).etag != form_data.etag:
        form_data, theirs = rebase_edit(action, form_data, current)
        if theirs:
            notes.append(
                f"Meanwhile someone changed the {target.noun}'s {listed(theirs)}. The form has their changes and "
                "yours. Where you both changed one value or list, it has only yours."
            )
    if "tasks" in operation.parameters:
        notes += _leave_out_added(form_data, operation)
    if labels := [each.label for each, _ in inputs_of(action) if each.path in form["lacks"]]:
        notes.append(f"Secrets are not kept. Fill in {listed(labels)} again.")
    if WITHHELD in json.dumps([form_data.typed, form_data.text]):
        notes.append(f'Passwords and keys are not kept. Fill them in where the form says "{WITHHELD}".')
    return form_data, {"earlier": operation, "notes": notes}


def _leave_out_added(form_data: DefinitionInput, operation: Operation) -> list[str]:
    if not form_data.text:
        return ["The tasks were too many to keep. Choose their file again: Azure adds no task twice."]
    if (rest := not_yet_added(operation, json_in(form_data))) is None:
        return []
    form_data.text = pretty(rest)
    return ["The tasks that were added are left out."]
