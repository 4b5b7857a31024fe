"""Judges one line by itself: how much does it say about why a program failed?"""

import re
from enum import IntEnum

from dashboard.triage.causes.lines import Line


class Rank(IntEnum):
    # A stack frame, quoted source, advice or a counter.
    NOISE = 0
    PROGRESS = 1
    # Says that a job or a command failed, or what followed from that, as it would whatever the cause.
    WRAPPER = 2
    PLAIN = 3
    # Gives a reason, but as a warning or as something survived.
    HINT = 4
    # Says what failed, but not why.
    VAGUE = 5
    ERROR = 6
    REASON = 7
    # An exception, a fatal signal or the lack of something that no program survives.
    CRASH = 8


def _any(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})", re.IGNORECASE)


EXCEPTION = re.compile(
    r"(?<![\w.$/\\-])(?:[\w$]++\.)*+(_?[A-Z][\w$]{0,80}(?:Error|Exception|Fault)(?:\$\w++)?|(?<![^.])Exception)"
    r"(?= ?(?:\(0x\w++\)|\(\d++\)|\[\w++\])?:|$|\(|with )"
)
SIGNAL = re.compile(
    r"(?:^|\d\s++|: )(Killed|Segmentation fault|Bus error|Illegal instruction|Floating point exception)(?=$|\s[\s(])"
)
DISK_FULL = r"no space left|not enough space on the disk|disk (?:is )?full"
_FATAL = _any(
    rf"{DISK_FULL}|quota exceeded|out.of.memory|cannot allocate|bad_alloc|double free|oom.kill|command not found"
    r"|is not recognized as|error while loading shared|segmentation (?:fault|violation)|sigsegv|panicked at"
    r"|terminate called after"
)
REASON = _any(
    r"no such|not (?:be )?(?:found|exist|set|defined|permitted|allowed|supported|authori[sz]ed|available|valid|known"
    r"|recogni[sz]ed|enough|match|converge|resolve|installed|a valid|a directory)|(?:not|to) (?:find|locate)"
    r"|\w+n't (?:exist|match|find|locate)|no (?:\w+ ){1,3}(?:found|available)|no (?:module|package|route|matching)"
    r"|denied|refused|reset by|unreachable|unavailable|unauthori[sz]ed|forbidden|timed? ?out|timeout (?:exp|exc|was)"
    r"|expired|exceed|exhausted|too (?:many|few|long|large|big|short|small|low|high|old)|insufficient|invalid|illegal"
    r"|unknown|unrecogni[sz]ed|undefined|unbound|unexpected|unsupported|missing|malformed|corrupt|truncated|mismatch"
    r"|incompatible|incorrect|duplicate|violat|deadlock|overflow|out of (?:range|bounds|memory)|(?:by|to) zero"
    r"|already exists|in use|used by another|is (?:empty|required|locked|a directory)|read-only|must [a-z]|bad "
    r"|syntax error|input.output error|assertion|diverge|unstable|rejected|throttl|differen|differs?\b|end of file"
    r"|not contain|(?:has|have|matches|contains) no |(?:below|above|over) the (?:min|max|limit|threshold)"
    r"|(?:error|status|http|code)\W{1,3}[45]\d\d\b|(?-i:E(?:CONN|NO[ESM]|ACC|TIMED)[A-Z]+)"
)
TROUBLE = _any(
    r"errors?\b|exception|fatal|fail(?:s|ed|ure|ing)?\b|panic|abort|cannot|can't|could ?n[o']t|unable|died|crash"
    r"|severe|killed|signal \d|did not|(?-i:[A-Z]{2,6}-\d{4,5}:|Msg \d+,|[A-Z_]+_ERR|\w+(?:Error|Exception)\b|STOP )"
)
ATTEMPT = _any(r"(?:cannot|can't|could ?n[o']t|unable to|fail(?:s|ed)? to) [a-z]++|error (?:while )?[a-z]+ing\b")
_ENDING = _any(
    r"fail|abort|exit|terminat|halt|stopp|quitting|giving up|gave up|unsuccessful|non-?zero|returned|shutting"
    r"|(?:did|could) ?n[o']t (?:be )?(?:complete|finish|succeed|process)|errors? (?:has |have )?occur|went wrong"
    r"|(?:with|had|encountered) (?:an |\d+ )?errors?|(?:error|exception) (?:in|executing|running|processing|during)"
    r"|(?:unhandled|uncaught|unexpected|unknown) (?:error|exception)|unable to (?:continue|complete|process)"
)
_RUNNER = _any(
    r"(?:job|task|step|stage|rule|(?:sub)?process|command|script|pipeline|workflow|run|build|execution|program|worker"
    r"|application|executor|container|attempt|batch|wrapper|activity|mpirun|mpi_abort)(?:s|es|ing)?\b|exit|non-?zero"
)
_POINTER = _any(r"(?:see|check|look|refer|consult|inspect|review)\b|for (?:more|further|details)|please (?:see|check)")
_UPWARDS = _any(
    r"(?:see|look|check|errors?|messages?|output|logs?)\W(?:\w+ ){0,3}above|(?:previous|earlier) error|maybe incorrect"
    r"|non-?zero exit (?:status|code):? \d++\W*+$"
)
_FILLER = frozenset(
    """a an the of in on at to for with and or by from was were is has have been this that one more due after error
    errors exception fatal code status sample file thread main line rank details log logs final result
    time times""".split()  # noqa: SIM905
)
_SURVIVED = _any(
    r"(?<!after )(?<!not )(?:retrying|continuing)|will (?:be )?retr|trying again|retry in|ignor(?:ed|ing)"
    r"|fall(?:ing)? ?back|skipping|non-?fatal|harmless|optional|instead$|locally$|proceeding"
)
# What goes wrong because something else did, and what goes wrong in every unattended shell.
_EFFECT = _any(
    r"broken ?pipe|sigpipe|clean(?:ing)?[ -]?up|rm(?:dir)?: |no such process|transaction is aborted|no files matching"
    r"|(?:was|been|already) (?:shut ?down|stopped)|interruptedexception|ioctl for device|no job control|debconf"
)
_FRAME = (
    r"at (?:[\w$.<>`/\[\]|+,-]++ ?\(|\S++$|async |new |\S++ \[as )|At (?:line|\S.{0,300}char:)|File \"|from \S+:\d|@ "
    r"|\.\.\. \d++ (?:more|common)|\+|raise |throw |Traceback \(|(?i:stack ?(?:back)?trace)|Backtrace|Calls:"
    r"|Suppressed:"
    r"|End of (?:inner|stack)|goroutine \d|During handling|The above exception|Error in \S++ \(line|0x[\da-f]{4}"
)
_ADVICE = (
    r"(?i:hint|help|tip|usage|try|see|please (?:see|report|check|contact)|consider|to [a-z]++|you (?:can|may)|if"
    r"|make sure|for (?:more|debug))\b|N: "
)
_BOOKKEEPING = r"[\w ()/-]{1,60}+[:=]\s*+[\d.,%]++$|reason: (?:Missing output|Input files)|Picked up |[\W\d]*+$"
_NOISE = re.compile(f"{_FRAME}|{_ADVICE}|{_BOOKKEEPING}")
_NUMBERED_SOURCE = re.compile(r"\s*+(?:>\s)?\d++\s\|(?!\s++[A-Z]{4})")
_PROGRESS = re.compile(
    r"(?i)(?!caused|missing|warning|nothing|string|(?:un)?expected|exceeded|rejected|refused|detected)"
    r"[a-z]{2,20}(?:ing|ed)\b|(?:read|wrote|done)\b"
    r"|.{0,200}(?:\d ?%|\.\.\.$|\b(?:done|ok|started|completed?|finished|successfully)\W?$)"
)
_TIDYING = re.compile(
    r"(?i)clean|removing|deleting|releasing|closing|shutting|stopping|(?:upload|copy|sav)ing.{0,20}logs?\b"
)
_NO_TROUBLE = _any(
    r"(?:0|no|without) (?:errors?|fail\w+)|(?:errors?|fail\w+)[:=] ?0\b|error (?:rate|model|correct)\w*"
    r"|error\W{1,3}\d++\.\d|(?:residual|mean|squared|relative|absolute|training|standard) error"
)
# Names say nothing of trouble, though they may hold its words: error.log, --timeout, missing=0.
_NAMES = re.compile(
    r"""\[['"].{0,600}\]|(?<![^\s'"(])(?!Input/output)"""
    r"""(?:[^\s/\\]*+[/\\]\S*+|--?\w\S*+|\w++=[\w.]++|[\w-]++\.[a-z]{2,4}\b)"""
)
_CLAUSE = re.compile(r"[:;,!()]|\.\s| - | because | due to ")
_WORD = re.compile(r"(?<![\w-])[a-z']{2,}+(?![\w-])")
_GENERIC_EXCEPTION = re.compile(
    r"(?:Runtime|Aggregate|Execution|Application|Spark|Workflow|Rule|Py4JJava|Load|Airflow|InvalidOperation|IllegalState"
    r"|\w*(?:Process|ChildFailed|Invocation|Job|Task|Step|Stage|Pipeline|Command)\w*?)?(?:Error|Exception)"
)


