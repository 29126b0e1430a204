from django.db import migrations, models

KEY: "models.Field[int, int]" = models.OneToOneField(
    "experiments.experiment", models.CASCADE, primary_key=True, serialize=False, related_name="last_use"
)
COPY = "INSERT INTO apps_lastuse (experiment_id, used_at) SELECT id, used_at FROM experiments_experiment WHERE used_at IS NOT NULL"


class Migration(migrations.Migration):
    dependencies = [("apps", "0001_initial"), ("experiments", "0009_operations")]

    operations = [
        migrations.CreateModel("LastUse", [("experiment", KEY), ("used_at", models.DateTimeField())]),
        migrations.RunSQL(COPY),
    ]
