import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("experiments", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Trial",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("point", models.JSONField()),
                ("bracket", models.PositiveIntegerField(default=0)),
                ("rung", models.PositiveIntegerField(default=0)),
                (
                    "parent",
                    models.PositiveIntegerField(help_text="The number of the trial that it promotes.", null=True),
                ),
                (
                    "experiment",
                    models.ForeignKey(
                        help_text="In a resumed group, maybe the origin's.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="proposed_as",
                        to="experiments.experiment",
                    ),
                ),
                (
                    "group",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="proposals",
                        to="experiments.experiment",
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
                "constraints": [models.UniqueConstraint(fields=("group", "number"), name="one_trial_a_number")],
            },
        ),
    ]
