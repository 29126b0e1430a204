from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("mlflow", "0006_search_indexes")]

    operations = [
        migrations.AddField(
            "firstrun",
            "has_rank_0",
            models.BooleanField(db_default=False, default=False, help_text="Whether rank 0 records into it."),
        )
    ]
