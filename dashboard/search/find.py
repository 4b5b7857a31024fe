"""Searches for exact ids, then ids that start with the text, then ids that hold it.

Every kind is indexed by (parent, key), so the first two are one short range for each parent. Only the third reads
ids that do not match, and it reads a bounded number of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from django.db.models import BigIntegerField, F, Func, OuterRef, Q, QuerySet, Subquery

from dashboard.accounts.models import Account
from dashboard.base.querysets import Reader
from dashboard.base.words import count
from dashboard.mirror.activity import with_activity
from dashboard.mirror.lookup import PARENTS
from dashboard.mirror.models import LIVING, OPEN_JOB, Resource, ResourceQuerySet, Task
from dashboard.mirror.states import Status, status_of
from dashboard.search.pasted import SearchTerm, read_pasted

MAX_TEXT_LENGTH = 2000
MAX_MATCHES = 12
MAX_PARENTS = 5000
MAX_SCANNED = 100_000
MIN_PART_LENGTH = 2
# Sorts after every id that starts with a prefix, in a language's collation too. An id is at most 64 characters.
_LAST = "z" * 65


class Match(NamedTuple):
    kind: str
    name: str
    account: str
    # The job or pool that it is in.
    parent: str
    subject: str
    url: str
    status: Status | None
    exact: bool
    deleted: bool


@dataclass
class SearchResults:
    matches: list[Match] = field(default_factory=list)
    # There are more matches than these.
    more: bool = False
    # Sentences about what was not looked at.
    cut_short: list[str] = field(default_factory=list)

    @property
    def sole(self) -> Match | None:
        """The one thing that has exactly this id, if there is no doubt. A deleted namesake raises none."""
        exact = [match for match in self.matches if match.exact]
        best = [match for match in exact if not match.deleted] or exact
        return best[0] if len(best) == 1 else None


def search(access: Reader, text: str) -> SearchResults:
    """Find what this person may see that the text names, the best matches first."""
    accounts, wanted, found = access.accounts, read_pasted(text), SearchResults()
    named = _named(accounts, wanted)
    if not (wanted.key or wanted.parent):
        return SearchResults([_account_match(account, True) for account in named or ()])
    if named is None and not wanted.parent:
        starting = [account for account in accounts if account.name.lower().startswith(wanted.key)]
        found.matches = [_account_match(account, account.name.lower() == wanted.key) for account in starting]
    within = [account.pk for account in (accounts if named is None else named)]
    scopes = [_scope(access, kind, within, wanted.parent, found) for kind in wanted.kinds if within]
    for scope in scopes:
        found.matches += scope.matches(scope.equal_to(wanted.key), exact=True)
    for scope in scopes:
        if len(found.matches) <= MAX_MATCHES:
            found.matches += scope.matches(scope.starting_with(wanted.key))
    # With a whole id in hand, nobody is waiting for ids that merely hold it.
    if len(wanted.key) >= MIN_PART_LENGTH and not any(match.exact for match in found.matches):
        for scope in scopes:
            if len(found.matches) <= MAX_MATCHES:
                found.matches += scope.matches(scope.containing(wanted.key, found))
    found.matches.sort(key=lambda match: (not match.exact, match.deleted))
    found.matches, found.more = found.matches[:MAX_MATCHES], len(found.matches) > MAX_MATCHES
    return found


def _named(accounts: Sequence[Account], wanted: SearchTerm) -> list[Account] | None:
    """Return the accounts that the text names, or None. A host that is not Azure's may be a proxy, so it names none."""
    if wanted.azure_name:
        return [account for account in accounts if account.azure_name.lower() == wanted.azure_name]
    if wanted.account_name:
        return [account for account in accounts if account.name.lower() == wanted.account_name]
    at_host = [account for account in accounts if urlsplit(account.url).netloc == wanted.host]
    return at_host if at_host or ".batch." in wanted.host else None


def _scope(
    access: Reader, kind: type[Resource], account_pks: list[int], parent_key: str, found: SearchResults
) -> "_Scope":
    if kind not in PARENTS:
        return _Scope(kind.objects.visible_to(access), account_pks, account_pks)
    rows = PARENTS[kind].objects.visible_to(access).filter(account__in=account_pks)
    if parent_key:
        rows = rows.filter(key=parent_key)
    newest = rows.order_by("-creation_time", "-pk").values("pk")
    if newest.filter(LIVING)[MAX_PARENTS:].exists():
        noun = PARENTS[kind].noun
        found.cut_short.append(f"Only the {kind.noun}s of the newest {count(MAX_PARENTS, noun)} were searched.")
    living, recent = (newest.filter(each)[:MAX_PARENTS] for each in (LIVING, Q(cleared_at=None)))
    unfinished = [rows.filter(OPEN_JOB).values("pk")] if kind is Task else []
    # Nodes and tasks are restricted by way of their parents.
    return _Scope(kind.objects.all(), _union(living, *unfinished), _union(recent, living, *unfinished))


