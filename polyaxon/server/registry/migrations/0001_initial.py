import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import polyaxon.server.experiments.models.files
import polyaxon.server.registry.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("experiments", "0012_top_level"),
        ("projects", "0004_owners_are_admins"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Blob",
            fields=[
                (
                    "key",
                    models.CharField(
                        default=polyaxon.server.experiments.models.files.new_key,
                        max_length=32,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("size", models.PositiveBigIntegerField(default=0)),
                (
                    "reserved_until",
                    models.DateTimeField(help_text="Until then it may be on its way into a model.", null=True),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LoggedModel",
            fields=[
                (
                    "id",
                    models.CharField(
                        default=polyaxon.server.registry.models.new_model_id,
                        max_length=36,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "mlflow_experiment",
                    models.CharField(db_index=True, help_text="The id of MLflow's experiment.", max_length=32),
                ),
                ("source_run_id", models.CharField(blank=True, max_length=32)),
                ("name", models.CharField(max_length=500)),
                ("model_type", models.CharField(blank=True, max_length=500)),
                (
                    "status",
                    models.CharField(
                        choices=[("PENDING", "Pending"), ("READY", "Ready"), ("FAILED", "Failed")],
                        default="PENDING",
                        max_length=8,
                    ),
                ),
                (
                    "deleted",
                    models.BooleanField(default=False, help_text="Its files are gone, and searches leave it out."),
                ),
                ("created_at", models.DateTimeField(default=polyaxon.server.registry.models.now)),
                ("updated_at", models.DateTimeField(default=polyaxon.server.registry.models.now)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="logged_models", to="projects.project"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="logged_models",
                        to="experiments.experiment",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RegisteredModel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(db_index=True, max_length=256)),
                ("description", models.TextField(blank=True)),
                (
                    "last_number",
                    models.PositiveIntegerField(default=0, help_text="Of its versions. No number is given twice."),
                ),
                ("created_at", models.DateTimeField(default=polyaxon.server.registry.models.now)),
                ("updated_at", models.DateTimeField(default=polyaxon.server.registry.models.now)),
                (
                    "project",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="registered_models",
                        to="projects.project",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ModelVersion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("number", models.PositiveIntegerField()),
                ("description", models.TextField(blank=True)),
                (
                    "stage",
                    models.CharField(
                        choices=[
                            ("None", "None"),
                            ("Staging", "Staging"),
                            ("Production", "Production"),
                            ("Archived", "Archived"),
                        ],
                        default="None",
                        max_length=16,
                    ),
                ),
                (
                    "source",
                    models.TextField(blank=True, help_text="What it was registered from, as a URI of MLflow's."),
                ),
                (
                    "location",
                    models.TextField(blank=True, help_text="The URI of its files, if they are not stored here."),
                ),
                ("size", models.PositiveBigIntegerField(default=0, help_text="Of its files, in bytes.")),
                ("logged_model_id", models.CharField(blank=True, max_length=36)),
                (
                    "source_run_id",
                    models.CharField(blank=True, db_index=True, help_text="MLflow's id of its run.", max_length=32),
                ),
                ("run_link", models.TextField(blank=True)),
                ("lineage", models.JSONField(default=dict, help_text="What is kept of a deleted run.")),
                ("created_at", models.DateTimeField(default=polyaxon.server.registry.models.now)),
                ("updated_at", models.DateTimeField(default=polyaxon.server.registry.models.now)),
                (
                    "code",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="model_versions",
                        to="experiments.snapshot",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="model_versions",
                        to="experiments.experiment",
                    ),
                ),
                (
                    "run_project",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="projects.project"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "model",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="registry.registeredmodel",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ModelTag",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=250)),
                ("value", models.TextField(blank=True)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tags", to="registry.registeredmodel"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Alias",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=255)),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="aliases", to="registry.modelversion"
                    ),
                ),
                (
                    "model",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="aliases",
                        to="registry.registeredmodel",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "aliases",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Registration",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "key",
                    models.CharField(
                        help_text="Names the folder in the outputs where the files arrive.", max_length=32
                    ),
                ),
                ("request", models.JSONField()),
                ("is_pending", models.BooleanField(default=True)),
                ("error", models.TextField(blank=True, help_text="Why it did not become a version.")),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="registrations",
                        to="experiments.experiment",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="VersionTag",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=250)),
                ("value", models.TextField(blank=True)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tags", to="registry.modelversion"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LoggedMetric",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=250)),
                ("value", models.FloatField()),
                ("step", models.BigIntegerField()),
                ("timestamp", models.BigIntegerField(help_text="Milliseconds since 1970.")),
                (
                    "is_nan",
                    models.BooleanField(default=False, help_text="Then `value` is 0, since SQLite cannot store a NaN."),
                ),
                ("dataset_name", models.CharField(blank=True, max_length=500)),
                ("dataset_digest", models.CharField(blank=True, max_length=36)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="experiments.experiment"
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="metrics", to="registry.loggedmodel"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("owner", "key", "step", "timestamp", "run", "value", "dataset_digest"),
                        name="one_logged_point",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="LoggedParam",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=250)),
                ("value", models.TextField(blank=True)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="params", to="registry.loggedmodel"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("owner", "key"), name="one_logged_param_a_key")],
            },
        ),
        migrations.CreateModel(
            name="LoggedTag",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=250)),
                ("value", models.TextField(blank=True)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tags", to="registry.loggedmodel"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("owner", "key"), name="one_logged_tag_a_key")],
            },
        ),
        migrations.CreateModel(
            name="ModelLink",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("model_id", models.CharField(max_length=36)),
                ("is_output", models.BooleanField()),
                ("step", models.BigIntegerField(default=0)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="model_links",
                        to="experiments.experiment",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("run", "model_id", "is_output", "step"), name="one_model_link")
                ],
            },
        ),
        migrations.CreateModel(
            name="ModelFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("path", models.TextField()),
                ("mode", models.PositiveSmallIntegerField(default=420)),
                (
                    "blob",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="files", to="registry.blob"
                    ),
                ),
                (
                    "logged_model",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="registry.loggedmodel",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="registry.modelversion",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("logged_model", "path"), name="one_logged_file_a_path"),
                    models.UniqueConstraint(fields=("version", "path"), name="one_version_file_a_path"),
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="registeredmodel",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="one_model_a_name"),
        ),
        migrations.AddConstraint(
            model_name="registeredmodel",
            constraint=models.UniqueConstraint(
                condition=models.Q(("project", None)), fields=("user", "name"), name="one_unplaced_model_a_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="modelversion",
            constraint=models.UniqueConstraint(fields=("model", "number"), name="one_version_a_number"),
        ),
        migrations.AddConstraint(
            model_name="modeltag",
            constraint=models.UniqueConstraint(fields=("owner", "key"), name="one_model_tag_a_key"),
        ),
        migrations.AddConstraint(
            model_name="alias",
            constraint=models.UniqueConstraint(fields=("model", "name"), name="one_version_an_alias"),
        ),
        migrations.AddIndex(
            model_name="registration",
            index=models.Index(condition=models.Q(("is_pending", True)), fields=["run"], name="pending_registrations"),
        ),
        migrations.AddConstraint(
            model_name="registration",
            constraint=models.UniqueConstraint(fields=("run", "key"), name="one_registration_a_key"),
        ),
        migrations.AddConstraint(
            model_name="versiontag",
            constraint=models.UniqueConstraint(fields=("owner", "key"), name="one_version_tag_a_key"),
        ),
    ]
