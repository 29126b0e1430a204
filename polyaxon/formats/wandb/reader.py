"""Reads a W&B sweep as a group. What its file cannot say comes from sections of a polyaxonfile, merged into it."""

import json
import re
import unicodedata
from dataclasses import astuple, replace
from itertools import islice
from typing import Annotated, Any

from pydantic import Field

from polyaxon.formats.core.limits import COMMANDS_SHOWN, MAX_NAME, MAX_TEXT_BYTES
from polyaxon.formats.core.reading import NO_END, Advice, Dialect, Given, Reading
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.tree import Node, ReadBudget, from_value, merge
from polyaxon.formats.core.validation import Image, Text, validate
from polyaxon.formats.polyaxon.v1 import reader as polyaxonfile
from polyaxon.formats.polyaxon.v1.frameworks import OLD_FRAMEWORKS
from polyaxon.formats.wandb import command
from polyaxon.formats.wandb.keys import warn_of_others
from polyaxon.formats.wandb.method import Method, read_search
from polyaxon.formats.wandb.parameters import Space, read_space
from polyaxon.lifecycle.diagnosis import Remedies
from polyaxon.search import algorithms
from polyaxon.search.space import grid, typical_value
from polyaxon.spawners.plan import Runtime
from polyaxon.spawners.wandb import config_file
from polyaxon.spec import axes, nested
from polyaxon.spec.fields import PositiveCount, Section
from polyaxon.spec.operation import Sweep
from polyaxon.spec.problems import InvalidSpec, NoEnd, Problem
from polyaxon.spec.search import Axis, Search
from polyaxon.spec.workload import Template, Workload

SECTIONS = ("build", "environment", "termination", "scheduling", "working_folder", "tags")
"""The keys of a polyaxonfile that a sweep may have too."""
_READ_APART = ("parameters", "command", "metric", "early_terminate", "apiVersion", "kind")
_REFUSED = {
    "scheduler": "a scheduler is not supported; remove it, and use the method grid, random or bayes",
    "job": "a job of W&B Launch is not supported; name its script in program, and its image with --image",
    "metrics": "a sweep has one objective; write it under `metric`",
}
_HINTS = {
    "controller": "the server always runs the search",
    "count": "for a number of trials write run_cap, or pass --max-trials",
    "hptuning": "write concurrency, max_trials, max_duration or seed under `sweep:`",
    **dict.fromkeys(("concurrency", "max_trials", "max_duration"), "move it under `sweep:`"),
    **dict.fromkeys(SECTIONS, "it is read only if it is written as in a polyaxonfile"),
    "scheduler": "to give it to the script, move it under parameters",
    "metrics": "write the objective under `metric`",
    "image": "pass --image, or move it under `build:`",
    **dict.fromkeys(("env", "resources"), "move it under `environment:`"),
}


class Head(Section):
    method: Method
    program: Annotated[Text, Field(min_length=1)] | None = None
    name: str = ""
    description: str = ""
    project: Text = ""
    entity: Text = ""
    run_cap: PositiveCount | None = None
    image_uri: Image | None = None


def recognises(at: Cursor) -> bool:
    """Also takes a sweep that lacks one of its two required keys, so that the message is about that."""
    keys = at.node.entries.keys()
    if keys >= {"method", "parameters"}:
        return True
    return (
        not keys & {"version", "kind", "apiVersion"} and len(keys & {"method", "parameters", "program", "metric"}) > 1
    )


def read(at: Cursor, given: Given) -> Reading:
    head = _read_head(at)
    method, run_cap = (head.method, head.run_cap) if head else ("", None)
    space = read_space(at / "parameters", given.params, is_grid=method == "grid")
    words = command.read_command(at / "command", head.program if head else "", at / "program")
    base = _read_sections(at, head, given)
    search = read_search(at, method, run_cap, space.axes or _one_point(space))
    at.report.raise_errors()
    assert head
    assert search

    content = json.dumps([astuple((at / "parameters").node.place), words, space.constants, space.places])
    trial = Template(dialect=DIALECT.name, base=base, content=content)
    trials = _count(search, head, at)
    points = [{axis.name: typical_value(axis) for axis in search.axes}]
    if head.method == "grid":
        points = list(islice(grid(search.axes), min(COMMANDS_SHOWN, trials or 1)))
    return Reading(
        Sweep(search=search, trial=trial, workload=instantiate(trial, replace(given, params=points[0]))),
        warnings=at.report.in_order(at.report.warnings),
        blockers=at.report.blockers,
        commands=[command.script(words, space.params_at(point)) for point in points],
        trials=trials,
        given_params=space.pinned,
        code_paths=command.code_paths(words, head.program),
    )


