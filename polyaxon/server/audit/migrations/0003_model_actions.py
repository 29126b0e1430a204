from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0002_entry_actions"),
    ]

    operations = [
        migrations.AlterField(
            model_name="event",
            name="action",
            field=models.CharField(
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
                    ("entry_added", "Entry Added"),
                    ("entry_changed", "Entry Changed"),
                    ("entry_deleted", "Entry Deleted"),
                    ("account_changed", "Account Changed"),
                    ("moved", "Moved"),
                    ("imported", "Imported"),
                    ("model_created", "Model Created"),
                    ("model_changed", "Model Changed"),
                    ("model_deleted", "Model Deleted"),
                    ("version_created", "Version Created"),
                    ("version_deleted", "Version Deleted"),
                    ("alias_set", "Alias Set"),
                    ("alias_deleted", "Alias Deleted"),
                ],
                max_length=32,
            ),
        ),
    ]
