"""Finds the values of a step's references, and the items that it fans out over."""

import hashlib
import json
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from django.db.models import QuerySet

from polyaxon.backends.base import Backend
from polyaxon.formats import reader
from polyaxon.formats.core.limits import MAX_FILE_BYTES, MAX_ITEMS
from polyaxon.lifecycle.statuses import Reason
from polyaxon.lifecycle.triggers import StepStatus
from polyaxon.server.artifacts import outputs
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.models import Step as StepRow
from polyaxon.server.experiments.models.steps import Inputs, label
from polyaxon.server.experiments.output_values import NoSuchOutput, OutputFile, fact_of
from polyaxon.server.metrics.logged_data import storable
from polyaxon.server.pipelines.state import operation_of
from polyaxon.server.sweeps.state import load_state
from polyaxon.spec import nested
from polyaxon.spec.kinds import Kind
from polyaxon.spec.operation import Expression, Reference, Step
from polyaxon.spec.workload import Scope

_DEFAULT = re.compile(r" *\| *d(efault)?\(\[\]\)$")


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def with_lasting_paths(text: str, inputs: Inputs, runs: Iterable[int]) -> str:
    """Names these runs' folders in a way that a reuse keeps. A pod finds reused outputs under another path."""
    names = dict(inputs.folders[pk] for pk in runs if pk in inputs.folders)
    return re.sub(f"({'|'.join(map(re.escape, names))})(?![0-9])", lambda path: names[path[1]], text) if names else text


class InputReader:
    """Reads what one step takes from those before it."""

    def __init__(self, pipeline: Experiment, step: Step, backend: Backend) -> None:
        self._pipeline, self._step, self._backend = pipeline, step, backend
        self._folders: dict[int, tuple[str, str]] = {}

    @cached_property
    def values(self) -> Scope:
        values, missing = dict[str, Any](), dict[str, str]()
        for name, reference in self._step.references.items():
            try:
                values[name] = self._seen(_value(self._pipeline, reference))
            except NoSuchOutput as error:
                values[name], missing[name] = None, f"{reference} has no value: {error}"
        return Scope(values=values, missing=missing)

    def items(self, for_each: Expression) -> tuple[list[Any], bool]:
        """Returns the items, and whether they came from a run. Raises Refused or InvalidSpec."""
        text = _DEFAULT.sub("", for_each.text.strip("{} "))
        name, whole = next(((name, one) for name, one in self._step.references.items() if str(one) == text), ("", None))
        if not whole or name in self.values.missing:
            return reader.items(for_each, self.values)
        items = _value(self._pipeline, whole)
        items = _items_in(items) if isinstance(items, OutputFile) else items
        if not isinstance(items, list):
            raise Refused(
                f"for_each: {whole} is {json.dumps(items):.60}, and neither a list, a folder nor a file of items"
            )
        if len(items) > MAX_ITEMS:
            raise Refused(f"for_each: {whole} has {len(items):,} items; the limit is {MAX_ITEMS:,}")
        return self._seen(items), True

    def inputs(self) -> Inputs:
        """Returns what the step's runs take. Call it after `items`, whose list it leaves out."""
        step = self._step
        templates = filter(None, [step.child.template, step.when.template if step.when else None])
        used = {name for template in templates for name in template.scope.values}
        values = {name: value for name, value in self.values.values.items() if name in used}
        for need in self._pipeline.needs:  # whose paths came in its params
            if need.upstream:
                self._seen(OutputFile(need.upstream))
            elif self._has_a_path_from(need.reference):
                raise Refused(f"{need.reference}, whose outputs its pipeline needs, was deleted")
        return Inputs(values=Scope(values=values, missing=self.values.missing), folders=self._folders, **self._hashes())

    def _has_a_path_from(self, run: str) -> bool:
        """Says whether the step is given files of a run that the pipeline's params name, and not only its values."""
        environment, params = self._pipeline.spec.environment, dict(nested.walk(self._pipeline.params))
        if run not in environment.outputs_refs:  # an outer pipeline has handed its files on
            return True
        taken = [params.get(name) for name, (source, _) in environment.output_params.items() if source == run]
        text = json.dumps(self._step.model_dump(mode="json"))
        return any(isinstance(one, str) and one.startswith("/") and json.dumps(one)[1:-1] in text for one in taken)

    def _hashes(self) -> dict[str, str]:
        pipeline = self._pipeline
        rows = pipeline.steps.filter(name__in=self._step.needs).order_by("name", "number")
        named = [
            need.upstream_id for need in pipeline.needs if need.reference in pipeline.spec.environment.outputs_refs
        ]
        return {
            "basis": digest(_makers(rows), named),
            "lineage": digest(list(rows.values_list("status", "fingerprint")), operation_of(pipeline).lineage),
        }

    def _seen(self, value: Any) -> Any:
        """Turns files into the paths at which the step's jobs find them."""
        if isinstance(value, list):
            return list(map(self._seen, value))
        if not isinstance(value, OutputFile):
            return value
        if (run := value.run).pk not in self._folders:
            made_by = run.as_step.values_list("made_by", flat=True).first() if run.reason == Reason.REUSED else run.pk
            self._folders[run.pk] = OutputFile(run).as_seen_on(self._backend), f"{run.outputs_id} of {made_by}"
        return value.as_seen_on(self._backend)


