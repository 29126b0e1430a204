from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("mlflow", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="handover",
            name="scripts",
            field=models.JSONField(help_text="Those that have had it, by MLflow's source name.", null=True),
        ),
    ]
