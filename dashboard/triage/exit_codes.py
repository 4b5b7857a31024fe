"""What a failure code and an exit code mean."""

from typing import NamedTuple

from dashboard.batch import Explanation, explain
from dashboard.triage.wording import clause

_READ = "The error output says why. Fix the cause if it lasts, then rerun."
_CRASH = "This is a bug in the program or a library, or a build that does not suit the node."
_KNOWN = {
    126: Explanation("the program could not be run", "Make it executable, and check that it is built for this CPU."),
    127: Explanation("a command was not found", "Install it in the start task or the image, or correct its path."),
    130: Explanation("interrupted by SIGINT", "Find what sent the signal, then rerun."),
    132: Explanation("an illegal instruction", "Build the program for this VM size's CPU, or change the size."),
    134: Explanation("the program aborted itself", _READ),
    135: Explanation("a bus error", "Check for a full disk or too little shared memory."),
    136: Explanation("an arithmetic error", _CRASH),
    137: Explanation(
        "usually a kill when out of memory",
        "Give each task more memory: more slots per task, fewer slots per node, or a larger VM size.",
    ),
    139: Explanation("a segmentation fault", _CRASH),
    141: Explanation("a broken pipe", "A later command in a pipeline ended first. Read its stderr."),
    143: Explanation("stopped by SIGTERM", "Find what stopped it, such as a shutdown or a time limit, then rerun."),
    124: Explanation("probably stopped by the timeout command", "Raise the limit in its command line, then rerun."),
    9009: Explanation("Windows did not find a command", "Install it in the start task, or correct its path."),
    0xC0000005: Explanation("an access violation", _CRASH),
    0xC0000017: Explanation("out of memory", "Use fewer slots per node, or a larger VM size."),
    0xC00000FD: Explanation("a stack overflow", _CRASH),
    0xC0000135: Explanation("a DLL was not found", "Install the program's runtime in the start task or the image."),
    0xC000013A: Explanation("ended by Ctrl-C or a shutdown", "Find what stopped it, then rerun."),
    0xE0434352: Explanation("an unhandled .NET exception", _READ),
}


class Cause(NamedTuple):
    # Fit to follow a colon.
    words: str
    advice: str


def wrote_output(failure_code: str, exit_code: int | None) -> bool:
    """Tell whether the task's program started, and so could write error output."""
    return exit_code is not None or failure_code.lower() == "taskended"


def was_killed(failure_code: str, exit_code: int | None) -> bool:
    """Tell whether the task was ended from outside, at no point of its own choosing."""
    return failure_code.lower() == "taskended" or exit_code in (124, 130, 137, 143, -9, -15)


def cause_of(failure_code: str, exit_code: int | None) -> Cause:
    if failure_code.lower() in ("failureexitcode", "") and exit_code is not None:
        # Windows codes arrive signed or unsigned.
        unsigned = exit_code % 2**32
        number = f"exit code 0x{unsigned:08X}" if 0xC0000000 <= unsigned < 0xF0000000 else f"exit code {exit_code}"
        known = _KNOWN.get(unsigned)
        return Cause(f"{number}, {known.meaning}", known.remedy) if known else Cause(number, _READ)
    if known := explain(failure_code):
        return Cause(clause(known.meaning), known.remedy)
    return Cause(f"error {failure_code}" if failure_code else "Azure gave no reason", "Open one for Azure's message.")
