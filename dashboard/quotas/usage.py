"""Used against limit, now and after a resize. Azure reports only limits, so use is counted from the mirror."""

from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import Count, Min

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.base.urls import segment
from dashboard.mirror.models import OPEN_JOB, Pool
from dashboard.quotas.limits import LABELS, Limits, VmCores, limits_of

NEAR = 0.8


class QuotaHolder(NamedTuple):
    name: str
    # A path under the account.
    subject: str
    amount: int

    @property
    def is_pool(self) -> bool:
        return self.subject.startswith("pools/")


@dataclass
class QuotaUsage:
    # pools, jobs, dedicated, spot or family.
    kind: str
    label: str
    limit: int | None
    # azure or typed; empty when the limit is unknown.
    source: str
    family: str = ""
    used: int = 0
    # The largest first. Jobs are gathered under their pool.
    holders: list[QuotaHolder] = field(default_factory=list)
    # Sizes in use whose cores are unknown. With any, `used` is only the least that is used.
    uncounted: set[str] = field(default_factory=set)
    # Sizes in use whose cores were read from their names.
    read_from_name: set[str] = field(default_factory=set)

    @property
    def full(self) -> bool:
        return self.limit is not None and self.used >= max(self.limit, 1)

    @property
    def held_by_others(self) -> int:
        """What is used by pools and jobs that the reader does not see."""
        return self.used - sum(holder.amount for holder in self.holders)

    @property
    def near(self) -> bool:
        return self.limit is not None and self.used >= max(NEAR * self.limit, 1)


def quota_usage(account: Account, limits: Limits | None = None) -> list[QuotaUsage]:
    """Count the four quotas of the whole account, then one for each VM family that a pool is of."""
    limits = limits or limits_of(account)
    totals = {kind: QuotaUsage(kind, label, *limits.of(kind)) for kind, label in LABELS.items()}
    families: dict[str, QuotaUsage] = {}
    pools = account.pools.living().order_by("key")
    rows = list(pools.values_list("name", "vm_size", "current_dedicated_nodes", "current_low_priority_nodes"))
    sizes = {name: limits.size(name) for name in {row[1] for row in rows}}
    for name, size_name, dedicated, spot in rows:
        subject, size = f"pools/{segment(name)}", sizes[size_name]
        totals["pools"].holders.append(QuotaHolder(name, subject, 1))
        drawn = [(totals["dedicated"], dedicated), (totals["spot"], spot)]
        if size.family and limits.azure.families_enforced:
            if size.family.lower() not in families:
                limit, source = limits.of("family", size.family)
                families[size.family.lower()] = QuotaUsage("family", _label(size.family), limit, source, size.family)
            drawn.append((families[size.family.lower()], dedicated))
        for usage, nodes in drawn:
            if nodes and size.cores is None:
                usage.uncounted.add(size_name)
            elif nodes and size.cores:
                usage.holders.append(QuotaHolder(name, subject, nodes * size.cores))
                usage.read_from_name.update([size_name] if size.from_name else [])
    totals["jobs"].holders = _job_holders(account, {row[0].lower() for row in rows})
    found = [*totals.values(), *(families[family] for family in sorted(families))]
    for usage in found:
        usage.holders.sort(key=lambda holder: -holder.amount)
        usage.used = sum(holder.amount for holder in usage.holders)
    return found


def visible_quota_usage(account: Account, limits: Limits, access: Access) -> list[QuotaUsage]:
    """Return `quota_usage`, naming only the pools that this person may see. `used` still counts them all."""
    sizes = dict(account.pools.visible_to(access).living().values_list("key", "vm_size"))
    found = quota_usage(account, limits)
    for usage in found:
        usage.holders = [holder for holder in usage.holders if not holder.is_pool or holder.name.lower() in sizes]
    if access.sees_all_of(account):
        return found
    families = {limits.size(name).family.lower() for name in set(sizes.values())}
    found = [usage for usage in found if not usage.family or usage.family.lower() in families]
    for usage in found:
        usage.read_from_name &= set(sizes.values())
        if usage.kind == "jobs":
            usage.holders = sorted(_job_holders(account, set(sizes), access), key=lambda holder: -holder.amount)
    return found


def _label(family: str) -> str:
    """Name a family as the portal does: Azure's `standardDSv3Family` is DSv3."""
    start = len("standard") if family.lower().startswith("standard") else 0
    return f"{family[start:].removesuffix('Family').strip() or family} family cores"


def _job_holders(account: Account, pool_keys: set[str], access: Access | None = None) -> list[QuotaHolder]:
    """Count jobs by pool, and schedules. Each counts until it has completed, even while disabled."""
    jobs, schedules = account.jobs.filter(OPEN_JOB), account.schedules.living().exclude(state="completed")
    if access:
        jobs, schedules = jobs.visible_to(access), schedules.visible_to(access)
    by_pool = list(jobs.values_list("pool_key").annotate(Min("pool_name"), Count("pk")).order_by("pool_key"))
    holders = [QuotaHolder(name, f"pools/{segment(name)}", number) for key, name, number in by_pool if key in pool_keys]
    holders += [
        QuotaHolder("jobs with no pool", "jobs", sum(number for key, _, number in by_pool if key not in pool_keys)),
        QuotaHolder("schedules", "jobschedules", schedules.count()),
    ]
    return [holder for holder in holders if holder.amount]


@dataclass(frozen=True)
class ProjectedUsage:
    usage: QuotaUsage
    # "dedicated" or "Spot".
    node_kind: str
    # Cores held by the other pools, and by this one after the resize.
    others: int
    own: int
    grows: bool
    # The most nodes of this kind that the quota leaves for the pool.
    room: int | None

    @property
    def after(self) -> int:
        return self.others + self.own

    @property
    def over(self) -> bool:
        """Whether it would exceed the quota. Azure holds only growth to one."""
        return self.grows and self.usage.limit is not None and self.after > self.usage.limit


@dataclass(frozen=True)
class Forecast:
    size: VmCores
    # Empty when the size's cores are unknown.
    projections: list[ProjectedUsage]
    family_unknown: bool

    @property
    def exceeded(self) -> list[ProjectedUsage]:
        """For each kind of node, the quota that would stop it first."""
        over = sorted((each for each in self.projections if each.over), key=lambda each: -(each.room or 0))
        return list({each.node_kind: each for each in over}.values())


def forecast(pool: Pool, dedicated: int, spot: int) -> Forecast:
    limits = limits_of(pool.account)
    size, projections = limits.size(pool.vm_size), []
    for usage in quota_usage(pool.account, limits):
        if usage.kind == "spot":
            kind, now, wanted = "Spot", pool.current_low_priority_nodes, spot
        elif usage.kind == "dedicated" or (usage.family and usage.family.lower() == size.family.lower()):
            kind, now, wanted = "dedicated", pool.current_dedicated_nodes, dedicated
        else:
            continue
        if size.cores and (now or wanted):
            others = sum(holder.amount for holder in usage.holders if holder.subject != pool.subject)
            room = None if usage.limit is None else max(now, (usage.limit - others) // size.cores)
            projections.append(ProjectedUsage(usage, kind, others, wanted * size.cores, wanted > now, room))
    return Forecast(size, projections, bool(dedicated and limits.azure.families_enforced and not size.family))
