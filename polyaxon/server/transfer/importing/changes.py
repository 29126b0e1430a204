"""One request of an import, and what its source has changed since the last."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from polyaxon.server.accounts.models import User
from polyaxon.server.audit.models import Action, record
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow.models import MlflowExperiment
from polyaxon.server.projects.access import visible_projects
from polyaxon.server.projects.models import Project, Role
from polyaxon.server.transfer.models import Receipt

AUDITED_EVERY = timedelta(hours=1)
Answer = dict[str, Any]


class Outcome(StrEnum):
    NEW = "new"
    CHANGED = "changed"
    SAME = "same"
    GONE = "gone"
    """It was imported before, and has since been deleted here, or moved out of the user's reach."""


@dataclass
class Import:
    user: User
    project: Project
    source: str
    """The source's URI, without a password."""
    brings_back: bool = False

    def receipt(self, kind: Receipt.Kind, key: str) -> Receipt:
        """Returns the project's receipt, which is unsaved if there is none yet."""
        fields = {"project": self.project, "kind": kind, "key": key}
        return Receipt.objects.filter(**fields).first() or Receipt(**fields)

    def experiment(self, pk: int) -> MlflowExperiment:
        if pk not in self._experiments:
            if not (found := self.project.mlflow_experiments.filter(pk=pk).first()):
                raise Refused(f"The project {self.project} has no experiment of MLflow's with the id {pk}.")
            self._experiments[pk] = found
        return self._experiments[pk]

    def may_change(self, project: int) -> bool:
        return project == self.project.pk or visible_projects(self.user, Role.MEMBER).filter(pk=project).exists()

    @property
    def runs(self) -> QuerySet[Experiment]:
        """The imported runs that the user may change, wherever they have been moved."""
        return Experiment.objects.filter(imported__isnull=False, project__in=visible_projects(self.user, Role.MEMBER))

    def audit(self) -> None:
        """Records the import. Its thousands of requests make one entry an hour."""
        detail, since = f"from {self.source}", timezone.now() - AUDITED_EVERY
        if not self.project.events.filter(action=Action.IMPORTED, actor=self.user, detail=detail, created_at__gt=since):
            record(self.user, Action.IMPORTED, self.project, detail)

    @cached_property
    def _experiments(self) -> dict[int, MlflowExperiment]:
        return {}


class Changes:
    """Compares fields with their digests from the last import. Those that are the same may have changed here."""

    def __init__(self, seen: Mapping[str, str], **fields: Any) -> None:
        self._values: dict[str, Any] = {}
        for name, value in fields.items():
            self._values |= {f"{name}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {name: value}
        self.seen = {name: digest(value, 5) for name, value in self._values.items()}
        self._changed = [name for name in {**self.seen, **seen} if seen.get(name) != self.seen.get(name)]

    def __bool__(self) -> bool:
        return bool(self._changed)

    def __contains__(self, name: str) -> bool:
        return name in self._changed

    def of(self, name: str) -> dict[str, Any]:
        """Returns the changed items of a dict, with None for each that has been removed."""
        start = f"{name}."
        return {key.removeprefix(start): self._values.get(key) for key in self._changed if key.startswith(start)}

    def among(self, *names: str) -> dict[str, Any]:
        return {name: self._values[name] for name in names if name in self}

    def outcome(self, is_new: bool) -> Outcome:
        return Outcome.NEW if is_new else Outcome.CHANGED if self else Outcome.SAME


def digest(value: object, size: int) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=size).hexdigest()
