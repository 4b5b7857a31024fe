"""Tells from a node's error, or its start task's output, where the fault lies, and so what would cure it."""

import re
from enum import Enum
from typing import NamedTuple

from dashboard.mirror.problems import Problem

_MAX_LINE_LENGTH = 1000


class Origin(Enum):
    # It is unlikely to happen twice, so a reboot cures it.
    PASSING = "passing"
    # It is in the pool's definition, or in something that this names, so every new node meets it.
    DEFINITION = "definition"
    MACHINE = "machine"
    UNKNOWN = "unknown"


class NodeFault(NamedTuple):
    origin: Origin
    # Our own words, never the output's, fit to follow "from".
    what: str = ""
    # What to change, so that no node meets it again.
    fix: str = ""


UNKNOWN = NodeFault(Origin.UNKNOWN)
_RETRY = "Check the subnet's DNS and firewall, and have the start task retry its downloads."
LOCK = NodeFault(Origin.PASSING, "a package lock that was held", "Have the start task wait for the lock.")
THROTTLED = NodeFault(Origin.PASSING, "a throttled download", "Sign in to the registry, or use one of your own.")
DNS = NodeFault(Origin.PASSING, "a failed DNS lookup", f"Check the host's name. {_RETRY}")
NETWORK = NodeFault(Origin.PASSING, "a server that timed out or was unavailable", _RETRY)
DISK_FULL = NodeFault(Origin.MACHINE, "a full disk", "Use a larger disk, or keep tasks' files for less long.")
HARDWARE = NodeFault(Origin.MACHINE, "a faulty disk or GPU", "Check that the image and its drivers suit the VM size.")
REFUSED = NodeFault(
    Origin.DEFINITION, "credentials that were refused", "Renew the SAS, key or password, or grant the identity access."
)
NO_RIGHTS = NodeFault(
    Origin.DEFINITION, "a lack of permission", "Run the start task as an admin, or correct the file's mode."
)
MOUNT = NodeFault(Origin.DEFINITION, "a failed mount", "Check the mount's source and key, and the storage's firewall.")
IMAGE = NodeFault(Origin.DEFINITION, "a container image that is not there", "Correct the image's name and tag.")
NO_FILE = NodeFault(Origin.DEFINITION, "a download that is not there", "Correct its URL, or put the file back.")
MISSING = NodeFault(Origin.DEFINITION, "a missing command, file or package", "Correct its name, or install it first.")
SCRIPT = NodeFault(Origin.DEFINITION, "a mistake in the script", "Correct the script.")
PROMPT = NodeFault(Origin.DEFINITION, "a prompt for input", "Make the command run without asking.")
_SETTINGS = NodeFault(Origin.DEFINITION)