def _makers(steps: QuerySet[StepRow]) -> list[Any]:
    """Returns which runs did these steps' work. That of an inner pipeline was done by the runs of its steps."""
    return [
        (name, status, _makers(StepRow.objects.filter(pipeline=run)) if kind and Kind(kind).traits.has_steps else maker)
        for name, status, maker, run, kind in steps.values_list(
            "name", "status", "made_by", "experiment", "experiment__kind"
        )
    ]


def _value(pipeline: Experiment, reference: Reference) -> Any:
    """Returns what a reference stands for. Of a step that fans out, it is a list over the items that succeeded."""
    rows = pipeline.steps.filter(name=reference.step).order_by("number").select_related("experiment__outputs")
    if not (found := list(rows.defer("definition", "inputs", "item", "experiment__sources"))):
        raise NoSuchOutput(f"the pipeline #{pipeline.pk} has no step {reference.step}")
    whole, *items = found
    if reference.field in ("status", "message"):
        return getattr(whole, reference.field)
    if whole.outline.for_each and (items or whole.status == StepStatus.SUCCEEDED):
        return [_value_of(item, reference) for item in items if item.status == StepStatus.SUCCEEDED]
    return _value_of(whole, reference)


def _value_of(step: StepRow, reference: Reference) -> Any:
    name, run = label(step.name, step.number), step.experiment
    if not run:
        why = "has been deleted" if step.made_by else f"{StepStatus(step.status).in_words}, with no run"
        raise NoSuchOutput(f"the step {name} {why}")
    if run.traits.has_steps and reference.field == "outputs":
        inner, _, rest = reference.name.partition(".")
        return _value(run, Reference(step=inner, field="outputs", name=rest))
    if reference.field == "name":
        return run.name
    if run.traits.has_trials:
        if not (best := (state := load_state(run)).best_with_outputs):
            if reference.field in ("id", "uuid"):
                return run.pk if reference.field == "id" else run.uuid.hex
            raise NoSuchOutput(f"the sweep {name} (#{run.pk}) has no best trial: {state.summary}")
        run = Experiment.objects.select_related("outputs").get(pk=best.run)
    return fact_of(run, reference.field, reference.name)


def _items_in(file: OutputFile) -> Any:
    """Returns a folder's entries, the content of a JSON file, or the lines of any other."""
    store = outputs.unexpired_store(file.run)
    below = store.below(file.path) if file.path else store
    if names := dict.fromkeys(entry.path.partition("/")[0] for entry in below.entries()):
        return [OutputFile(file.run, f"{file.path}/{name}".lstrip("/")) for name in names if not name.startswith(".")]
    try:
        with store.open(file.path)[1] as content:
            data = content.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ValueError("it is over 1 MB")
        if file.path.lower().endswith(".json"):
            return storable(json.loads(data))
        return storable(list(filter(None, map(str.strip, data.decode("utf-8-sig").splitlines()))))
    except (ValueError, RecursionError, FileNotFoundError, IsADirectoryError) as error:
        raise Refused(f"for_each: {file.path or 'the outputs'} of #{file.run.pk} holds no items: {error}") from None
