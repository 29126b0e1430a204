"""A pipeline's overview: its steps as a graph or a table, the details of one, and why it failed."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from django.core.paginator import Paginator
from django.http import Http404

from polyaxon.lifecycle.statuses import Status
from polyaxon.lifecycle.triggers import ENDED, StepStatus
from polyaxon.server.experiments.deleted_meanwhile import JUST_DELETED
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.pipelines.state import as_json, steps_as_json
from polyaxon.server.web import graph_layout
from polyaxon.server.web.graph_layout import Layout, lay_out
from polyaxon.server.web.views.experiment.overview import OverviewPage, culprit_of, last_lines_of
from polyaxon.spec.kinds import Kind

PAGE_SIZE = 100
LEAST_STRETCH, MOST_STRETCH = 1.28, 2.5
"""Pixels for a unit of the layout's width. Long names raise the least, and the graph then scrolls sideways."""
PIXELS_PER_LETTER, AROUND_A_NAME, USUAL_WIDTH = 7, 30, 1400
ORDER = (*ENDED, *reversed(Status), StepStatus.WAITING)
WORST_FIRST = (Status.FAILED, Status.STOPPED, *ORDER)


@dataclass(frozen=True)
class ShownStep:
    """A step, or an item of one."""

    state: dict[str, Any]
    """As the API has it."""
    kind: Kind

    @cached_property
    def parts(self) -> list["ShownStep"]:
        return [ShownStep(item, self.kind) for item in self.state.get("items") or ()]

    @property
    def whole(self) -> str:
        """The name of the step that it is, or is an item of."""
        return str(self.state["name"]).partition("[")[0]

    @property
    def link(self) -> str:
        """The log of the run that did its work, or the page of one that has no log. Empty if it has no run."""
        run, reused = self.state["experiment"], self.state["reused"]
        if not run:
            return ""
        if not self.kind.traits.has_jobs or reused == run:  # the latter once the run that it took is deleted
            return f"/experiments/{run}/"
        return f"/experiments/{reused or run}/logs/"

    @property
    def note(self) -> str:
        """What it has to say beyond its status, briefly."""
        state = self.state
        if self.parts:
            counts = sorted(_counts(self.parts), key=lambda count: WORST_FIRST.index(count[0]))
            return ", ".join(f"{count:,} {status}" for status, count in counts)
        if state["reused"]:
            return "reused" if state["reused"] == state["experiment"] else f"reused #{state['reused']}"
        is_plain = state["status"] in (Status.RUNNING, Status.SUCCEEDED) and self.link.endswith("/logs/")
        return "" if is_plain else str(state["message"]).removeprefix(f"{state['status']} ")


class PipelinePage(OverviewPage):
    template_name = "web/workflows/pipeline.html"

    def content(self, pk: int) -> dict[str, Any]:
        asked, pipeline = self.request.GET, as_json(self.experiment)
        steps = {state["name"]: ShownStep(state, Kind(state["kind"])) for state in steps_as_json(self.experiment)}
        if not steps:
            raise Http404(JUST_DELETED)
        leaves = [leaf for step in steps.values() for leaf in step.parts or [step]]
        shown = {
            "concurrency": pipeline["concurrency"],
            "counts": _counts(leaves),
            "ended": sum(leaf.state["status"] in ENDED for leaf in leaves),
            "total": len(leaves),
            **_failure(pipeline["culprit"], leaves),
        }
        if chosen := steps.get(asked.get("step", "")):
            items = _page(chosen.parts, asked.get("item_status"), asked.get("item_page"))
            shown |= {"chosen": chosen, "item_counts": _counts(chosen.parts), "item_page": items}
        if asked.get("show") == "table":
            listed = leaves if asked.get("status") else list(steps.values())
            shown["table"] = _page(listed, asked.get("status"), asked.get("page"))
        else:
            shown["graph"] = _graph(steps)
        return super().content(pk) | shown


def _counts(steps: list[ShownStep]) -> list[tuple[str, int]]:
    return sorted(Counter(step.state["status"] for step in steps).items(), key=lambda count: ORDER.index(count[0]))


def _page(steps: list[ShownStep], status: str | None, number: str | None) -> Any:
    return Paginator([step for step in steps if status in (None, step.state["status"])], PAGE_SIZE).get_page(number)


def _failure(culprit: dict[str, Any] | None, leaves: list[ShownStep]) -> dict[str, Any]:
    failed = (leaf for leaf in leaves if leaf.state["status"] == Status.FAILED)
    if not culprit or not (step := next((one for one in failed if one.state["name"] == culprit["step"]), None)):
        return {}
    run = Experiment.objects.only("culprit").filter(pk=step.state["experiment"]).first()
    return {"failed": step, "failed_lines": last_lines_of(culprit_of(run) if run else None)}


def _graph(steps: dict[str, ShownStep]) -> dict[str, Any]:
    layout = _layout(tuple((name, tuple(step.state["needs"])) for name, step in steps.items()))
    places = layout.places
    fitting = (max(map(len, steps)) * PIXELS_PER_LETTER + AROUND_A_NAME) / graph_layout.STEP_WIDTH
    stretch = min(max(fitting, LEAST_STRETCH), MOST_STRETCH)
    return {
        "layout": layout,
        "is_broad": layout.width * stretch > USUAL_WIDTH,
        "size": f"--width: {layout.width:.0f}; --height: {layout.height:.0f}; "
        f"--least: {stretch:.2f}px; --most: {MOST_STRETCH}px; "
        f"--step-width: {graph_layout.STEP_WIDTH}; --step-height: {graph_layout.STEP_HEIGHT}",
        "nodes": [
            (steps[name], places[name].anchor, f"--x: {places[name].x:.0f}; --y: {places[name].y:.0f}")
            for name in sorted(places, key=lambda name: (places[name].y, places[name].x))  # as Tab then walks them
        ],
    }


@lru_cache(maxsize=16)
def _layout(needs: tuple[tuple[str, tuple[str, ...]], ...]) -> Layout:
    """A live page asks every two seconds, and a pipeline's graph never changes."""
    return lay_out(dict(needs))
