from django.db import models
from django.db.models import Q

from dashboard.accounts.models import Account
from dashboard.mirror.models.resources import Pool

# With ORs, since SQLite cannot match a list of parameters to an index's condition.
NOTABLE_POOL_EVENT = Q(noun="pool") & Q(
    *(("change", name) for name in ("created", "gone", "resize_errors", "formula", "formula_error")), _connector=Q.OR
)


class Event(models.Model):
    """A change that sync noticed in a pool, node, job or schedule."""

    CREATED, GONE = "created", "gone"

    account = models.ForeignKey(Account, models.CASCADE, db_index=False)
    at = models.DateTimeField()
    noun = models.TextField()
    subject = models.TextField()
    # The resource's own row; a node's events also name its pool.
    resource_pk = models.BigIntegerField()
    pool = models.ForeignKey(Pool, models.CASCADE, null=True, related_name="events", db_index=False)
    # CREATED, GONE, or the name of what changed.
    change = models.TextField()
    before = models.JSONField(null=True)
    after = models.JSONField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["account", "at"], name="event_by_account"),
            models.Index(fields=["pool", "at"], name="event_by_pool"),
            models.Index(fields=["noun", "resource_pk", "at"], name="event_by_resource"),
            models.Index(fields=["account", "at"], name="event_notable", condition=NOTABLE_POOL_EVENT),
        ]
