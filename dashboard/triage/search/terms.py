"""What a search looks for: words that are all on one line, in any order and any case."""

import re

MAX_SEARCH_LENGTH = 500
MAX_LINE_SHOWN = 400
MAX_WORDS_SUGGESTED = 10

# Phones and chat programs curl the quotes that people type.
_TERM = re.compile(r'["“„]([^"“”]*+)["“”]|(\S++)')
_APOSTROPHES = "'\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}"
_APOSTROPHE = re.compile(f"[{_APOSTROPHES}]")
_PUNCTUATION = "()[]{}<>,.:;!?"
_PLAIN_WORD = re.compile(r"[^\W\d_]{3,}+(?:[._-][^\W\d_]++)*+|[45]\d\d")
_FILE_NAME = re.compile(r"\.[a-z]{1,7}\Z")


class Terms:
    """The words of a search. Those in double quotes must be side by side.

    A word may be part of a longer one, but 403 does not find 14035, nor "no" Errno.
    """

    def __init__(self, text: str) -> None:
        # A long line is shown with an ellipsis, and may be pasted back.
        phrases = [(quoted or bare).split() for quoted, bare in _TERM.findall(text.lower().replace("…", " "))]
        parts = {part for phrase in phrases for word in phrase for part in _APOSTROPHE.split(word) if part}
        self.words = sorted(parts, key=len, reverse=True)
        self.patterns = [_pattern(phrase) for phrase in phrases if phrase]
        self._unescaped = [word for word in self.words if word.isascii() and word.isalnum()]

    def __bool__(self) -> bool:
        return bool(self.words)

    def line_in(self, text: str) -> str | None:
        """Return the last line that matches, if one does."""
        lowered = text.lower()
        if not all(map(lowered.__contains__, self.words)):
            return None
        end = len(lowered)
        while (found := lowered.rfind(self.words[0], 0, end)) >= 0:
            end = lowered.rfind("\n", 0, found) + 1
            line = lowered[end:].partition("\n")[0]
            if all(pattern.search(line) for pattern in self.patterns):
                # Lower case can have another length, but has the same lines.
                later = lowered.count("\n", end)
                return text.rsplit("\n", later + 1)[-later - 1].strip()
        return None

    def may_be_in(self, json: str) -> bool:
        """Tell, without decoding it, whether JSON could hold these words. Letters and digits are never escaped."""
        return all(map(json.lower().__contains__, self._unescaped))

    def shortened(self, line: str) -> str:
        """Cut a long line down to the part around its first match."""
        if len(line) <= MAX_LINE_SHOWN:
            return line
        first = min((start for start, _ in self.spans(line)), default=0)
        start = max(0, min(first - MAX_LINE_SHOWN // 4, len(line) - MAX_LINE_SHOWN))
        end = start + MAX_LINE_SHOWN
        return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))

    def spans(self, line: str) -> list[tuple[int, int]]:
        """List where the terms are in a line. Those that only spaces part are joined."""
        spans: list[tuple[int, int]] = []
        for start, end in sorted(found.span() for pattern in self.patterns for found in pattern.finditer(line)):
            if spans and not line[spans[-1][1] : start].strip():
                spans[-1] = spans[-1][0], max(end, spans[-1][1])
            else:
                spans.append((start, end))
        return spans


def _pattern(phrase: list[str]) -> re.Pattern[str]:
    text = _APOSTROPHE.sub(_APOSTROPHE.pattern, r"\s++".join(map(re.escape, phrase)))
    if len(text) < 3 and text.isascii() and text.isalpha():
        return re.compile(rf"\b{text}\b", re.IGNORECASE)
    before, after = r"(?<!\d)" * phrase[0][0].isdigit(), r"(?!\d)" * phrase[-1][-1].isdigit()
    return re.compile(before + text + after, re.IGNORECASE)


def lasting_words(line: str) -> list[str]:
    """List the words of an error that another task's is likely to share: no id, path, file name or quoted value."""
    words = (word.strip(_PUNCTUATION) for word in line.split())
    lasting = [word for word in words if _PLAIN_WORD.fullmatch(word) and not _FILE_NAME.search(word)]
    return list(dict.fromkeys(lasting))[:MAX_WORDS_SUGGESTED]
