"""What a rule is, and the parts that patterns share: secret names, quotes and values."""

import re
from collections.abc import Callable
from functools import cached_property

MASK = "[redacted]"
MASKED = re.escape(MASK)
_SECRET_GROUPS = ("secret", "secret_bare", "secret_item")

# How the name of a secret ends. It is matched without case.
NAME = (
    r"(?:pass(?:word|wd|phrase|code)|pwd|(?:_|db|store|key)pass|_pw|secret|token|signature|(?<![a-z])(?:sig|sas)"
    r"|credentials?|connection[_-]?string|account\.key\.[\w.]{1,80}+|(?-i:_KEY|_PAT|CLI_AUTH|SSHPASS)"
    r"|(?:account|access|api|secret|private|shared|sas|storage|subscription|master|license|encryption"
    r"|functions?|principal)[_ -]?key)(?:_?\d{1,2})?"
)
NAME_HINTS = "pass pw secret token sig sas credential connection key _pat _auth"

# As typed, or as escaped by a shell, by PowerShell, by JSON inside JSON, by .NET or by HTML.
QUOTE = r"""(?:'"'"'|'\\''|\\{0,7}+["']|`"|\\{1,4}+u002[27]|&quot;)"""
# Between two words of a command, which may go on in the next line.
SPACE = r"(?:[ \t]|[\\^`]\r?\n)++"
# Between two arguments, on a command line or in a list as Python, JSON or Java prints one.
GAP = rf"(?:{QUOTE},\s*+|,\s++(?=\S{{1,256}}[,\]](?!\w))|{QUOTE}?{SPACE})"
# Where an argument, or a string that holds a command, ends.
_CLOSES = rf"(?=[,:;.\])}}]{{0,8}}+(?:\s|{QUOTE}|\\{{1,4}}+[nr]|\Z))"
ARGUMENT_END = rf"(?:(?:{QUOTE}|[\])]){_CLOSES}|[;,](?!\S)|&&|\|\|)"
BARE_ARGUMENT = rf"(?:{MASKED}|\\ |(?!{ARGUMENT_END})\S)++"


def quoted(group: str) -> str:
    """Return the pattern of a quoted string, with its content in the named group. It may be cut short."""
    quote = f"(?P={group}_quote)"
    return rf"(?P<{group}_quote>{QUOTE})(?P<{group}>(?:{quote}{{2}}(?=\w)|(?!{quote})(?:\\++.?|.))*+){quote}?"


def value(bare: str) -> str:
    """Return the pattern of a secret that is quoted, or else has this form."""
    return rf"(?:(?:[bruN]|SecretStr\()?{quoted('secret')}|(?P<secret_bare>{bare}))"


ARGUMENT = value(BARE_ARGUMENT)


class Rule:
    """Masks what a pattern captures in one of `_SECRET_GROUPS`.

    `hints` are lower-case words, one of which any match holds. `unless` is given the match and the secret, and tells
    harmless look-alikes. With `within`, only what that pattern matches is searched.
    """

    def __init__(
        self,
        hints: str,
        pattern: str,
        *,
        unless: Callable[[re.Match[str], str], object] = lambda match, secret: False,
        within: str = "",
    ) -> None:
        self.hints = frozenset(hints.split())
        self._source, self._unless, self._within = pattern, unless, within

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        # Compiled at first use: all of them together would slow the start of every command.
        return re.compile(self._source)

    def apply(self, text: str) -> str:
        if self._within:
            return re.sub(self._within, lambda part: self._pattern.sub(self._mask, part[0]), text)
        return self._pattern.sub(self._mask, text)

    def _mask(self, match: re.Match[str]) -> str:
        groups = (name for name, text in match.groupdict().items() if text and name in _SECRET_GROUPS)
        if (group := next(groups, None)) is None or self._unless(match, match[group]):
            return match[0]
        start, end = match.span(group)
        return f"{match.string[match.start() : start]}{MASK}{match.string[end : match.end()]}"
