"""Reduces the statement of an error to the words and codes that stay the same from task to task."""

import re
from collections.abc import Collection

from dashboard.triage.causes.ranks import ATTEMPT, DISK_FULL, EXCEPTION, SIGNAL, TROUBLE
from dashboard.triage.causes.statement import Statement
from dashboard.triage.causes.wording import is_sentence, wording_of

# The name of missing software is the cause itself: each needs its own fix.
_NAME = r"""['"\u2018“`]?([\w.+:/\\@-]{1,200}+)['"\u2019”`]?"""
_MISSING_SOFTWARE = tuple(
    re.compile(pattern.replace("NAME", _NAME), re.IGNORECASE)
    for pattern in (
        r"command not found: NAME",
        r"(?:^|: )NAME(?<=:) (?:command not found|cannot open shared object)",
        r"(?:sh|: \d++|line \d++): NAME(?<=:) not found$",
        r"(?:^|\s)NAME(?: is not recognized as|: executable file not found)",
        r"(?:no module named|no package called|cannot run program|distribution found for|satisfies the requirement"
        r"|(?:find|load|locate) (?:module|package|function|file or assembly|main class|DLL)|undefined symbol:"
        r"|undefined reference to|ClassNotFoundException:|NoClassDefFoundError:|/env:|shared libraries:) NAME",
        r"can't locate NAME in @INC",
        r"\bpackage NAME not found",
        r"\bspawn NAME ENOENT",
        r"(?:^|\s)([\w/]{1,100}+\.h(?:pp)?): No such file",
    )
)
# The system's own words for an error. What stands around them names the file or the host.
_SYSTEM_ERROR = re.compile(
    rf"(?i)(?P<full>{DISK_FULL})|no such file(?: or directory)?|permission denied(?! for| \(publickey)|is a directory"
    r"|read-only file system|too many open files|input/output error|stale file handle|disk quota exceeded"
    r"|connection (?:refused|reset|timed out)|no route to host|network is unreachable|name or service not known"
    r"|no such host|could not resolve host|failure in name resolution|UnknownHostException|address already in use"
    r"|cannot find (?:the )?(?:path|file)|could not find (?:file|a part of the path)|used by another process"
    r"|bad interpreter|(?-i:\bE(?:CONN[A-Z]+|NOENT|NOTFOUND|ACCES|TIMEDOUT)\b)"
)
_OF_HTTP = re.compile(r"(?i)http|\b(?:status|respon|request|url|api\b|server|upstream|(?-i:GET|PUT|POST)\b)")
_HTTP_STATUS = re.compile(
    r"(?<![\w./=-])(?<!\w\[)(?<!line )(?<!row )(?<!pid )(?<!port )(?<!after )(?<!of )(40[0-9]|41[0-6]|42[239]|50[0-4])"
    r"(?![.,/:-]?\w| (?i:[kmg]i?b|ms|[a-z]+s)\b)"
)
_CODES = re.compile(
    r"(?i)\b(?:http|status|(?:status)?code|error|returned|got|received)\W{1,4}([45]\d\d)(?![.,/-]?\w| [a-z]+s\b)"
    r"|\b(?:errno|winerror|msg|signal|error(?: ?code| number)?|sqlstate|severe|code(?==))[ :=(\[]{1,3}(-?\d{1,6})\b"
    r"(?![.:/-]\d)|\b(0x[8c][\da-f]{7})\b|(?-i:\b((?:ORA|PLS|TNS)-\d{5}|AADSTS\d++|^E\d{3,4}"
    r"|(?:(?<=[Ee]rror )|(?<=[Cc]ode ))[A-Z]{1,4}-?\d{2,5})\b)"
)
_SCRIPT_LINE = re.compile(r"^\S++ (?:line )?\d++: ")
_PROGRAM = re.compile(r"(?:/[\w/]*/)?([A-Za-z][\w-]*+)(?: \(?[a-z]++\)?)?")


def gist_of(found: Statement, names: Collection[str] = ()) -> str:
    """Return what any task with this cause would share. `names` are words that stand for this one."""
    message = found.message
    for pattern in _MISSING_SOFTWARE:
        if match := pattern.search(message):
            return f"missing {_software(match[1])}"
    if match := SIGNAL.search(message):
        return match[1]
    # Whatever stands before the innermost exception only tells how it was passed on.
    thrown = next(reversed(list(EXCEPTION.finditer(message))), None)
    name, said = (thrown[1], message[thrown.end() :]) if thrown else ("", message)
    # Libraries and languages reuse each other's names.
    kind = f"{thrown[0].partition('.')[0]} {name}" if thrown and "." in thrown[0] else name
    if found.service_code:
        return f"{name} {found.service_code}"
    match = _SYSTEM_ERROR.search(message)
    if name.startswith(("FileNotFound", "NoSuchFile")) and "denied" not in said and (match or not is_sentence(said)):
        return kind
    if match:
        return f"{kind or ('' if match['full'] else _reporter(message[: match.start()]))} {match[0].lower()}"
    codes = {found.status, *("".join(groups).lower() for groups in _CODES.findall(said))} - {""}
    codes.update(_HTTP_STATUS.findall(said) if _OF_HTTP.search(message) else ())
    return " ".join([kind, *sorted(codes), *wording_of(said, name, names)])


def _software(name: str) -> str:
    """Return a program's name without its folder. A Java class or a Node module keeps its whole name."""
    name = name.rstrip(":.")
    return re.split(r"[/\\]", name)[-1] if re.match(r"[./\\]|\w:\\", name) else name.replace("/", ".")


def _reporter(before: str) -> str:
    """Name the program and what it tried, as in `cp: cannot stat FILE: error`. `FILE: error` has neither."""
    first, *others = _SCRIPT_LINE.sub("bash: ", before).split(": ")
    program = _PROGRAM.fullmatch(first) if len(others) > 1 else None
    if tried := ATTEMPT.search(before):
        action = tried[0] + " file" * before.startswith(" file ", tried.end())
    else:
        action = first.split()[0] if " " in first and TROUBLE.search(first) and not program else ""
    return f"{program[1] if program else ''} {action}".lower()
