import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("experiments", "0015_search_indexes"),
        ("projects", "0004_owners_are_admins"),
    ]

    operations = [
        migrations.CreateModel(
            name="ImportedRun",
            fields=[
                (
                    "experiment",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="imported",
                        serialize=False,
                        to="experiments.experiment",
                    ),
                ),
                (
                    "received_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="Retention counts from here, not from its end."
                    ),
                ),
                ("seen", models.JSONField(default=dict, help_text="A digest of each field, as last imported.")),
                (
                    "points",
                    models.JSONField(
                        default=dict,
                        help_text="For each metric, how many of the source's first points are stored, and their CRC-32.",
                    ),
                ),
                (
                    "awaited_parent",
                    models.UUIDField(db_index=True, help_text="Until that run has been imported too.", null=True),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("experiment", "Experiment"),
                            ("run", "Run"),
                            ("logged_model", "Logged Model"),
                            ("model", "Model"),
                            ("version", "Version"),
                        ],
                        max_length=16,
                    ),
                ),
                ("key", models.CharField(help_text="What identifies it in the source.", max_length=64)),
                ("target", models.BigIntegerField(help_text="Its id here, if that is not the key.", null=True)),
                ("seen", models.JSONField(default=dict, help_text="A digest of each field, as last imported.")),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="projects.project"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("key", "kind", "project"), name="one_receipt_a_key")],
            },
        ),
    ]
