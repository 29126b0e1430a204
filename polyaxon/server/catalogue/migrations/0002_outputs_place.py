import posixpath
from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def place_of(volume: dict[str, Any]) -> str | None:
    if nfs := volume.get("nfs"):
        return f"nfs/{nfs['server']}/{nfs['path']}"
    if share := volume.get("azure_files"):
        return f"azureFile/{share['secret']}/{share['share']}"
    if volume.get("host_path"):
        return f"hostPath/{volume['host_path']}"
    return volume.get("pvc") and f"persistentVolumeClaim/{volume['pvc']}"


def record_stored_outputs(apps: Any, schema_editor: Any) -> None:
    database, model = schema_editor.connection.alias, apps.get_model("catalogue", "OutputsPlace")
    stored = apps.get_model("experiments", "Experiment").objects.using(database)
    found = {
        (posixpath.normpath(place), project)
        for attachments, project in stored.values_list("resolved_attachments", "project").iterator()
        if (place := place_of(attachments.get("outputs") or {}))
    }
    model.objects.using(database).bulk_create(model(place=place, project_id=project) for place, project in found)


class Migration(migrations.Migration):
    dependencies = [("catalogue", "0001_initial"), ("experiments", "0001_initial"), ("projects", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="OutputsPlace",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("place", models.TextField()),
                (
                    "project",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="projects.project"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("place", "project"), name="one_row_a_place")],
            },
        ),
        migrations.RunPython(record_stored_outputs, migrations.RunPython.noop),
    ]
