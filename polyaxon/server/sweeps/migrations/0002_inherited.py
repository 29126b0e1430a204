from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sweeps", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="trial",
            name="retry",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="It failed in a group that failed, and that has been deleted.",
            ),
        ),
    ]
