"""The page that compares runs: their curves overlaid, and a table of what differs."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from polyaxon.lifecycle.triggers import UNSTARTED, StepStatus
from polyaxon.server.core.ids import id_in
from polyaxon.server.experiments.access import visible_experiments
from polyaxon.server.experiments.environments import main_environments
from polyaxon.server.experiments.models import Experiment, Step
from polyaxon.server.experiments.models.experiment import having
from polyaxon.server.projects.access import may
from polyaxon.server.projects.models import Role
from polyaxon.server.schedules.state import operation_of
from polyaxon.server.sweeps.trial_params import flat
from polyaxon.server.web.templatetags import ui
from polyaxon.server.web.views.base import Page
from polyaxon.server.web.views.experiment import charts
from polyaxon.server.web.views.experiment.base import has_tab
from polyaxon.server.web.views.grouped import GroupChoice
from polyaxon.server.web.views.saved_views import views_menu

MAX_RUNS = 20
SUGGESTED = 50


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


class ComparePage(Page):
    template_name = "web/analysis/compare.html"
    section = "experiments"

    def content(self) -> dict[str, Any]:
        words = ",".join(self.request.GET.getlist("ids")).replace(",", " ").split()
        meant = {word: id_in(word.removeprefix("#")) for word in words}
        asked = list(dict.fromkeys(pk for pk in meant.values() if pk is not None))
        ids, visible = asked[:MAX_RUNS], visible_experiments(self.user)
        found = visible.select_related("project", "user", "code").in_bulk(ids)
        runs = [found[pk] for pk in ids if pk in found]
        projects = {run.project for run in runs}
        project = next(iter(projects)) if len(projects) == 1 else None
        nearby = visible.filter(project__in=projects) if projects else visible
        suggested = (
            nearby.filter(having("has_metrics"), having("has_outputs"), ~having("is_service"))
            .exclude(pk__in=ids)
            .order_by("-pk")
        )
        sections, has_results = _sections(runs), all(has_tab(run, "charts") for run in runs)
        return {
            "runs": runs,
            "ids": [run.pk for run in runs],
            "project": project,
            "may_board": project and has_results and may(self.user, project, Role.MEMBER),
            "views": views_menu(self.user, project, self.request.GET.get("saved"), is_comparison=True),
            "live": "off" if all(run.is_final for run in runs) else "on",
            "most": MAX_RUNS,
            "left_out": len(asked) - len(ids),
            "missing": [pk for pk in ids if pk not in found],
            "unreadable": [word for word in words if meant[word] is None],
            "suggested": suggested.values_list("pk", "name", "status")[:SUGGESTED],
            "sections": sections,
            "differing": sum(section.differing for section in sections),
            "curves": charts.by_run(runs),
            **GroupChoice.of(self.request.GET).of_comparison(runs),
        }


def _sections(runs: Sequence[Experiment]) -> list[Section]:
    steps = _steps(runs)
    parts: dict[str, Callable[[Experiment], dict[str, Any]]] = {
        "Params": lambda run: flat(run.params),
        "Metrics": lambda run: run.metrics,
        "Logged outputs": lambda run: flat(run.logged_outputs),
        "Steps": lambda run: steps[run.pk],
        "Resources": _resources,
        "Run": _facts,
    }
    found = (
        Section(title, list(_rows([read(run) for run in runs], by_name=title not in ("Steps", "Run"))))
        for title, read in parts.items()
    )
    return [section for section in (*found, *_environment_sections(runs)) if section.rows]


def _environment_sections(runs: Sequence[Experiment]) -> Iterator[Section]:
    """A run that has no record differs from none, or its every package would."""
    environments = list(map(main_environments(runs).get, (run.pk for run in runs)))
    for title, columns in (
        ("Environment", [found.facts if found else {} for found in environments]),
        ("Packages", [found.packages if found else {} for found in environments]),
    ):
        rows = []
        for name, cells, _ in _rows(columns, by_name=title == "Packages"):
            shown = [cell if column else "not recorded" for cell, column in zip(cells, columns, strict=True)]
            rows.append(ComparedRow(name, shown, len({column.get(name) for column in columns if column}) > 1))
        yield Section(title, rows)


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


def _steps(runs: Sequence[Experiment]) -> dict[int, dict[str, Any]]:
    """Returns the status of each pipeline's steps."""
    found: dict[int, dict[str, Any]] = {run.pk: {} for run in runs}
    rows = Step.objects.filter(pipeline__in=[run for run in runs if run.traits.has_steps], number=0)
    for pipeline, name, status in rows.values_list("pipeline", "name", "status"):
        found[pipeline][name] = StepStatus.WAITING.value if status in UNSTARTED else status
    return found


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
        "schedule": run.traits.has_firings and operation_of(run).timetable.summary,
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
