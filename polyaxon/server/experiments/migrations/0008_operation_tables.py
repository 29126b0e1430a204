from typing import Any

from django.db import migrations, models


def detail(name: str, related_name: str | None = None, **fields: Any) -> migrations.CreateModel:
    key: Any = models.OneToOneField(
        "experiments.experiment", models.CASCADE, primary_key=True, serialize=False, related_name=related_name
    )
    return migrations.CreateModel(name, [("experiment", key), *fields.items()])


class Migration(migrations.Migration):
    dependencies = [("experiments", "0007_saving_marks"), ("catalogue", "0002_outputs_place")]  # it reads the old names

    operations = [
        migrations.CreateModel(
            "OutputsFolder",
            [
                ("key", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("volume", models.JSONField(help_text="Null for the server's own storage.", null=True)),
                ("expired_at", models.DateTimeField(help_text="When retention removed its files.", null=True)),
            ],
        ),
        detail(
            "Build",
            fingerprint=models.CharField(db_index=True, help_text="The hash of its inputs.", max_length=64),
            automatic=models.BooleanField(
                help_text="It was made for the runs that wait for it, and not submitted itself."
            ),
        ),
        detail(
            "SweepOverrides",
            "overrides",
            concurrency=models.PositiveIntegerField(null=True),
            max_trials=models.PositiveIntegerField(null=True),
        ),
        detail(
            "QueueEntry",
            "queue_entry",
            stage=models.CharField(db_index=True, default="waiting", max_length=16),
            admission=models.JSONField(null=True),
            overtaken=models.PositiveIntegerField(default=0, help_text="By younger experiments, while first in line."),
        ),
        detail("Heartbeat", heard_at=models.DateTimeField()),
        migrations.RenameField("experiment", "group", "parent"),
        migrations.RenameField("experiment", "wish", "desired_state"),
        migrations.RenameField("experiment", "farewell", "stop_reason"),
        migrations.RenameField("experiment", "resolved_spec", "operation"),
        migrations.AlterField(
            "experiment", "resolved_attachments", models.JSONField(db_column="resolved_attachments", default=dict)
        ),
        migrations.RenameField("experiment", "resolved_attachments", "attachments"),
        migrations.AlterField(
            "experiment",
            "parent",
            models.ForeignKey("experiments.experiment", models.PROTECT, null=True, related_name="children"),
        ),
        migrations.AlterField("experiment", "stop_reason", models.JSONField(null=True)),
        migrations.AlterField("experiment", "outputs_seed", models.CharField(max_length=32, null=True)),
        migrations.AddField("experiment", "relation", models.CharField(blank=True, max_length=16)),
        migrations.AlterField("experiment", "sources", models.JSONField()),
        migrations.AlterField("experiment", "given", models.JSONField(default=dict)),
        migrations.AlterField(
            "job", "pauses", models.JSONField(db_default=[], default=list, help_text="When its machine slept.")
        ),
    ]
