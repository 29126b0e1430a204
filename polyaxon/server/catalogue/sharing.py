"""Tracks which volumes keep whose outputs, so that a project which mounts one as data does not see the others'."""

from collections.abc import Iterable

from django.conf import settings
from django.db.models import Q

from polyaxon.backends.kubernetes.render import hiding, volumes
from polyaxon.server.catalogue.models import Entry, EntryKind, OutputsPlace
from polyaxon.server.projects.models import Project
from polyaxon.spec.attachments import Volume


def place_of(volume: Volume | None) -> str | None:
    return hiding.place_of(volumes.rendered(volume)) if volume and volume.is_for_pods else None


def record_outputs(project: Project, volume: Volume | None) -> None:
    if place := place_of(volume):
        OutputsPlace.objects.get_or_create(place=place, project=project)


def has_kept_outputs(project: Project, place: str) -> bool:
    return bool(project.pk) and OutputsPlace.objects.filter(place=place, project=project).exists()


def hidden_from(project: Project, mounted: Iterable[str], outputs: Volume | None) -> dict[str, list[str]]:
    """Gives, for each place that a run mounts as data, the folders to hide. `outputs` is the run's own volume."""
    if not (mounted := list(mounted)):
        return {}
    kept = list(OutputsPlace.objects.values_list("place", "project"))
    others = {place for place, owner in kept if owner is None or owner != project.pk}
    # Where another project may put its outputs at any time, the folder is hidden before it does.
    own = {place_of(outputs), *(place for place, _ in kept)} & _writable_by_others(project)
    keepers = list(filter(None, others | own | {place_of(settings.OUTPUTS_VOLUME)}))
    return {place: hiding.outputs_in(place, keepers) for place in mounted}


def _writable_by_others(project: Project) -> set[str | None]:
    others = Project.objects.exclude(pk=project.pk)
    entries = Entry.objects.filter(Q(all_projects=True) | Q(projects__in=others), kind=EntryKind.VOLUME).distinct()
    found = (Volume(name=entry.name, **entry.location) for entry in entries)
    return {place_of(volume) for volume in found if not volume.read_only}
