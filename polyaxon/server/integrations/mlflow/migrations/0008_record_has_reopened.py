from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("mlflow", "0007_first_run_has_rank_0")]

    operations = [
        migrations.AddField(
            "record",
            "has_reopened",
            models.BooleanField(db_default=False, default=False, help_text="Its job goes on with its origin's run."),
        )
    ]
