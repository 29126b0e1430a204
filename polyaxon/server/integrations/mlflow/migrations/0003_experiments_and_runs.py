import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import polyaxon.server.integrations.mlflow.models


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0014_index_stored_params"),
        ("mlflow", "0002_handover_scripts"),
        ("projects", "0004_owners_are_admins"),
    ]

    operations = [
        migrations.AddField(
            model_name="record",
            name="deleted",
            field=models.BooleanField(
                db_default=False, default=False, help_text="It counts while the run is archived."
            ),
        ),
        migrations.AddField(
            model_name="record",
            name="ended_at",
            field=models.DateTimeField(help_text="If it is not the experiment's finished_at.", null=True),
        ),
        migrations.AddField(
            model_name="record",
            name="is_loop",
            field=models.BooleanField(
                db_default=False, default=False, help_text="Its runs are its children; it is none."
            ),
        ),
        migrations.AddField(
            model_name="record",
            name="name",
            field=models.TextField(help_text="If it is not the experiment's.", null=True),
        ),
        migrations.AddField(
            model_name="record",
            name="run_id",
            field=models.UUIDField(
                db_index=True, help_text="Of the run that records into a job's experiment.", null=True
            ),
        ),
        migrations.AddField(
            model_name="record",
            name="status",
            field=models.CharField(
                blank=True, db_default="", default="", help_text="If not the experiment's.", max_length=9
            ),
        ),
        migrations.AddField(
            model_name="record",
            name="user_id",
            field=models.TextField(help_text="Whom the client named.", null=True),
        ),
        migrations.AlterField(
            model_name="record",
            name="experiment",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                primary_key=True,
                related_name="mlflow",
                serialize=False,
                to="experiments.experiment",
            ),
        ),
        migrations.AlterField(
            model_name="record",
            name="params",
            field=models.JSONField(
                default=dict, help_text="The text of those that the experiment's params would not give back as logged."
            ),
        ),
        migrations.CreateModel(
            name="MlflowExperiment",
            fields=[
                (
                    "id",
                    models.BigIntegerField(
                        default=polyaxon.server.integrations.mlflow.models.new_experiment_id,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("name", models.CharField(db_index=True, max_length=500)),
                ("deleted", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="mlflow_experiments",
                        to="projects.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FirstRun",
            fields=[
                ("run_id", models.UUIDField(primary_key=True, serialize=False)),
                ("attempt", models.PositiveIntegerField()),
                ("script", models.TextField(blank=True)),
                ("name", models.TextField()),
                ("is_named", models.BooleanField(help_text="Whether the script chose the name.")),
                ("status", models.CharField(default="RUNNING", max_length=9)),
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "child",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="experiments.experiment",
                    ),
                ),
                (
                    "experiment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="experiments.experiment"
                    ),
                ),
                (
                    "mlflow_experiment",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="mlflow.mlflowexperiment",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ExperimentTag",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=250)),
                ("value", models.TextField(blank=True)),
                (
                    "experiment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tags",
                        to="mlflow.mlflowexperiment",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ActiveExperiment",
            fields=[
                (
                    "experiment",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="experiments.experiment",
                    ),
                ),
                (
                    "mlflow_experiment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="mlflow.mlflowexperiment"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="record",
            name="mlflow_experiment",
            field=models.ForeignKey(
                help_text="Null for the project's own.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="records",
                to="mlflow.mlflowexperiment",
            ),
        ),
        migrations.CreateModel(
            name="Tag",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=250)),
                ("value", models.TextField(blank=True)),
                (
                    "experiment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="mlflow_tags",
                        to="experiments.experiment",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DatasetInput",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=500)),
                ("digest", models.CharField(max_length=36)),
                (
                    "context",
                    models.CharField(
                        blank=True, help_text="Its tag mlflow.data.context, for searches.", max_length=500
                    ),
                ),
                ("details", models.JSONField(default=dict, help_text="source_type, source, schema, profile.")),
                ("tags", models.JSONField(default=dict)),
                (
                    "experiment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="mlflow_datasets",
                        to="experiments.experiment",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("experiment", "name", "digest"), name="one_input_a_dataset")
                ],
            },
        ),
        migrations.CreateModel(
            name="Contribution",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("metric", "Metric"),
                            ("param", "Param"),
                            ("tag", "Tag"),
                            ("dataset", "Dataset"),
                            ("file", "File"),
                            ("column", "Column"),
                        ],
                        max_length=8,
                    ),
                ),
                ("key", models.TextField()),
                (
                    "previous",
                    models.JSONField(
                        help_text="What the experiment had under this key; for a metric, each replica's number of points.",
                        null=True,
                    ),
                ),
                (
                    "first_run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="contributions",
                        to="mlflow.firstrun",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["first_run", "kind"], name="contributions_by_kind")],
            },
        ),
        migrations.AddConstraint(
            model_name="mlflowexperiment",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="one_mlflow_experiment_a_name"),
        ),
        migrations.AddConstraint(
            model_name="experimenttag",
            constraint=models.UniqueConstraint(fields=("experiment", "key"), name="one_experiment_tag_a_key"),
        ),
        migrations.AddConstraint(
            model_name="tag",
            constraint=models.UniqueConstraint(fields=("experiment", "key"), name="one_run_tag_a_key"),
        ),
    ]
