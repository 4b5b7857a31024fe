import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("mirror", "0006_conventional_names"),
    ]

    operations = [
        migrations.CreateModel(
            name="NodeLedger",
            fields=[
                (
                    "pool",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="ledger",
                        serialize=False,
                        to="mirror.pool",
                    ),
                ),
                ("counted_at", models.DateTimeField(null=True)),
                ("state", models.JSONField(default=dict)),
            ],
        ),
        migrations.AddField(
            model_name="job",
            name="cancelled_tasks",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="job",
            name="deleted_failed_tasks",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="job",
            name="deleted_succeeded_tasks",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="job",
            name="inferred_failed_tasks",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="job",
            name="inferred_succeeded_tasks",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="job",
            name="last_unseen_end",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="outdated_active_tasks",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="job",
            name="outdated_running_tasks",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="job",
            name="unknown_tasks",
            field=models.IntegerField(default=0),
        ),
        migrations.CreateModel(
            name="UnseenEnds",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tasks", models.IntegerField()),
                ("result", models.TextField(default="")),
                ("awaited", models.BooleanField(default=False)),
                ("pool_name", models.TextField()),
                ("node_name", models.TextField(null=True)),
                ("after", models.DateTimeField()),
                ("before", models.DateTimeField()),
                ("unwatched", models.BooleanField(default=False)),
                ("split_from", models.IntegerField(default=0)),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="unseen_ends",
                        to="mirror.job",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["job", "before"], name="unseen_by_job"),
                    models.Index(fields=["node_name", "before"], name="unseen_by_node"),
                    models.Index(condition=models.Q(("awaited", True)), fields=["job"], name="unseen_awaited"),
                ],
            },
        ),
    ]
