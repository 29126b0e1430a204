"""How pages show values. Templates have these without `load`."""

import json
from datetime import datetime
from typing import Any

from django import template
from django.utils.html import format_html

from polyaxon.lifecycle.statuses import Reason, Status
from polyaxon.query.scanning import quoted
from polyaxon.server.experiments.models import Experiment, Job
from polyaxon.server.projects.models import Project
from polyaxon.spec.scalars import rounded

register = template.Library()

NOTHING = "\N{EN DASH}"
MAX_CONFLICTS = 20
UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


@register.filter
def value(shown: Any) -> str:
    """A param or a metric."""
    if isinstance(shown, float):
        return rounded(shown, 5)
    if isinstance(shown, str):
        return shown
    return NOTHING if shown is None else json.dumps(shown, ensure_ascii=False)


@register.filter
def amount(count: float | None, resource: str) -> str:
    """Cores, MiB or devices."""
    if not isinstance(count, int | float):
        return NOTHING
    if resource != "memory":
        return rounded(round(count, 2))
    return f"{rounded(round(count / 1024, 1))} GiB" if count >= 1024 else f"{count:.0f} MiB"


@register.filter
def status(name: str) -> str:
    return format_html('<span class="status {0}">{0}</span>', name)


@register.filter
def moment(time: datetime | None) -> str:
    """`times.js` rewrites it as a time ago, in the reader's own zone."""
    if not time:
        return NOTHING
    return format_html('<time datetime="{}">{}</time>', time.isoformat(), f"{time:%Y-%m-%d %H:%M} UTC")


@register.filter
def span(seconds: float) -> str:
    """Its two largest units."""
    left, parts = max(round(seconds), 0), list[str]()
    for unit, size in UNITS:
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit}")
    return " ".join(parts[:2]) or "0s"


@register.filter
def elapsed(run: Experiment | Job) -> str:
    return NOTHING if (seconds := run.duration) is None else span(seconds)


@register.filter
def words(reason: str) -> str:
    return "out of memory" if reason == Reason.OOM_KILLED else reason.replace("_", " ")


@register.filter
def cause(run: Experiment) -> str:
    """Why it failed or waits, if that says more than its status."""
    if run.reason == Reason.SILENT:
        return words(run.reason)
    if run.status not in (Status.FAILED, Status.QUEUED) or run.reason in (Reason.ERROR, Reason.AWAITING_ADMISSION):
        return ""
    return words(run.reason)


@register.filter
def conflicts(found: dict[str, dict[str, Any]]) -> str:
    """Describes the params that a script logged with other values than it was given."""
    pairs = [f"{name}={one['logged']!s:.60} (given {one['given']!s:.60})" for name, one in found.items()]
    more = f", and {len(pairs) - MAX_CONFLICTS} more" if pairs[MAX_CONFLICTS:] else ""
    return f"The script logged other values than it was given: {', '.join(pairs[:MAX_CONFLICTS])}{more}."


@register.filter
def conflict_flag(found: dict[str, dict[str, Any]] | None) -> str:
    return format_html('<span class="conflict" title="{}">param conflict</span>', conflicts(found)) if found else ""


@register.filter
def list_path(project: Project | None) -> str:
    return f"/projects/{project.name}/" if project else "/experiments/"


@register.filter
def tag_query(tag: str) -> str:
    return f"tags:{quoted(tag)}"


@register.simple_tag
def run_link(run: Experiment) -> str:
    return format_html('<a class="run" href="/experiments/{0}/"><span class="id">#{0}</span> {1}</a>', run.pk, run.name)
