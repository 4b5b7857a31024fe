"""Passwords among a command's arguments, on a command line or in a list as Python, JSON or Java prints one.

A short option means something else to each program, so `-p` counts only after one that takes a password with it.
"""

import re
from collections.abc import Iterator

from dashboard.batch.scrubbing.rule import (
    ARGUMENT,
    ARGUMENT_END,
    BARE_ARGUMENT,
    GAP,
    NAME,
    NAME_HINTS,
    QUOTE,
    SPACE,
    Rule,
    quoted,
    value,
)

_START = r"""(?<![^\s"'\[(,])"""
_NOT_AN_OPTION = rf"(?!{QUOTE}?(?:--?[A-Za-z][a-z-]*+(?![^\s\"',=\\])|[<>|&]|2>))"
# These often follow another program in one line, and their -p is a path, a port or a count.
_ANOTHER_PROGRAM = r"""(?:[\s/,;|&]|\\n)\\?["']?(?:mkdir|ssh|scp|sftp|rsync|xargs|grep)[\\"',\s]"""
# All up to a pipe, a semicolon or the end of the line, unless that is in quotes or is a delimiter's value: -t";".
_REST_OF_COMMAND = (
    rf"(?:(?!{_ANOTHER_PROGRAM})"
    r"""(?:(?:(?<=[\s=(\[,:])|(?<=\s-\w))(?:"[^"]{0,4096}+"|'[^']{0,4096}+'|\\"[^"]{0,4096}+")"""
    r"|[,\\^`]\r?\n|[\\^][|;&]|-t[|;]|(?<=\S)[;|&](?=\S)|[^\n;|&]))*+"
)
_VARIABLE = r"\$[A-Z_]++|\$\{\w++\}|\$env:\w++|%\w++%"
# What follows the -p of a longer option, such as -print or -port.
_REST_OF_WORD = "rint[0f]?|rune|erm|ath|thread|ort|rofile|arams-file|ass(?:word)?"
# Those, a mapping of ports, or a request to be prompted.
_HARMLESS = re.compile(rf"{_VARIABLE}|[\d.]++(?::\d++){{1,2}}(?:/\w++)?|\*|{_REST_OF_WORD}")

_DASH_OR_SLASH = r"(?:-|/(?!\w{1,64}+/))"
# The names of programs, and their options that take a password. Longer names that start so count too: mysqldump.
_OPTIONS = {
    "sqlcmd osql": rf"{_DASH_OR_SLASH}[PZ]",
    "bcp freebcp isql tsql sqsh ipmitool mosquitto_ zip unzip": rf"{_DASH_OR_SLASH}P",
    "mysql mariadb mydumper mongo cqlsh beeline hdbsql sshpass 7z": "-p",
    "psexec paexec signtool certutil": r"[-/][pP](?!\w)",
    "schtasks taskkill": r"(?i:/r?p)(?!\w)",
    "redis- valkey-": r"(?:-a|AUTH)(?!\w)",
    "ldap vsql": r"-w(?!\w)",
    "plink pscp psftp": r"-pw(?!\w)",
    "sqlpackage": r"(?i:/[st]p:)",
    "openssl": r"-k(?!\w)",
    "keyvault": r"--value(?!\w)",
}


def _command(names: str) -> str:
    """Return the pattern of a command that runs one of these programs."""
    start = r"(?:(?<![\w.@-])(?<!lib/)|(?<=\\n))"
    program = rf"(?i:(?:{'|'.join(names.split())})[a-z\d]{{0,12}}+(?:-dump|-admin)?(?:\.exe)?)"
    return rf"{start}{program}(?={GAP}){_REST_OF_COMMAND}"


def _joined(flag: str) -> str:
    """Return the pattern of a value that is joined to its option. In quotes with it, it may hold spaces."""
    item = rf"(?P<open>{QUOTE})(?:{flag})(?P<secret_item>(?:(?!(?P=open)).){{1,256}}+)(?=(?P=open))"
    return rf"{_START}(?:{item}|(?:{flag})(?!{GAP}|{ARGUMENT_END}){ARGUMENT})"


def _apart(flag: str) -> str:
    """Return the pattern of a value that is the argument after its option."""
    return rf"{_START}(?:{flag}){GAP}{_NOT_AN_OPTION}{ARGUMENT}"


def _password_option(names: str, flag: str) -> Iterator[Rule]:
    for pattern in (_apart(flag), _joined(f"{flag}=?")):
        yield Rule(names, pattern, unless=_is_harmless, within=_command(names))


def _is_harmless(match: re.Match[str], secret: str) -> bool:
    return bool(_HARMLESS.fullmatch(secret))


def _is_setting(match: re.Match[str], secret: str) -> bool:
    """Where the program is not known, a port, a count or a setting such as pager=off is no password either."""
    return bool(re.fullmatch(r"\d{1,5}|yes|no|[a-z]++=\w++", secret)) or _is_harmless(match, secret)


def _is_switch(match: re.Match[str], secret: str) -> bool:
    """Tell what is no password after an option named like one: ffmpeg's -pass 2, or openssl's -pass env:NAME."""
    return len(secret) == 1 or secret.lower() in ("true", "false") or secret.startswith(("pass:", "env:", "file:"))


def _user_option(name: str, flag: str, separator: str) -> Rule:
    """Return the rule for the password in an option such as `-u name:password`."""
    user = rf"""[^\s"'{separator}]{{0,256}}+{separator}"""
    in_quotes = rf"(?P<open>{QUOTE}){user}(?P<secret_item>(?:(?!(?P=open)).){{1,256}}+)"
    pattern = rf"{_START}(?:{flag})(?:{GAP}|=)?(?:{in_quotes}|{user}(?!{ARGUMENT_END}){ARGUMENT})"
    return Rule(name, pattern, unless=_is_harmless, within=_command(name))


