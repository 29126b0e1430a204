"""Checks all that a pipeline or a schedule will run, as far as that is known. Each is checked again at its start."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from django.conf import settings
from django.utils import timezone

from polyaxon.formats.core.limits import MAX_PROBLEMS
from polyaxon.lifecycle.due_times import due_times
from polyaxon.server.experiments.submission.children import draft_child
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.spec.messages import listing
from polyaxon.spec.operation import Child, leaves
from polyaxon.spec.problems import InvalidSpec
from polyaxon.spec.timetable import Timetable

EMBEDDED_SCHEDULE = (
    "it fires only while this machine is awake and its server runs; after a reboot, `polyaxon server start` starts that"
)
_NOT_REVIEWED: dict[str, Any] = {
    **dict.fromkeys(("name", "description", "tags", "params", "command", "template"), True),
    "environment": {"env"},
}


def validate_children(draft: Draft, validated: Callable[[Draft], Draft]) -> Draft:
    """Adds their warnings and notes, or raises InvalidSpec. Since a check may call the cluster, like ones share it."""
    alike = defaultdict[tuple[str, ...], list[tuple[str, Child]]](list)
    for key, folder, child in leaves(draft.operation):
        alike[folder, child.kind, child.operation.workload.model_dump_json(exclude=_NOT_REVIEWED)].append((key, child))
    refusals, warnings, notes = (defaultdict[str, list[str]](list) for _ in range(3))
    for (folder, *_), children in alike.items():
        keys = [key for key, _ in children]
        try:
            checked = validated(draft_child(draft, _with_a_command(children[0][1]), folder))
            found = [(warnings, text) for text in checked.warnings] + [(notes, text) for text in checked.notes]
        except InvalidSpec as error:
            found = [(refusals, problem.message) for problem in error.problems]
        for remarks, text in found:
            remarks[text] += keys

    def worded(remarks: dict[str, list[str]]) -> list[str]:
        """Names the steps that each is about, unless that is all of them."""
        total = sum(map(len, alike.values()))
        return [f"{listing(keys)}: " * (len(keys) < total) + text for text, keys in remarks.items()][:MAX_PROBLEMS]

    timetable = getattr(draft.operation, "timetable", None)
    draft.refuse([*(_if_over(timetable) if timetable else []), *worded(refusals)])
    own_notes = [EMBEDDED_SCHEDULE] if timetable and settings.EMBEDDED else []
    return replace(
        draft, warnings=list(dict.fromkeys(draft.warnings + worded(warnings))), notes=own_notes + worded(notes)
    )


def _if_over(timetable: Timetable) -> list[str]:
    now = timezone.now()
    if (first := next(due_times(timetable, now), None)) and first >= now:
        return []
    return [f"schedule: no time is left for it to fire ({timetable.summary}); it is {timetable.shown(now)}"]


def _with_a_command(child: Child) -> Child:
    """Lets the pods of a preview be rendered, whose command may wait for a value."""
    spec = child.operation.workload
    if spec.command or not child.template:
        return child
    operation = child.operation.with_workload(spec.model_copy(update={"command": ":"}))
    return child.model_copy(update={"operation": operation})