def _union(*parts: QuerySet[Any, Any]) -> Func:
    """Make a union that is a subquery. Django's own takes no part with a limit on SQLite."""
    selects = (Func(Subquery(part), template="SELECT * FROM %(expressions)s AS part") for part in parts)
    return Func(*selects, template="(%(expressions)s)", arg_joiner=" UNION ALL ", output_field=BigIntegerField())


@dataclass(frozen=True)
class _Scope:
    """The rows of one kind under some parents. Its searches give primary keys, the best first."""

    visible: ResourceQuerySet[Any]
    # The parents' primary keys, or subqueries of them.
    # What was deleted is found only by its whole id, also under `recent`.
    living: Func | list[int]
    recent: Func | list[int]

    @property
    def kind(self) -> type[Resource]:
        return self.visible.model

    @property
    def parent_field(self) -> str:
        return PARENTS[self.kind].noun if self.kind in PARENTS else "account"

    @property
    def rows(self) -> ResourceQuerySet[Any]:
        """The rows under living parents, in the index's order, which keeps the database on the index."""
        rows = self.visible.filter(**{f"{self.parent_field}__in": self.living}).order_by(self.parent_field, "key")
        # The index of tasks has the deleted ones too, and a test for those would have each row read.
        return rows if self.kind is Task else rows.living()

    def equal_to(self, key: str) -> list[int]:
        """Find whole ids. The same task id is often in every job, so they are ranked: living first, then by parent."""
        rows = self.visible.filter(key=key)
        parent_gone: Any = F("gone_at")
        if self.kind in PARENTS:
            # With a join, the database would read every parent, and not only those of the matches.
            parent_gone = Subquery(PARENTS[self.kind].objects.filter(pk=OuterRef(self.parent_field)).values("gone_at"))
        columns = ("gone_at", parent_gone, self.parent_field, "pk")
        newest = rows.filter(**{f"{self.parent_field}__in": self.recent}).order_by("-creation_time")
        found = set(newest.values_list(*columns)[: MAX_MATCHES + 1])
        if len(found) > MAX_MATCHES:
            living = self.rows.living().filter(key=key).reverse()
            found.update(living.values_list(*columns)[: MAX_MATCHES + 1])
        ranked = sorted(found, key=lambda row: (row[0] is None, row[1] is None, *row[2:]), reverse=True)
        return [row[-1] for row in ranked[: MAX_MATCHES + 1]]

    def starting_with(self, key: str) -> list[int]:
        return self._first(self.rows.filter(key__gt=key, key__lt=key + _LAST, key__startswith=key))

    def containing(self, key: str, found: SearchResults) -> list[int]:
        parts = [self.rows]
        if beyond := list(parts[0].reverse().values_list(self.parent_field, "key")[MAX_SCANNED : MAX_SCANNED + 1]):
            parent, last_key = beyond[0]
            last = self.visible.filter(**{self.parent_field: parent}, key__gt=last_key).order_by("key")
            parts = [self.rows.filter(**{f"{self.parent_field}__gt": parent}), last]
            found.cut_short.append(
                f"Only {MAX_SCANNED:,} {self.kind.noun} ids were searched for this in the middle. "
                "Give the start of the id to search them all."
            )
        return [pk for part in parts for pk in self._first(part.filter(key__contains=key).exclude(key__startswith=key))]

    def _first(self, rows: QuerySet[Any]) -> list[int]:
        return list(rows.filter(LIVING).values_list("pk", flat=True)[: MAX_MATCHES + 1])

    def matches(self, pks: list[int], *, exact: bool = False) -> list[Match]:
        related = f"{self.parent_field}__account" if self.kind in PARENTS else "account"
        rows = with_activity(self.visible).select_related(related).in_bulk(pks)
        return [_match(rows[pk], exact) for pk in pks if pk in rows]


def _match(row: Resource, exact: bool) -> Match:
    parent = row.parent
    parent_name = parent.name if isinstance(parent, Resource) else ""
    deleted = bool(row.gone_at or getattr(parent, "gone_at", None))
    # A deleted job's id may have been used again, so the address of its task must pick the row too.
    url = row.get_page_url("detail", {"gone": row.pk} if deleted else None)
    status = Status("Deleted", "quiet") if deleted else status_of(row)
    return Match(row.noun, row.name, row.account.name, parent_name, row.subject, url, status, exact, deleted)


def _account_match(account: Account, exact: bool) -> Match:
    return Match("account", account.name, account.name, "", "", account.get_absolute_url(), None, exact, False)
