"""The filters and tags that format values. Templates have them without `load`."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django import template
from django.utils.html import format_html

from polyaxon.admission.amounts import PODS, RUNNING
from polyaxon.lifecycle.statuses import Reason, Status
from polyaxon.query.scanning import quoted
from polyaxon.server.accounts.usernames import user_segment
from polyaxon.server.experiments.models import Experiment, Job, Relation
from polyaxon.server.projects.models import Project
from polyaxon.spec.quantities import SIZES
from polyaxon.spec.scalars import rounded
from polyaxon.spec.tags import format_tags

register = template.Library()

NOTHING = "\N{EN DASH}"
MAX_CONFLICTS = 20
UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
register.filter("tag_line", format_tags)
register.filter("user_segment", user_segment)
LABELS = {
    "ephemeral_storage": "Disk",
    "ephemeral-storage": "Disk",
    "shm_size": "/dev/shm",
    "cpu": "CPU",
    "gpu": "GPU",
    "nvidia.com/gpu": "GPU",
    "tpu": "TPU",
    "memory": "Memory",
    PODS: "Pods",
    RUNNING: "Running",
}
NEARLY_FULL = 0.9
PART: dict[str, str] = {Relation.STEP: "step", Relation.FIRING: "scheduled run"}
PARTS = {"has_trials": "trials", "has_steps": "steps", "has_firings": "scheduled runs"}


@register.filter
def value(shown: Any) -> str:
    """Formats a param or a metric."""
    if isinstance(shown, float):
        return rounded(shown, 5)
    if isinstance(shown, str):
        return shown
    return NOTHING if shown is None else json.dumps(shown, ensure_ascii=False)


@register.filter
def amount(count: float | None, resource: str) -> str:
    """Formats a number of cores, MiB or devices."""
    if not isinstance(count, int | float):
        return NOTHING
    if resource not in SIZES:
        return rounded(round(count, 2))
    return f"{rounded(round(count / 1024, 1))} GiB" if count >= 1024 else f"{count:.0f} MiB"


@register.filter
def status(name: str) -> str:
    return format_html('<span class="status {0}">{0}</span>', name)


@register.filter
def moment(time: datetime | None) -> str:
    """Renders a <time> element, which `times.js` rewrites as a time ago in the reader's own zone."""
    if not time:
        return NOTHING
    return format_html('<time datetime="{}">{}</time>', time.isoformat(), f"{time:%Y-%m-%d %H:%M} UTC")


@register.filter
def span(seconds: float) -> str:
    """Formats a duration in its two largest units, such as `2h 5m`."""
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
    """Returns why a run failed or waits, if that says more than its status."""
    if run.reason == Reason.SILENT:
        return words(run.reason)
    if run.status not in (Status.FAILED, Status.QUEUED) or run.reason in (Reason.ERROR, Reason.AWAITING_ADMISSION):
        return ""
    return words(run.reason)


@register.filter
def aside(run: Experiment) -> str:
    """Returns what a list adds to a run's status. A schedule's message begins with its next firing."""
    if run.reason == Reason.SCHEDULED:
        return run.message.partition(";")[0]
    return words(run.reason) if run.reason == Reason.REUSED else cause(run)


@register.filter
def part(run: Experiment) -> str:
    """Names what a run is to its pipeline or schedule."""
    return PART.get(run.relation, "")


@register.filter
def parts(run: Experiment) -> str:
    """Names the runs that the platform makes for it, if it makes any."""
    return next((noun for trait, noun in PARTS.items() if getattr(run.traits, trait)), "")


@register.filter
def tail(text: str, length: int) -> str:
    """Keeps the end of a long text, since paths differ there."""
    return text if len(text) <= length else f"\N{HORIZONTAL ELLIPSIS}{text[1 - length :]}"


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


@register.filter
def label(resource: str) -> str:
    return LABELS.get(resource, resource)


@register.filter
def requests(totals: Mapping[str, Mapping[str, float]]) -> str:
    """Formats resource requests, such as `2 CPU, 4 GiB`. A limit with no request is the request too."""
    asked = {name: amount(bounds.get("requests") or bounds.get("limits"), name) for name, bounds in totals.items()}
    return ", ".join(text if name == "memory" else f"{text} {label(name)}" for name, text in sorted(asked.items()))


@register.filter
def as_typed(limit: float | None, resource: str) -> str:
    """Formats a limit for a form's field: exactly, so that saving the form changes nothing."""
    if limit is None:
        return ""
    if resource != "memory":
        return str(limit)
    return f"{int(limit) // 1024}Gi" if limit % 1024 == 0 else f"{limit}Mi"


@register.filter
def timeout(seconds: float) -> str:
    """Formats a duration as a file would have it, such as `2h` or `1h30m`."""
    return "".join(part for part in span(seconds).split() if not part.startswith("0")) or "0"


@register.simple_tag
def share(resource: str, used: Mapping[str, float], limits: Mapping[str, float]) -> str:
    """Renders a resource's use, with a bar if it has a limit."""
    taken, most = used.get(resource, 0), limits.get(resource)
    if most is None:
        return amount(taken, resource) if taken else NOTHING
    return format_html(
        '<span class="share{}"><span>{} <span class="muted">/ {}</span></span>'
        '<progress value="{}" max="{}" aria-label="{}"></progress></span>',
        " full" if taken >= most * NEARLY_FULL else "",
        amount(taken, resource),
        amount(most, resource),
        taken,
        most or 1,
        label(resource),
    )
