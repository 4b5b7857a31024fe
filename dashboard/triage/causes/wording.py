"""Takes the names, values and figures out of an error message, and leaves its wording."""

import re
from collections.abc import Collection

from dashboard.triage.causes.lines import DATE
from dashboard.triage.causes.ranks import ATTEMPT, REASON, TROUBLE, says_only_that_it_failed

MAX_WORDS = 14

_QUOTED = re.compile(
    r"""(?<!\w)(?:b?'(.{0,400}?)'(?!\w)|"([^"]{0,600}+)"|[\u2018“`]([^\u2019”`']{0,400}+)[\u2019”`'])"""
)
_BRACKETED = re.compile(r"\(([^()]*+)\)|\[([^\[\]]*+)\]")
_SQL_PLACE = re.compile(r"Level \d++, State .{0,200}?Line \d++|at line \d++ in file: \S++")
_SENTENCE_END = re.compile(r"(?<=[\w)'])[.?] ++(?=[A-Z])")
_ADVICE = re.compile(r"(?:For|Please|Try|See|Check|Make sure|To|Did you|Use|If|Consider)\b")

# A name in the program or its schema is the same in every task, so another name is another cause.
_OF_THE_PROGRAM = re.compile(
    r"(?i)\b(?:KeyError|NameError|attribute|column|field|key|object|function|method|variable|option|argument|parameter"
    r"|property|properties|table|relation|constraint|module|import|type|class|symbol|encoder|codec|feature|setting"
    r"|plugin|procedure|instance of|undeclared|flag|is null)s?\b"
)
_PROGRAM_NAME = re.compile(rf"{_OF_THE_PROGRAM.pattern}:? [a-z]++(?:_[a-z]++)++\b")
_IDENTIFIER = re.compile(r"(?![A-Z]{1,5}$)[A-Za-z_.:$-]++(?<!\.[a-z]{3})(?<!\.[a-z]{2})")
_CODE_WORD = re.compile(r"\b(?:[A-Za-z][a-z]++(?:[A-Z]++[a-z]++)++|[A-Z]{2,}+(?:_[A-Z]++)++)\b|--[a-z-]++")

# A name in the data differs from task to task. Where it has no digit or dot, only the words around it give it away.
_KIND_OF_DATA = (
    r"sample|specimen|patient|subject|donor|library|customer|client|tenant|account|user|host|hostname|server|node|file"
    r"|directory|folder|blob|container|bucket|dataset|shard|partition|chunk|tile|scene|shot|region|site|station|store"
    r"|contig|chromosome|task|job|case|scenario|portfolio|ticker|database|image|cohort|project|input|city|group|trade"
    r"|invoice|video|clip|asset|sensor|device|queue|topic|lane|tissue|zone|domain|camera|plate|branch|shop|desk|vendor"
)
_NEVER_A_NAME = (
    r"is|was|are|were|has|have|had|does|did|not|no|can|cannot|could|must|should|will|of|in|on|at|to|for|from|with|and"
    r"|or|the|an?|that|but|name|id|size|format|type|header|index|sheet|list|count|system|limit|file|path|error|already"
    r"|contains|exists|exceeds|too|invalid|empty|busy|unavailable|unreachable|unknown|corrupt|timeout"
)
_THEN_VERB = r"(?= (?:is|was|has|had|failed)\b)"
_NAME = rf"(?!(?:{_NEVER_A_NAME}|{_KIND_OF_DATA})\b)(?:(?![a-z]+(?:ed|ing)\b)[\w&-]++|[a-z]++{_THEN_VERB})"
_NAMED = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?<![\w-])({_KIND_OF_DATA})(?: name| id)?:? {_NAME}(?![./\\]\w)(?-i: [A-Z][a-z]++)*+",
        rf"\b((?:connect|connection|[a-z]{{4,12}}ing|request|upload|write) to|reach|resolve) {_NAME}(?![./\\]\w)",
        rf"\b(for|on|from|at) {_NAME}(?= ?(?:[:;,]|\.?$))",
        rf"\b(of|for|in|on) {_NAME}{_THEN_VERB}",
        r"\b(for|of|in|on|from|at)(?-i: [A-Z][a-z]++\b)++",
    )
)
_INTRODUCED = re.compile(
    r"(?im)\b(?:(?:sample|patient|customer|tenant|shard|dataset|scene)[ =:]{1,2}|processing (?=\w++\.{0,3}$))"
    rf"({_NAME})"
)
_FILE = r"[\w~-]*+(?:\.[\w-]++)++"
_PATH = r"[^\s/\\]*+[/\\]\S*+"
_BEFORE_FILE = "|".join(f"(?<={word} )" for word in (":", "file", "open", "read", "find", "load", "input", "from"))
_VARYING = tuple(
    re.compile(pattern)
    for pattern in (
        r"\b[a-z][a-z0-9+]{1,10}://\S++",
        DATE,
        # A host and its port, or an image and its tag.
        r"(?<![\w.-])[\w.-]++:[\w.-]++",
        # Paths and names of files, which may have spaces in them.
        rf"(?<!\S){_PATH}(?:(?: [\w-]++){{0,3}} [^\s\\:]++\\\S*+|(?: {_NAME}){{0,3}} (?:{_PATH}|{_FILE}))*",
        rf"(?i)(?:^|{_BEFORE_FILE}|(?<=for )|(?<= of )|(?<= in ))(?:{_NAME} ){{1,3}}{_FILE}",
        r"(?i)(?:(?<=not found: )|(?<=not exist: )|(?<=missing file: )|(?<=missing input: )|(?<=open file: )).*",
        r"(?i)(?<=file )(?:(?!not |does |is |was )\S++ ??){1,4}"
        r"(?= (?:(?:was |is )?not found|does not exist|is missing))",
        r"(?<![\w.])(?!(?i:err|reason|cause))\w++=\S*+",
        r"(?i)(?<![\w.])\d[\d.,]*+ ?(?:[kmgt]i?b?|bytes?|m?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|hours?|days?)\b",
    )
)

