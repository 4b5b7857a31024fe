"""Secrets that stand beside their name: in headers, settings, connection strings, JSON, XML and printed objects."""

import re

from dashboard.batch.scrubbing.rule import MASK, MASKED, NAME, NAME_HINTS, QUOTE, Rule, quoted, value

_FORMULA_VARIABLE = re.compile(r"\$\w*\Z")
_SCHEDULED_JOB = re.compile(r":job-\d++(?![\w-])")
_ANOTHER_WORD = re.compile(r",? [A-Za-z]")
_NOTHING = ("null", "true", "false", "None", "True", "False")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])")

_SIGN = r"[ \t]*+(?P<sign>:=|=>|:|=(?!=))[ \t]*+"
# A value runs over , & and ; unless they start the next pair of a query, a connection string or mount options.
_BARE = (
    rf"(?:{MASKED}|(?!{QUOTE}(?!\w)|\](?!\S))[^\s&;,]"
    rf"""|,(?!\w{{1,30}}=|\s|\Z|{QUOTE})|[&;](?![\w ;-]{{1,30}}=|[\s&"']|\Z))++"""
)
# A number or a word, where it is not quoted.
_SCALAR = rf"""(?:{MASKED}|[^\s,{{}}\[\]()"'\\])++"""
# In a connection string, a value may be in braces or hold spaces.
_CONNECTION_VALUE = r"""\{(?:\}\}|[^}\n]){1,256}+\}|(?<=[^ ])[^\s;"'=][^\n;"'=]{0,128}+(?=;)"""

# The fields of one object, in any of the notations.
_BETWEEN = r"(?:[,\s]|\\{1,4}+[nrt]){1,200}+"
_IS = rf"{QUOTE}?[ \t]{{0,40}}+(?:=>|[:=])[ \t]{{0,8}}+"
_OTHER_FIELDS = rf"(?:{_BETWEEN}{QUOTE}?\w{{1,40}}+{_IS}(?:{quoted('other')}|{_SCALAR})){{0,3}}?{_BETWEEN}{QUOTE}?"
_VALUE_FIELD = rf"(?:default|parameter)?value{_IS}{value(_SCALAR)}"
_SAYS_SECRET = (
    rf"(?:type{_IS}{QUOTE}?secure(?:string|object)|(?:name|key){_IS}{QUOTE}?[\w.:-]{{0,64}}?{NAME})(?![\w.-]){QUOTE}?"
)


def _is_nothing(match: re.Match[str], secret: str) -> bool:
    return secret in _NOTHING


def _is_ordinary(pair: re.Match[str], secret: str) -> bool:
    text, name, is_bare = pair.string, pair["name"].lower(), pair["secret"] is None
    if name == "token" and not any(character.isalnum() for character in secret):  # Unexpected token: ')'
        return True
    if not is_bare:
        return False
    if secret.rstrip(")}") in _NOTHING or secret.startswith(f"{MASK}@"):  # https://x-token:[redacted]@host
        return True
    if name == "pwd" and secret.startswith("/") and text[pair.start() - 1 : pair.start()] != ";":
        return True
    if _SCHEDULED_JOB.match(text, pair.start("sign")):  # rotate-secret:job-1
        return True
    if pair["sign"] == ":":  # Could not read the secret: file not found
        return secret.isalpha() and len(secret) < 16 and bool(_ANOTHER_WORD.match(text, pair.end()))
    # Autoscale formulas have $variables but no quotes.
    return bool(_FORMULA_VARIABLE.search(text, max(0, pair.start() - 40), pair.start()))


SIGN = r"[:=(<\"']|(?i:bearer|sharedkey) "
RULES = (
    Rule(
        "authorization",
        rf"(?i)authorization{QUOTE}?[ \t]{{0,8}}[:=,][ \t]{{0,8}}b?{QUOTE}?"
        r"(?:(?:basic|bearer|sharedkey|token) |(?=[a-z]{0,64}+\d)(?=[\w+/=.-]{8}))"
        rf"(?P<secret>(?:(?!{QUOTE})\S)++)",
    ),
    Rule(
        "bearer sharedkey",
        r"(?i)\b(?:bearer|sharedkey) (?=[a-z]{0,64}+(?:\d|[._:-]\w)|\w{20})(?P<secret>[\w.~+/:=%-]{8,}+)",
    ),
    Rule("cookie:", r"""(?i)\bcookie: [\w.-]{1,64}+=(?P<secret>[^\n"'\\]++)"""),
    # {"type": "SecureString", "value": "x"} and {"name": "DB_PASSWORD", "value": "x"}, in either order.
    Rule("value", rf"(?i){_SAYS_SECRET}{_OTHER_FIELDS}{_VALUE_FIELD}", unless=_is_nothing),
    Rule("value", rf"(?i)\b{_VALUE_FIELD}(?={_OTHER_FIELDS}{_SAYS_SECRET})", unless=_is_nothing),
    # "password": {"value": "x"}
    Rule(
        "value",
        rf"(?i){NAME}{_IS}\{{(?:{_BETWEEN})?{QUOTE}?(?:type{_IS}{quoted('type')}{_BETWEEN}{QUOTE}?)?{_VALUE_FIELD}",
        unless=_is_nothing,
    ),
    Rule(
        f"{NAME_HINTS} securevalue",
        rf"(?i)(?:{NAME}|securevalue|(?<=[\"'])pass){QUOTE}\]?{_SIGN}(?:\[(?:{_BETWEEN})?(?={QUOTE}))?{value(_SCALAR)}",
        unless=_is_nothing,
    ),
    Rule("pwd password", rf"(?i)(?:;\s?(?:pwd|password)=|\b(?:pwd|password)=(?=\{{))(?P<secret>{_CONNECTION_VALUE})"),
    Rule(
        NAME_HINTS,
        rf"(?i)(?P<name>{NAME}|(?<=[,;])pass(?==)|(?<=-o )pass){_SIGN}(?!\{{\s*+(?:{QUOTE}|\Z)){value(_BARE)}",
        unless=_is_ordinary,
    ),
    # ("DB_PASSWORD", "x"), as a dictionary's items and many a setter have it.
    Rule(NAME_HINTS, rf"(?i)\({QUOTE}[\w.-]{{0,64}}?{NAME}{QUOTE}, ?{quoted('secret')}(?=\))"),
    Rule("</", rf"(?i)<[\w:]{{0,40}}?{NAME}>(?P<secret>[^<\n]{{1,4096}}+)</"),
    Rule("identified password", rf"(?i)\b(?:identified by|with(?: login| encrypted)? password) {quoted('secret')}"),
    # Any other key, where its value looks like one.
    Rule(
        "key",
        rf"(?i:key)\d?{_IS}{QUOTE}?(?P<secret>[A-Za-z0-9+/]{{43,256}}+={{1,2}})",
        unless=lambda match, secret: not _RANDOM.match(secret),
    ),
)
