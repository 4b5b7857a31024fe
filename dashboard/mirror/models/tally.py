"""What is known of the tasks that were deleted before their results were read."""

from datetime import timedelta

from django.db import models
from django.db.models import Q

from dashboard.base.querysets import RestrictedQuerySet
from dashboard.mirror.models.resources import Job, Pool

# Ends that cannot be placed within this long happened while nobody was watching.
WATCHED_SPAN = timedelta(minutes=10)


class UnseenEnds(models.Model):
    """Some tasks of a job that ended alike, on one node, with no row to show how."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="unseen_ends", db_index=False)
    tasks = models.IntegerField()
    # "success" or "failure", as inferred from the node. Empty if it is not known.
    result = models.TextField(default="")
    # They vanished, and the nodes' counters may yet say how they ended.
    awaited = models.BooleanField(default=False)
    pool_name = models.TextField()
    # Null for tasks that were last seen in the queue.
    node_name = models.TextField(null=True)  # noqa: DJ001
    # They ended between these times.
    after = models.DateTimeField()
    before = models.DateTimeField()
    # They ended while Batchdeck was not reading the node, so nothing but its totals speaks for them.
    unwatched = models.BooleanField(default=False)
    # Where the node's count had to be split among jobs, that whole count. This job's part is then an estimate.
    split_from = models.IntegerField(default=0)

    objects = RestrictedQuerySet.as_manager()

    account_lookup, team_lookup = "job__account", "job__team"

    class Meta:
        indexes = [
            models.Index(fields=["job", "before"], name="unseen_by_job"),
            models.Index(fields=["node_name", "before"], name="unseen_by_node"),
            models.Index(fields=["job"], name="unseen_awaited", condition=Q(awaited=True)),
        ]


class NodeLedger(models.Model):
    """How much of each node's count of tasks run has been accounted for. See `mirror/tally/ledger.py`."""

    pool = models.OneToOneField(Pool, models.CASCADE, primary_key=True, related_name="ledger")
    # The tallies of the pool's jobs hold the tasks that had ended by then.
    counted_at = models.DateTimeField(null=True)
    state = models.JSONField(default=dict)
