import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict

MEASUREMENTS = (
    *("fault_to_alert.no_load", "fault_to_alert.open_pages", "fault_to_alert.first_connection"),
    *("fault_to_alert.many_busy_jobs", "fault_to_alert.hanging_accounts", "alerts.pools_failing_alike"),
    *(
        "first_sync.hundred_thousand_tasks",
        "first_sync.other_shapes",
        "first_sync.two_hundred_jobs",
        "first_sync.failure_groups",
    ),
    *("viewers.calls_and_freshness", "viewers.demo", "fleet.pages_at_100_000", "fleet.large"),
    *("untuned.tiny_jobs", "untuned.one_huge_job", "untuned.everything_failing", "untuned.fifty_accounts"),
    *("untuned.second_worker", "history.year", "workloads.at_size", "teams.large"),
    *("aged.deleted", "aged.kept", "sturdiness.stalled_downloads", "sturdiness.large_uploads", "sturdiness.soak"),
)
INSTALLATIONS = {"embedded": "Embedded", "postgres": "PostgreSQL and Redis"}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Prints a table of ratios.")
    parser.add_argument("only", nargs="*", help=f"parts of the names of measurements: {', '.join(MEASUREMENTS)}")
    parser.add_argument("--on", choices=INSTALLATIONS, help="default: both")
    options = parser.parse_args()
    names = [name for name in MEASUREMENTS if any(part in name for part in options.only or [""])]
    installations = [options.on] if options.on else list(INSTALLATIONS)
    rows, failed = defaultdict(dict), False
    for installation in installations:
        command, env = [sys.executable, "-u", "-m", "benchmarks.run", *names], os.environ | {"TEST_ON": installation}
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as run:
            for line in run.stdout:
                print(installation, line, end="", file=sys.stderr)
                if line.startswith("RESULT "):
                    work, target, result, met = json.loads(line.removeprefix("RESULT "))
                    rows[work, target][installation] = result + (" **missed**" if met is False else "")
        failed |= run.returncode != 0
    print(f"| Work | Target | {' | '.join(INSTALLATIONS[name] for name in installations)} |")
    print("|---|---|" + "---|" * len(installations))
    for (work, target), results in rows.items():
        print(f"| {work} | {target} | {' | '.join(results.get(name, '') for name in installations)} |")
    return failed


if __name__ == "__main__":
    sys.exit(main())
