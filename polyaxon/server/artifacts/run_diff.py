"""Finds what differs between two runs: their params, command, environment, packages and code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from polyaxon.query.columns import leaves
from polyaxon.server.artifacts import code_diff
from polyaxon.server.artifacts.code_diff import CodeDiff
from polyaxon.server.experiments.environments import launcher_of, main_environments
from polyaxon.server.experiments.models import Experiment


@dataclass(frozen=True)
class Difference:
    name: str
    change: str
    """`added`, `removed` or `changed`, which tells a missing value from a null."""
    before: Any
    after: Any


@dataclass(frozen=True)
class RunDiff:
    params: list[Difference]
    setup: list[Difference]
    packages: list[Difference]
    code: CodeDiff
    unknown: list[str]
    """A sentence for each part that could not be compared."""


def compare(before: Experiment, after: Experiment) -> RunDiff:
    runs = before, after
    environments = list(map(main_environments(runs).get, (before.pk, after.pk)))
    setups = [_setup(launcher_of(run)) for run in runs]
    facts = [environment.facts if environment else {} for environment in environments]
    known = facts[0].keys() | facts[1].keys() if all(facts) else set()
    if not all(environment and environment.python for environment in environments):
        known.discard("Python")
    for setup, own in zip(setups, facts, strict=True):
        setup |= {name: fact for name, fact in own.items() if name in known}
    packages = [environment.packages if environment and environment.python else None for environment in environments]
    codes = [launcher_of(run).code for run in runs]
    lacking: dict[str, Sequence[object]] = {
        "Python packages": packages,
        "machine": [own or None for own in facts],
        "code": codes,
    }
    of_others = [run for run in runs if not run.spec.roles]
    return RunDiff(
        _differences(leaves(before.params), leaves(after.params)),
        _differences(*setups),
        _differences(packages[0], packages[1]) if packages[0] is not None and packages[1] is not None else [],
        code_diff.compare(codes[0], codes[1]) if codes[0] and codes[1] else CodeDiff(),
        [
            f"Experiment {run.pk} has no record of its {part}."
            for part, values in lacking.items()
            for run, value in dict(zip(runs, values, strict=True)).items()
            if value is None and (part == "code" or run not in of_others)
        ]
        + [f"The {run.traits.noun} {run.pk} runs nothing itself; compare its runs for the rest." for run in of_others],
    )


def _setup(run: Experiment) -> dict[str, Any]:
    setup: dict[str, Any] = {
        "command": run.spec.command,
        "image": run.image or run.spec.build.image,
        "commit": run.commit and run.commit[:12] + (", with changes" if run.dirty else ""),
    }
    if timetable := getattr(run.operation, "timetable", None):
        setup["schedule"] = timetable.summary
    for role in run.spec.roles if run.traits.is_managed else ():
        setup[f"{role.name} replicas"] = role.count
        setup[f"{role.name} command"] = role.command or (role.template and " ".join(role.template.arguments))
    return {name: value for name, value in setup.items() if value}


def _differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Difference]:
    return [
        Difference(name, change, before.get(name), after.get(name))
        for name in sorted(before.keys() | after.keys())
        if (change := _change(name, before, after))
    ]


def _change(name: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    if name not in before or name not in after:
        return "added" if name in after else "removed"
    old, new = before[name], after[name]
    return "changed" if old != new or isinstance(old, bool) != isinstance(new, bool) else ""
