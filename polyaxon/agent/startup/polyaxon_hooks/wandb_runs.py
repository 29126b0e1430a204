"""Turns the records of the `wandb` client, which are Protocol Buffers with JSON values, into lines for the spool."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .media_files import MediaFiles
from .spool_file import SpoolFile
from .wandb_sweep import Summaries, note_ending, own_sweep, without_shadowed

KINDS = {"image-file": "image", "audio-file": "audio", "table-file": "table", "html-file": "html"}
MAX_WARNINGS = 5


class Runs:
    """The runs of this process, by W&B's id."""

    def __init__(self, spool: str) -> None:
        self.spool, self.media = SpoolFile(spool), _media_files()
        self._runs: dict[str, Run] = {}
        self._warned: set[str] = set()

    def get(self, key: str) -> Run:
        if key not in self._runs:
            self._runs[key] = Run(self, key, is_first=not self._runs)
        return self._runs[key]

    def note_start(self, started: Any) -> None:
        """Takes what `wandb.init` returns. A run that an account resumes goes on from its earlier step."""
        run = self._runs.get(getattr(started, "id", ""))
        if run:
            run.folder = Path(started.dir)
            run.step = max(run.step, started.step) if started.resumed else run.step

    def warn(self, words: str) -> None:
        if words not in self._warned and len(self._warned) < MAX_WARNINGS:
            self._warned.add(words)
            self.spool.write([{"warning": words}])


