"""What was seen, a minute at a time. Every measure is a sum, so coarser periods hold exactly what finer ones did."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

from django.db import models
from django.db.models import Exists, Q
from django.utils import timezone

from dashboard.access.models import Team
from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.base.querysets import Reader, RestrictedQuerySet, TeamPks
from dashboard.base.urls import reverse_cached
from dashboard.history.periods import BEGINNING, Grain
from dashboard.history.uses import NODE_TIME
from dashboard.mirror.models import Job, Pool

# The samples that expire.
SHORT_LIVED = Q(grain__lt=Grain.DAY.value)


class Sample(models.Model):
    """One period of one owner. A count that is seen each minute adds up to, say, task-minutes."""

    # A `periods.Grain`, and the period's first minute, counted from 1970.
    grain = models.IntegerField()
    start = models.IntegerField()
    # How many minutes were observed: at all, and with current task counts.
    minutes = models.IntegerField(default=0)
    task_minutes = models.IntegerField(default=0)
    queued = models.BigIntegerField(default=0)
    running = models.BigIntegerField(default=0)
    slots = models.BigIntegerField(default=0)
    # Tasks that finished in the period.
    succeeded = models.BigIntegerField(default=0)
    failed = models.BigIntegerField(default=0)

    owner: ClassVar[str]

    class Meta:
        abstract = True

    @classmethod
    def measures(cls) -> list[str]:
        return [field.name for field in cls._meta.concrete_fields if field.name not in (cls.owner, "grain", "start")]


class FleetSample(Sample):
    """A sample that also has node-minutes."""

    target = models.BigIntegerField(default=0)
    busy_dedicated = models.BigIntegerField(default=0)
    busy_spot = models.BigIntegerField(default=0)
    idle_dedicated = models.BigIntegerField(default=0)
    idle_spot = models.BigIntegerField(default=0)
    starting_dedicated = models.BigIntegerField(default=0)
    starting_spot = models.BigIntegerField(default=0)
    broken_dedicated = models.BigIntegerField(default=0)
    broken_spot = models.BigIntegerField(default=0)
    drained_dedicated = models.BigIntegerField(default=0)
    drained_spot = models.BigIntegerField(default=0)
    preempted = models.BigIntegerField(default=0)

    class Meta:
        abstract = True


class PoolSample(FleetSample):
    pk = models.CompositePrimaryKey("pool", "grain", "start")
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="samples", db_index=False, db_constraint=False)

    owner = "pool"

    class Meta:
        indexes = [models.Index(fields=["grain", "start"], name="pool_sample_by_age", condition=SHORT_LIVED)]


class AccountSample(FleetSample):
    """The sum of the account's pools, so that its chart costs what one pool's does."""

    pk = models.CompositePrimaryKey("account", "grain", "start")
    account = models.ForeignKey(Account, models.CASCADE, related_name="samples", db_index=False)
    # Minutes in which the sum lacks a pool or job that could not be read.
    partial_minutes = models.IntegerField(default=0)

    owner = "account"


class JobSample(Sample):
    pk = models.CompositePrimaryKey("job", "grain", "start")
    job = models.ForeignKey(Job, models.CASCADE, related_name="samples", db_index=False, db_constraint=False)
    # The job's share of its pool's busy node-minutes, by the slots that its tasks held.
    busy_dedicated = models.FloatField(default=0)
    busy_spot = models.FloatField(default=0)
    # Minutes in which it held slots, but its share is missing or too low because something could not be read.
    uncosted_minutes = models.IntegerField(default=0)

    owner = "job"

    class Meta:
        indexes = [models.Index(fields=["grain", "start"], name="job_sample_by_age", condition=SHORT_LIVED)]


class MachineKind(models.Model):
    """What the price of rolled-up time depends on. The region is the account's."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="+", db_index=False)
    vm_size = models.TextField()
    system = models.TextField()

    objects = RestrictedQuerySet.as_manager()

    team_lookup = None

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "vm_size", "system"], name="machine_kind_unique")]


class DailyUsage(FleetSample):
    """A day of all the rolled-up pools of one kind of machine."""

    # As `seen_after`: later than any report.
    NEVER = 2**31 - 1

    # Empty for all pools. Those that took over an earlier pool's id are also added up under that id.
    pool_key = models.TextField()
    machine = models.ForeignKey(MachineKind, models.CASCADE, related_name="+", db_index=False)
    month = models.IntegerField()
    # The minutes that could have been observed.
    expected = models.BigIntegerField()
    # The nearest days on which these pools were observed: mostly this very day. A report leaves out a pool that it
    # has no sample of, so a day without samples counts only where the report has one of those days too.
    seen_before = models.IntegerField()
    seen_after = models.IntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["pool_key", "machine", "start", "seen_before", "seen_after"], name="daily_usage_unique"
            )
        ]


