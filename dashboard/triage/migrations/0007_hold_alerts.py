from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("triage", "0006_name_the_source_of_a_line"),
    ]

    operations = [
        migrations.AddField(
            model_name="incident",
            name="held_until",
            field=models.DateTimeField(null=True),
        ),
    ]
