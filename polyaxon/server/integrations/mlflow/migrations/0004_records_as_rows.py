"""Moves what records held as JSON into rows, and gives MLflow's names back to the projects that were made for them."""

from typing import Any

from django.db import migrations

NAME_TAG, PARENT_TAG, MADE_FOR = "mlflow.runName", "mlflow.parentRunId", "MLflow's experiment "


def move(apps: Any, schema_editor: Any) -> None:
    Record, Tag, DatasetInput = (apps.get_model("mlflow", name) for name in ("Record", "Tag", "DatasetInput"))
    Experiment = apps.get_model("experiments", "Experiment")
    after = 0
    records = Record.objects.select_related("experiment").order_by("pk")
    records = records.only("params", "tags", "datasets", "experiment__name", "experiment__params")
    while batch := list(records.filter(pk__gt=after)[:500]):
        after, tags, datasets = batch[-1].pk, [], []
        for record in batch:
            run, name = record.experiment, record.tags.pop(NAME_TAG, None)
            tags += [Tag(experiment=run, key=key[:250], value=value) for key, value in record.tags.items()]
            datasets += [_dataset(DatasetInput, run, used) for used in record.datasets]
            record.params = {key: text for key, text in record.params.items() if not _spells(run.params, key, text)}
            record.name = name if name and len(name) > 128 and name.startswith(run.name) else None
        Tag.objects.bulk_create(tags, ignore_conflicts=True)
        DatasetInput.objects.bulk_create(datasets, ignore_conflicts=True)
        Record.objects.bulk_update(batch, ["params", "name"])
    in_a_job = Experiment.objects.filter(relation="nested", parent__parent=None).exclude(parent__backend="external")
    in_a_job.exclude(mlflow_tags__key=PARENT_TAG).update(top_level=True)


def name_projects(apps: Any, schema_editor: Any) -> None:
    MlflowExperiment = apps.get_model("mlflow", "MlflowExperiment")
    for project in apps.get_model("projects", "Project").objects.filter(description__startswith=MADE_FOR):
        name, times = project.description.removeprefix(MADE_FOR)[:500], project.created_at
        MlflowExperiment.objects.create(id=project.pk, project=project, name=name, created_at=times, updated_at=times)


def _spells(params: dict[str, Any], key: str, text: str) -> bool:
    return isinstance(params.get(key), str | int | float) and str(params[key]) == text


def _dataset(model: Any, run: Any, used: dict[str, Any]) -> Any:
    details, tags = dict(used["dataset"]), {tag["key"]: tag["value"] for tag in used["tags"]}
    name, digest, context = details.pop("name"), details.pop("digest", ""), tags.get("mlflow.data.context", "")
    return model(experiment=run, name=name[:500], digest=digest[:36], context=context[:500], details=details, tags=tags)


class Migration(migrations.Migration):
    dependencies = [("mlflow", "0003_experiments_and_runs"), ("experiments", "0012_top_level")]

    operations = [
        migrations.RunPython(move, migrations.RunPython.noop),
        migrations.RunPython(name_projects, migrations.RunPython.noop),
    ]
