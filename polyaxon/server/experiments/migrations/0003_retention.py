from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0002_archive_and_bookmarks"),
    ]

    operations = [
        migrations.AddField(
            model_name="experiment",
            name="logs_expired_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="experiment",
            name="outputs_expired_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="experiment",
            name="removal_due_at",
            field=models.DateTimeField(db_index=True, help_text="When to remove what has expired.", null=True),
        ),
    ]
