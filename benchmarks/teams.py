"""The large account's pages for a member of a team, beside the same pages for an admin."""

import statistics

from django.db.models import Count

from benchmarks import pages, shapes
from benchmarks.bench import Reader, add, report, serving, session, start_afresh, timed
from benchmarks.history import fill_year
from benchmarks.service import simulated
from dashboard.access.models import Role, Team, User
from dashboard.access.people import add_user
from dashboard.access.tokens import issue_token
from dashboard.mirror.sync.foreground import sync_account
from dashboard.teams.manage import save_team
from dashboard.upkeep.run import run_after_sync

LISTS = (
    *("pools", "jobs", "workloads", "operations", "audit", "failures"),
    *("usage/jobs", "usage/periods", "usage/chargeback", "usage/budgets"),
)
# Pool ids go on with a hex digit, so each of these owns about so many sixteenths.
SHARES = {"large": "01234567", "small": "8", "other": "9abcd"}


def large():
    with simulated(shapes.moving, "large") as service:
        start_afresh()
        account = add(service, "measured")
        assert sync_account(account) == []
    fill_year(account)
    add_teams(account)
    compare(account)


def add_teams(account):
    # The largest pool and job are the pages that are timed.
    largest = [
        account.pools.annotate(size=Count("nodes")).latest("size").key,
        account.jobs.latest("total_tasks").pool_key,
    ]
    for name, digits in SHARES.items():
        pools = [f"pool-{digit}*" for digit in digits] + (largest if name == "large" else [])
        seconds = timed(lambda: save_team({"name": name, "pools": pools}, actor="benchmark"))  # noqa: B023
        report(f"Making a team of {len(digits)}/16 of the large account", "", f"{seconds:.1f} s")
        add_user(name, None, Role.ADMIN, team=Team.objects.get(name=name), actor="benchmark")
    add_user("admin", None, Role.ADMIN, actor="benchmark")
    assert run_after_sync(account) == []


def compare(account, rounds=9):
    paths = pages.addresses(account) | {"metrics": "/metrics", "quotas": account.get_page_url("quotas")}
    paths["jump, no match"] = "/api/v1/jump/?q=task-zz9"
    paths |= {f"{prefix}{name}": f"{prefix}{name}/" for name in LISTS for prefix in ("/", "/api/v1/")}
    paths = {name: path + "?search=error" * path.endswith("/failures/") for name, path in paths.items()}
    with serving("web") as web:
        admin = _reader(web.port, "admin")
        for team in ("large", "small"):
            member = _reader(web.port, team)
            # The small team does not own the largest pool and job.
            theirs = {name: path for name, path in paths.items() if team == "large" or not _of_the_largest(name, path)}
            times = {name: _medians(path, (member, admin), rounds) for name, path in theirs.items()}
            ratios = {name: own / admins for name, (own, admins) in times.items()}
            for name in sorted(ratios, key=ratios.get, reverse=True)[:15]:
                print(
                    f"  {name:45} {times[name][0] * 1000:6.1f} ms {times[name][1] * 1000:6.1f} ms {ratios[name]:.2f}x"
                )
            worst, within = max(ratios, key=ratios.get), sum(ratio <= 1.5 for ratio in ratios.values())
            result = f"{within} of {len(ratios)} within; median {statistics.median(ratios.values()):.2f}x"
            result += f", worst {ratios[worst]:.1f}x ({worst})"
            report(f"A member of the {team} team against an admin", "within 1.5x", result, within == len(ratios))


def _reader(port, name):
    """Pages go by the session, and metrics by the token."""
    reader = Reader(port, session(name))
    reader.headers["Authorization"] = f"Bearer {issue_token(User.objects.get(username=name), actor='benchmark')}"
    return reader


def _of_the_largest(name, path):
    return "/pool-" in path or "/job-" in path or name == "jump"


def _medians(path, readers, rounds):
    """The readers take turns. The first round only warms up."""
    times = [[reader.fetch(path)[0] for reader in readers] for _ in range(rounds + 1)]
    return [statistics.median(own) for own in zip(*times[1:], strict=True)]
