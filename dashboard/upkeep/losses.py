"""What ends with an account or a team, though people outside its pages depend on it."""

from django.db.models import Count

from dashboard.access.models import Team
from dashboard.accounts.models import Account
from dashboard.actions.models import Hold
from dashboard.alerts.models import Channel
from dashboard.base.words import count
from dashboard.triage.wording import some

MAX_NAMED = 10


def losses(account: Account) -> list[str]:
    """Return sentences for the confirmation of the account's removal, and for its audit entry."""
    links = [f"“{page.title}”" for page in account.status_pages.order_by("title") if page.published]
    held = Hold.objects.filter(pool__account=account, pool__gone_at=None).values_list("pool__name", flat=True)
    channels = Channel.objects.annotate(heard=Count("accounts")).filter(heard=1, accounts=account)
    named = {
        "Status links that stop working": links,
        "Held pools that do not get their autoscale formula or size back": sorted(held),
        "Alert channels that are left with no account": sorted(channels.values_list("name", flat=True)),
    }
    sentences = _sentences(named)
    if unfinished := account.operations.filter(finished_at=None).count():
        sentences.append(f"{count(unfinished, 'operation is', 'operations are')} left unfinished.")
    return sentences


def team_losses(team: Team) -> list[str]:
    """Return sentences for the confirmation of the team's deletion."""
    named = {
        "Alert channels that stop getting its alerts": team.channels,
        "Maintenance windows that go with it": team.windows,
    }
    return _sentences({what: sorted(rows.values_list("name", flat=True)) for what, rows in named.items()})


def _sentences(named: dict[str, list[str]]) -> list[str]:
    return [f"{what}: {some(names, most=MAX_NAMED)}." for what, names in named.items() if names]
