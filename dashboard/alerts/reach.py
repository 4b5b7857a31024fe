"""Says which channels each team's alerts reach, and where they reach none."""

from dataclasses import dataclass

from dashboard.access.roles import Access
from dashboard.alerts.models import Channel
from dashboard.mirror.models import UNFINISHED_JOB, Job, Pool


@dataclass(frozen=True)
class TeamReach:
    team: str
    # The channels that are not paused: those that name it, and those that get every team's alerts.
    own_channels: list[str]
    general_channels: list[str]
    # The accounts in which it has pools or unfinished jobs, and which none of those channels hears.
    unheard_accounts: list[str]
    goes_nowhere: bool


@dataclass(frozen=True)
class Reach:
    teams: list[TeamReach]
    # The accounts that no channel hears, and those that only the channels of teams or workloads do.
    unheard_accounts: list[str]
    partly_heard_accounts: list[str]


def reach(access: Access, channels: list[Channel]) -> Reach:
    """Work it out from channels that were loaded `with_routing`."""
    heard = {each: {account.pk for account in access.accounts if each.hears(account)} for each in channels}
    active = [each for each in channels if heard[each] and not each.is_orphaned]
    general = [each for each in active if each.all_teams]
    holdings: set[tuple[int | None, int]] = set()
    for rows in (Pool.objects.visible_to(access).living(), Job.objects.visible_to(access).filter(UNFINISHED_JOB)):
        holdings.update(rows.values_list("team", "account").distinct().order_by() if access.teams else ())

    def unheard_by(some: list[Channel]) -> dict[int, str]:
        return {each.pk: each.name for each in access.accounts if not any(each.pk in heard[one] for one in some)}

    teams = []
    for team in access.teams:
        own = [each for each in active if team in each.teams.all()]
        unheard = [name for pk, name in unheard_by(own + general).items() if (team.pk, pk) in holdings]
        names = [each.name for each in own], [each.name for each in general]
        teams.append(TeamReach(team.name, *names, unheard, goes_nowhere=not (own or general)))
    silent = unheard_by(active)
    return Reach(teams, list(silent.values()), [name for pk, name in unheard_by(general).items() if pk not in silent])
