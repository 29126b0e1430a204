from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0001_initial"),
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
                ],
                max_length=32,
            ),
        ),
    ]
