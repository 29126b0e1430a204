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
    """All that it takes to reach a service, so that the event loop need not touch the database."""

    backend: Backend
    attempt: Attempt
    job: str
    kind: Kind
    credentials: Headers = field(repr=False)
    path_prefix: str = field(default="", repr=False)
    """The secret path under which a local TensorBoard answers."""

    @classmethod
    def of(cls, service: Experiment) -> Self:
        kind = Kind(service.kind)
        credentials = [("authorization", f"token {gang_secret(service)}")] if service.traits.has_kernels else []
        attempt = Attempt(service.pk, service.attempt)
        path_prefix = f"/{gang_secret(service)}" if service.capabilities.same_machine and not credentials else ""
        return cls(
            backend_named(service.backend), attempt, service.plan.replicas[0].name, kind, credentials, path_prefix
        )
