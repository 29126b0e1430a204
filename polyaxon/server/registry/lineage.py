"""Says where a version came from: its run, code and data. A version keeps all of that when its run is deleted."""

from dataclasses import dataclass, field
from typing import Any, cast

from pydantic import TypeAdapter

from polyaxon.server.experiments.environments import launcher_of
from polyaxon.server.experiments.models import Experiment, Purpose, Snapshot
from polyaxon.server.projects.models import Project
from polyaxon.server.registry.models import ModelVersion

COMMIT_TAG = "mlflow.source.git.commit"


@dataclass(frozen=True)
class DataSource:
    kind: str
    """`volume`, `outputs` for those of another run, `dataset` or `model`."""
    name: str
    detail: str = ""


@dataclass(frozen=True)
class Lineage:
    """It is stored as JSON, so a new field needs a default."""

    run: int
    run_name: str
    project: str
    deleted: bool = False
    code: str | None = None
    """The digest of the snapshot."""
    commit: str | None = None
    dirty: bool | None = None
    image: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    data: list[DataSource] = field(default_factory=list)


STORED = TypeAdapter(Lineage)


def project_of(version: ModelVersion) -> Project | None:
    """Returns the project whose members may read the version's lineage. It may be another than the model's."""
    return version.run.project if version.run else version.run_project


def of(version: ModelVersion) -> Lineage | None:
    if version.run:
        return _of_run(version.run)
    return STORED.validate_python(version.lineage | {"deleted": True}) if version.lineage else None


def code_of(version: ModelVersion) -> Snapshot | None:
    return launcher_of(version.run).code if version.run else version.code


def run_id_of(run: Experiment) -> str:
    """Returns the id by which MLflow's client knows a run."""
    record = getattr(run, "mlflow", None)
    return str(((record and record.run_id) or run.uuid).hex)


def keep(run: Experiment) -> None:
    """Gives the run's versions their own copy of its lineage. Call it in the transaction that deletes the run."""
    if run.model_versions.exists():
        kept = STORED.dump_python(_of_run(run), mode="json")
        run.model_versions.update(lineage=kept, code=launcher_of(run).code_id, run_project=run.project_id)


def _of_run(run: Experiment) -> Lineage:
    job, told = launcher_of(run), cast(Any, run)  # by MLflow's client, whose tables are in a layer above
    upstream = job.dependencies.filter(purpose=Purpose.OUTPUTS)
    data = [
        *(DataSource("volume", volume.name) for volume in job.attachments.data),
        *(DataSource("outputs", reference) for reference in upstream.values_list("reference", flat=True)),
        *(_dataset(*facts) for facts in told.mlflow_datasets.order_by("pk").values_list("name", "context", "digest")),
        *(DataSource("model", link.model_id) for link in run.model_links.filter(is_output=False).order_by("pk")),
    ]
    return Lineage(
        run=run.pk,
        run_name=run.name,
        project=run.project.name,
        code=job.code.digest if job.code else None,
        commit=job.commit or told.mlflow_tags.filter(key=COMMIT_TAG).values_list("value", flat=True).first(),
        dirty=job.dirty,
        image=job.jobs.exclude(image="").values_list("image", flat=True).last() or job.image or None,
        params=run.params,
        metrics=run.metrics,
        data=list(dict.fromkeys(data)),
    )


def _dataset(name: str, context: str, digest: str) -> DataSource:
    return DataSource("dataset", name, ", ".join(filter(None, [context, digest])))
