"""Restricts rows to those that a person may see."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Protocol, Self, TypeVar

from django.db.models import Model, Q, QuerySet
from django.db.models.query import ModelIterable

from dashboard.base.batches import grouped

Row = TypeVar("Row", bound=Model, covariant=True)
Text = TypeVar("Text")
# Teams' ids. `(None,)` stands for nobody.
TeamPks = tuple[int | None, ...]

_MASKED_AT_ONCE = 500


class Reader(Protocol):
    """What a queryset needs of `access.roles.Access`, which is in a higher package."""

    user: Any
    token: Any
    team_filter: Any
    sees_shared: bool
    shared_pools: dict[TeamPks, list[int]]

    @property
    def accounts(self) -> Sequence[Any]: ...

    @property
    def partly_seen(self) -> Mapping[int, TeamPks]: ...

    @property
    def manages_dashboard(self) -> bool: ...

    def mask(self, account_pk: int, text: Text) -> Text: ...

    def has(self, role: Any, thing: Any) -> bool: ...


def is_one_of(lookup: str, teams: TeamPks) -> Q:
    return Q(**{f"{lookup}__isnull": True}) if teams == (None,) else Q(**{f"{lookup}__in": teams})


class RestrictedQuerySet(QuerySet[Row]):
    """Rows that belong to an account and a team.

    A model names those in `account_lookup` and `team_lookup`, unless they are its own fields. A `team_lookup` of None
    means that everyone with a role in the account sees the row. Its `masked_fields` can name other pools and jobs.
    """

    def visible_to(self, access: Reader) -> Self:
        """Keep the rows that this person may see. Every page, API view, export and metric reads through this."""
        return self.filter(**{f"{self._account_lookup}__in": access.accounts}).for_teams_of(access)

    def for_teams_of(self, access: Reader) -> Self:
        """Apply their team filter and, where they have a role only through teams, keep what those see."""
        rows = self.filter(self.owned_by((access.team_filter.pk,))) if access.team_filter else self
        if not (parts := access.partly_seen):
            return rows
        for teams, pks in grouped(parts, parts.__getitem__).items():
            theirs = self.seen_by(teams, access) if access.sees_shared else self.owned_by(teams)
            elsewhere = [account.pk for account in access.accounts if account.pk not in pks]
            rows = rows.filter(theirs | Q(**{f"{self._account_lookup}__in": elsewhere}))
        if hasattr(self.model, "masked_fields") and rows._iterable_class is ModelIterable:
            rows._iterable_class = type("Masked", (_Masked,), {"access": access})
        return rows

    def owned_by(self, teams: TeamPks) -> Q:
        lookup = getattr(self.model, "team_lookup", "team")
        return is_one_of(lookup, teams) if lookup else Q(pk__isnull=False)

    def seen_by(self, teams: TeamPks, access: Reader) -> Q:
        """Select what the members of these teams see, which can be more than they own."""
        return self.owned_by(teams)

    def conceal(self, rows: Sequence[Any], account_pk: int, access: Reader) -> None:
        """Take other teams' names out of these loaded rows of one account. They must not be saved afterwards."""
        loaded = [name for name in self.model.masked_fields if name in vars(rows[0])]  # type: ignore[attr-defined]
        texts = access.mask(account_pk, [{name: getattr(row, name) for name in loaded} for row in rows])
        for row, masked in zip(rows, texts, strict=True):
            vars(row).update(masked)

    @property
    def is_masked(self) -> bool:
        return issubclass(self._iterable_class, _Masked)

    @property
    def _account_lookup(self) -> str:
        return getattr(self.model, "account_lookup", "account")


class _Masked(ModelIterable):  # type: ignore[type-arg]
    access: Reader
    queryset: Any

    def __iter__(self) -> Iterator[Any]:
        rows = super().__iter__()
        while batch := list(islice(rows, _MASKED_AT_ONCE)):
            for account_pk, own in grouped(batch, lambda row: row.account_id).items():
                if account_pk in self.access.partly_seen:
                    self.queryset.conceal(own, account_pk, self.access)
            yield from batch


class AdminOnlyQuerySet(QuerySet[Row]):
    """Rows that belong to no account, but to the dashboard."""

    def visible_to(self, access: Reader) -> Self:
        return self.all() if access.manages_dashboard else self.none()
