"""Looks up one of a run's outputs by name, for a later run that refers to it."""

import posixpath
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

from polyaxon.agent.files.store import has
from polyaxon.agent.outputs.working_folder import IN_OUTPUTS
from polyaxon.backends.base import Backend, UpstreamRun
from polyaxon.lifecycle.statuses import Reason
from polyaxon.server.artifacts import outputs
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.run_facts import params_as_run
from polyaxon.spec import nested
from polyaxon.spec.messages import nearest


class NoSuchOutput(Refused):
    pass


@dataclass(frozen=True)
class OutputFile:
    """A file or a folder in a run's outputs."""

    run: Experiment
    path: str = ""

    def as_seen_on(self, backend: Backend) -> str:
        folder = backend.path_of(UpstreamRun(self.run.pk, self.run.outputs.location, ""))
        return f"{folder}/{self.path}" if self.path else folder


def values_of(run: Experiment) -> dict[str, Any]:
    """Returns its params, metrics and logged outputs. One that resumes others also has what only they have logged."""
    earlier = run.outputs.experiments.filter(pk__lt=run.pk).order_by("pk") if run.inherits_outputs else None
    logged: list[Any] = list(earlier.values_list("params", "metrics")) if earlier is not None else []
    params, metrics = (reduce(or_, parts) for parts in zip(*logged, (params_as_run(run), run.metrics), strict=True))
    built = {"destination": run.image, "image": run.image} if run.image and run.traits.makes_image else {}
    return dict(params | built | metrics | run.logged_outputs)


def fact_of(run: Experiment, field: str, name: str) -> Any:
    """Returns what a Reference with this field and name stands for. A reused run goes by the one that did its work."""
    maker = (run.reason == Reason.REUSED and run.origin) or run
    if field in ("id", "uuid"):
        return maker.pk if field == "id" else maker.uuid.hex
    if field == "results":
        return {
            key: value for key, value in values_of(run).items() if key not in run.params or key in maker.logged_outputs
        }
    if field == "params":
        if name and name not in maker.params:
            raise NoSuchOutput(f"#{run.pk} has no param named {name}")
        return params_as_run(maker)[name] if name else params_as_run(maker)
    return _file(run, name, {}).path if field == "path" else look_up(run, name)


def look_up(run: Experiment, name: str) -> Any:
    """Returns a logged output, a metric's latest value, a param or an OutputFile, in that order of choice."""
    values = values_of(run)
    if keys := nested.keys_of(values, name):
        return nested.value_at(values, keys)
    return _file(run, name, values)


def _file(run: Experiment, name: str, values: dict[str, Any]) -> OutputFile:
    name = name.removesuffix("/")  # with which a folder is told from a param of its name
    if expired := outputs.expired_outputs(run):
        raise NoSuchOutput(expired)
    paths = [name, posixpath.join(IN_OUTPUTS, run.spec.folder, name)]
    if name and outputs.is_in_sight(run.outputs):
        store = outputs.store_of(run.outputs)
        paths = [path for path in paths if has(store, path)]
    if not paths:
        near = nearest(name, values)
        advice = f"; did you mean {near}?" if near else ""
        raise NoSuchOutput(f"#{run.pk} has no metric, param or file named {name}{advice}")
    return OutputFile(run, paths[0])
