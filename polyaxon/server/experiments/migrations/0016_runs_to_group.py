from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0015_search_indexes"),
        ("projects", "0004_owners_are_admins"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddIndex(
            model_name="experiment",
            index=models.Index(fields=["project", "id", "archived", "status", "kind", "backend"], name="runs_to_group"),
        ),
    ]
