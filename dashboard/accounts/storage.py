"""The storage accounts from which an account's uploaded logs may be read."""

from collections.abc import Iterable

from django.core.exceptions import ValidationError
from django.db import transaction

from dashboard.accounts.models import Account
from dashboard.audit.trail import record
from dashboard.base.words import listed
from dashboard.batch.blobs import storage_url

MAX_STORAGE_ACCOUNTS = 100


def parse_storage_accounts(account: Account, entries: Iterable[str]) -> list[str]:
    """Return the URLs of these names or endpoints, each once. Raise ValidationError for one that is neither."""
    urls = set()
    for number, entry in enumerate(entries, 1):
        try:
            urls.add(storage_url(entry, account.cloud))
        except ValueError as error:
            raise ValidationError(f"Entry {number}: {error}") from None
    if len(urls) > MAX_STORAGE_ACCOUNTS:
        raise ValidationError(f"At most {MAX_STORAGE_ACCOUNTS} storage accounts can be allowed.")
    return sorted(urls)


@transaction.atomic
def set_storage_accounts(account: Account, urls: list[str], *, actor: str) -> None:
    stored = Account.objects.filter(pk=account.pk)
    before = set(stored.select_for_update().values_list("storage_accounts", flat=True).first() or ())
    stored.update(storage_accounts=urls)
    account.storage_accounts = urls
    for verb, changed in (("Allowed", set(urls) - before), ("Stopped", before - set(urls))):
        if changed:
            summary = f"{verb} reading uploaded logs from {listed(sorted(changed))}."
            record(actor, "account.storage", summary, account=account)
