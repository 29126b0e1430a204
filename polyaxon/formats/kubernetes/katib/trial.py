"""What an Experiment stores of its trials, and how one is made of that and a point."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from polyaxon.formats.core.reading import Given
from polyaxon.formats.core.report import Cursor, Path, ProblemReport
from polyaxon.formats.core.tree import Node, deserialize, serialize
from polyaxon.formats.kubernetes.jobs import JOB_READERS
from polyaxon.formats.kubernetes.katib import primary, template
from polyaxon.formats.kubernetes.katib.parameters import as_text
from polyaxon.spec.kinds import Kind
from polyaxon.spec.metric_source import MetricSource
from polyaxon.spec.workload import Template, Workload

SETTINGS = ("primaryContainerName", "primaryPodLabels")
SETTINGS_PATH = ("spec", "trialTemplate")
MAX_NAME_PREFIX = 40
PUSHES_WITH = "kubeflow.katib.api.report_metrics.report_metrics"
"""The client's function that sends metrics to Katib's server. A hook in the job takes its place."""


@dataclass(frozen=True)
class TrialPlan:
    """A Template's content, so a field that is added needs a default."""

    job: list[Any]
    """The serialized manifest, with the file's other objects."""
    path: Path
    settings: list[Any]
    """The serialized SETTINGS of the `trialTemplate`."""
    name: str
    references: dict[str, str]
    listed: dict[str, list[str]]
    """Each parameter, in order, with its list as it was written."""
    source: dict[str, Any] | None
    retain: bool

    @classmethod
    def load(cls, stored: Template) -> Self:
        return cls(**json.loads(stored.content))

    def as_template(self) -> Template:
        return Template(dialect="kubernetes", content=json.dumps(asdict(self)))

    def make(self, given: Given, report: ProblemReport, suffix: str) -> Workload:
        """Reads the job, with the given params in it. `suffix` ends the trial's name. Raises InvalidSpec."""
        name = f"{self.name[:MAX_NAME_PREFIX].rstrip('-')}-{suffix}"
        job = self._job(given.params, report, name)
        kind = str((job / "kind").node.value)
        spec = JOB_READERS[kind](job, Given({}, given.env, {})).spec
        if self.source:
            at = Cursor(deserialize(self.settings), report, SETTINGS_PATH)
            spec = primary.with_source(spec, kind, MetricSource(**self.source), at)
        report.raise_errors()
        changes = {
            "kind": Kind.EXPERIMENT,
            "params": {key: given.params[key] for key in self.listed},
            "termination": spec.termination if self.retain else spec.termination.model_copy(update={"ttl": 0}),
        }
        env = {"KATIB_TRIAL_NAME": name, "POLYAXON_PUSHES_WITH": PUSHES_WITH}
        return spec.with_env(env | spec.environment.env).model_copy(update=changes)

    def _job(self, params: Mapping[str, Any], report: ProblemReport, trial_name: str) -> Cursor:
        at = Cursor(deserialize(self.job), report, tuple(self.path))
        is_unique = template.TRIAL_NAME in self.references.values()
        if is_unique or not (at / "metadata" / "name").is_written:
            name = trial_name if is_unique else self.name
            at = at.with_node(template.with_metadata(at.node, name=Node(name, at.node.place)))
        values = {
            name: as_text(params[reference], self.listed[reference])
            if reference in self.listed
            else template.metadata_value(reference, at) or ""
            for name, reference in self.references.items()
        }
        try:
            return at.with_node(template.filled(at.node, values))
        except ValueError as error:
            at.error(str(error))
            raise report.failure() from None


def settings_of(trial_template: Cursor) -> list[Any]:
    return serialize(trial_template.with_keys(SETTINGS).node)


def instantiate(stored: Template, given: Given) -> Workload:
    """Makes a trial. As under Katib its name ends at random, since jobs name their folders on shared volumes by it."""
    return TrialPlan.load(stored).make(given, ProblemReport(), secrets.token_hex(4))