# What leads up to an HTTP status, since a bare number could be anything.
_HTTP = r"(?:http\S{0,4}|status|code|error|response|returned)\W{1,4}"
# For each line, in lower case, the first that matches wins.
_SIGNS = tuple(
    (fault, re.compile("|".join(patterns)))
    for fault, *patterns in (
        (DISK_FULL, r"no space left|not enough (?:free |disk )?space|enough free space|disk is full|enospc"),
        (
            HARDWARE,
            r"input/output error|i/o error|read-only file system|structure needs cleaning|uncorrectable ecc",
            r"fallen off the bus|no devices were found|unable to determine the device handle",
        ),
        (NO_RIGHTS, r"are you root|must be (?:run as )?root|need to be root|superuser privilege|a terminal is req"),
        (
            LOCK,
            r"could not get lock|unable to (?:acquire|lock) .{0,40}(?:lock|directory)|waiting for cache lock",
            r"dpkg.{0,40} (?:is|was) locked|yum lock|existing lock /|waiting for process with pid|transaction lock",
            r"rpm\.lock|system management is locked|unable to lock database|another installation is (?:already )?in",
        ),
        (THROTTLED, rf"too ?many ?requests|rate.?limit|throttl|server ?(?:is )?busy|over the account|{_HTTP}429\b"),
        (
            REFUSED,
            r"authenticationfailed|failed to authenticate|authentication (?:failed|required)|unauthori[sz]ed",
            r"authorization(?:failure|permissionmismatch)|not authorized|forbidden|invalid_client|aadsts\d",
            r"signature (?:not valid|did not match)|signed expiry|\b(?:sas|token|secret|key)\b.{0,40}\bexpired",
            rf"pull access denied|access to the resource is denied|incorrect username|{_HTTP}40[13]\b",
        ),
        (MOUNT, r"mount error|\bmount(?:\.\w{1,9})?: |failed to mount|unable to mount"),
        (
            DNS,
            r"temporary failure (?:in name resolution|resolving)|(?:could not|couldn't|unable to) resolve host",
            r"name or service not known|no such host|eai_again|name could not be resolved|server misbehaving",
        ),
        (
            NETWORK,
            r"timed out|(?:i/o|handshake|connection|read|gateway) time-?out|timeout (?:exceeded|was reached)",
            r"deadline exceeded|etimedout|econnreset|connection (?:was )?reset|network is unreachable|bad gateway",
            r"service unavailable|internal server error|hash sum mismatch|mirror sync in progress",
            rf"cannot connect to the docker daemon|(?:could not|failed to|unable to) connect|{_HTTP}50[0234]\b",
        ),
        (IMAGE, r"manifest unknown|manifest for \S{1,300} not found|repository does not exist|invalid reference form"),
        (NO_FILE, rf"(?:blob|container)notfound|specified (?:blob|container) does not|404\W{{1,3}}not|{_HTTP}404\b"),
        (SCRIPT, r"syntax ?error|bad interpreter|unbound variable|exec format error|(?:unrecognized|invalid) option"),
        (NO_RIGHTS, r"permission denied|operation not permitted|access is denied"),
        (
            MISSING,
            r"command not found|: not found|no such file or directory|is not recognized as|cannot find the (?:pa|fi)",
            r"unable to locate package|no installation candidate|no matching distribution|no match for argument",
            r"no module named|no package \S{1,80} available|does not have a release file",
        ),
        (PROMPT, r"\[y/n\]|\(y(?:es)?/no?\)|press (?:any key|\[?enter)|geographic area:"),
    )
)
# A line about something that the program went on to try again.
_WARNING = re.compile(r"^\W{0,3}warn|retrying|will retry|waiting for|trying again")
_GOT_OVER_IT = re.compile(r"^setting up |^successfully installed|^complete!|^status: downloaded|^login succeeded")

_BY_CODE = {
    **dict.fromkeys(("diskfull", "resourcefilewritefailed"), DISK_FULL),
    "blobdownloadtimedout": NETWORK,
    "blobaccessdenied": REFUSED,
    "blobnotfound": NO_FILE,
    "commandprogramnotfound": MISSING,
}
# Codes are open-ended, so these go by the part of the definition that a code names.
_NAMES_A_SETTING = re.compile(r"mount|package|container|image|agentinstall|extension|certificate|identity|command|user")
_BY_EXIT_CODE = {126: NO_RIGHTS, 127: MISSING, 9009: MISSING, 124: NETWORK, 1618: LOCK}


def fault_in_output(output: str) -> NodeFault:
    """Find the last fault that the output shows. Something missing is blamed on an earlier fault that would lose it."""
    found = warned = UNKNOWN
    for whole in output.lower().splitlines():
        line = whole.strip()[:_MAX_LINE_LENGTH]
        fault = next((fault for fault, sign in _SIGNS if sign.search(line)), None)
        if fault is None:
            if _GOT_OVER_IT.search(line):
                found = warned = UNKNOWN
        elif _WARNING.search(line):
            warned = fault
        elif fault is not MISSING:
            found = fault
        elif found in (UNKNOWN, PROMPT):
            # pip only warns that it cannot reach its index, and then says that the package is not there.
            found = warned if warned.origin is Origin.PASSING and "distribution" in line else fault
    return warned if found is UNKNOWN else found


def fault_in_error(error: Problem) -> NodeFault:
    """Classify a node's error, or the `failureInfo` of a start task that never ran."""
    code = error.code.lower()
    if code in _BY_CODE:
        return _BY_CODE[code]
    told = fault_in_output("\n".join([error.message or error.meaning, *(value for _, value in error.details)]))
    # A mount that times out or finds no host has a blocked port or a wrong name.
    if "mount" in code:
        return told if told in (LOCK, REFUSED, DISK_FULL) else MOUNT
    if told is UNKNOWN and _NAMES_A_SETTING.search(code):
        return _SETTINGS._replace(fix=error.remedy)
    return told


def fault_in_exit_code(exit_code: int | None) -> NodeFault:
    return _BY_EXIT_CODE.get(exit_code or 0, UNKNOWN)
