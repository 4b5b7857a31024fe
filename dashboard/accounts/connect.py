"""A client for a stored account, which pays for each call from the account's budget."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from dashboard.accounts import budget
from dashboard.accounts.budget import OutOfBudget, Share
from dashboard.accounts.models import Account, Auth, Budget
from dashboard.accounts.throttling import Call, StillThrottled, back_off, check_target
from dashboard.base.crypto import DecryptionError, decrypt
from dashboard.base.threads import waiting
from dashboard.batch import (
    CLOUDS,
    BatchClient,
    BatchError,
    Bearer,
    SharedKey,
    Throttled,
    Unauthorized,
    entra_credential,
    storage,
)

# Everything that can stop a call. Each has a message fit to show.
CALL_FAILURES = (BatchError, OutOfBudget, DecryptionError)


class KeyRotated(OutOfBudget):
    """Azure refused a key that has been replaced since. Like a call that had to wait, this one is made again."""

    def __init__(self) -> None:
        super().__init__(0)
        self.args = ("The account's key has just been rotated.",)


@contextmanager
def connected(
    account: Account, share: Share, *, wait: bool = False, attempts: int = 1, prepay: int = 0
) -> Iterator[BatchClient]:
    """Yield a client for the account, which pays for each call from this share of its budget.

    With the budget used up, a call raises OutOfBudget or, with `wait`, sleeps until there is room.
    Nothing is retried by default: polls and operations come back by themselves, without holding a thread.
    `prepay` calls are paid for at once, so that another thread can make them without the database.
    """
    latest: Call | None = None

    def pay(calls: int) -> Budget:
        while True:
            try:
                return budget.spend(account.pk, share, calls, latest)
            except OutOfBudget as shortage:
                if not wait:
                    raise
                with waiting():
                    time.sleep(shortage.seconds)

    def spend(method: str, path: str) -> None:
        nonlocal prepay, latest
        latest = Call(method, path)
        if prepaid and prepay:
            check_target(prepaid, latest)
            prepay -= 1
        else:
            pay(1)

    prepaid = pay(prepay) if prepay else None
    try:
        yield BatchClient(
            account.url,
            signer(account),
            api_version=account.api_version,
            spend=spend,
            attempts=attempts,
            waiting=waiting,
        )
    except Throttled as error:
        if latest and not isinstance(error, StillThrottled):
            back_off(account.pk, latest, error)
        raise
    except Unauthorized as error:
        # Those who wait for the budget have no next try.
        stored = Account.objects.filter(pk=account.pk)
        if not wait and stored.exclude(encrypted_secret=account.encrypted_secret).exists():
            raise KeyRotated from error
        raise


def signer(account: Account) -> SharedKey | Bearer:
    if account.auth == Auth.SHARED_KEY:
        return SharedKey(account.azure_name, decrypt(account.encrypted_secret))
    return _bearer(credential(account), CLOUDS[account.cloud].scope)


def storage_client(account: Account) -> storage.StorageClient:
    """Return a client for the storage accounts that this account allows. Its calls are outside the budget."""
    identity = None if account.auth == Auth.SHARED_KEY else _bearer(credential(account), storage.SCOPE)
    return storage.StorageClient(account.storage_accounts, identity, waiting)


def credential(account: Account) -> Any:
    """Return the account's Entra ID credential."""
    return _credential(account.auth, account.cloud, account.tenant_id, account.client_id, account.encrypted_secret)


@lru_cache(maxsize=1000)
def _credential(kind: str, cloud: str, tenant_id: str, client_id: str, encrypted_secret: str) -> Any:
    secret = decrypt(encrypted_secret) if encrypted_secret else ""
    return entra_credential(kind, cloud, tenant_id=tenant_id, client_id=client_id, client_secret=secret)


@lru_cache(maxsize=1000)
def _bearer(credential: Any, scope: str) -> Bearer:
    return Bearer(credential, scope)
