"""How the cluster, the notebooks and a project's settings show amounts, and how forms hold values."""

from collections.abc import Mapping

from django import template
from django.utils.html import format_html

from polyaxon.admission.amounts import PODS, RUNNING
from polyaxon.server.accounts.usernames import user_segment
from polyaxon.server.web.templatetags.ui import NOTHING, amount, span
from polyaxon.spec.tags import format_tags

register = template.Library()
register.filter("tag_line", format_tags)
register.filter("user_segment", user_segment)

LABELS = {
    "cpu": "CPU",
    "gpu": "GPU",
    "nvidia.com/gpu": "GPU",
    "tpu": "TPU",
    "memory": "Memory",
    PODS: "Pods",
    RUNNING: "Running",
}
NEARLY_FULL = 0.9


@register.filter
def label(resource: str) -> str:
    return LABELS.get(resource, resource)


@register.filter
def requests(totals: Mapping[str, Mapping[str, float]]) -> str:
    """Such as `2 CPU, 4 GiB`. A limit with no request is the request too."""
    asked = {name: amount(bounds.get("requests") or bounds.get("limits"), name) for name, bounds in totals.items()}
    return ", ".join(text if name == "memory" else f"{text} {label(name)}" for name, text in sorted(asked.items()))


@register.filter
def as_typed(limit: float | None, resource: str) -> str:
    """A limit as a field holds it: exactly, so that saving the form changes nothing."""
    if limit is None:
        return ""
    if resource != "memory":
        return str(limit)
    return f"{int(limit) // 1024}Gi" if limit % 1024 == 0 else f"{limit}Mi"


@register.filter
def timeout(seconds: float) -> str:
    """As a file has it: 2h, 1h30m."""
    return "".join(part for part in span(seconds).split() if not part.startswith("0")) or "0"


@register.simple_tag
def share(resource: str, used: Mapping[str, float], limits: Mapping[str, float]) -> str:
    """Use against its limit, with a bar if there is one."""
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
