"""Keeps a member of a team from making or changing a resource so that it is another team's, or runs on its pool."""

from typing import Any

from django.utils import timezone

from dashboard.access.models import Team
from dashboard.access.roles import Access, Share
from dashboard.actions.action import Action
from dashboard.actions.parameters import Values
from dashboard.actions.targets import AnyTarget, account_of
from dashboard.base.crypto import encrypt
from dashboard.mirror.models import UNFINISHED_JOB, Job, Pool, Schedule
from dashboard.mirror.ownership import Ownable, claimants, owners_of, pool_key_of


def defined_by(action: Action[Any], target: AnyTarget, given: Values) -> Ownable | None:
    """Build the pool, job or schedule that the request would leave, with its owner. None if it defines none."""
    kind: Any = action.creates or action.target
    if action.inputs is None or kind not in (Pool, Job, Schedule):
        return None
    before: Any = target.properties_for(operator=True) if isinstance(target, kind) else {}
    # A replacement clears what it leaves out.
    kept = before if action.creates or action.method == "PATCH" else before | {"metadata": None}
    definition = {name: value for name, value in (kept | given).items() if value is not None}
    row = kind(account=account_of(target), key=str(definition["id"]).lower(), creation_time=timezone.now())
    row.properties, row.encrypted_properties = definition, encrypt(definition)
    if kind is Job:
        row.pool_key = str(definition.get("poolInfo", {}).get("poolId", "")).lower()
    [row.team_id] = owners_of(list(Team.objects.all()), row.account, [row])
    found: Ownable = row
    return found


def trespass(access: Access, action: Action[Any], target: AnyTarget, made: Ownable | None) -> str | None:
    """Return why this person may not leave `made` so, or None. It names nothing that they cannot see."""
    if made is None or access.has(action.role, made.account):
        return None
    if not access.has(action.role, made):
        return (
            f"The {made.noun} would not belong to a team on which you are {action.role.label}. "
            "Give it an id or metadata that your team selects, and no other team does."
        )
    if isinstance(made, Pool):
        waiting = made.account.jobs.filter(UNFINISHED_JOB, pool_key=made.key).exclude(team=made.team_id)
        is_awaited = action.creates and waiting.exists()
        return "Jobs that are not your team's name a pool with this id. Choose another." if is_awaited else None
    if not action.creates and _pool_info(made) == _pool_info(target):
        return None
    return None if _may_run_on(access, action, made) else "That pool is not one that your team may run jobs on."


def has_changed_hands(access: Access, action: Action[Any], live: AnyTarget) -> bool:
    """Tell whether a target that has just been read was relabelled away from their teams since its last poll."""
    if not isinstance(live, Ownable) or access.has(action.role, live.account):
        return False
    [team_pk] = owners_of(list(Team.objects.all()), live.account, [live])
    return team_pk != live.team_id and not access.has(action.role, Share(live.account, team_pk))


def _pool_info(row: Any) -> Values:
    definition = row.properties_for(operator=True)
    info: Values = definition.get("jobSpecification", definition).get("poolInfo", {})
    return {"poolId": info["poolId"].lower()} if info.get("poolId") else info


def _may_run_on(access: Access, action: Action[Any], made: Job | Schedule) -> bool:
    """Tell whether its pool is their own, or belongs to nobody and is one that they use already."""
    teams = list(Team.objects.all())
    if auto := _pool_info(made).get("autoPoolSpecification"):
        prefix = str(auto.get("autoPoolIdPrefix", "")).lower()
        pool = Pool(key=f"{prefix}_auto", encrypted_properties=encrypt(auto.get("pool", {})))
        return all(access.has(action.role, Share(made.account, team.pk)) for team in claimants(teams, pool)[:1])
    pools = made.account.pools.living().filter(key=pool_key_of(made))
    if known := pools.first():
        return access.has(action.role, known) if known.team_id else pools.visible_to(access).exists()
    # It may be too new to have been read, so its id alone must make it theirs.
    owners = claimants(teams, Pool(key=pool_key_of(made)))[:1]
    return any(access.has(action.role, Share(made.account, team.pk)) for team in owners)
