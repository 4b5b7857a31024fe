"""When to look in storage for the output of failures whose files are no longer on a node."""

from django.db import transaction
from django.db.models import Count, Q

from dashboard.accounts.models import Account
from dashboard.accounts.storage import set_storage_accounts
from dashboard.mirror.models import Job
from dashboard.triage.evidence import LOST, TASK
from dashboard.triage.models import Failure, FailureGroup

# A job's lost failures are looked for in storage until so many more were missed than were read.
MAX_MISSES = 20

_WAS_LOST = Q(*(("missed__startswith", sentence) for sentence in LOST), _connector=Q.OR)


def may_have_uploads(job: Job) -> bool:
    """Tell whether a call is worth spending on a failure of this job whose node is gone."""
    if not job.account.storage_accounts:
        return False
    asked = job.failures.exclude(evidence_pk=None).aggregate(read=Count("pattern"), lost=Count("pk", filter=_WAS_LOST))
    return bool(asked["lost"] < asked["read"] + MAX_MISSES)


@transaction.atomic
def allow_uploaded_logs(account: Account, urls: list[str], *, actor: str) -> None:
    """Save the allowed storage accounts, and have lost output looked for again, since a role may have changed too."""
    set_storage_accounts(account, urls, actor=actor)
    if not urls:
        return
    jobs = account.jobs.living().filter(tasks_expired_at=None)
    lost = Failure.objects.filter(_WAS_LOST, account=account, job__in=jobs, pattern=None)
    account.evidence.filter(_WAS_LOST, source=TASK, pk__in=lost.values("evidence_pk")).delete()
    # Any number will do: it has the job read again, and that counts anew.
    FailureGroup.objects.filter(~Q(missed=""), job__in=lost.values("job"), count__gt=0, readable=0).update(readable=1)
    lost.update(missed="", evidence_pk=None)
