"""Indexes the params of the runs that are stored already."""

from typing import Any

from django.db import migrations

from polyaxon.query.params import entries


def index(apps: Any, schema_editor: Any) -> None:
    model, last = apps.get_app_config("experiments").get_model, 0
    stored, param = model("Experiment").objects.order_by("pk").values_list("pk", "params"), model("Param")
    while batch := list(stored.filter(pk__gt=last)[:200]):
        rows = (param(experiment_id=pk, **one._asdict()) for pk, params in batch for one in entries(params).values())
        param.objects.bulk_create(rows, batch_size=1000)
        last = batch[-1][0]


class Migration(migrations.Migration):
    dependencies = [("experiments", "0013_param_index")]

    operations = [migrations.RunPython(index)]
