"""How often failure groups merge different causes, or split one.

    uv run python -m benchmarks.causes [--verbose] tests/triage/corpus/*.toml

Each file is scored as if its outputs were of one job, and all had one exit code.
"""

import argparse
import os
import tomllib
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import django


class Grouped(NamedTuple):
    cause: str
    group: tuple[str, int]
    line: str


class Score(NamedTuple):
    outputs: list[Grouped]
    # Those whose group also holds another cause.
    merged: list[Grouped]
    # Those outside their cause's largest group.
    split: list[Grouped]

    def __str__(self) -> str:
        total, causes = len(self.outputs), len({output.cause for output in self.outputs})
        merges, splits = (f"{len(wrong)} ({len(wrong) / total:.1%})" for wrong in (self.merged, self.split))
        return f"{total} outputs, {causes} causes; wrong merges {merges}, wrong splits {splits}"


def grouped(output: dict) -> Grouped:
    """Take one entry of a corpus through what the product does with a failed task."""
    from dashboard.live.files import readable
    from dashboard.mirror.models import Task
    from dashboard.mirror.redact import redacted
    from dashboard.triage.causes.excerpt import excerpt, more_telling, states_cause
    from dashboard.triage.causes.signature import signature_of
    from dashboard.triage.evidence import MAX_BYTES

    code = output.get("failure_code", "FailureExitCode")
    details = [{"name": name, "value": value} for name, value in output.get("details", {}).items()]
    task = Task(
        name=output.get("task", ""),
        failure_code=code,
        exit_code=1 if "exit_code" in output else None,
        failure_info=redacted({"code": code, "details": details}, operator=False),
    )
    stderr, stdout = (readable(output.get(name, "").encode()[-MAX_BYTES:]) for name in ("stderr", "stdout"))
    from_stdout = not states_cause(stderr) and more_telling(stdout, than=stderr)
    text, path = (stdout, "stdout.txt") if from_stdout else (stderr, "stderr.txt")
    signature = signature_of(task, excerpt(text), path)
    return Grouped(output["cause"], (code, signature.pattern), signature.line)


def score(outputs: list[Grouped]) -> Score:
    causes_in, groups_of = defaultdict(set), defaultdict(Counter)
    for output in outputs:
        causes_in[output.group].add(output.cause)
        groups_of[output.cause][output.group] += 1
    merged = [output for output in outputs if len(causes_in[output.group]) > 1]
    split = [output for output in outputs if output.group != groups_of[output.cause].most_common(1)[0][0]]
    return Score(outputs, merged, split)


def score_file(path: Path) -> Score:
    return score([grouped(output) for output in tomllib.loads(path.read_text(encoding="utf-8"))["output"]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--verbose", action="store_true", help="show the line found in each output of a wrong cause")
    options = parser.parse_args()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
    django.setup()
    for path in options.files:
        found = score_file(path)
        print(f"{path.name}: {found}")
        wrong = {output.cause for output in found.merged + found.split}
        for output in found.outputs:
            if options.verbose and output.cause in wrong:
                print(f"  {output.cause}  {output.group[1] % 0x10000:04x}  {output.line}")


if __name__ == "__main__":
    main()