def instantiate(template: Template, given: Given) -> Workload:
    assert template.base
    place, words, constants, places = json.loads(template.content)
    params = Space(constants, [], places, {}).params_at(given.params)
    ordered = json.dumps(params)
    too_large = Problem(f"a trial's arguments are over {MAX_TEXT_BYTES:,} bytes; put large values in a file", *place)
    # The first bound comes before any text is made, since a command may repeat a macro thousands of times.
    if len(ordered) * max(1, sum(word in command.ARGUMENTS for word in words)) > MAX_TEXT_BYTES:
        raise InvalidSpec([too_large])
    script = command.script(words, params)
    if max(len(text.encode()) for text in (script, config_file(params))) > MAX_TEXT_BYTES:
        raise InvalidSpec([too_large])
    options = template.base.runtime_options.model_copy(update={"ordered_params": ordered})
    spec = template.base.with_env(template.base.environment.env | given.env)
    return spec.model_copy(update={"params": params, "command": script, "runtime_options": options})


ADVICE = Advice(
    remedies=Remedies(
        package="give an --image that has it, or add a `pip install` to build.build_steps in a further -f",
        memory="raise --memory",
        shared_memory="raise --memory, and environment.resources.shm_size in a further -f",
        disk="raise environment.resources.ephemeral_storage in a further -f, or write to a volume",
    ),
    pass_param="have the script read it from wandb.config, or from the arguments that ${{args}} gives it",
    report_metric="it logged {logged}; metric.name must be a key that the script gives to wandb.log()",
    algorithm_names={"grid_search": "grid", "random_search": "random", "bo": "bayes"},
    report_example='wandb.log({{"{name}": 0.31}})',
)
DIALECT = Dialect("wandb", recognises, read, instantiate, advice=ADVICE, takes_sections=True)


def _read_head(at: Cursor) -> Head | None:
    refused = [key for key in _REFUSED if _is_wandbs(at / key)]
    for key in refused:
        (at / key).refuse(_REFUSED[key])
    known = [*Head.model_fields, *_READ_APART, *_sections(at)]
    warn_of_others(at.with_keys(at.node.entries.keys() - refused), known, _HINTS)
    return validate(Head, at.with_keys(Head.model_fields))


def _is_wandbs(at: Cursor) -> bool:
    """Tells a feature that we lack from a key of the file's own, such as `scheduler: cosine` or `metrics: [acc]`."""
    if at.key == "metrics":
        return isinstance(at.node.value, list) and any(one.node.entries for one in at)
    return bool(at.node.entries) if at.key == "scheduler" else at.is_written


def _sections(at: Cursor) -> list[str]:
    """Leaves out a key such as `environment: prod`, which is the file's own and only has the name of a section."""
    return [key for key in SECTIONS if not isinstance((at / key).node.value, str)]


def _read_sections(at: Cursor, head: Head | None, given: Given) -> Workload | None:
    """Returns what all trials share. The polyaxonfile's reader reads the sections, with a stand-in for the command."""
    for key in ("replicas", *OLD_FRAMEWORKS):
        if (at / "environment" / key).is_written:
            (at / "environment" / key).refuse("a W&B trial has one replica; for more, write a polyaxonfile's group")
    file: dict[str, Any] = {"version": 1, "kind": "experiment", "run": {"cmd": "true"}}
    if head and head.image_uri:
        file["build"] = {"image": head.image_uri}
    tree: Node = merge(from_value(file, at.node.place, ReadBudget()), at.with_keys(_sections(at)).node)
    try:
        spec = polyaxonfile.read(at.with_node(tree), replace(given, params={}, env={})).spec
    except InvalidSpec:  # its problems are in the file's report, with the others
        return None
    if not head:
        return None
    account = {f"WANDB_{key.upper()}": getattr(head, key) for key in ("project", "entity") if getattr(head, key)}
    own = {
        "dialect": DIALECT.name,
        "name": re.sub(r"[^\w-]+", "-", unicodedata.normalize("NFC", head.name)).strip("-")[:MAX_NAME] or None,
        "description": head.description,
        "runtime": Runtime.WANDB,
        "strict_shell": False,
    }
    return spec.with_env(account | spec.environment.env).model_copy(update=own)


def _one_point(space: Space) -> list[Axis]:
    """Returns an axis for a sweep in which nothing varies, since a search needs one."""
    found = ((name, keys) for name, keys in space.places.items() if len(keys) == 1 and name in space.constants)
    return [axes.choice(name, [nested.value_at(space.constants, keys)]) for name, keys in islice(found, 1)]


def _count(search: Search, head: Head, at: Cursor) -> int | None:
    trials = algorithms.count_trials(search)
    if trials is None:
        (at / "method").warning(f"{NO_END}; add run_cap, or pass --max-trials or --max-duration", NoEnd)
    elif head.method != "grid" and trials != head.run_cap:
        (at / "method").warning(f"each point is tried once, and there are {trials:,}; W&B would go on, and repeat them")
    return trials
