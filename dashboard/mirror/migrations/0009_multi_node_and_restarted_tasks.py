from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("mirror", "0008_count_deleted_tasks"),
    ]

    operations = [
        migrations.AddField(
            model_name="task",
            name="number_of_instances",
            field=models.IntegerField(null=True),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("number_of_instances__gt", 1)),
                fields=["job", "state", "number_of_instances"],
                name="task_multi_node",
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("retry_count__gte", 10), ("requeue_count__gte", 10), _connector="OR"),
                fields=["job", "state", "gone_at"],
                name="task_restarted",
            ),
        ),
    ]
