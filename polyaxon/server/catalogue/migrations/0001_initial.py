from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("projects", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=16)),
                ("name", models.CharField(max_length=253)),
                ("description", models.TextField(blank=True)),
                ("location", models.JSONField(help_text="Where it is; never what it holds.")),
                ("all_projects", models.BooleanField(default=False)),
                ("projects", models.ManyToManyField(blank=True, related_name="granted", to="projects.project")),
            ],
            options={
                "verbose_name_plural": "entries",
                "constraints": [models.UniqueConstraint(fields=("kind", "name"), name="one_entry_a_name")],
            },
        ),
    ]
