import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import polyaxon.server.experiments.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("projects", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Installation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=8)),
                (
                    "admitting_since",
                    models.DateTimeField(help_text="When the last round of admission began.", null=True),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Experiment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("kind", models.CharField(max_length=16)),
                ("name", models.CharField(blank=True, max_length=128)),
                ("description", models.TextField(blank=True)),
                ("tags", models.JSONField(default=list)),
                ("idempotency_key", models.CharField(blank=True, max_length=128)),
                ("sources", models.JSONField(help_text="The submitted files: a list of {name, text}.")),
                (
                    "given",
                    models.JSONField(
                        default=dict, help_text="The params, env and accelerators that they were read with."
                    ),
                ),
                ("resolved_spec", models.JSONField()),
                ("resolved_attachments", models.JSONField(default=dict, help_text="What the catalogue gave it.")),
                ("params", models.JSONField(default=dict)),
                ("metrics", models.JSONField(default=dict, help_text="The latest value of each.")),
                ("tracked_at", models.DateTimeField(help_text="When a metric last came.", null=True)),
                (
                    "is_watched",
                    models.BooleanField(
                        default=False, help_text="Its group stops early, so wants to hear of each metric."
                    ),
                ),
                (
                    "steering",
                    models.JSONField(
                        default=dict, help_text="A group's concurrency and max_trials, if they were changed."
                    ),
                ),
                ("total_resources", models.JSONField(default=dict)),
                ("warnings", models.JSONField(default=list, help_text="About the file.")),
                ("notes", models.JSONField(default=list, help_text="About how this server runs it.")),
                (
                    "commit",
                    models.CharField(
                        blank=True, help_text="Of the git checkout that the code came from.", max_length=64
                    ),
                ),
                ("dirty", models.BooleanField(help_text="Whether the code differed from that commit.", null=True)),
                (
                    "image",
                    models.CharField(
                        blank=True, help_text="By digest: what was built, by it or for it.", max_length=512
                    ),
                ),
                (
                    "fingerprint",
                    models.CharField(
                        blank=True, db_index=True, help_text="The hash of a build's inputs.", max_length=64
                    ),
                ),
                (
                    "automatic",
                    models.BooleanField(default=False, help_text="It was made for the runs that wait for it."),
                ),
                ("backend", models.CharField(max_length=16)),
                ("submitter_env", models.JSONField(default=dict, help_text="Where local jobs find their programs.")),
                (
                    "outputs_key",
                    models.CharField(
                        db_index=True,
                        default=polyaxon.server.experiments.models.new_key,
                        help_text="Shared with those that resume it.",
                        max_length=32,
                    ),
                ),
                (
                    "inherits_outputs",
                    models.BooleanField(default=False, help_text="It resumes another, or starts with a copy."),
                ),
                (
                    "outputs_seed",
                    models.CharField(
                        blank=True, help_text="Outputs that it has yet to start a copy of.", max_length=32
                    ),
                ),
                ("status", models.CharField(db_index=True, default="created", max_length=16)),
                ("reason", models.CharField(default="submitted", max_length=32)),
                ("message", models.TextField(blank=True)),
                ("culprit", models.CharField(blank=True, max_length=64)),
                ("usage_note", models.TextField(blank=True, help_text="Why CPU and memory use could not be sampled.")),
                ("attempt", models.PositiveIntegerField(default=1)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "used_at",
                    models.DateTimeField(help_text="When a notebook or a TensorBoard was last in use.", null=True),
                ),
                ("priority", models.IntegerField(default=0)),
                ("stage", models.CharField(db_index=True, default="out", max_length=16)),
                ("admission", models.JSONField(default=dict)),
                (
                    "overtaken",
                    models.PositiveIntegerField(default=0, help_text="By younger experiments, while first in line."),
                ),
                ("wish", models.CharField(default="run", max_length=16)),
                (
                    "farewell",
                    models.JSONField(default=dict, help_text="The reason and the message with which it is to retire."),
                ),
                ("abandoned", models.BooleanField(default=False, help_text="It is to end without the backend's word.")),
                ("progress", models.JSONField(default=dict)),
                (
                    "due_at",
                    models.DateTimeField(
                        db_index=True, help_text="When to reconcile it, if nothing does sooner.", null=True
                    ),
                ),
                ("lease_token", models.UUIDField(null=True)),
                ("lease_until", models.DateTimeField(null=True)),
                (
                    "group",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="trials",
                        to="experiments.experiment",
                    ),
                ),
                (
                    "origin",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="clones",
                        to="experiments.experiment",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="experiments", to="projects.project"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="experiments",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Dependency",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("purpose", models.CharField(max_length=16)),
                (
                    "reference",
                    models.CharField(help_text="As the file has it, such as experiments.12.", max_length=300),
                ),
                (
                    "met",
                    models.BooleanField(
                        default=False, help_text="What it supplies has been written into the experiment."
                    ),
                ),
                (
                    "experiment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="dependencies",
                        to="experiments.experiment",
                    ),
                ),
                (
                    "upstream",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="dependents",
                        to="experiments.experiment",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "dependencies",
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="HistoryEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("attempt", models.PositiveIntegerField()),
                ("status", models.CharField(max_length=16)),
                ("reason", models.CharField(max_length=32)),
                ("message", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "experiment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="history", to="experiments.experiment"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "history entries",
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="SavedPath",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("outputs_key", models.CharField(max_length=32)),
                ("path_hash", models.CharField(max_length=64)),
                ("job", models.CharField(max_length=64)),
                ("since", models.DateTimeField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("outputs_key", "path_hash", "job"), name="one_claim")],
            },
        ),
        migrations.CreateModel(
            name="Snapshot",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64)),
                ("size", models.PositiveBigIntegerField()),
                ("offered_at", models.DateTimeField(help_text="When it was last uploaded or asked for.")),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="snapshots",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="experiment",
            name="code",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="experiments",
                to="experiments.snapshot",
            ),
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("attempt", models.PositiveIntegerField()),
                ("role", models.CharField(max_length=32)),
                ("index", models.PositiveIntegerField()),
                ("restart", models.PositiveIntegerField(default=0)),
                ("duty", models.CharField(max_length=16)),
                ("resources", models.JSONField(default=dict)),
                ("node_selector", models.JSONField(default=dict)),
                ("affinity", models.JSONField(default=dict)),
                ("tolerations", models.JSONField(default=list)),
                ("labels", models.JSONField(default=dict)),
                ("annotations", models.JSONField(default=dict)),
                ("status", models.CharField(default="created", max_length=16)),
                ("reason", models.CharField(default="submitted", max_length=32)),
                ("message", models.TextField(blank=True)),
                ("exit_code", models.IntegerField(null=True)),
                ("node", models.CharField(max_length=253, null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("failed_at", models.DateTimeField(null=True)),
                ("last_lines", models.JSONField(default=list)),
                ("peak_cpu", models.FloatField(help_text="Cores.", null=True)),
                ("peak_memory", models.FloatField(help_text="MiB.", null=True)),
                (
                    "experiment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="jobs", to="experiments.experiment"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("experiment", "attempt", "role", "index", "restart"), name="one_job_a_run"
                    )
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="snapshot",
            constraint=models.UniqueConstraint(fields=("user", "digest"), name="one_snapshot_a_digest"),
        ),
        migrations.AddConstraint(
            model_name="experiment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key", ""), _negated=True),
                fields=("user", "idempotency_key"),
                name="one_submission_a_key",
            ),
        ),
    ]
