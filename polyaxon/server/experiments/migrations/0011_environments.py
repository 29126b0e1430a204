import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0010_moved_columns"),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="image",
            field=models.TextField(
                blank=True, db_default="", default="", help_text="By digest, as its node has reported."
            ),
        ),
        migrations.CreateModel(
            name="Environment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("attempt", models.PositiveIntegerField()),
                ("job", models.CharField(max_length=64)),
                ("python", models.JSONField(null=True)),
                ("machine", models.JSONField(null=True)),
                (
                    "experiment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="environments",
                        to="experiments.experiment",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("experiment", "attempt", "job"), name="one_environment")
                ],
            },
        ),
    ]
