import django.db.models.functions.comparison
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0014_index_stored_params"),
        ("projects", "0004_owners_are_admins"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddIndex(
            model_name="experiment",
            index=models.Index(
                models.F("project"),
                django.db.models.functions.comparison.Coalesce("started_at", "created_at"),
                name="runs_of_project_by_start",
            ),
        ),
        migrations.AddIndex(
            model_name="experiment",
            index=models.Index(
                django.db.models.functions.comparison.Coalesce("started_at", "created_at"), name="runs_by_start"
            ),
        ),
        migrations.AddIndex(
            model_name="experiment",
            index=models.Index(fields=["name"], name="runs_by_name"),
        ),
    ]
