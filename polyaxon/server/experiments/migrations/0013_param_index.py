import django.db.models.deletion
from django.db import migrations, models

import polyaxon.server.experiments.models.params


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0012_top_level"),
    ]

    operations = [
        migrations.CreateModel(
            name="Param",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    polyaxon.server.experiments.models.params.CodePointField(
                        help_text="With dots between the keys of nested maps."
                    ),
                ),
                ("is_nested", models.BooleanField()),
                ("type", models.CharField(max_length=8)),
                ("number", models.FloatField(null=True)),
                ("text", polyaxon.server.experiments.models.params.CodePointField(blank=True)),
                (
                    "rest",
                    polyaxon.server.experiments.models.params.CodePointField(
                        blank=True, help_text="What follows `text` in a long value."
                    ),
                ),
                (
                    "experiment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="indexed_params",
                        to="experiments.experiment",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["name", "text", "experiment"], name="params_by_text"),
                    models.Index(
                        condition=models.Q(("number__isnull", False)),
                        fields=["name", "number", "experiment"],
                        name="params_by_number",
                    ),
                ],
                "constraints": [models.UniqueConstraint(fields=("experiment", "name"), name="one_param")],
            },
        ),
    ]
