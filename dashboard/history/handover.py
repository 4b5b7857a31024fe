"""What happened in a range, as plain text for a handover note."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from django.utils import timezone

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.actions.targets import account_of
from dashboard.base.words import count, day, listed, span
from dashboard.history.figures import figure
from dashboard.history.finished import Finished, finished_tasks
from dashboard.history.series import History, Owner
from dashboard.history.timeline import TimelineEvent
from dashboard.history.uses import USES, node_hours
from dashboard.mirror.models import Job

MAX_EVENTS = 12
MAX_ROUTINE = 3
MAX_GAPS = 3


def handover_note(access: Access, owner: Owner, history: History, events: Sequence[TimelineEvent]) -> str:
    who = f"Account {owner.name}"
    if not isinstance(owner, Account):
        who = f"{owner.noun.title()} {owner.name} in {owner.account.name}"
    end = min(history.end, timezone.now())
    heading = f"{who}, {clock_time(history.start)} to {clock_time(end)} {timezone.localtime(end):%Z}"
    finished = finished_tasks(access, owner, history.start, history.end, history.total, sum(history.expected))
    facts = [*_nodes(history), *_finished(finished, history), *_queue(history), *_coverage(history)]
    heading = f"{heading}\n{_narrowed_to(access, owner)}".strip()
    return "\n\n".join(filter(None, (heading, "\n".join(facts), "\n".join(_events(events)))))


def _narrowed_to(access: Access, owner: Owner) -> str:
    """Say whose work a timeline is limited to, if it is."""
    if isinstance(owner, Job) or access.sees_all_of(account_of(owner)):
        return ""
    kinds = "pools and jobs" if isinstance(owner, Account) else "jobs"
    if team := access.team_filter:
        return f"Only the {kinds} of team {team.name} are counted." if team.pk else f"Only unowned {kinds} are counted."
    return f"Only your teams' {kinds} are counted."


def clock_time(time: datetime) -> str:
    local = timezone.localtime(time)
    return f"{day(local, year=local.year != timezone.localtime().year)} {local:%H:%M}"


def _nodes(history: History) -> Iterator[str]:
    usable, target = _seen(history.nodes_in("busy", "idle")), _seen(history.nodes("target"))
    if not (history.has_nodes and usable):
        return
    yield f"Usable nodes{_averaged(history)}: {_between(usable)}, against a target of {_between(target)}."
    hours = {use.label.lower(): node_hours(history.total, use.name) for use in USES}
    if whole := sum(hours.values()):
        shares = [f"{part / whole:.0%} {label}" for label, part in hours.items() if part / whole >= 0.005]
        yield f"Node-hours: {figure(whole)}, of which {listed(shares)}."


def _finished(finished: Finished, history: History) -> Iterator[str]:
    failures = f", and {finished.failed:,} of them failed" * bool(finished.failed)
    if finished.incomplete and finished.total:
        yield f"At least {count(finished.total, 'task')} finished{failures}. There may be more: {finished.incomplete}."
    elif finished.incomplete:
        yield f"It is not known how many tasks finished: {finished.incomplete}."
    elif finished.total or history.total["minutes"]:
        share = f" ({finished.failed / finished.total:.1%})" if finished.failed else ""
        yield f"{count(finished.total, 'task')} finished{failures}{share}."


def _queue(history: History) -> Iterator[str]:
    queued = history.tasks("queued")
    if not (seen := _seen(queued)):
        return
    lead = f"Queued tasks{_averaged(history)}"
    if not max(seen):
        yield "No task was seen queued."
    elif min(seen) == max(seen):
        yield f"{lead}: {figure(seen[0])} whenever observed."
    else:
        highest = "a highest average" if history.step > 1 else "a peak"
        peak = f"{highest} of {figure(max(seen))} around {clock_time(history.time_at(queued.index(max(seen))))}"
        yield f"{lead}: {figure(seen[0])} when first observed and {figure(seen[-1])} when last, with {peak}."


def _coverage(history: History) -> Iterator[str]:
    total, expected = history.total, sum(history.expected)
    if not total["minutes"]:
        yield "Nothing was observed in this range."
    elif missed := expected - total["minutes"]:
        gaps = sorted(sorted(history.gaps(), key=lambda gap: gap[0] - gap[1])[:MAX_GAPS])
        spans = listed([f"from {clock_time(start)} to {clock_time(end)}" for start, end in gaps])
        figures = "the node and queue figures" if history.has_nodes else "the queue figures"
        when = spans and f" Nothing was seen {spans}."
        yield f"Not observed for {span(60 * missed)}, which {figures} leave out.{when}"
    if unread := total["minutes"] - total["task_minutes"]:
        yield f"For {span(60 * unread)}, some tasks could not be read. The queue figures leave that time out."
    if partial := total["partial_minutes"]:
        yield f"For {span(60 * partial)}, the node and queue figures lack a pool or job that could not be read."


def _averaged(history: History) -> str:
    """Say that figures are averages, where a longer period's sample hides the highs and lows within it."""
    return f", in averages of {span(history.length)}" if history.step > 1 else ""


def _events(events: Sequence[TimelineEvent]) -> Iterator[str]:
    """List the most severe events, and then the newest, in order of time."""
    notable = [each for each in events if each.tone != "quiet"]
    notable.sort(key=lambda each: each.tone != "bad" and each.kind != "operation")
    chosen = [*notable, *[each for each in events if each.tone == "quiet"][:MAX_ROUTINE]][:MAX_EVENTS]
    for each in sorted(chosen, key=lambda each: each.at):
        yield f"{clock_time(each.at)}  {' '.join(each.text.split())}"
    if len(events) > len(chosen):
        yield "More is listed on the timeline."


def _seen(values: Sequence[float | None]) -> list[float]:
    return [value for value in values if value is not None]


def _between(values: Sequence[float]) -> str:
    least, most = figure(min(values)), figure(max(values))
    return least if least == most else f"{least} to {most}"
