"""One triage pass over an account. It reads the mirror, and never calls Azure."""

import logging
from datetime import timedelta
from typing import Any

from dashboard.accounts.models import Account
from dashboard.base.leases import INTERRUPTIONS
from dashboard.base.words import listed
from dashboard.triage.context import Key, RuleContext
from dashboard.triage.faults import known_faults
from dashboard.triage.reconcile import reconcile
from dashboard.triage.rule import UNDECIDED, Finding, Rule, Verdict
from dashboard.triage.rules import RULES

logger = logging.getLogger(__name__)

TIME_TO_READ = timedelta(minutes=2)


class RulesCrashed(Exception):
    """The pass was saved, but without the verdicts of these rules."""


def review(account: Account) -> None:
    if account.paused:
        return
    context = RuleContext(account)
    findings: dict[Key, Finding] = {}
    crashed: list[str] = []
    for rule in RULES.values():
        verdicts = _verdicts(rule, context, crashed)
        for key in context.incidents:
            if key[0] == rule.name and (verdicts is None or verdicts.get(key[1]) is UNDECIDED):
                context.open_keys.add(key)
        for subject, verdict in (verdicts or {}).items():
            if isinstance(verdict, Finding):
                findings[rule.name, subject] = verdict
                context.open_keys.add((rule.name, subject))
    context.save_answers()
    reconcile(context, findings)
    if crashed:
        raise RulesCrashed(f"These rules failed, so their incidents were left as they were: {listed(crashed)}.")


def _verdicts(rule: Rule[Any], context: RuleContext, crashed: list[str]) -> dict[str, Verdict] | None:
    """Return the rule's verdicts by subject, less the healthy, or None if it can judge nothing now."""

    def guarded(step: Any, *arguments: Any) -> Any:
        try:
            return step(context, *arguments)
        except INTERRUPTIONS:
            raise
        except Exception:
            if rule.name not in crashed:
                logger.exception("The rule %s failed in %s.", rule.name, context.account.name)
                crashed.append(rule.name)
            return UNDECIDED

    if not all(map(context.listed, rule.subjects.listings)):
        return None
    rows = guarded(rule.subjects.rows)
    if rows is UNDECIDED:
        return None
    verdicts = {}
    for row in rows:
        if verdict := guarded(rule.check, row) if rule.subjects.known(context, row) else UNDECIDED:
            subject = getattr(row, "subject", "")
            verdicts[subject] = UNDECIDED if _may_be_known(context, (rule.name, subject), verdict) else verdict
    return verdicts


def _may_be_known(context: RuleContext, key: Key, verdict: Verdict) -> bool:
    """Tell whether a new finding should wait for its signature, which may show it to be a fault already told of."""
    if not isinstance(verdict, Finding) or verdict.signature is not None or verdict.causes or key in context.incidents:
        return False
    return bool(verdict.since and context.age(verdict.since) < TIME_TO_READ and context.once(known_faults, key[0]))
