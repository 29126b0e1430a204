from dataclasses import dataclass, field
from typing import Self

from django.utils.text import capfirst

from polyaxon.backends.base import Attempt, Backend, NotListening
from polyaxon.server.experiments.backends import backend_named
from polyaxon.server.experiments.gangs import gang_secret
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.services.request import Headers
from polyaxon.spec.kinds import Kind
from polyaxon.spec.service import Service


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
    service: Service | None = None
    """Set if the program is the user's own."""

    @classmethod
    def of(cls, service: Experiment) -> Self:
        kind = Kind(service.kind)
        credentials = [("authorization", f"token {gang_secret(service)}")] if service.traits.has_kernels else []
        attempt = Attempt(service.pk, service.attempt)
        backend, job = backend_named(service.backend), service.plan.replicas[0].name
        if service.traits.serves_own_program:
            if name := service.spec.service.secret_cookie:
                credentials = [("cookie", f"{name}={gang_secret(service)}")]
            return cls(backend, attempt, job, kind, credentials, service=service.spec.service)
        path_prefix = f"/{gang_secret(service)}" if service.capabilities.same_machine and not credentials else ""
        return cls(backend, attempt, job, kind, credentials, path_prefix)

    @property
    def base_path(self) -> str:
        return self.service.base_path if self.service else ""

    def path_for(self, path: str) -> str:
        """Returns the path at which the program serves what a browser asks for."""
        if self.service and self.service.strips_base_path and f"{path}/".startswith(f"{self.base_path}/"):
            path = path.removeprefix(self.base_path)
        return f"{self.path_prefix}/{path.removeprefix('/')}"

    def silence(self, error: BaseException | None) -> str:
        """Returns a sentence on why the program gave no answer."""
        if isinstance(error, NotListening):
            return f"{capfirst(str(error))}."
        if not self.service:
            return "It does not answer yet."
        port = f"port {self.service.port}" if self.service.port else "the port that $PORT names"
        return f"Its program does not answer HTTP on {port} yet."
