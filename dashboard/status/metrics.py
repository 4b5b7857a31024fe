"""The mirror as Prometheus metrics. No label holds the id of a job, task or node, or any text from Azure."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from django.conf import settings
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.utils import timezone
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from dashboard.access.roles import Access
from dashboard.accounts.budget import used
from dashboard.accounts.models import Account, Budget
from dashboard.base.times import earliest_of
from dashboard.mirror.freshness import CURRENT_KINDS, FreshnessState, freshness_by_kind, of_account, poll_groups
from dashboard.mirror.models import Job, Pool
from dashboard.mirror.settling import job_counts
from dashboard.mirror.states import JOB_STATES, NODE_STATES
from dashboard.triage.models import Incident, Severity
from dashboard.workloads.models import Run, RunState, Workload
from dashboard.workloads.verdict import LATE, LIKELY_LATE, is_known, lateness

MAX_POOLS = MAX_WORKLOADS = 1000
# Neither can be a pool's id.
AUTO_POOLS, OTHER_POOLS = "(auto)", "(other)"

Samples = Iterable[tuple[Sequence[str], float]]


@dataclass
class FleetCollector(Collector):
    access: Access
    # Why nothing is being polled, if that is so.
    outage: str | None
    failing_channels: int

    def collect(self) -> Iterator[Metric]:
        names = {account.pk: account.name for account in self.access.accounts}
        yield _gauge("workers_up", "1 while the workers and the scheduler are running.", "", [((), not self.outage)])
        yield _gauge("failing_alert_channels", "Channels that alerts cannot reach.", "", [((), self.failing_channels)])
        paused = (((account.name,), account.paused) for account in self.access.accounts)
        yield _gauge("account_paused", "1 while polling of the account is paused.", "account", paused)
        yield from _pools(self.access, names)
        yield _jobs(self.access, names)
        yield from _incidents(self.access, names)
        yield from _workloads(self.access)
        yield from _sync(self.access.accounts, self.outage)
        yield from _calls(names)


def _gauge(name: str, meaning: str, labels: str, samples: Samples) -> Metric:
    family = GaugeMetricFamily(f"batchdeck_{name}", meaning, labels=labels.split())
    for values, value in samples:
        family.add_metric(values, float(value))
    return family


def _pool_groups(access: Access, names: dict[int, str]) -> dict[tuple[str, str], list[Pool]]:
    """Group pools by their labels. An auto pool has a new id for every job, so an account's share one label."""
    pools: QuerySet[Any] = Pool.objects.visible_to(access).living().defer("properties", "encrypted_properties")
    # The job that an auto pool is made for is the first on it.
    users = Job.objects.filter(account=OuterRef("account"), pool_key=OuterRef("key")).order_by("creation_time")
    made_it = users.annotate(auto=Q(properties__poolInfo__has_key="autoPoolSpecification")).values("auto")[:1]
    groups: dict[tuple[str, str], list[Pool]] = defaultdict(list)
    labelled: Counter[int] = Counter()
    for pool in sorted(pools.annotate(auto=Subquery(made_it)), key=lambda pool: pool.pk):
        label = AUTO_POOLS
        if not pool.auto:
            labelled[pool.account_id] += 1
            label = pool.key if labelled[pool.account_id] <= MAX_POOLS else OTHER_POOLS
        groups[names[pool.account_id], label].append(pool)
    return groups


def _pools(access: Access, names: dict[int, str]) -> Iterator[Metric]:
    groups = _pool_groups(access, names)

    def summed(column: str, *labels: str) -> Samples:
        return [((*key, *labels), sum(getattr(pool, column) for pool in pools)) for key, pools in groups.items()]

    nodes: Counter[tuple[str, ...]] = Counter()
    for key, pools in groups.items():
        nodes.update({(*key, state): 0 for state in NODE_STATES})
        for pool in pools:
            for state, number in pool.node_states.items():
                nodes[*key, state if state in NODE_STATES else "other"] += number
    targets = [*summed("target_dedicated_nodes", "dedicated"), *summed("target_low_priority_nodes", "spot")]
    yield _gauge("pool_nodes", "Nodes by state.", "account pool state", nodes.items())
    yield _gauge("pool_target_nodes", "Nodes asked for.", "account pool priority", targets)
    yield _gauge("pool_queued_tasks", "Tasks of unfinished jobs that wait.", "account pool", summed("queued_tasks"))
    yield _gauge("pool_running_tasks", "Tasks that are preparing or running.", "account pool", summed("running_tasks"))


def _jobs(access: Access, names: dict[int, str]) -> Metric:
    jobs = Counter({(name, state): 0 for name in names.values() for state in JOB_STATES})
    for counts in job_counts(access, list(names)):
        jobs[names[counts.account_id], counts.state if counts.state in JOB_STATES else "other"] += counts.jobs
    return _gauge("jobs", "Jobs by state.", "account state", jobs.items())


