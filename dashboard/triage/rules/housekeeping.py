"""Rules about quotas that are running out, and images that Batch is about to drop."""

from datetime import timedelta

from dashboard.accounts.models import Account
from dashboard.actions.fields import IMAGE
from dashboard.base.words import count, day, listed
from dashboard.mirror.models import Pool
from dashboard.triage.context import RuleContext
from dashboard.triage.images import SupportedImage, image_name, images_by_name
from dashboard.triage.models import Severity
from dashboard.triage.pool_faults import resize_fault
from dashboard.triage.remedy import act, link_to
from dashboard.triage.rule import UNDECIDED, Finding, Verdict
from dashboard.triage.rules.common import quota_fact, quota_noun
from dashboard.triage.rules.leaked_jobs import leaked_jobs, retire
from dashboard.triage.wording import are

# At this share of the quota of jobs or pools, the next submission may be refused.
ABOUT_TO_REFUSE = 0.95
# How long before Batch drops an image its pools are told.
NOTICE_PERIOD = timedelta(days=90)


def quota_near(context: RuleContext, account: Account) -> Verdict:
    near = sorted((usage for usage in context.quotas if usage.near), key=lambda usage: -usage.used / (usage.limit or 1))
    if not near:
        return None
    counted = [usage for usage in near if usage.kind in ("jobs", "pools")]
    urgent = any(usage.used >= ABOUT_TO_REFUSE * (usage.limit or 0) for usage in counted)
    amounts = [f"{usage.used:,} of its {usage.limit:,} {quota_noun(usage)}" for usage in near[:3]]
    first = near[0].holders[0]
    holder = f", and pool {first.name} holds {first.amount:,}" if len(near) == 1 and not counted else ""
    # A leak only grows.
    leaked = leaked_jobs(context) if any(usage.kind == "jobs" for usage in near) else []
    idle = f"; {are(len(leaked), 'job', 'has', 'have')} had nothing to do for over a day" * bool(leaked)
    return Finding(
        severity=Severity.WARNING if urgent or leaked else Severity.NOTICE,
        summary=f"Account {account.name} is using {listed(amounts)}{holder}{idle}.",
        advice="At the limit, Azure refuses new jobs and pools, and resizes fall short. Free some of it, or ask for "
        "more on the account's Quotas page in the Azure portal.",
        diagnosis=" ".join(sorted(usage.label for usage in near)),
        impact=100 * near[0].used // (near[0].limit or 1),
        facts=[quota_fact(usage) for usage in near],
        remedies=[*([retire(leaked)] if leaked else ()), link_to("See the quotas", account.get_page_url("quotas"))],
        # A resize that hit the quota has already said so.
        causes=() if counted else _refused_resizes(context, {usage.kind for usage in near}),
    )


def _refused_resizes(context: RuleContext, kinds: set[str]) -> list[tuple[str, str]]:
    faults = ((pool, resize_fault(pool)) for pool in context.living_pools if pool.resize_errors)
    return [("resize-failed", pool.subject) for pool, fault in faults if fault and fault.cores in kinds]


def image_retiring(context: RuleContext, pool: Pool) -> Verdict:
    machine = pool.properties.get("virtualMachineConfiguration", {})
    agent = str(machine.get("nodeAgentSKUId", "")).lower()
    if not agent:
        return None
    images = context.once(images_by_name)
    if not images:
        return UNDECIDED
    name = image_name(machine)
    ends = images[name].ends if name in images else None
    if ends and ends < context.now + NOTICE_PERIOD:
        past = ends < context.now
        diagnosis = "ended" if past else "ending"
        summary = (
            f"Batch {'stopped' if past else 'stops'} supporting the image of pool {pool.name}, {name}, on {day(ends)}."
        )
    elif all(image.agent != agent for image in images.values()):
        diagnosis, summary = "agent", f"Batch no longer lists the node agent of pool {pool.name}, {agent}."
    else:
        return None
    successor = _successor(context, name, agent)
    chosen = {IMAGE: "|".join([*successor.name.split(), successor.agent])} if successor else {}
    return Finding(
        severity=Severity.WARNING if diagnosis == "ended" and pool.queued_tasks else Severity.NOTICE,
        summary=summary,
        advice="Without support, the pool may fail to get new nodes. Copy the pool with a supported image"
        f"{f', such as {successor.name},' if successor else ''} and move its jobs over, "
        "or edit it while it has no nodes.",
        diagnosis=diagnosis,
        affected=count(pool.current_nodes, "node"),
        impact=pool.current_nodes,
        facts=[("Node agent", agent), *([("Agent for that image", successor.agent)] if successor else [])],
        remedies=[act("Copy the pool", "pool.clone", pool, **chosen)],
        shared_fault=agent if diagnosis == "agent" else name,
    )


def _successor(context: RuleContext, name: str, agent: str) -> SupportedImage | None:
    """Find the lasting image that is most like this one."""

    def likeness(image: SupportedImage) -> tuple[bool, bool, bool, str]:
        same_system = image.agent.split()[:1] == agent.split()[:1]
        return same_system, image.name.split()[:1] == name.split()[:1], image.verified, image.agent

    lasting = [
        image
        for image in context.once(images_by_name).values()
        if ("windows" in image.agent) == ("windows" in agent)
        and (image.ends is None or image.ends > context.now + 2 * NOTICE_PERIOD)
    ]
    return max(lasting, key=likeness, default=None)
