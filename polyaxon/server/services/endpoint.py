"""Where an app is."""

from dataclasses import dataclass, field
from typing import Self

from polyaxon.backends.base import Attempt, Backend
from polyaxon.server.experiments.backends import backend_named
from polyaxon.server.experiments.gangs import gang_secret
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.services.request import Headers
from polyaxon.spec.kinds import Kind


@dataclass(frozen=True)
class Endpoint:
    """All that it takes to reach an app, so that the event loop need not touch the database."""

    backend: Backend
    attempt: Attempt
    job: str
    kind: Kind
    credentials: Headers = field(repr=False)
    path_prefix: str = field(default="", repr=False)
    """The secret path under which a local TensorBoard answers."""

    @classmethod
    def of(cls, app: Experiment) -> Self:
        kind = Kind(app.kind)
        credentials = [("authorization", f"token {gang_secret(app)}")] if app.traits.has_kernels else []
        attempt = Attempt(app.pk, app.attempt)
        path_prefix = f"/{gang_secret(app)}" if app.capabilities.same_machine and not credentials else ""
        return cls(backend_named(app.backend), attempt, app.plan.replicas[0].name, kind, credentials, path_prefix)
