from django.db import models

from dashboard.accounts.models import Account
from dashboard.base.querysets import RestrictedQuerySet


class Quotas(models.Model):
    """An account's limits according to one source. What the source does not know is null, or left out."""

    class Source(models.TextChoices):
        AZURE = "azure"
        TYPED = "typed"

    account = models.ForeignKey(Account, models.CASCADE, related_name="quotas", db_index=False)
    source = models.TextField(choices=Source)
    pools = models.IntegerField(null=True)
    jobs = models.IntegerField(null=True)
    dedicated = models.IntegerField(null=True)
    spot = models.IntegerField(null=True)
    # {family: dedicated cores}.
    families = models.JSONField(default=dict)
    # {size in lower case: {"cores": number or null, "family": name or ""}}.
    sizes = models.JSONField(default=dict)
    families_enforced = models.BooleanField(default=True)
    set_at = models.DateTimeField(null=True)
    typed_by = models.TextField(default="")
    resource_id = models.TextField(default="")
    # The account's nodes live in its owner's subscription, whose core quotas apply in place of its own.
    user_subscription = models.BooleanField(default=False)
    # Why the last read failed. The limits from before it stay.
    error = models.TextField(default="")

    objects = RestrictedQuerySet.as_manager()

    team_lookup = None

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "source"], name="quotas_unique")]

    def family_quota(self, family: str) -> int | None:
        return next((cores for name, cores in self.families.items() if name.lower() == family.lower()), None)
