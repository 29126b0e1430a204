"""Keeps an experiment's pods from other projects' outputs on a volume, and those projects' pods from its own."""

from django.conf import settings

from polyaxon.backends.kubernetes.render import hiding
from polyaxon.lifecycle.statuses import FINAL_STATUSES
from polyaxon.server.catalogue import sharing
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.spec.attachments import Attachments


def hidden(draft: Draft, attachments: Attachments) -> dict[str, list[str]]:
    templates = [role.template for role in draft.spec.roles if role.template]
    places = [
        *map(sharing.place_of, attachments.data),
        *(hiding.place_of(volume) for template in templates for volume in template.pod.get("volumes", [])),
    ]
    return sharing.hidden_from(draft.project, filter(None, places), attachments.outputs)


def refusals(draft: Draft) -> list[str]:
    """Refuses a volume's first outputs while other projects' pods mount all of it, since they would see them."""
    volume = draft.attachments.outputs
    place = sharing.place_of(volume) if volume != settings.OUTPUTS_VOLUME else None
    if not (volume and place) or sharing.has_kept_outputs(draft.project, place):
        return []
    others = Experiment.objects.exclude(status__in=FINAL_STATUSES).exclude(project=draft.project.pk)
    mounts = others.filter(attachments__has_key="hidden").values_list("attachments", flat=True)
    count = sum(
        any(
            {*hiding.outputs_in(mounted, [place])} - {*folders}
            for mounted, folders in Attachments.model_validate(attached).hidden.items()
        )
        for attached in mounts.iterator()
    )
    return [
        f"environment.artifact_refs: other projects would see the outputs on {volume.name}, since {count} of their"
        " unfinished experiments mounted all of it as data; submit again when those have ended, or use another volume"
    ] * bool(count)
