"""The masking of secrets in free text.

Every repeat in these modules' patterns is bounded or possessive, which keeps the time linear in the length of the text.
"""

import re

from dashboard.batch.scrubbing import commands, pairs, shapes, urls
from dashboard.batch.scrubbing.rule import MASK, NAME

__all__ = ["MASK", "is_secret_name", "scrub", "scrub_value"]

# Each module's SIGN is a pattern that any text with one of its secrets holds. With the hints, it spares most text
# most rules: a million tasks' names and messages pass through here.
_KINDS = tuple(
    (re.compile(kind.SIGN), frozenset().union(*(rule.hints for rule in kind.RULES)), kind.RULES)
    for kind in (shapes, urls, commands, pairs)
)
_TOO_PLAIN = re.compile(r"[\w.-]{0,19}|[\d:.TZ-]+")
_SECRET_NAME = re.compile(rf"(?i){NAME}\Z")


def scrub(text: str) -> str:
    if _TOO_PLAIN.fullmatch(text):
        return text
    lowered = text.lower()
    for sign, hints, rules in _KINDS:
        if sign.search(text) and (present := [hint for hint in hints if hint in lowered]):
            for rule in rules:
                text = text if rule.hints.isdisjoint(present) else rule.apply(text)
    return text


def is_secret_name(name: str) -> bool:
    """Tell whether a variable, a header or the like is named as a secret."""
    return bool(_SECRET_NAME.search(name))


def scrub_value(name: str, value: str) -> str:
    """Mask a value that comes apart from its name, as in the details of an error."""
    return MASK if is_secret_name(name) else scrub(value)
