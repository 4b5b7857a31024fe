from collections import defaultdict
from collections.abc import Iterable
from typing import Self

from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone

from dashboard.base.crypto import DecryptionError, decrypt
from dashboard.base.querysets import Reader
from dashboard.base.urls import Query, reverse_cached
from dashboard.base.words import listed
from dashboard.batch import DEFAULT_API_VERSION
from dashboard.batch.endpoints import endpoint_key


class Auth(models.TextChoices):
    SHARED_KEY = "shared-key", "Account key"
    SERVICE_PRINCIPAL = "service-principal", "Entra ID: service principal"
    MANAGED_IDENTITY = "managed-identity", "Entra ID: managed identity"
    WORKLOAD_IDENTITY = "workload-identity", "Entra ID: workload identity"
    AZURE_CLI = "azure-cli", "Entra ID: Azure CLI sign-in"


class AccountQuerySet(models.QuerySet["Account"]):
    def visible_to(self, access: Reader) -> Self:
        return self.filter(pk__in=[account.pk for account in access.accounts])


class Account(models.Model):
    name = models.TextField()
    url = models.TextField()
    azure_name = models.TextField()
    api_version = models.TextField(default=DEFAULT_API_VERSION)
    auth = models.TextField(choices=Auth, default=Auth.SHARED_KEY)
    cloud = models.TextField(default="public")
    tenant_id = models.TextField(default="")
    client_id = models.TextField(default="")
    encrypted_secret = models.TextField(default="")
    paused = models.BooleanField(default=False)
    read_only = models.BooleanField(default=False)
    # The URLs of those from which uploaded logs may be read.
    storage_accounts = models.JSONField(default=list)
    added_at = models.DateTimeField(default=timezone.now)

    objects = AccountQuerySet.as_manager()
    noun = "account"

    class Meta:
        constraints = [models.UniqueConstraint(Lower("name"), name="account_name_unique")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return self.get_page_url("detail")

    def get_page_url(self, page: str, query: Query = None, **ids: str) -> str:
        """Return the address of one of its pages: the route `account-<page>`."""
        return reverse_cached(f"account-{page}", query, **self.url_kwargs, **ids)

    @property
    def url_kwargs(self) -> dict[str, str]:
        return {"account": self.name}

    def has_secret(self, secret: str) -> bool:
        try:
            return bool(decrypt(self.encrypted_secret) == secret)
        except DecryptionError:
            return False

    def twins(self, among: Iterable["Account"]) -> list["Account"]:
        """Return the other accounts at this endpoint. None can be added, but an older database may hold some."""
        key = endpoint_key(self.url)
        return [each for each in among if each.pk != self.pk and endpoint_key(each.url) == key]


class EnvironmentKey(models.Model):
    """The AZURE_BATCH_ACCESS_KEY that `serve` last took for an endpoint. It outlives the account."""

    endpoint = models.TextField(primary_key=True)
    # Empty if it is not known which key that was.
    digest = models.TextField(default="")

    @classmethod
    def outdate(cls, account: Account) -> None:
        """Note that the variables, whatever they hold now, are older than a change to the account."""
        cls.objects.get_or_create(endpoint=endpoint_key(account.url))


class Budget(models.Model):
    """The calls lately made to one account, by every process together."""

    account = models.OneToOneField(Account, models.CASCADE, primary_key=True)
    calls_by_second = models.JSONField(default=dict)
    # By share: the Unix time at which it will have saved up all that it may.
    full_at = models.JSONField(default=dict)
    throttled_until = models.DateTimeField(null=True)
    # By kind of call and target, such as "write jobs/j1": the Unix times at which its wait began and ends.
    throttled_targets = models.JSONField(default=dict)
    calls = models.BigIntegerField(default=0)
    throttles = models.BigIntegerField(default=0)


DUPLICATES_ADVICE = "Its incidents, alerts and costs count under each name. Remove all but one."


def duplicates(accounts: Iterable[Account]) -> list[str]:
    """Return a sentence for each endpoint that is here under several names, as an older database may have it."""
    names = defaultdict(list)
    for account in accounts:
        names[endpoint_key(account.url)].append(account.name)
    return [f"{listed(same)} are the same Batch account." for same in names.values() if len(same) > 1]
