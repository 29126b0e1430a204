from typing import Any

from django.db import migrations, models

MOVED = "stage admission overtaken steering is_watched fingerprint automatic used_at heard_at outputs_expired_at env_is_own code_folder submitter_env"


def to_outputs(column: str, related_name: str, **options: Any) -> Any:
    return models.ForeignKey(
        "experiments.outputsfolder", models.PROTECT, db_column=column, related_name=related_name, **options
    )


class Migration(migrations.Migration):
    dependencies = [("experiments", "0009_operations"), ("apps", "0002_last_use")]

    operations = [
        *(migrations.RemoveField("experiment", name) for name in MOVED.split()),
        migrations.AlterField("experiment", "outputs_key", to_outputs("outputs_key", "experiments")),
        migrations.RenameField("experiment", "outputs_key", "outputs"),
        migrations.AlterField("experiment", "outputs_seed", to_outputs("outputs_seed", "copiers", null=True)),
    ]