def rank_of(line: Line) -> Rank:
    message = line.message
    is_error = line.loud and message[:1].isupper()
    if not message or (_NOISE.match(message) and not is_error) or _NUMBERED_SOURCE.match(line.text):
        return Rank.NOISE
    words = _NO_TROUBLE.sub("", _NAMES.sub(" ", message))
    rank = _rank(message, words, line.loud)
    # An exception that was not caught counts, even where a runner logs all that its program writes as INFO.
    is_uncaught = rank is Rank.CRASH and EXCEPTION.match(message)
    if not is_uncaught and (line.quiet or (rank >= Rank.VAGUE and _SURVIVED.search(words))):
        return Rank.HINT if rank >= Rank.ERROR else Rank.PROGRESS
    if _TIDYING.match(message) and not line.loud:
        return Rank.NOISE
    if rank >= Rank.VAGUE and _EFFECT.search(words) and not _FATAL.search(words):
        return Rank.WRAPPER
    return rank


def _rank(message: str, words: str, loud: bool) -> Rank:
    if _FATAL.search(words) or SIGNAL.search(message):
        return Rank.CRASH
    thrown = list(EXCEPTION.finditer(message))
    if thrown and not _GENERIC_EXCEPTION.fullmatch(thrown[-1][1]):
        return Rank.CRASH
    has_reason = REASON.search(_ENDING.sub("", words))
    if _UPWARDS.search(words):
        return Rank.VAGUE if has_reason and not _RUNNER.search(words) and "above" in words else Rank.WRAPPER
    troubled = loud or bool(thrown or TROUBLE.search(words))
    if has_reason:
        if thrown:
            return Rank.CRASH
        if troubled or ": " in words:
            return Rank.REASON
        return Rank.PROGRESS if _PROGRESS.match(message) else Rank.ERROR
    if troubled:
        rank = _rank_of_failure(EXCEPTION.sub("", words))
        return Rank.CRASH if thrown and rank is Rank.ERROR else rank
    if says_only_that_it_failed(words):
        return Rank.WRAPPER
    return Rank.PROGRESS if _PROGRESS.match(message) else Rank.PLAIN


def says_only_that_it_failed(clause: str) -> bool:
    return bool(_POINTER.match(clause.strip()) or (_ENDING.search(clause) and _RUNNER.search(clause)))


def _rank_of_failure(words: str) -> Rank:
    """Rank a report of failure that has no familiar reason, by whether any clause says more than that it failed."""
    rank = Rank.WRAPPER
    for clause in _CLAUSE.split(words):
        content = [word for word in _WORD.findall(_RUNNER.sub("", clause).lower()) if word not in _FILLER]
        if len(content) < 2 or says_only_that_it_failed(clause):
            continue
        if not _ENDING.search(clause) or ATTEMPT.search(clause) or len(content) > 3:
            return Rank.ERROR
        rank = Rank.VAGUE
    return rank
