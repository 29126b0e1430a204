"""The spec tab: the submitted files, the resolved spec, and the Kubernetes objects that it gives."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import yaml
from django.http import Http404

from polyaxon.backends.command import PROXY_EXCEPTIONS
from polyaxon.backends.kubernetes.render.manifests import Manifests
from polyaxon.formats.reader import as_written
from polyaxon.server.experiments.backends import cluster_config, installation_name
from polyaxon.server.experiments.gangs import gang_of
from polyaxon.server.experiments.given_env import hidden_from
from polyaxon.server.experiments.models import Purpose
from polyaxon.server.experiments.submission.exports import NOT_BUILT_YET
from polyaxon.server.web.views.experiment.base import ExperimentPage
from polyaxon.server.web.views.experiment.overview import lineage_of
from polyaxon.spec.operation import Operation, Pipeline, Schedule, Step
from polyaxon.spec.workload import AdmissionPolicy, RuntimeOptions, Workload

VIEWS = {"files": "Submitted", "resolved": "Resolved", "manifests": "Manifests"}
HIDDEN = "(hidden)"
MAX_LINES = 5000
MAX_STEPS = 200
OF_A_WORKFLOW = {"name", "description", "tags", "params"}
MAX_CHARACTERS = 500_000
PARTS = re.compile(r"(?:(?P<key>[ -]*+\"?[\w./-]++\"?:)(?= |$))?(?P<rest>.*)")


@dataclass(frozen=True)
class Document:
    title: str
    text: str

    @property
    def lines(self) -> list[tuple[str, str, bool]]:
        """Each line's key, its rest, and whether it is a comment."""
        lines = self.text[:MAX_CHARACTERS].removesuffix("\n").split("\n")[:MAX_LINES]
        parts = filter(None, (PARTS.match(line.removesuffix("\r")) for line in lines))
        return [(found["key"] or "", found["rest"], found[0].lstrip().startswith("#")) for found in parts]

    @property
    def is_cut(self) -> bool:
        return len(self.text) > MAX_CHARACTERS or self.text.count("\n") > MAX_LINES


class SpecPage(ExperimentPage):
    template_name = "web/experiment/spec.html"
    tab = "spec"

    def content(self, pk: int) -> dict[str, Any]:
        views = {name: label for name, label in VIEWS.items() if name != "manifests" or self.experiment.traits.has_jobs}
        show = self.request.GET.get("show", "files")
        if show not in views:
            raise Http404(f"The spec of {self.experiment} has no view {show!r}; it has {', '.join(views)}.")
        shown = {"files": self._files, "resolved": self._resolved, "manifests": self._manifests}[show]()
        if self.experiment.traits.has_trials:  # whose overview is all about its trials
            shown["lineage"] = lineage_of(self.experiment, self.user)
        return {"views": views, "show": show, **shown}

    def _files(self) -> dict[str, Any]:
        given = self.experiment.given
        documents = [Document(source.name, source.text) for source in self.experiment.sources]
        documents += [Document(name, text) for name, text in given.files.items()]
        if options := given.model_dump(include={"params", "env"}, exclude_defaults=True):
            documents.append(self._document("Given with them", options))
        return {"documents": documents}

    def _resolved(self) -> dict[str, Any]:
        experiment = self.experiment
        spec = _resolved(experiment.kind, experiment.operation)
        if experiment.traits.has_steps:  # whose own row holds none
            rows = experiment.steps.filter(number=0).only("pipeline", "definition")[: MAX_STEPS + 1]
            spec["steps"] = _steps([row.definition for row in rows if row.definition])
        return {"documents": [self._document("Resolved spec", spec)]}

    def _manifests(self) -> dict[str, Any]:
        """Renders the objects of one replica, since a gang may have thousands."""
        experiment = self.experiment
        replicas = {replica.name: replica for replica in experiment.plan.replicas}
        chosen = self.request.GET.get("job", next(iter(replicas)))
        if chosen not in replicas:
            raise Http404(f"Experiment {experiment.pk} has no replica {chosen!r}.")
        gang = gang_of(experiment)
        is_unbuilt = any(need.purpose == Purpose.IMAGE and not need.met for need in experiment.needs)
        if is_unbuilt and not experiment.traits.makes_image:
            gang = replace(gang, container=replace(gang.container, image=NOT_BUILT_YET))
        *shared, pod = Manifests(gang, cluster_config(installation_name())).without_secrets([replicas[chosen]])
        documents = [self._document(f"{o['kind']} {o['metadata']['name']}", _summed_up(o)) for o in (pod, *shared)]
        return {"documents": documents, "replicas": list(replicas), "chosen": chosen}

    def _document(self, title: str, content: Any) -> Document:
        names = hidden_from(self.experiment, self.user)
        if not names.isdisjoint(PROXY_EXCEPTIONS):  # a pod may have the value under both spellings
            names.update(PROXY_EXCEPTIONS)
        return Document(title, as_yaml(_hiding(content, names)))


