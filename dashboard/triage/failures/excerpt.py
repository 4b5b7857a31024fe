"""Decides which of a task's output is worth keeping."""

from dashboard.triage.failures.signature import _NOT_TELLING, _TELLING

MAX_KEPT = 4096


def states_cause(output: str) -> bool:
    return any(_TELLING.search(line) and not _NOT_TELLING.match(line) for line in output.splitlines()[-15:])


def more_telling(stdout: str, than: str) -> bool:
    """Tell whether stdout says more of the cause than a stderr that states none."""
    return states_cause(stdout) or (bool(stdout.strip()) and not than.strip())


def excerpt(output: str) -> str:
    return output[-MAX_KEPT:]
