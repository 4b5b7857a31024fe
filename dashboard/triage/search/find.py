"""The search behind the page, its export and its API twin."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import time
from typing import Any

import django_filters as filters

from dashboard.access.models import Role
from dashboard.access.roles import Access
from dashboard.base.filters import BaseFilterSet, DayOrTimeFilter
from dashboard.base.paging import BadQuery
from dashboard.base.queries import BadParameter
from dashboard.base.words import count
from dashboard.mirror.filters import IntegerFilter
from dashboard.mirror.models import Job, Poll
from dashboard.triage.models import Failure, FailureGroup
from dashboard.triage.search.hits import Scope
from dashboard.triage.search.matches import Match, gather
from dashboard.triage.search.outputs import search_outputs
from dashboard.triage.search.reports import search_reports
from dashboard.triage.search.terms import MAX_SEARCH_LENGTH, Terms, lasting_words
from dashboard.triage.wording import agree


@dataclass
class FailureSearch:
    """One reader's search. Once it has run, `gaps` says what it left out."""

    access: Access
    text: str = ""
    gaps: list[str] = field(default_factory=list)

    def run(self, scope: Scope) -> list[Match]:
        (reports, wholly_matched), outputs = search_reports(scope), search_outputs(scope)
        # A failure whose report and output both match counts once.
        others = [hit for hit in outputs.hits if (hit.place, hit.exit_code) not in wholly_matched]
        readable = {account.pk for account in scope.accounts if self.access.has_somewhere(Role.OPERATOR, account)}
        unread = sum(number for place, number in (reports.seen - outputs.seen).items() if place.account_id in readable)
        deferred = Poll.objects.visible_to(self.access).filter(account__in=scope.accounts, job__gone_at=None)
        unlisted = deferred.filter(kind__in=(Poll.Kind.TASKS, Poll.Kind.OLD_TASKS), swept_at=None).count()
        self.gaps = [*reports.gaps, *outputs.gaps]
        if unread:
            their = agree(unread, "its", "their")
            self.gaps.append(
                f"No output is kept for {count(unread, 'failure')}, so only {their} codes and messages were searched."
            )
        if unlisted:
            self.gaps.append(f"The tasks of {count(unlisted, 'job')} have not been read from Azure in full.")
        return gather(scope, reports.hits + others)


class FailureSearchFilterSet(BaseFilterSet):
    """Takes a `FailureSearch` in place of rows, and runs it."""

    search = filters.CharFilter(
        max_length=MAX_SEARCH_LENGTH, help_text="Words that are all on one line. Double quotes keep words together."
    )
    like = IntegerFilter(min_value=0, max_value=2**62, help_text="In place of `search`: a failure group's id.")
    account = filters.CharFilter(max_length=100)
    since = DayOrTimeFilter(time_of_day=time.min, help_text="A day or a time, in ISO 8601.")
    until = DayOrTimeFilter(time_of_day=time.max, help_text="A day, which is included, or a time.")

    orderings = ("last_at", "first_at", "count")
    default_ordering = "-last_at"

    def __init__(self, data: Mapping[str, Any], search: FailureSearch) -> None:
        super().__init__(data, Failure.objects.none())
        self.failure_search = search

    def matches(self) -> list[Match]:  # type: ignore[override]
        given, search, sort = self.cleaned(), self.failure_search, self.sort
        access = search.access
        if given["search"] and given["like"] is not None:
            raise BadParameter("like", "give this or search, not both.")
        search.text = given["search"] if given["like"] is None else _text_like(access, given["like"])
        if not (terms := Terms(search.text)):
            raise BadQuery("search: give the words to look for.")
        accounts = [each for each in access.accounts if given["account"].lower() in ("", each.name.lower())]
        if given["account"] and not accounts:
            raise BadParameter("account", "you have no account of this name.")
        found = search.run(Scope(access, accounts, terms, given["since"], given["until"]))
        assert sort
        return sorted(
            found,
            key=lambda match: (getattr(match, sort.column), match.owner.pk, match.line, match.example),
            reverse=sort.descending,
        )


def _text_like(access: Access, pk: int) -> str:
    """Word a search for a group's cause. The group's id stands for it in links, which keeps output out of URLs."""
    group = FailureGroup.objects.filter(pk=pk, job__in=Job.objects.visible_to(access)).first()
    if group is None:
        raise BadParameter("like", "you have no such failure group. Groups can split as more error output is read.")
    if (group.line_is_public or access.has(Role.OPERATOR, group.job)) and not group.line_is_guess:
        words = lasting_words(group.line)
        if group.sample and not group.line_is_public:
            # A group's line can be put together from several.
            nearest = max(group.sample.text.splitlines() or [""], key=lambda line: sum(word in line for word in words))
            words = [word for word in words if word in nearest]
        if words:
            return " ".join(words)
    by_exit_code = group.failure_code.lower() in ("failureexitcode", "") and group.exit_code is not None
    return f'"exit code {group.exit_code}"' if by_exit_code else group.failure_code
