from typing import Any

from django import template

from dashboard.accounts.models import Account
from dashboard.actions.action import Action
from dashboard.actions.catalog import ACTIONS
from dashboard.actions.catalog.hold import END_HOLD
from dashboard.actions.catalog.pool_state import is_suspended, targets
from dashboard.actions.catalog.replacement import left_short
from dashboard.actions.evaluate import earlier_formulas
from dashboard.actions.models import UNFINISHED, hold_on
from dashboard.actions.submit import blocked, forbidden, read_only
from dashboard.actions.targets import AnyTarget, account_of
from dashboard.formula.starters import starters
from dashboard.mirror.models import Pool, Resource
from dashboard.web.components.links import action_url
from dashboard.web.views.actions.operations import title

register = template.Library()

MAX_BUTTONS = 3
# These are offered beside the file or certificate that they act on.
_OFFERED_ELSEWHERE = ("node.deletefile", "task.deletefile")


@register.inclusion_tag("actions/buttons.html", takes_context=True)
def action_buttons(context: template.Context, target: Resource) -> dict[str, Any]:
    """Show the main usable actions as buttons, and the rest in a menu, where an unusable one says why."""
    offered = [
        action
        for action in ACTIONS.values()
        if isinstance(target, action.target) and action.name not in _OFFERED_ELSEWHERE
    ]
    entries = _entries(context, offered, target)
    buttons = [entry for entry in entries if entry["action"].prominent and not entry["why_not"]][:MAX_BUTTONS]
    menu = sorted((entry for entry in entries if entry not in buttons), key=lambda entry: bool(entry["why_not"]))
    return {"buttons": buttons, "menu": menu, "menu_label": "More" if buttons else "Actions"}


@register.inclusion_tag("actions/buttons.html", takes_context=True)
def create_buttons(context: template.Context) -> dict[str, Any]:
    """Show the button that adds to this list or, elsewhere in the account, a menu of them."""
    creates = [action for action in ACTIONS.values() if action.name.endswith(".create")]
    entries = _entries(context, creates, context["account"])
    own = [entry for entry in entries if entry["action"].creates.noun == context.get("kind") and not entry["why_not"]]
    return {"buttons": own} if own else {"menu": entries, "menu_label": "Create"}


@register.inclusion_tag("actions/under_way.html", takes_context=True)
def operations_under_way(context: template.Context, target: Resource) -> dict[str, Any]:
    operations = target.account.operations.visible_to(context["access"])
    unfinished = operations.filter(subject=target.subject, state__in=UNFINISHED).order_by("created_at")
    return {"operations": [(title(operation), operation) for operation in unfinished[:5]]}


@register.inclusion_tag("actions/hold.html", takes_context=True)
def pool_hold(context: template.Context, pool: Pool) -> dict[str, Any]:
    hold = hold_on(pool)
    if hold is None or pool.gone_at:
        return {}
    may_end = not forbidden(context["access"], END_HOLD, pool)
    return {
        "hold": hold,
        "workload": context["access"].mask(pool.account_id, hold.workload),
        "nodes": pool.target_nodes,
        "read_only": read_only(pool.account),
        "changed": not hold.explains(targets(pool)),
        "end_url": may_end and not is_suspended(pool) and action_url(END_HOLD, pool),
    }


@register.inclusion_tag("actions/left_short.html")
def pool_left_short(pool: Pool) -> dict[str, Any]:
    return {"operation": left_short(pool)}


@register.inclusion_tag("actions/formulas.html")
def formula_tools(pool: Pool) -> dict[str, Any]:
    return {"starters": starters(pool.task_slots_per_node), "earlier": earlier_formulas(pool), "pool": pool}


def _entries(context: template.Context, actions: list[Action[Any]], target: AnyTarget) -> list[dict[str, Any]]:
    """Describe each action's button, leaving out those above the reader's role."""
    access = context["access"]
    best = access.best_role_in(target) if isinstance(target, Account) else access.role_on(target)
    shown = [action for action in actions if best and best >= action.role]
    reasons = [forbidden(access, action, target) or blocked(action, target) for action in shown]
    return [
        {"action": action, "url": action_url(action, target), "why_not": why_not}
        for action, why_not in zip(shown, access.mask(account_of(target).pk, reasons), strict=True)
    ]