_WORD = rf"(?:{quoted('word')}|{BARE_ARGUMENT})"
_NET_SWITCH = (
    rf"{QUOTE}?/(?:u|user|p|persistent|savecred|global|d|delete|y|yes)\b"
    rf'(?::(?:"[^"\n]{{0,256}}+"|{BARE_ARGUMENT}))?'
)
_SECRET_OPTION = rf"(?i:(?!-?no-)[\w-]{{0,40}}?{NAME}|pass|pw)"
_UP_TO_DATABASE = value(rf"""[^\s"']{{1,128}}(?=@[\w/(])|{BARE_ARGUMENT}""")

SIGN = r"[-/|]|[Ss][Ee][Tt]|%"
RULES = (
    *(rule for names, flag in _OPTIONS.items() for rule in _password_option(names, flag)),
    # Of docker, az, helm, oc and many more. It is also what a cluster's first machine is called.
    Rule("login", _apart("-p"), unless=_is_setting, within=_command("login")),
    Rule("login", _joined("-p=?"), unless=_is_setting, within=_command("login")),
    # Any program that is also given a user's name: as SQL Server's tools have it, or straight after that name.
    Rule("-u", _apart("-P"), unless=_is_setting, within=rf"{_START}-U(?={GAP}){_REST_OF_COMMAND}"),
    Rule("/u", _joined("/p:"), unless=_is_setting, within=rf"{_START}/u(?:ser)?:{_REST_OF_COMMAND}"),
    Rule(
        "-u /u",
        rf"{_START}(?:[-/]u|--user(?:name)?){GAP}{QUOTE}?(?!-)[\w.@\\-]{{1,128}}+(?<!\.py)(?<!\.sh)"
        rf"(?:(?<=\\)[\"'])?{GAP}{QUOTE}?[-/]p{GAP}{_NOT_AN_OPTION}{ARGUMENT}",
        unless=_is_setting,
    ),
    _user_option("curl", "-[A-Za-z]{0,4}u|-U|--(?:proxy-)?user", ":"),
    _user_option("smbclient", "-U|--user", "%"),
    _user_option("lftp", "-u", ","),
    Rule("cifs", r"\buser(?:name)?=[\w./\\-]{1,128}+%(?P<secret>(?:(?!,\w++=)[^\s\"'])++)"),
    # Oracle's user/password@database.
    Rule(
        "sqlplus sqlldr expdp impdp rman",
        rf"(?i)\b(?:sqlplus|sqlldr|expdp|impdp|rman target)(?:\.exe)?(?:{GAP}{QUOTE}?-\w++){{0,4}}+{GAP}"
        rf"(?:{QUOTE}?userid=)?"
        rf"{QUOTE}?[\w$#]{{1,128}}+/{_UP_TO_DATABASE}",
        unless=_is_harmless,
    ),
    # net use Z: \\host\share password /user:name, in either order.
    Rule(
        "/u",
        rf"(?i)\bnet(?:\.exe)?{GAP}{QUOTE}?use{GAP}(?=[\s\S]{{0,512}}/u(?:ser)?:)(?:{QUOTE}?(?:[a-z]:|\*){GAP})?+"
        rf"(?:{_NET_SWITCH}{GAP}){{0,3}}+{_WORD}(?:{GAP}{_NET_SWITCH}){{0,3}}+{GAP}{_NOT_AN_OPTION}{ARGUMENT}",
        unless=_is_harmless,
    ),
    Rule(
        "/add",
        rf"(?i)\bnet(?:\.exe)?{GAP}{QUOTE}?user{GAP}(?=[\s\S]{{0,256}}/add){_WORD}(?:{GAP}{QUOTE}?/add)?+{GAP}"
        rf"(?!{QUOTE}?/){_NOT_AN_OPTION}{ARGUMENT}",
        unless=_is_harmless,
    ),
    Rule(
        "securestring",
        rf"(?i)ConvertTo-SecureString(?:{SPACE}-(?:AsPlainText|Force|String)\b){{0,3}}+{SPACE}(?![-$(:]){ARGUMENT}",
        # PowerShell's own errors go on in words.
        unless=lambda match, secret: (
            secret.isalpha() and re.match(" [a-z]", match.string[match.end() : match.end() + 2])
        ),
    ),
    Rule(
        "securestring",
        r"""(?i)(?P<open>["'])(?P<secret>[^"'\n]{1,256}?)\\?(?P=open) ?\| ?ConvertTo-SecureString""",
    ),
    # Piped to a program that reads a password.
    Rule(
        "-stdin sudo chpasswd",
        rf"\becho (?:-n )?{ARGUMENT} ?\| ?(?:sudo -S|(?:sudo )?chpasswd|[^\n|]{{0,200}}--password-stdin)",
        unless=_is_harmless,
    ),
    Rule("pass:", rf"-pass(?:in|out)?{GAP}{QUOTE}?pass:{ARGUMENT}", unless=_is_harmless),
    Rule(NAME_HINTS, _joined(rf"(?:--?|/){_SECRET_OPTION}[:=]"), unless=_is_switch),
    Rule(NAME_HINTS, _apart(rf"(?:--?|setx (?:/[Mm] )?|configure set ){_SECRET_OPTION}"), unless=_is_switch),
)