class Run:
    def __init__(self, runs: Runs, key: str, *, is_first: bool) -> None:
        self._runs, self._key, self._is_first = runs, key, is_first
        self.folder: Path | None = None
        self.step = 0
        self._name = key
        self._axes: dict[str, str] = {}
        """For each metric or pattern of `define_metric`, the metric that it is charted along."""
        self._latest: dict[str, Any] = {}
        self._summaries = Summaries()
        # The first run to be heard of becomes the job's own. That should be rank 0's, which often logs alone.
        self._held: list[dict[str, Any]] | None = [] if _is_later_rank() else None
        self._write({"script": sys.argv[0] if sys.argv else ""})

    def describe(self, run: Any) -> None:
        self._name = run.display_name or self._name
        described = {"name": run.display_name, "description": run.notes, "tags": list(run.tags)}
        self._write(*({name: value} for name, value in described.items() if value))
        self.configure(run.config)

    def configure(self, config: Any) -> None:
        params = {name: value for name, value in _items(config.update) if not name.startswith("_wandb")}
        if params:
            self._write({"params": without_shadowed(params)})

    def define(self, metric: Any) -> None:
        if metric.step_metric:
            self._axes[metric.name or metric.glob_name] = metric.step_metric
        if own_sweep():
            self._summaries.define(metric)

    def log(self, history: Any) -> None:
        values, is_given = dict(_flattened(_items(history.item))), history.HasField("step")
        moment = values.get("_timestamp") or time.time()
        values = {name: value for name, value in values.items() if not name.startswith("_")}
        step = history.step.num if is_given else self.step
        commits = history.action.flush if history.HasField("action") else not is_given
        self.step = max(self.step, step + commits)
        self._latest.update((axis, values[axis]) for axis in self._axes.values() if axis in values)
        by_step: dict[int | None, dict[str, float]] = {}
        for name, value in values.items():
            own_step = self._step_on_axis(name)
            if isinstance(value, (int, float)):
                by_step.setdefault(own_step, {})[name] = value
            else:
                self._save(name, step if own_step is None else own_step, moment, value)
        self._release()
        self._write(
            *(
                {"time": moment, "step": step, "counted": not is_given, "metrics": numbers}
                if own_step is None
                else {"time": moment, "step": own_step, "metrics": numbers}
                for own_step, numbers in by_step.items()
            )
        )
        summary = dict(self._summaries.after(values))
        if summary:
            self._write({"time": moment, "step": step, "summary": summary})

    def summarise(self, summary: Any) -> None:
        values = {name: value for name, value in _flattened(_items(summary.update)) if not name.startswith("_")}
        numbers = {name: value for name, value in values.items() if isinstance(value, (int, float))}
        step = max(0, self.step - 1)
        for name in values.keys() - numbers.keys():
            self._save(name, step, time.time(), values[name])
        if numbers:
            self._release()
            self._write({"time": time.time(), "step": step, "summary": numbers})

    def finish(self, ending: Any) -> None:
        self._release()
        message = f"its script finished it with the exit code {ending.exit_code}"
        self._write({"status": "failed", "message": message} if ending.exit_code else {"status": "succeeded"})
        note_ending(self._key, ending.exit_code)

    def _step_on_axis(self, name: str) -> int | None:
        """Returns the script's own step for a metric, as Lightning and Transformers give it, if it is a whole one."""
        patterns = (axis for pattern, axis in reversed(list(self._axes.items())) if _matches(name, pattern))
        value = self._latest.get(self._axes.get(name) or next(patterns, ""))
        return int(value) if isinstance(value, (int, float)) and abs(value) < 2**62 and value == int(value) else None

    def _save(self, name: str, step: int, moment: float, value: Any) -> None:
        if isinstance(value, (str, list)):
            if self._latest.get(name) == value:  # such as the phase, which is logged with every point
                return
            self._latest[name] = value
        shown = name if self._is_first else f"{self._name}/{name}"
        for kind, extension, content in self._contents(value) if self._runs.media else ():
            problem = self._runs.media and self._runs.media.save(kind, shown, step, moment, extension, content)
            if problem:
                self._runs.warn(problem)

    def _contents(self, value: Any) -> Iterator[tuple[str, str, bytes]]:
        if isinstance(value, str):
            yield "text", "txt", value.encode(errors="replace")
        elif isinstance(value, list):
            yield "text", "txt", json.dumps(value).encode()
        elif value and value["_type"] == "histogram" and "bins" in value:
            yield "histogram", "json", json.dumps({"edges": value["bins"], "counts": value["values"]}).encode()
        elif value and self.folder:
            files = [("image", path) for path in value.get("filenames", ()) if value["_type"] == "images/separated"]
            parts = [value, *value.get("audio", ()), *value.get("html", ())]
            files += [(KINDS[part["_type"]], part["path"]) for part in parts if part.get("_type") in KINDS]
            for kind, path in files:
                yield kind, path.rpartition(".")[2], (self.folder / path).read_bytes()

    def _write(self, *records: dict[str, Any]) -> None:
        lines = [{"via": "wandb", "run": self._key, **record} for record in records]
        if self._held is None:
            self._runs.spool.write(lines)
        else:
            self._held += lines

    def _release(self) -> None:
        held, self._held = self._held, None
        self._runs.spool.write(held or ())


def _items(items: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    return ((".".join(item.nested_key) or item.key, json.loads(item.value_json)) for item in items)


def _flattened(items: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Joins the keys of maps with dots, as W&B does. A map with a `_type` is a piece of media."""
    for name, value in items:
        if isinstance(value, dict) and "_type" not in value:
            yield from _flattened((f"{name}.{key}", inner) for key, inner in value.items())
        else:
            yield name, value


def _matches(name: str, pattern: str) -> bool:
    return pattern.endswith("*") and name.startswith(pattern[:-1])


def _is_later_rank() -> bool:
    return os.environ.get("LOCAL_RANK", os.environ.get("OMPI_COMM_WORLD_LOCAL_RANK", "0")) != "0"


def _media_files() -> MediaFiles | None:
    env = os.environ
    task = json.loads(env.get("POLYAXON_AGENT_TASK_INFO") or env.get("POLYAXON_TASK_INFO") or "{}")
    source = env.get("POLYAXON_EXPERIMENT_ID", 0), env.get("POLYAXON_ATTEMPT", 0)
    outputs, replica = env.get("POLYAXON_RUN_OUTPUTS_PATH"), f"{task.get('type', 'master')}-{task.get('index', 0)}"
    return MediaFiles(outputs, *source, replica) if outputs else None
