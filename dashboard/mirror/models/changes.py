"""The changes to a pool's definition, and Batchdeck's own requests that account for some of them."""

from contextlib import suppress
from typing import Any

from django.db import models

from dashboard.access.models import Team
from dashboard.base.crypto import DecryptionError, decrypt
from dashboard.mirror.models.resources import Pool


class PoolWrite(models.Model):
    """One request by which Batchdeck set out to change a pool."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="writes")
    # Removals of several nodes share one request.
    operation_ids = models.JSONField()
    sent_at = models.DateTimeField(db_index=True)
    # With neither of these, Azure's answer is not known.
    accepted_at = models.DateTimeField(null=True)
    refused = models.BooleanField(default=False)
    # Of the version that it made.
    etag = models.TextField(default="")
    # A `definition.writes.Request`, which holds no secret. It is erased once sync has accounted for it.
    encrypted_request = models.TextField(default="")


class PoolChange(models.Model):
    """The fields of a pool's definition that changed together. Without a write or a doubt, it was made elsewhere."""

    class Doubt(models.TextChoices):
        AUTOSCALE = "autoscale", "autoscale may have set it before it was turned off"
        DEFAULT = "default", "Azure may have filled it in after a request from Batchdeck"
        UNRECORDED = "unrecorded", "Batchdeck's own requests of that time were not recorded"

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="changes", db_index=False)
    # The one that owned the pool until then.
    team = models.ForeignKey(Team, models.SET_NULL, null=True, related_name="+")
    at = models.DateTimeField(db_index=True)
    write = models.ForeignKey(PoolWrite, models.CASCADE, null=True, related_name="+")
    doubt = models.TextField(choices=Doubt, default="")
    # [[path, old, new]], as a viewer sees them and, where that is more, as an operator does. Null is "not set".
    fields = models.JSONField()
    encrypted_fields = models.TextField(default="")
    # How many more fields changed than are kept.
    left_out = models.IntegerField(default=0)

    class Meta:
        indexes = [models.Index(fields=["pool", "at"], name="change_by_pool")]

    def fields_for(self, *, operator: bool) -> list[list[Any]]:
        shown: list[list[Any]] = self.fields
        if operator and self.encrypted_fields:
            with suppress(DecryptionError):
                shown = decrypt(self.encrypted_fields)
        return shown
