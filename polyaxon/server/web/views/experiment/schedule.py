"""A schedule's overview: when it fires, and what has become of its due times."""

from typing import Any

from django.core.paginator import Paginator

from polyaxon.lifecycle.schedule import Outcome
from polyaxon.server.schedules.state import as_json, operation_of
from polyaxon.server.web.views.experiment.overview import OverviewPage

PAGE_SIZE = 25
OF_THE_FIRING = ("schedule", "due_at", "last_due_at", "count", "by_hand", "outcome", "message")
OF_THE_RUN = ("name", "status", "message", "seconds_run", "counting_since")
OVERLAP = {"skip": "the firing is skipped", "wait": "the firing waits for it", "allow": "both run"}
CATCH_UP = {"latest": "the latest missed firing", "all": "every missed firing", "none": "no missed firing"}


class SchedulePage(OverviewPage):
    template_name = "web/workflows/schedule.html"

    def content(self, pk: int) -> dict[str, Any]:
        schedule, operation = as_json(self.experiment), operation_of(self.experiment)
        timetable, counts = operation.timetable, schedule["counts"]
        firings = self.experiment.firings.select_related("experiment").order_by("-pk")
        firings = firings.only(*OF_THE_FIRING, *(f"experiment__{name}" for name in OF_THE_RUN))
        page = Paginator(firings, PAGE_SIZE).get_page(self.request.GET.get("page"))
        return super().content(pk) | {
            "schedule": schedule,
            "fired": operation.child.kind.traits.noun,
            "next_at": schedule["next_at"] and timetable.shown(schedule["next_at"]),
            "overlap": OVERLAP[timetable.overlap],
            "catch_up": CATCH_UP[timetable.catch_up],
            "counts": [(outcome.value, counts[outcome]) for outcome in Outcome if counts.get(outcome)],
            "page": page,
            "firings": [(one, timetable.shown(one.due_at), timetable.shown(one.last_due_at)) for one in page],
        }
