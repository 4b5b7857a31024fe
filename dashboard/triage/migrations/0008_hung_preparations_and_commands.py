import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("mirror", "0009_multi_node_and_restarted_tasks"),
        ("triage", "0007_hold_alerts"),
    ]

    operations = [
        migrations.CreateModel(
            name="CommandKinds",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="mirror.job",
                    ),
                ),
                ("read_at", models.DateTimeField()),
                ("complete", models.BooleanField(default=False)),
                ("running", models.JSONField(default=dict)),
                ("succeeded", models.JSONField(default=dict)),
            ],
        ),
        migrations.AddField(
            model_name="sidetasks",
            name="hung_preparations",
            field=models.JSONField(default=list),
        ),
    ]
