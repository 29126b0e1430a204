import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("projects", "0003_membership"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor_name", models.CharField(max_length=150)),
                (
                    "action",
                    models.CharField(
                        choices=[
                            ("submitted", "Submitted"),
                            ("restarted", "Restarted"),
                            ("resumed", "Resumed"),
                            ("stopped", "Stopped"),
                            ("suspended", "Suspended"),
                            ("unsuspended", "Unsuspended"),
                            ("deleted", "Deleted"),
                            ("project_created", "Project Created"),
                            ("project_deleted", "Project Deleted"),
                            ("member_added", "Member Added"),
                            ("member_changed", "Member Changed"),
                            ("member_removed", "Member Removed"),
                            ("quota_changed", "Quota Changed"),
                            ("allowed", "Allowed"),
                            ("disallowed", "Disallowed"),
                            ("granted", "Granted"),
                            ("revoked", "Revoked"),
                            ("entry_changed", "Entry Changed"),
                            ("account_changed", "Account Changed"),
                        ],
                        max_length=32,
                    ),
                ),
                (
                    "project_name",
                    models.CharField(blank=True, help_text="Empty if it concerns every project.", max_length=64),
                ),
                ("experiment_id", models.BigIntegerField(null=True)),
                ("detail", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "actor",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="events",
                        to="projects.project",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
    ]
