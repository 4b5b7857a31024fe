from typing import Any, NoReturn, Self

from django.db import models
from django.utils import timezone

from dashboard.base.querysets import Reader, RestrictedQuerySet


def _refuse(*arguments: Any, **options: Any) -> NoReturn:
    raise TypeError("The audit trail is append-only.")


class EntryQuerySet(RestrictedQuerySet["Entry"]):
    def visible_to(self, access: Reader) -> Self:
        """Keep what this person may see. Entries about people, settings and removed accounts are for admins."""
        if access.manages_dashboard:
            return self.all().for_teams_of(access)
        # By name too: after a restore, a new account can get the number of one that was removed.
        return self.filter(
            account_pk__in=[account.pk for account in access.accounts],
            account_name__in=[account.name for account in access.accounts],
        ).for_teams_of(access)

    update = delete = _refuse


class Entry(models.Model):
    """One act in the audit trail. Names are plain values, so it outlives the person, account and resource it names."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.TextField()
    # Of the API token that the actor used, if they used one.
    token_id = models.BigIntegerField(null=True)
    token_name = models.TextField(default="")
    event = models.TextField()
    summary = models.TextField()
    account_pk = models.BigIntegerField(null=True)
    account_name = models.TextField(default="")
    # The team that owned its subject then.
    team_pk = models.BigIntegerField(null=True)
    subject = models.TextField(default="")
    reason = models.TextField(default="")
    operation_id = models.UUIDField(null=True, db_index=True)
    # Of the request that caused it, if one did.
    address = models.TextField(default="")
    request_id = models.TextField(default="")

    objects = EntryQuerySet.as_manager()
    delete = _refuse

    account_lookup, team_lookup = "account_pk", "team_pk"
    masked_fields = ("summary", "reason")

    class Meta:
        indexes = [
            models.Index(fields=["account_pk", "id"], name="audit_by_account"),
            models.Index(fields=["team_pk", "id"], name="audit_by_team", condition=models.Q(team_pk__isnull=False)),
        ]

    def save(self, *arguments: Any, **options: Any) -> None:
        super().save(force_insert=True)

    @property
    def account_id(self) -> int | None:
        return self.account_pk

    def address_shown_to(self, access: Reader) -> str:
        """Return where the actor connected from, which is for admins of all accounts alone."""
        return self.address if access.manages_dashboard else ""