_TOKEN = re.compile(r"[\w$@%+-]++(?:[.'][\w$@%+-]++)*+")
_PLAIN_WORD = re.compile(r"(?<!\S)[A-Za-z'][a-z']++(?![./\\]?\w|:\S)")
_LETTERED_ID = re.compile(r"[a-f]{6,}|[ACGTN]{6,}")
# Words that come and go with the optional parts of a message.
_GLUE = re.compile(r".|an|the|of|in|on|at|to|for|from|with|and|is|are|was|were|line|error|http|temporarily")


def names_in(task_name: str, output: str) -> set[str]:
    """Return the words that stand for this task or its sample, which need not have a digit in them."""
    # An id often has the name of its step first.
    parts = re.split(r"[-_]", task_name)[1:]
    return {name.lower() for name in (task_name, *parts, *_INTRODUCED.findall(output))}


def wording_of(said: str, exception: str, names: Collection[str]) -> list[str]:
    """List the words of a message that would be the same in another task's."""
    said = _first_sentences(_SQL_PLACE.sub("", said).lstrip(": "))
    said = _QUOTED.sub(lambda match: _unquoted(match, exception), said)
    for _ in range(2):
        said = _BRACKETED.sub(_unbracketed, said)
    said = _innermost(_PROGRAM_NAME.sub(lambda match: match[0].replace("_", ""), " ".join(said.split())))
    for pattern in _VARYING:
        said = pattern.sub("0", said)
    for pattern in _NAMED:
        said = pattern.sub(r"\1 0", said)
    words = [word.lower() for word in _TOKEN.findall(said) if _is_wording(word) and word.lower() not in names]
    return [word.removesuffix("s") for word in words if not _GLUE.fullmatch(word)][:MAX_WORDS] or words


def _first_sentences(said: str) -> str:
    """Stop after the sentence that gives the reason. The rest is figures and advice."""
    for end in _SENTENCE_END.finditer(said):
        has_reason = said.count(" ", 0, end.start()) >= 3 and REASON.search(said, 0, end.start())
        if has_reason or _ADVICE.match(said, end.end()):
            return said[: end.start()]
    return said


def _innermost(said: str) -> str:
    """Reduce `who: doing what: reason: value` to its reason."""
    clauses = said.split(": ")
    sentences = [n for n, clause in enumerate(clauses) if is_sentence(clause)]
    reasons = [n for n in sentences if REASON.search(clauses[n])]
    sentences = [n for n in sentences if not says_only_that_it_failed(clauses[n])]
    clauses = clauses[reasons[0] if reasons else sentences[-1] if sentences else 0 :]
    if len(clauses) > 1 and _is_value(clauses[-1], of=clauses[-2]):
        del clauses[-1]
    return ": ".join(clauses)


def is_sentence(text: str) -> bool:
    return len(_PLAIN_WORD.findall(text)) > 2


def _is_value(text: str, of: str) -> bool:
    """Tell whether the text is what the clause before it complains of, as in `unknown sample: liver`."""
    if len(text.split()) > 2 or REASON.search(text) or TROUBLE.search(text) or _CODE_WORD.search(text):
        return False
    return bool(REASON.search(of) or ATTEMPT.search(of)) and not _OF_THE_PROGRAM.search(of)


def _unquoted(match: re.Match[str], exception: str) -> str:
    """Keep quoted text that is a message, or a name in the program. Any other is a value."""
    text = "".join(filter(None, match.groups()))
    is_shown_value = match.string.endswith(": ", 0, match.start()) and text.count(" ") < 3
    if _is_message(text) and not is_shown_value:
        return f" {text} "
    near = f"{exception} {match.string[: match.start()][-30:]} {match.string[match.end() :][:12]}"
    is_name = (_IDENTIFIER.fullmatch(text) and _OF_THE_PROGRAM.search(near)) or "Assertion " in near
    return f" {''.join(filter(str.isalpha, text))} " if is_name else " 0 "


def _unbracketed(match: re.Match[str]) -> str:
    text = match[1] or match[2] or ""
    return f" {text} " if _CODE_WORD.fullmatch(text) or _is_message(text) else " "


def _is_message(text: str) -> bool:
    return " " in text and (bool(REASON.search(text) or TROUBLE.search(text)) or text.count(" ") > 4)


def _is_wording(word: str) -> bool:
    """Tell a word or a constant from a number, an id, a host or a file."""
    is_word = word.replace("'", "").isalpha() and not _LETTERED_ID.fullmatch(word)
    return is_word or _CODE_WORD.fullmatch(word) is not None
