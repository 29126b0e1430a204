"""What retention, and the deletion of runs and projects, do to models. Only its project takes a version with it."""

from django.db.models import Count

from polyaxon.server.experiments.models import Experiment, OutputsFolder
from polyaxon.server.projects.models import Project
from polyaxon.server.registry import files, lineage, logged, registrations
from polyaxon.server.registry.models import LoggedModel, ModelFile

MAX_NAMED = 20


def before_deleting_run(run: Experiment) -> None:
    """Call it in the transaction that deletes the run. It locks in the same order as a registration."""
    logged.release_files(run.logged_models.all())
    list(run.model_versions.select_for_update().order_by("pk").values("pk"))
    list(Experiment.objects.select_for_update().filter(pk=run.pk).values("pk"))
    lineage.keep(run)


def clear_inbox(run: Experiment) -> None:
    """Removes the files that the run's pods have sent, and that have not become a version."""
    if registrations.are_sent(run):
        registrations.inbox(run).clear()


def before_deleting_project(project: Project) -> None:
    logged.release_files(project.logged_models.all())
    files.release(ModelFile.objects.filter(version__model__project=project))


def expire(outputs: OutputsFolder) -> None:
    """Removes the files of the logged models that belong with outputs that have expired."""
    logged.release_files(LoggedModel.objects.filter(run__outputs=outputs))


def models_in(project: Project) -> str:
    """Names the registered models that would go with a project, as in "bert (3 versions), gpt (1 version)"."""
    counts = list(
        project.registered_models.annotate(count=Count("versions")).order_by("name").values_list("name", "count")
    )
    named = [f"{name} ({count:,} version{'s' * (count != 1)})" for name, count in counts[:MAX_NAMED]]
    return ", ".join(named) + f" and {len(counts) - MAX_NAMED:,} more" * (len(counts) > MAX_NAMED)
