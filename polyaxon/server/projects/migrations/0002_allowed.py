from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("projects", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="project",
            name="allowed",
            field=models.JSONField(blank=True, default=list, help_text="What its pods may have beyond the allowlist."),
        ),
    ]
