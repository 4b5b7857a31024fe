from typing import Self

from django.db import models
from django.db.models import Q

from dashboard.accounts.models import Account
from dashboard.base.leases import Leased
from dashboard.base.querysets import Reader, RestrictedQuerySet


class PeriodicRunQuerySet(RestrictedQuerySet["PeriodicRun"]):
    def visible_to(self, access: Reader) -> Self:
        """Keep the runs for this person's accounts, and those for the whole dashboard."""
        return super().visible_to(access) | self.filter(account=None)


class PeriodicRun(Leased):
    """When a periodic task is next due, for one account or for the whole dashboard, and how it last went."""

    name = models.TextField()
    account = models.ForeignKey(Account, models.CASCADE, null=True)
    succeeded_at = models.DateTimeField(null=True)
    error = models.TextField(default="")

    objects = PeriodicRunQuerySet.as_manager()

    team_lookup = None

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["account", "name"], name="run_unique"),
            models.UniqueConstraint(fields=["name"], condition=Q(account=None), name="run_unique_overall"),
        ]


class Heartbeat(models.Model):
    """A process saying that it is alive."""

    process = models.TextField(primary_key=True)
    # A queue's name, or "scheduler".
    role = models.TextField()
    seen_at = models.DateTimeField()
    problem = models.TextField(default="")