def as_yaml(content: Any) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _resolved(kind: str, operation: Operation) -> dict[str, Any]:
    workload, search = operation.workload, operation.search
    shown = None if workload.roles else OF_A_WORKFLOW
    spec = workload.model_dump(mode="json", include=shown, exclude=_unused_fields(workload))
    spec |= {"kind": str(kind), "sweep": search and search.model_dump(mode="json")}
    told = {name: value if name == "params" else _without_blanks(value) for name, value in spec.items()}
    if isinstance(operation, Pipeline):
        told |= {"concurrency": operation.concurrency, "steps": _steps(operation.steps)}
    elif isinstance(operation, Schedule):
        timetable = _without_blanks(operation.timetable.model_dump(mode="json"))
        told |= {"schedule": timetable, "runs": _resolved(operation.child.kind, operation.child.operation)}
    return {name: value for name, value in told.items() if not _is_blank(value)}


def _steps(steps: Sequence[Step]) -> dict[str, Any]:
    shown: dict[str, Any] = {step.name: _step(step) for step in steps[:MAX_STEPS]}
    return shown | ({"...": f"only the first {MAX_STEPS} steps are shown"} if steps[MAX_STEPS:] else {})


def _step(step: Step) -> dict[str, Any]:
    keys: dict[str, Any] = {"needs": step.needs, "trigger": step.needs and step.trigger.value}
    keys |= {"cache": step.cache or None}
    keys |= {"when": step.when and step.when.text, "for_each": step.for_each and step.for_each.text}
    return {**_without_blanks(keys), **_with_references(_resolved(step.child.kind, step.child.operation), step)}


def _with_references(content: Any, step: Step) -> Any:
    """Shows the values that come from earlier steps as the file names them."""
    if isinstance(content, list):
        return [_with_references(item, step) for item in content]
    if isinstance(content, dict):
        return {key: _with_references(value, step) for key, value in content.items()}
    return as_written(content, step) if isinstance(content, str) else content


def _unused_fields(spec: Workload) -> set[str]:
    """Returns the fields that say nothing about this run."""
    unused = {
        "runtime_options": spec.runtime_options == RuntimeOptions(),
        "admission": spec.admission == AdmissionPolicy(),
    }
    return {"type", "dialect", "template", *filter(unused.get, unused)}


def _hiding(content: Any, names: set[str]) -> Any:
    if isinstance(content, list):
        return [_hiding(item, names) for item in content]
    if not isinstance(content, dict):
        return content
    is_variable = isinstance(content.get("name"), str) and content["name"] in names
    return {
        key: HIDDEN if key in names or (is_variable and key == "value") else _hiding(value, names)
        for key, value in content.items()
    }


def _summed_up(manifest: dict[str, Any]) -> dict[str, Any]:
    """Replaces a ConfigMap's files with their lengths: they are the platform's scripts, the same for all."""
    if manifest["kind"] != "ConfigMap":
        return manifest
    return manifest | {"data": {name: f"({len(text.splitlines())} lines)" for name, text in manifest["data"].items()}}


def _without_blanks(content: Any) -> Any:
    if isinstance(content, list):
        return [_without_blanks(item) for item in content]
    if not isinstance(content, dict):
        return content
    inner = {key: _without_blanks(value) for key, value in content.items()}
    return {key: value for key, value in inner.items() if not _is_blank(value)}


def _is_blank(value: Any) -> bool:
    return value in (None, [], {})