class Total(models.Model):
    """A rolled-up pool or job over its whole life: `uses.Minutes`, and what a report chooses it by."""

    machine = models.ForeignKey(MachineKind, models.CASCADE, related_name="+", db_index=False)
    key = models.TextField()
    # The first minutes of the first and last days on which it was observed, and whether those differ.
    first_day = models.IntegerField()
    last_day = models.IntegerField()
    overnight = models.BooleanField()
    dedicated = models.FloatField()
    spot = models.FloatField()
    wasted_dedicated = models.FloatField()
    wasted_spot = models.FloatField()
    slots = models.FloatField()

    class Meta:
        abstract = True


def _total_indexes(noun: str, *more: str, first: tuple[str, ...] = ()) -> list[models.Index]:
    """A ranking reads the first alone, and never the table."""
    minutes = ("dedicated", "spot", "wasted_dedicated", "wasted_spot", "slots")
    ranked = [*first, "machine", "first_day", "last_day", "owner", *minutes, "key", *more]
    return [
        models.Index(fields=ranked, name=f"{noun}_total_ranked"),
        models.Index(fields=["last_day", "first_day"], name=f"{noun}_total_overnight", condition=Q(overnight=True)),
    ]


class PoolTotal(Total):
    owner = models.OneToOneField(Pool, models.CASCADE, primary_key=True, related_name="+")
    # What went into `DailyUsage` besides its samples, so that it can be taken out again.
    life_start = models.IntegerField()
    life_stop = models.IntegerField()
    reused = models.BooleanField()

    class Meta:
        indexes = _total_indexes("pool")


class JobTotal(Total):
    owner = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="+")
    pool_key = models.TextField()

    class Meta:
        indexes = _total_indexes("job", "pool_key")


SAMPLES: dict[type[Pool] | type[Job], Any] = {Pool: PoolSample, Job: JobSample}
TOTALS: dict[type[Pool] | type[Job], Any] = {Pool: PoolTotal, Job: JobTotal}


# As a `payer`: no team.
NOBODY = 0
# A team's report has these from its charges, and these from the samples of the pools that it was charged for.
CHARGED = ("slots", "succeeded", "failed", *NODE_TIME)
COVERAGE = ("minutes", "task_minutes")


class Payer(models.Model):
    """A team as charges know it. It stays when the team is deleted, so that past cost does too."""

    team = models.OneToOneField(Team, models.SET_NULL, null=True, related_name="+")
    name = models.TextField()
    # Each selection that a team is given claims the unowned past that it selects. Claims are numbered in order.
    selection = models.TextField()
    claim = models.BigIntegerField()

    def __str__(self) -> str:
        return self.name


class Charge(models.Model):
    """The part of a period's sample that was one payer's and one workload's."""

    start = models.IntegerField()
    # A `Payer`, or NOBODY.
    payer = models.BigIntegerField()
    # Its name at the time. Empty for none, and for the time that no job used.
    workload = models.TextField()
    slots = models.BigIntegerField()
    succeeded = models.BigIntegerField()
    failed = models.BigIntegerField()
    busy_dedicated = models.FloatField()
    busy_spot = models.FloatField()

    class Meta:
        abstract = True


