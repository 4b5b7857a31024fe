"""Marks the open incidents that a maintenance window covers, and unmarks them when it no longer does."""

from collections.abc import Sequence
from datetime import datetime

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from dashboard.alerts.models import MAX_WINDOW, Window
from dashboard.alerts.subjects import Subjects
from dashboard.base.batches import batched, grouped
from dashboard.triage.models import Incident, IncidentEntry

# Every reader of the incident sees these, so they do not name the window.
_BEGAN, _ENDED = "A maintenance window silences it.", "No maintenance window silences it now."


def open_windows() -> list[tuple[Window, datetime]]:
    """List the windows that are open now, each with its end. The last to end is last."""
    now = timezone.now()
    possible = Window.objects.filter(Q(starts_at=None) | Q(starts_at__range=(now - MAX_WINDOW, now))).order_by("pk")
    periods = ((window, window.period_at(now)) for window in possible)
    found = [(window, period.end) for window, period in periods if period and period.start <= now]
    return sorted(found, key=lambda pair: pair[1])


def mark_incidents(incidents: Sequence[Incident], windows: list[tuple[Window, datetime]], subjects: Subjects) -> None:
    """Bring `window_pk` and `maintenance_until` up to date, in these rows and in the database."""
    now, covering = timezone.now(), _covering(incidents, windows, subjects)

    def mark_of(incident: Incident) -> tuple[int | None, datetime | None]:
        # The time stays, so that a fold which grew inside the window is announced at its end.
        return covering.get(incident.pk) or (None, incident.maintenance_until and min(incident.maintenance_until, now))

    changed = [each for each in incidents if mark_of(each) != (each.window_pk, each.maintenance_until)]
    for (window_pk, until), alike in grouped(changed, mark_of).items():
        entries = [
            IncidentEntry(incident=each, kind=IncidentEntry.Kind.SILENCED, text=_BEGAN if window_pk else _ENDED)
            for each in alike
            if bool(each.window_pk) != bool(window_pk)
        ]
        for each in alike:
            each.window_pk, each.maintenance_until = window_pk, until
        with transaction.atomic():
            for pks in batched([each.pk for each in alike], 500):
                Incident.objects.filter(pk__in=pks).update(window_pk=window_pk, maintenance_until=until)
            IncidentEntry.objects.bulk_create(entries, batch_size=500)


def _covering(
    incidents: Sequence[Incident], windows: list[tuple[Window, datetime]], subjects: Subjects
) -> dict[int, tuple[int, datetime]]:
    """Find, by incident, the id and the end of the window that covers it for longest."""
    accounts = {window.account_id for window, _ in windows if window.team_id}
    owned = Incident.objects.filter(account__in=accounts, resolved_at=None).with_teams()
    owners = dict(owned.values_list("pk", "owner_pk")) if accounts else {}
    by_account, found = grouped(incidents, lambda each: each.account_id), {}
    for window, end in windows:
        is_selected = subjects.in_selection(window)
        for each in by_account[window.account_id]:
            if window.team_id in (None, owners.get(each.pk)) and (window.everything or is_selected(each)):
                found[each.pk] = window.pk, end
    return found
