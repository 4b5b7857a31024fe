"""The one line at the top of a status page. Good news needs every chosen job to be there, and to agree."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.utils import timezone

from dashboard.base.times import latest_of
from dashboard.base.words import count
from dashboard.mirror.states import Status
from dashboard.status.cards import JobCard, PoolCard
from dashboard.status.selection import ENDED_JOBS_STAY
from dashboard.workloads.verdict import HELD_UP, LATE, ON_COURSE, ON_TIME_WITH_FAILURES, OUT_OF_TIME, against


@dataclass(frozen=True)
class Work:
    """The jobs that a page has chosen."""

    # Of those that are shown.
    cards: list[JobCard]
    # Shown or not: how many there are, how many have work ahead, and how many have failures or stopped early.
    jobs: int
    at_work: int
    troubled: int
    # The ids and patterns that match no job.
    missing: list[str]

    @cached_property
    def unfinished(self) -> list[JobCard]:
        return [card for card in self.cards if not card.finished]

    @property
    def soonest(self) -> datetime | None:
        """A time before which some job will not have finished."""
        return latest_of(card.earliest or card.not_before for card in self.unfinished)

    @property
    def latest(self) -> datetime | None:
        """When all will have finished, if that is known of each."""
        ends = [card.latest for card in self.unfinished]
        return latest_of(ends) if all(ends) and len(ends) >= self.at_work and not self.missing else None

    @property
    def earliest(self) -> datetime | None:
        return self.soonest if self.latest else None

    @property
    def not_before(self) -> datetime | None:
        # Beside a job that may never finish, it would read as a promise.
        return None if self.latest or self._trouble() else self.soonest

    def headline(self, needed_by: datetime | None, *, trusted: bool) -> Status:
        """Sum up the jobs. `trusted` says that the figures and the incidents are both up to date."""
        if self._is_late(needed_by):
            return LATE
        if not self.unfinished:
            return self._ended()
        return self._trouble() or self._against(needed_by, trusted=trusted) or self._under_way()

    def before_any_job(self, needed_by: datetime | None, pools: list[PoolCard]) -> Status:
        if self._is_late(needed_by):
            return Status("Late, and not yet started", "bad")
        if tones := [pool.tone for pool in pools if pool.tone in ("bad", "wait")]:
            return Status("Some machines are not available", "bad" if "bad" in tones else "wait")
        return Status("Not started yet", "quiet") if self.missing else Status("No known problems", "ok")

    def _is_late(self, needed_by: datetime | None) -> bool:
        now = timezone.now()
        if needed_by is None or needed_by >= now:
            return False
        # A pattern drops the jobs that ended some days ago, and in time the mirror forgets any job.
        never_came = now - needed_by < ENDED_JOBS_STAY and any("*" not in choice for choice in self.missing)
        return bool(self.unfinished) or never_came

    def _trouble(self) -> Status | None:
        bad = [card for card in self.unfinished if card.tone == "bad"]
        if not bad:
            return None
        if all(card.label == OUT_OF_TIME.label for card in bad):
            return OUT_OF_TIME if self.jobs == 1 else Status("A time limit is likely to stop some of the work", "bad")
        return HELD_UP if len(bad) == len(self.unfinished) else Status("Partly held up", "bad")

    def _against(self, needed_by: datetime | None, *, trusted: bool) -> Status | None:
        """Compare the finish with the deadline, where enough is known to."""
        if (timing := against(needed_by, self.soonest, self.latest)) is not ON_COURSE:
            return timing
        # A job that ended short of its work, or unseen, will never be on time.
        if not trusted or any(card.finished and card.tasks.done < card.tasks.total for card in self.cards):
            return None
        if self.troubled or any(card.tone == "bad" for card in self.cards):
            return ON_TIME_WITH_FAILURES
        if any(card.hitches for card in self.unfinished):
            return Status("Slowed, but still on time", "wait")
        return ON_COURSE

    def _under_way(self) -> Status:
        if stopped := sum(card.finished and card.tone == "bad" for card in self.cards):
            return Status(f"In progress, with problems in {count(stopped, 'job')}", "bad")
        states = {Status(card.label, card.tone) for card in self.unfinished}
        waits = {status for status in states if status.tone == "wait"}
        if waits == {Status("Slowed", "wait")}:
            return Status("Running, but slowed", "wait")
        if len(states) == 1:
            return states.pop()
        return Status("Partly held up", "wait") if waits else Status("In progress", "busy")

    def _ended(self) -> Status:
        troubled = max(self.troubled, sum(card.tone == "bad" for card in self.cards))
        if self.missing:
            awaited = f"{count(len(self.missing), 'job')} not started"
            return (
                Status(f"Problems in {count(troubled, 'job')}, and {awaited}", "bad")
                if troubled
                else Status(awaited, "quiet")
            )
        if self.jobs == 1:
            return Status(self.cards[0].label, self.cards[0].tone)
        if troubled:
            return Status(f"Finished, with problems in {count(troubled, 'job')}", "bad")
        if self.jobs == len(self.cards) and all(card.tone == "ok" for card in self.cards):
            return Status("Everything finished successfully", "ok")
        return Status("Nothing is running now", "quiet")
