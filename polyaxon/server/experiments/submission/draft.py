"""The Draft: an experiment that is not stored yet. Each step of a submission takes one, and returns another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from django.conf import settings

from polyaxon.lifecycle.statuses import DesiredState
from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.models import Dependency, Experiment, Purpose, Snapshot, new_key
from polyaxon.server.experiments.models.experiment import GivenOptions
from polyaxon.server.experiments.models.files import OutputsFolder
from polyaxon.server.experiments.models.steps import without_steps
from polyaxon.server.experiments.run_facts import filled_params, filled_tags
from polyaxon.server.projects.models import Project
from polyaxon.spec.attachments import Attachments
from polyaxon.spec.operation import Operation
from polyaxon.spec.problems import InvalidSpec, Problem, Source
from polyaxon.spec.workload import Workload


@dataclass(frozen=True)
class Need:
    """A Dependency that is not stored yet. Its upstream is a Draft where that is a build which has to be made first."""

    upstream: "Experiment | Draft"
    purpose: Purpose
    reference: str


@dataclass(frozen=True, kw_only=True)
class Draft:
    """What an experiment is made from. A field with the name of one of Experiment's is stored there as it is."""

    project: Project
    user: User
    operation: Operation
    backend: str = field(default_factory=lambda: settings.BACKEND)
    name: str = ""
    description: str = ""
    tags: list[str] = field(default_factory=list)
    archived: bool = False
    priority: int = 0
    desired_state: DesiredState = DesiredState.RUN
    idempotency_key: str = ""
    parent: Experiment | None = None
    relation: str = ""
    origin: Experiment | None = None
    sources: tuple[Source, ...] = ()
    given: GivenOptions = field(default_factory=GivenOptions)
    code: Snapshot | None = None
    commit: str = ""
    dirty: bool | None = None
    submitter_env_key: str = ""
    outputs_key: str = field(default_factory=new_key)
    outputs_seed: OutputsFolder | None = None
    inherits_outputs: bool = False
    overrides: Mapping[str, int] = field(default_factory=dict)
    automatic: bool = False
    rerun_from: str = ""
    """The step of a pipeline that runs with all after it, whatever its origin has done."""

    # `resolve` and `validate` fill these in.
    attachments: Attachments = field(default_factory=Attachments)
    needs: tuple[Need, ...] = ()
    image: str = ""
    fingerprint: str = ""
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def spec(self) -> Workload:
        return self.operation.workload

    def with_spec(self, spec: Workload) -> Self:
        return replace(self, operation=self.operation.with_workload(spec))

    def with_given(self, **changes: Any) -> Self:
        return replace(self, given=self.given.model_copy(update=changes))

    def with_notes(self, *notes: str) -> Self:
        return replace(self, notes=[*self.notes, *notes])

    def refuse(self, refusals: Sequence[str]) -> None:
        """Raises InvalidSpec, if there are any."""
        if refusals:
            raise InvalidSpec(Problem(refusal, self.sources[0].name) for refusal in refusals)

    def as_row(self) -> Experiment:
        """Returns an unsaved Experiment. `create` stores one, and the checks render its pods from another."""
        row = Experiment(
            **{name: getattr(self, name) for name in COLUMNS} | {"operation": without_steps(self.operation)},
            kind=self.operation.kind,
            params=self.operation.params,
            logged_outputs=self.origin.logged_outputs if self.origin and self.inherits_outputs else {},
            outputs=OutputsFolder(key=self.outputs_key, volume=self.attachments.outputs),
        )
        row.params, row.tags = filled_params(row), filled_tags(row)
        row.needs = [
            Dependency(experiment=row, upstream=need.upstream, purpose=need.purpose, reference=need.reference)
            for need in self.needs
            if isinstance(need.upstream, Experiment)
        ]
        return row


COLUMNS = {field.name for field in fields(Draft)} & {field.name for field in Experiment._meta.fields}


def copied_from(source: Experiment | Draft, *names: str) -> dict[str, Any]:
    """Returns the project, the priority, the files, the code and the named fields of the run that it comes from."""
    shared = ("project", "priority", "sources", "given", "code", "commit", "dirty")
    return {name: getattr(source, name) for name in (*shared, *names)}
