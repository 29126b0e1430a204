from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("metrics", "0006_sources"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="summary",
            index=models.Index(fields=["name", "furthest", "experiment"], name="summaries_by_furthest"),
        ),
    ]