def _incidents(access: Access, names: dict[int, str]) -> Iterator[Metric]:
    causes = Incident.objects.visible_to(access).filter(resolved_at=None, is_root=True)
    by_severity = Counter({(name, severity): 0 for name in names.values() for severity in Severity.values})
    by_rule: Counter[tuple[str, str]] = Counter()
    for account, severity, rule in causes.values_list("account", "severity", "rule"):
        by_severity[names[account], severity] += 1
        by_rule[names[account], rule] += 1
    yield _gauge("open_incidents", "Open incidents, less their symptoms.", "account severity", by_severity.items())
    yield _gauge("open_incidents_by_rule", "The same incidents, by rule.", "account rule", sorted(by_rule.items()))


def _workloads(access: Access) -> Iterator[Metric]:
    workloads = Workload.objects.visible_to(access).for_list().order_by("pk")[:MAX_WORKLOADS]
    runs = {(each.account.name, each.key): run for each in workloads if (run := each.leading_run)}
    states = (((*key, state), run.state == state) for key, run in runs.items() for state in RunState.values)
    yield _gauge(
        "workload_run_state", "1 for the state of the workload's latest run.", "account workload state", states
    )
    figures: dict[tuple[str, str], Callable[[Run], Any]] = {
        ("late", "1 while it is past its deadline, or forecast to be."): lambda run: (
            lateness(run) in (LATE, LIKELY_LATE) if is_known(run) else None
        ),
        ("progress_ratio", "How far it has got."): lambda run: run.percent / 100,
        ("failed_tasks", "Its tasks that failed."): lambda run: run.failed_tasks,
        ("seconds", "How long it took, or has taken so far."): lambda run: run.length and run.length.total_seconds(),
        ("deadline_timestamp_seconds", "When it must finish."): lambda run: run.finish_by and run.finish_by.timestamp(),
        ("finish_timestamp_seconds", "When it ended, or else the end of its forecast's range."): lambda run: (
            (end := run.ended_at or (run.latest if is_known(run) else None)) and end.timestamp()
        ),
    }
    for (name, meaning), figure in figures.items():
        samples = [(key, value) for key, run in runs.items() if isinstance(value := figure(run), int | float)]
        yield _gauge(f"workload_run_{name}", meaning, "account workload", samples)


def _sync(accounts: Sequence[Account], outage: str | None) -> Iterator[Metric]:
    groups = list(poll_groups(accounts, CURRENT_KINDS))
    by_kind, now = freshness_by_kind(accounts, groups), timezone.now()
    states = {account.name: of_account(account, by_kind[account.pk]).given(outage).state for account in accounts}
    flags = (((name, state.value), state is current) for name, current in states.items() for state in FreshnessState)
    yield _gauge("account_state", "1 for how fresh the account's lists, nodes and tasks are.", "account state", flags)
    ages, failing = [], []
    for account, kind in product(accounts, CURRENT_KINDS):
        if own := [group for group in groups if (group.worst.account_id, group.worst.kind) == (account.pk, kind)]:
            labels = account.name, kind.replace(" ", "_")
            # A kind whose polls are all resting is not judged, but still has an age.
            oldest = earliest_of(group.worst.synced_at for group in own)
            read_at = by_kind[account.pk][kind].synced_at if kind in by_kind[account.pk] else oldest
            ages.append((labels, (now - read_at).total_seconds() if read_at else float("inf")))
            failing.append((labels, sum(group.failing for group in own)))
    yield _gauge(
        "sync_age_seconds", "Age of the oldest listing of a kind. +Inf until one is read.", "account kind", ages
    )
    yield _gauge("sync_failing_listings", "Listings whose last read failed.", "account kind", failing)


def _calls(names: dict[int, str]) -> Iterator[Metric]:
    stored = Budget.objects.in_bulk(names)
    budgets = [((name,), stored.get(pk) or Budget()) for pk, name in names.items()]
    calls = CounterMetricFamily("batchdeck_azure_calls", "Calls made to the Batch service.", labels=["account"])
    throttles = CounterMetricFamily("batchdeck_azure_throttled_calls", "Calls that it throttled.", labels=["account"])
    for labels, budget in budgets:
        calls.add_metric(labels, budget.calls)
        throttles.add_metric(labels, budget.throttles)
    yield from (calls, throttles)
    now = timezone.now()
    waiting = ((labels, (budget.throttled_until or now) > now) for labels, budget in budgets)
    yield _gauge("azure_throttled", "1 while calls wait because the service throttled one.", "account", waiting)
    shares = ((labels, used(budget) / settings.CALLS_PER_MINUTE) for labels, budget in budgets)
    yield _gauge("call_budget_used_ratio", "The share of the call budget spent in the last minute.", "account", shares)
