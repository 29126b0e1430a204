from django.db import migrations, models

import polyaxon.server.experiments.lists.sql


class Migration(migrations.Migration):
    dependencies = [
        ("mlflow", "0005_moved_columns"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="record",
            index=models.Index(condition=models.Q(("deleted", True)), fields=["experiment"], name="records_deleted"),
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(
                condition=models.Q(("params", {}), _negated=True), fields=["experiment"], name="records_with_params"
            ),
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(
                condition=models.Q(("status", ""), _negated=True), fields=["status"], name="records_with_status"
            ),
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(
                polyaxon.server.experiments.lists.sql.ByCodePoint("name"),
                condition=models.Q(("name__isnull", False)),
                name="records_with_names",
            ),
        ),
        migrations.AddIndex(
            model_name="tag",
            index=models.Index(
                models.F("key"),
                polyaxon.server.experiments.lists.sql.ByCodePoint("value"),
                models.F("experiment"),
                name="tags_by_value",
            ),
        ),
    ]
