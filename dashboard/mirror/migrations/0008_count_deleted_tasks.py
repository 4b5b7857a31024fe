from django.apps.registry import Apps
from django.db import migrations
from django.db.models import Count, F, Q


def count_deleted_tasks(apps: Apps, editor: object) -> None:
    """Put back in each job's counts the deleted tasks whose rows are still kept."""
    jobs, tasks = (apps.get_model("mirror", name).objects for name in ("Job", "Task"))
    completed, failed = Q(state="completed"), Q(state="completed", result="failure")
    counts = {"total": Count("pk"), "ended": Count("pk", filter=completed), "bad": Count("pk", filter=failed)}
    deleted = tasks.filter(gone_at__isnull=False).values("job").annotate(**counts)
    for pk, total, ended, bad in list(deleted.order_by().values_list("job", *counts)):
        jobs.filter(pk=pk).update(
            total_tasks=F("total_tasks") + total,
            succeeded_tasks=F("succeeded_tasks") + ended - bad,
            failed_tasks=F("failed_tasks") + bad,
            deleted_succeeded_tasks=ended - bad,
            deleted_failed_tasks=bad,
            unknown_tasks=total - ended,
        )


class Migration(migrations.Migration):
    dependencies = [
        ("mirror", "0007_tally"),
    ]

    operations = [
        migrations.RunPython(count_deleted_tasks, migrations.RunPython.noop),
    ]
