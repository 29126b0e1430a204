from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0003_retention"),
    ]

    operations = [
        migrations.AddField(
            model_name="experiment",
            name="confirmed_params",
            field=models.JSONField(
                db_default=[],
                default=list,
                help_text="The params that the script has logged with the value that it was given.",
            ),
        ),
        migrations.AddField(
            model_name="experiment",
            name="param_conflicts",
            field=models.JSONField(
                db_default={},
                default=dict,
                help_text="For each param that the script logged otherwise: {given, logged}.",
            ),
        ),
    ]
