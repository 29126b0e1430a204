from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("experiments", "0011_environments")]

    operations = [
        migrations.AddField(
            "experiment",
            "top_level",
            models.BooleanField(
                db_default=False,
                default=False,
                help_text="It is one of its parent's loop of runs, and lists show it by itself.",
            ),
        ),
    ]
