"""Works out from a task's `outputFiles` which blob each of its logs went to.

A path here is as the file browser has it: from the task's directory, such as `stderr.txt` or `wd/.command.log`.
"""

import posixpath
import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from dashboard.mirror.parse import Object

MAX_PATTERN_LENGTH = 1024
# What a pattern with wildcards is tried on, most telling first. Nextflow's .command.log also has its wrapper's errors.
WELL_KNOWN = ("stderr.txt", "stdout.txt", "wd/.command.log", "wd/.command.err")

_LOG_NAME = re.compile(r"std(err|out)|\.(log|err|out)\Z|\A(fileupload(err|out)|logs?|errors?)\.txt\Z", re.IGNORECASE)
_WILDCARD = re.compile(r"[*?\[]")
_VARIABLE = re.compile(r"\$\{(\w+)\}|\$(\w+)|%(\w+)%")


def is_log(path: str) -> bool:
    """Tell by its name whether a file is a log. Nothing else is read from storage, where a SAS may reach much more."""
    return bool(_LOG_NAME.search(posixpath.basename(path.replace("\\", "/"))))


@dataclass(frozen=True)
class OutputFile:
    """One entry of `outputFiles`."""

    # From the task's directory, with variables filled in.
    pattern: str
    ignores_case: bool
    # The blob's name or, for a pattern with wildcards, its folder.
    destination: str
    condition: str
    container_url: str = field(repr=False)

    @property
    def base(self) -> str | None:
        """The folder that its pattern starts from, with its last slash. None if it has no wildcard."""
        wildcard = _WILDCARD.search(self.pattern)
        return wildcard and self.pattern[: self.pattern.rfind("/", 0, wildcard.start()) + 1]

    @property
    def folder(self) -> str:
        """What comes before each file's name in the container, for a pattern with wildcards."""
        return posixpath.join(self.destination.replace("\\", "/"), "")

    def applies(self, exit_code: int | None) -> bool:
        """Tell whether a task that ended with this exit code uploads it."""
        return self.condition != ("taskfailure" if exit_code == 0 else "tasksuccess")

    def blob_names(self, path: str) -> list[str]:
        """List the names that this file may have been given, likeliest first. There are none if it does not match."""
        parts, wanted = path.replace("\\", "/").split("/"), self.pattern.split("/")
        fold = str.lower if self.ignores_case else str
        if not _matches([fold(part) for part in wanted], [fold(part) for part in parts]):
            return []
        if self.base is None:
            return [self.destination or parts[-1]]
        # Azure does not say whether a file keeps the folders that a wildcard stood for.
        names = dict.fromkeys(("/".join(parts[self.base.count("/") :]), parts[-1]))
        return [self.folder + name for name in names]


def output_files(task: Object, job_name: str) -> list[OutputFile]:
    """Parse the entries of a task's description that can match a file in its directory."""
    root = _text(task, "nodeInfo", "taskRootDirectory")
    directory = "/" + (root.replace("\\", "/").strip("/") or "task")
    variables = {_text(each, "name").upper(): _text(each, "value") for each in _list(task, "environmentSettings")} | {
        "AZ_BATCH_NODE_ROOT_DIR": "",
        "AZ_BATCH_TASK_DIR": directory,
        "AZ_BATCH_TASK_WORKING_DIR": f"{directory}/wd",
        "AZ_BATCH_TASK_ID": _text(task, "id"),
        "AZ_BATCH_JOB_ID": job_name,
    }
    found = []
    for entry in _list(task, "outputFiles"):
        written = _text(entry, "filePattern")[:MAX_PATTERN_LENGTH]
        pattern = _VARIABLE.sub(lambda use: variables.get(use[use.lastindex or 0].upper(), use[0]), written)
        pattern = re.sub(r"\A[A-Za-z]:", "", pattern[:MAX_PATTERN_LENGTH].replace("\\", "/"))
        absolute = posixpath.normpath(posixpath.join(directory, "wd", pattern))
        # An absolute pattern starts with the node's root, which differs by image.
        if inside := re.search(f"{re.escape(directory)}/(.+)", absolute, re.IGNORECASE):
            found.append(
                OutputFile(
                    pattern=inside[1],
                    ignores_case="\\" in root + written,
                    destination=_text(entry, "destination", "container", "path"),
                    condition=_text(entry, "uploadOptions", "uploadCondition").lower(),
                    container_url=_text(entry, "destination", "container", "containerUrl"),
                )
            )
    return found


def known_logs(entries: list[OutputFile]) -> list[str]:
    """List the logs of these entries whose names can be told without listing a container, most telling first."""
    usual = [path for path in WELL_KNOWN if any(entry.blob_names(path) for entry in entries)]
    named = [entry.pattern for entry in entries if entry.base is None and is_log(entry.pattern)]
    return list(dict.fromkeys([*usual, *(path for path in named if path.lower() not in usual)]))


def _matches(pattern: list[str], path: list[str]) -> bool:
    """Match part by part. `**` stands for any number of folders, and only a dot matches a name's leading dot."""
    reached = {0}
    for wanted in pattern:
        if wanted == "**":
            reached = set(range(min(reached, default=len(path) + 1), len(path) + 1))
        else:
            reached = {
                at + 1
                for at in reached - {len(path)}
                if fnmatchcase(path[at], wanted) and (wanted.startswith(".") or not path[at].startswith("."))
            }
    return len(path) in reached and not (pattern[-1] == "**" and path[-1].startswith("."))


def _list(description: Object, name: str) -> list[Any]:
    return found if isinstance(found := description.get(name), list) else []


def _text(value: Any, *names: str) -> str:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""
