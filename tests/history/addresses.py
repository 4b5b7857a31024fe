"""The pages and API lists of an account built by `aged.py`."""

from datetime import timedelta

from django.utils import timezone

from dashboard.history.ranking import ORDERINGS
from dashboard.history.scope import PRESETS
from dashboard.mirror.filters import FILTERSETS
from dashboard.mirror.models import Job, Node, Pool
from dashboard.status.models import StatusPage

_JOB_FILTERS = (
    *("state=active", "state=completed", "finished=true", "finished=false", "has_succeeded=true", "pool_id=live0"),
    *("has_failures=true", "has_running=true", "has_queued=true", "has_failures=true&ordering=-failed_tasks"),
    *("has_running=true&ordering=-running_tasks", "has_queued=true&ordering=-active_tasks"),
    *("search=work", "schedule_id=nightly", "ids=work0"),
    *("activity=running", "activity=idle", "activity=failed"),
)


def of_the_living(account, page_size):
    pool, job = account.pools.get(key="live0"), account.jobs.get(key="work0")
    node, task = pool.nodes.first(), job.tasks.first()
    lists = [
        *(f"{kind.noun}s/?ordering=-{name}" for kind in (Pool, Node, Job) for name in FILTERSETS[kind].orderings),
        *(f"jobs/?{query}" for query in _JOB_FILTERS),
        *("pools/?attention=true", "pools/?search=zz9", "nodes/?state=idle", "nodes/?search=zz9", "jobschedules/?"),
        *(f"{pool.subject}/nodes/?", f"{job.subject}/tasks/?"),
    ]
    twins = [
        *(f"{account.get_absolute_url()}{path}&page_size={page_size}" for path in lists),
        *(each.get_absolute_url() for each in (account, pool, node, job, task)),
        *("/incidents/?state=open", "/operations/", f"{account.get_absolute_url()}quotas/"),
        *(f"/jump/?q={text}" for text in ("liv", "ork", "zz9")),
    ]
    board = StatusPage.objects.create(account=account, title="Work", jobs=["work*", "work0"], pools=["live0"])
    pages = ["/", "/metrics", f"/status-pages/{board.pk}/", f"{job.get_absolute_url()}analytics/"]
    return [*twins, *(f"/api/v1{path}" for path in twins), *pages]


def of_the_past(account):
    pool, job = account.pools.exclude(gone_at=None).latest("pk"), account.jobs.get(key="run-10")
    today = timezone.now().date()
    spans = [f"range={name}" for name in PRESETS] + [f"from={today - timedelta(170)}&to={today - timedelta(3)}"]
    owners = (
        account.get_absolute_url(),
        *(f"{account.get_absolute_url()}{path}/" for path in ("pools/live0", pool.subject, job.subject)),
    )
    twins = [
        *(f"/usage/{report}?{span}" for report in ("", "jobs/", "periods/") for span in spans),
        *(f"/usage/{report}?range=12m&ordering=-{name}" for report in ("", "jobs/") for name in ORDERINGS),
        *(f"/usage/{report}?range=12m&{query}" for report in ("", "jobs/") for query in ("search=99", "cursor=500")),
        *(f"/usage/{each}?range=12m&pool={key}" for each in ("", "jobs/", "periods/") for key in (pool.key, "live0")),
        *(f"{owner}timeline/?range={span}" for owner in owners for span in ("24h", "30d", "1y")),
        *("/usage/periods/?range=12m&by=day", "/usage/prices/", "/incidents/", "/incidents/?state=resolved"),
        *(f"{account.get_absolute_url()}{kind}/?deleted=only" for kind in ("pools", "jobs")),
    ]
    own = [
        pool.get_absolute_url(),
        job.get_absolute_url(),
        f"/api/v1/jump/?q={job.key}",
        *(f"/api/v1{owner}usage/" for owner in owners),
    ]
    return [*twins, *(f"/api/v1{path}" for path in twins), *own]
