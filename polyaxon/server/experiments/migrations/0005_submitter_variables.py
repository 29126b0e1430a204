from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0004_param_conflicts"),
    ]

    operations = [
        migrations.AddField(
            model_name="experiment",
            name="code_folder",
            field=models.TextField(
                blank=True, db_default="", default="", help_text="Where the code was uploaded from."
            ),
        ),
        migrations.AddField(
            model_name="experiment",
            name="env_is_own",
            field=models.BooleanField(
                db_default=False, default=False, help_text="Its own user is known to have given the `env` of `given`."
            ),
        ),
        migrations.AddField(
            model_name="experiment",
            name="submitter_env_key",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                help_text="Names its submitter's stored variables.",
                max_length=32,
            ),
        ),
    ]
