from django.apps.registry import Apps
from django.db import migrations


def make_owners_admins(apps: Apps, schema_editor: object) -> None:
    memberships = apps.get_model("projects", "Membership").objects
    for project, owner in apps.get_model("projects", "Project").objects.values_list("pk", "owner"):
        memberships.update_or_create(project_id=project, user_id=owner, defaults={"role": "admin"})


class Migration(migrations.Migration):
    dependencies = [("projects", "0003_membership")]

    operations = [migrations.RunPython(make_owners_admins, migrations.RunPython.noop)]
