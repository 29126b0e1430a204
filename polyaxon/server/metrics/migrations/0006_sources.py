import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0014_index_stored_params"),
        ("metrics", "0005_furthest_point"),
    ]

    operations = [
        migrations.AddField(
            model_name="chunk",
            name="max_step",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="chunk",
            name="max_time",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="chunk",
            name="min_step",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="chunk",
            name="min_time",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="chunk",
            name="sources",
            field=models.BinaryField(help_text="A byte for each point, or one for all.", null=True),
        ),
        migrations.AddField(
            model_name="series",
            name="sources",
            field=models.PositiveSmallIntegerField(
                db_default=0, default=0, help_text="Of all its points; see sources.py."
            ),
        ),
        migrations.AddField(
            model_name="series",
            name="tail_sources",
            field=models.BinaryField(db_default=b"", default=bytes, help_text="A byte a point, if it has several."),
        ),
        migrations.CreateModel(
            name="Alias",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("job", models.CharField(max_length=64)),
                ("name", models.CharField(max_length=250)),
                ("stored_as", models.CharField(max_length=250)),
                ("sources", models.PositiveSmallIntegerField(help_text="Those that use this name; see sources.py.")),
                (
                    "experiment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="metric_aliases",
                        to="experiments.experiment",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "aliases",
                "constraints": [models.UniqueConstraint(fields=("experiment", "job", "name"), name="one_metric_alias")],
            },
        ),
        migrations.CreateModel(
            name="WandbRun",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(help_text="W&B's id.", max_length=128)),
                ("job", models.CharField(max_length=64)),
                ("start", models.PositiveBigIntegerField(help_text="The id of the Job.", null=True)),
                ("script", models.CharField(max_length=250)),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="wandb_runs",
                        to="experiments.experiment",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="experiments.experiment",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("owner", "key"), name="one_wandb_run")],
            },
        ),
    ]