class JobCharge(Charge):
    """A job's day on one pool. Its pool's charges include it: it is kept so that a team or workload can claim it."""

    pk = models.CompositePrimaryKey("job", "start", "pool_pk", "payer", "workload")
    job = models.ForeignKey(Job, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    pool_pk = models.BigIntegerField()

    measures = ("slots", "succeeded", "failed", "busy_dedicated", "busy_spot")


class FleetCharge(Charge):
    idle_dedicated = models.FloatField()
    idle_spot = models.FloatField()
    starting_dedicated = models.FloatField()
    starting_spot = models.FloatField()
    broken_dedicated = models.FloatField()
    broken_spot = models.FloatField()
    drained_dedicated = models.FloatField()
    drained_spot = models.FloatField()

    class Meta:
        abstract = True


class PoolCharge(FleetCharge):
    """Part of a pool's day or month."""

    pk = models.CompositePrimaryKey("pool", "grain", "start", "payer", "workload", "shared")
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    grain = models.IntegerField()
    # True for a share of what no job used, while no team owned the pool.
    shared = models.BooleanField()
    # The pool's observed minutes, divided as its idle time is.
    presence = models.FloatField()

    measures = ("presence", *CHARGED)


class DailyCharge(FleetCharge):
    """`DailyUsage` for one payer. A pool counts as seen on the days on which it was charged to them."""

    pk = models.CompositePrimaryKey("start", "payer", "machine", "seen_before", "seen_after", "workload", "month")
    machine = models.ForeignKey(MachineKind, models.CASCADE, related_name="+", db_index=False)
    month = models.IntegerField()
    seen_before = models.IntegerField()
    seen_after = models.IntegerField()
    # These are of the whole pools, and only in the row of no workload.
    expected = models.BigIntegerField()
    minutes = models.BigIntegerField()
    task_minutes = models.BigIntegerField()


class ChargeTotal(Total):
    """One payer's part of a rolled-up pool."""

    pk = models.CompositePrimaryKey("owner", "payer")
    owner = models.ForeignKey(Pool, models.CASCADE, related_name="+", db_index=False)
    payer = models.BigIntegerField()

    class Meta:
        indexes = _total_indexes("charge", first=("payer",))


class ChargePass(models.Model):
    """How far `charges/past.py` has gone through an account's past."""

    account = models.OneToOneField(Account, models.CASCADE, primary_key=True, related_name="+")
    # The last claim that has been gone through. Null until all samples have been charged.
    done_for = models.BigIntegerField(null=True)
    # The last claim when the latest pass began, and the last job or pool that it has come to.
    begun_for = models.BigIntegerField(default=0)
    at_pools = models.BooleanField(default=False)
    below = models.BigIntegerField(null=True)


class MonthSoFar(models.Model):
    """What an account has cost this month, as the budget rule reads it."""

    account = models.OneToOneField(Account, models.CASCADE, primary_key=True, related_name="+")
    made_at = models.DateTimeField()
    # A `budgets.forecast.Forecast` for each team's primary key, and under "" for the whole account.
    forecasts = models.JSONField()


class LastSample(models.Model):
    """What the next sample of an account goes on from."""

    account = models.OneToOneField(Account, models.CASCADE, primary_key=True)
    minute = models.IntegerField(default=0)
    # The pools that it saw. Null if the account could not be read.
    pools = models.JSONField(null=True)
    # By job: [succeeded, failed], or null if its tasks could not be read.
    jobs = models.JSONField(default=dict)


class Price(models.Model):
    """What one node costs for an hour, from a UTC day until the next row of the same size, region and system.

    An empty region or system stands for any. Where an amount is null, a less specific row gives it.
    """

    class Source(models.TextChoices):
        TYPED = "typed", "Typed in"
        UPLOAD = "upload", "Uploaded"
        RETAIL = "retail", "Azure retail"

    vm_size = models.TextField()
    region = models.TextField(default="")
    system = models.TextField(default="")
    starts_on = models.DateField(default=BEGINNING)
    dedicated = models.FloatField(null=True)
    spot = models.FloatField(null=True)
    currency = models.TextField()
    source = models.TextField(choices=Source)
    changed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["vm_size", "region", "system", "starts_on"], name="price_start_unique")
        ]

    @property
    def has_ended(self) -> bool:
        """Whether the row only marks the day from which a deleted price no longer applies."""
        return self.starts_on > BEGINNING and self.dedicated is None and self.spot is None


def seen_everywhere(access: Reader, of_teams: Callable[[TeamPks], Q]) -> Q:
    """Select what sums a team up over all accounts, where the reader sees that team in every one."""
    other_accounts = Account.objects.exclude(pk__in=[account.pk for account in access.accounts])
    held = [set(teams) for teams in access.partly_seen.values()]
    return ~Q(Exists(other_accounts)) & (of_teams(tuple(set.intersection(*held))) if held else Q())


class BudgetQuerySet(models.QuerySet["Budget"]):
    def visible_to(self, access: Access) -> Self:
        """Keep the budgets of what this person sees all of: an account, or a team in every account."""
        whole = [account for account in access.accounts if access.sees_all_of(account)]
        of_teams = Q(team__in=access.teams) & seen_everywhere(access, lambda teams: Q(team__in=teams))
        if access.team_filter:
            of_teams &= Q(team__key=access.team_filter.key)
        return self.filter(Q(account__in=whole) | of_teams).select_related("team", "account")

    def by_holder(self) -> list["Budget"]:
        return sorted(self, key=lambda budget: (budget.kind, budget.holder.name.lower()))


class Budget(models.Model):
    """What one team, or one account, is meant to cost in a UTC month. It is in the price table's currency."""

    team = models.OneToOneField(Team, models.CASCADE, null=True, related_name="+")
    account = models.OneToOneField(Account, models.CASCADE, null=True, related_name="+")
    amount = models.FloatField()

    objects = BudgetQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(team=None, account__isnull=False) | Q(team__isnull=False, account=None),
                name="budget_has_one_holder",
            )
        ]

    def __str__(self) -> str:
        return f"the {self.kind} {self.holder.name}"

    def get_page_url(self, page: str) -> str:
        """Give the one page that budgets have, as an incident links to its subject."""
        return reverse_cached("budget-list")

    @property
    def subject(self) -> str:
        """Its incident's subject."""
        return f"teams/{self.team.name}" if self.team else ""

    @property
    def kind(self) -> str:
        return "team" if self.team_id else "account"

    @property
    def holder(self) -> Team | Account:
        holder: Team | Account = getattr(self, self.kind)
        return holder
