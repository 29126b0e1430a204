"""Validates what a run logs, and collects it for one transaction."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from polyaxon.server.experiments import environments
from polyaxon.server.experiments.models import Machine, Python
from polyaxon.server.metrics import hparams, points, sources
from polyaxon.server.metrics.models import MAX_NAME_LENGTH

LARGEST_STEP = 2**62
LATEST_TIME = 2**37
MAX_TAG_LENGTH = 128
ENDINGS = ("succeeded", "failed", "stopped")

Logged = tuple[int | None, float, float]


@dataclass
class LoggedData:
    """The metrics, params, tags and status that a run has logged. Methods raise ValueError for what is not valid."""

    source: int = sources.MLFLOW
    metrics: defaultdict[str, list[Logged]] = field(default_factory=lambda: defaultdict(list))
    counted: set[str] = field(default_factory=set)
    """The metrics whose steps are only their logger's count of its calls."""
    latest: dict[str, points.Point] = field(default_factory=dict)
    """Values that are to count as the latest, without a point in the history."""
    script: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    replaced_params: dict[str, Any] = field(default_factory=dict)
    """The first value of each param that was logged more than once."""
    resets_params: bool = False
    copied_params: list[dict[str, Any]] = field(default_factory=list)
    """What came from another logger's config, which the script never meant to show here."""
    outputs: dict[str, Any] = field(default_factory=dict)
    tags: list[str] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)
    ending: tuple[str, str] | None = None
    seconds_run: float | None = None
    warnings: list[str] = field(default_factory=list)
    models: list[dict[str, Any]] = field(default_factory=list)
    environment: list[Python | Machine] = field(default_factory=list)

    def add_point(self, name: str, value: Any, step: Any, time: Any) -> None:
        if name not in self.metrics:
            _check_name("a metric", name, MAX_NAME_LENGTH)
        if not (step is None or (type(step) is int and -LARGEST_STEP < step < LARGEST_STEP)):
            raise ValueError(f"the step of {name} is not a whole number")
        try:
            logged = step, float(value), float(time)
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"the value or the time of {name} is not a number") from None
        if not 0 <= logged[2] < LATEST_TIME:
            raise ValueError(f"the time of {name} is not in seconds since 1970")
        self.metrics[name].append(logged)

    def set_latest(self, name: str, value: Any, step: Any, time: Any) -> None:
        checked = LoggedData()
        checked.add_point(name, value, step, time)
        step, value, time = checked.metrics[name][0]
        self.latest[name] = step or 0, value, time

    def set_apart(self, names: Iterable[str], prefix: str) -> None:
        """Renames these metrics to PREFIX/NAME."""
        for name in names:
            if name in self.metrics:
                self.metrics[f"{prefix}/{name}"] += self.metrics.pop(name)
            if name in self.latest:
                self.latest[f"{prefix}/{name}"] = self.latest.pop(name)

    def add_params(self, params: dict[str, Any], *, reset: bool = False) -> None:
        for name in params:
            _check_name("a param", name, MAX_NAME_LENGTH)
        checked = storable(params)
        if reset:
            self.params.clear()
            self.replaced_params.clear()
        for name in checked.keys() & self.params.keys():
            self.replaced_params.setdefault(name, self.params[name])
        self.params |= checked
        self.resets_params |= reset

    def add_output(self, name: str, value: Any) -> None:
        _check_name("an output", name, MAX_NAME_LENGTH)
        self.outputs[name] = storable(value)

    def add_tags(self, tags: list[str]) -> None:
        for tag in tags:
            _check_name("a tag", tag, MAX_TAG_LENGTH)
        self.tags += tags

    def set_name(self, name: str) -> None:
        _check_name("a run", name, MAX_TAG_LENGTH)
        self.fields["name"] = name

    def set_description(self, description: str) -> None:
        self.fields["description"] = storable(description)

    def end(self, status: str, message: str = "") -> None:
        """Sets the final status, which counts only for an external run."""
        if status not in ENDINGS:
            raise ValueError(f"a run ends as {', '.join(ENDINGS)}, not as {status!a}")
        self.ending = self.ending or (status, storable(message)[:1000])

    @property
    def has_text(self) -> bool:
        return bool(self.params or self.outputs or self.tags or self.fields or self.models)

    def mask(self, masked: Callable[[Any], Any]) -> None:
        self.params, self.replaced_params = masked(self.params), masked(self.replaced_params)
        self.tags, self.fields = masked(self.tags), masked(self.fields)
        self.models, self.outputs = masked(self.models), masked(self.outputs)

    def add_record(self, record: Any, now: float) -> None:
        """Adds a record of a spool (see docs/reference/tracking.md). Its good items are kept, even if it raises."""
        match record:
            case {"metrics": dict(values)}:
                step, time = record.get("step"), record.get("time", now)
                if record.get("counted"):
                    self.counted.update(values)
                for name in self.latest.keys() & values.keys() if self.latest else ():
                    del self.latest[name]
                _add_each(values, lambda name: self.add_point(name, values[name], step, time))
            case {"summary": dict(values)}:
                step, time = record.get("step"), record.get("time", now)
                _add_each(values, lambda name: self.set_latest(name, values[name], step, time))
            case {"hparams": str(text)}:
                self.copied_params.append(copied := hparams.params_in(text))
                self.add_record({"params": copied}, now)
            case {"script": str(script)}:
                self.script = storable(script)[-MAX_NAME_LENGTH:]
            case {"params": dict(params)}:
                self.copied_params += [params] * (self.source == sources.WANDB)
                self.add_params({}, reset=bool(record.get("reset")))
                _add_each(params, lambda name: self.add_params({name: params[name]}))
            case {"outputs": dict(outputs)}:
                _add_each(outputs, lambda name: self.add_output(name, outputs[name]))
            case {"tags": list(tags)}:
                _add_each(tags, lambda tag: self.add_tags([tag]))
            case {"name": str(name)}:
                self.set_name(name)
            case {"description": str(description)}:
                self.set_description(description)
            case {"status": str(status)}:
                self.end(status, str(record.get("message") or ""))
            case {"seconds_run": seconds}:
                if type(seconds) not in (int, float) or not 0 <= seconds < LATEST_TIME:
                    raise ValueError("seconds_run is not a number of seconds")
                self.seconds_run = seconds
            case {"python": dict(python)}:
                self.environment.append(environments.parse("python", storable(python)))
            case {"machine": dict(machine)}:
                self.environment.append(environments.parse("machine", storable(machine)))
            case {"model": dict(model)}:
                self.models.append(storable(model))
            case {"warning": str(warning)}:
                self.warnings.append(storable(warning)[:1000])
            case _:
                raise ValueError("a line has none of metrics, params, tags, name, description and status")


def _add_each(items: Iterable[Any], add: Callable[[Any], None]) -> None:
    problems = []
    for item in items:
        try:
            add(item)
        except ValueError as error:
            problems.append(str(error))
    if problems:
        raise ValueError("; ".join(problems[:3]) + (f"; and {len(problems) - 3} more" if problems[3:] else ""))


def _check_name(what: str, name: object, longest: int) -> None:
    if not (isinstance(name, str) and 0 < len(name) <= longest and name.isprintable()):
        raise ValueError(f"{ascii(name)[:60]} cannot name {what}; use 1 to {longest} printable characters")


def storable(value: Any, depth: int = 0) -> Any:
    """Returns the value as a database's JSON can hold it: with no NaN, no NUL and no half of a character."""
    if depth > 30:
        raise ValueError("a param is nested too deep")
    if isinstance(value, dict):
        return {storable(key): storable(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list):
        return [storable(inner, depth + 1) for inner in value]
    if isinstance(value, str):
        return value.replace("\0", "\ufffd").encode(errors="replace").decode()
    return points.as_json(value) if isinstance(value, float) and not math.isfinite(value) else value
