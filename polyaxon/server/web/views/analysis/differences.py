"""Runs side by side: a row for each thing that any of them has."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from polyaxon.server.experiments.models import Experiment
from polyaxon.server.web.templatetags import ui
from polyaxon.server.web.views.analysis.params import flat


class ComparedRow(NamedTuple):
    name: str
    cells: list[str]
    differs: bool


class Section(NamedTuple):
    title: str
    rows: list[ComparedRow]

    @property
    def differing(self) -> int:
        return sum(row.differs for row in self.rows)


def sections(runs: Sequence[Experiment]) -> list[Section]:
    parts: dict[str, Callable[[Experiment], dict[str, Any]]] = {
        "Params": lambda run: flat(run.params),
        "Metrics": lambda run: run.metrics,
        "Resources": _resources,
        "Run": _facts,
    }
    found = (
        Section(title, list(_rows([read(run) for run in runs], by_name=title != "Run")))
        for title, read in parts.items()
    )
    return [section for section in found if section.rows]


def _rows(columns: list[dict[str, Any]], *, by_name: bool) -> Iterator[ComparedRow]:
    names = dict.fromkeys(name for column in columns for name in column)
    for name in sorted(names) if by_name else names:
        exact = [_exactly(column[name]) if name in column else ui.NOTHING for column in columns]
        short = [ui.value(column.get(name)) for column in columns]
        # Rounding must not make different values look alike.
        yield ComparedRow(name, short if len(set(short)) == len(set(exact)) else exact, len(set(exact)) > 1)


def _exactly(value: Any) -> str:
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return json.dumps(int(value) if is_whole else value, ensure_ascii=False)


def _resources(run: Experiment) -> dict[str, Any]:
    totals = {
        f"{resource} {bound}": ui.amount(count, resource)
        for resource, bounds in (run.total_resources or {}).items()
        for bound, count in bounds.items()
    }
    return {f"{role.name} replicas": role.count for role in run.spec.roles} | totals


def _facts(run: Experiment) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "status": run.status,
        "failure": run.status == "failed" and run.message,
        "duration": run.started_at and ui.elapsed(run),
        "project": run.project.name,
        "user": run.user.username,
        "kind": run.kind,
        "framework": run.spec.framework,
        "tags": ", ".join(run.tags),
        "image": run.image or run.spec.build.image,
        "commit": run.commit and run.commit[:12] + (", with changes" if run.dirty else ""),
        "code": run.code and run.code.digest[:12],
        "command": run.spec.command,
    }
    for role in run.spec.roles:
        main = role.template.main if role.template else {}
        facts[f"{role.name} image"] = role.image or main.get("image")
        facts[f"{role.name} command"] = role.command or (role.template and " ".join(role.template.arguments))
    return {name: fact for name, fact in facts.items() if fact}
