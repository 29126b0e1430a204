"""Warns of the keys that are valid in the original and have no effect here."""

from polyaxon.formats.core.report import Cursor
from polyaxon.formats.polyaxon.v1_1.sections import File, Plugins

_IGNORED = {
    "queue": "there is one queue here; order it with --priority",
    "namespace": "pods go to the platform's own namespace",
    "cost": "quotas count the resources that a run asks for",
}
_PLUGINS = {
    "auth": "a job always has a token for its own run",
    "shm": "/dev/shm is always mounted",
    "collectArtifacts": "outputs are always kept",
    "collectLogs": "logs are always kept",
    "collectResources": "there is no such switch here",
    "syncStatuses": "a run's status always follows its replicas",
    "autoResume": "a run that starts again always finds its outputs",
    "docker": "no pod gets Docker's socket; build images with `build`",
    "mountArtifactsStore": "the store is not mounted; fetch an earlier run's files with `init`",
    "externalHost": "jobs reach the server at POLYAXON_JOB_API_URL",
    "tmux": "open a shell with `polyaxon exec`",
    "ssh": "open a shell with `polyaxon exec`",
    "sandbox": "open a shell with `polyaxon exec`",
    "sidecar": "the platform's own helper delivers the outputs",
    "notifications": "there are no notifications yet",
}
_TERMINATION = {
    "probe": "a service is idle while nobody uses it through the proxy",
    "podFailurePolicy": "a disruption never counts against maxRetries, and any other failure does",
}


def warn_of_ignored_keys(file: File, at: Cursor) -> None:
    for key in file.written(*_IGNORED):
        (at / key).warning(f"this is ignored: {_IGNORED[key]}")
    for key, why in _PLUGINS.items():
        if getattr(file.plugins, key) != getattr(Plugins(), key):
            (at / "plugins" / key).warning(f"this is ignored: {why}")
    for key in file.termination.written(*_TERMINATION):
        (at / "termination" / key).warning(f"this is ignored: {_TERMINATION[key]}")
    for name in file.presets:
        (at / "presets").warning(
            f"the server keeps no presets, so {name} is not applied; give its file with a further -f"
        )
    for hook, place in zip(file.hooks, at / "hooks", strict=False):
        place.warning(f"hooks are not run yet, so {hook.get('hubRef') or 'this one'} will not start; watch with --wait")
    if file.template.enabled:
        fields = f"fill in {', '.join(file.template.fields)}, and " if file.template.fields else ""
        (at / "template").blocker(f"this file is a template; {fields}remove this section")
