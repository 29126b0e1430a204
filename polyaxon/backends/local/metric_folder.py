"""Gives each local job a folder of its own in place of the one, such as /var/log/x, in which it writes its metrics.

A process has no private file system, so the path is replaced wherever the job's arguments and variables have it.
"""

import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path, PurePosixPath

from polyaxon.backends.local.supervisor import JobConfig
from polyaxon.spawners.plan import Plan, Replica
from polyaxon.spec.metric_source import MetricSource
from polyaxon.spec.workload import Role, Workload

SHELL_WORDS = 4
"""The first words of a job's `argv`, which are the platform's."""


def refusals(plan: Plan) -> list[str]:
    source = plan.spec.metric_source
    if not source or not source.path:
        return []
    roles = dict.fromkeys(replica.role for replica in plan.replicas if replica.name in plan.reporters)
    return [
        f"{role}: no argument or variable names {source.path}, so the local backend cannot give each job its own:"
        " have the script take the path from one, or use POLYAXON_BACKEND=kubernetes"
        for role in roles
        if not any(map(_leads_to(source), _paths_in(_texts(plan.spec, plan.spec.role(role)), source)))
    ]


def redirected(config: JobConfig, plan: Plan, replica: Replica) -> JobConfig:
    """Makes the job's folder, and returns the config with the paths in it. Raises OSError."""
    source, role, root = plan.spec.metric_source, plan.spec.role(replica.role), f"{config.folder}/root"
    if not source or not source.path:
        return config
    if shlex.quote(root) != root:
        raise OSError(f"{root} cannot stand in a command for {source.folder}; move POLYAXON_HOME to a plainer path")
    Path(root + source.folder).mkdir(parents=True, exist_ok=True)
    moved = _to_move(_paths_in(_texts(plan.spec, role), source), source)
    own = {*plan.spec.environment.env, *(variable["name"] for variable in _variables(role))}

    def move(text: str) -> str:
        return _path_pattern(source).sub(lambda found: root * (found[0] in moved) + found[0], text)

    read = {"kind": source.kind, "path": root + source.path, "names": source.names, "shown": source.path}
    return replace(
        config,
        argv=[*config.argv[:SHELL_WORDS], *map(move, config.argv[SHELL_WORDS:])],
        env={name: move(value) if name in own else value for name, value in config.env.items()},
        metric_file=read if replica.name in plan.reporters else None,
    )


def _to_move(paths: set[str], source: MetricSource) -> set[str]:
    """Picks the source's paths. What exists beside or above it, such as the script, stays unless it is the only way."""
    within = {path for path in paths if PurePosixPath(path).is_relative_to(source.path)}
    above = set(filter(_leads_to(source), paths)) - within
    beside = {path for path in paths if PurePosixPath(path).is_relative_to(source.folder)}
    nearest = set() if within else {max(above, key=len, default="")}
    is_log = PurePosixPath(source.folder).is_relative_to("/var/log")
    return within | nearest | {path for path in above | beside if is_log or not _exists(path)}


def _leads_to(source: MetricSource) -> Callable[[str], bool]:
    own = PurePosixPath(source.path)
    return lambda path: own.is_relative_to(path) or PurePosixPath(path).is_relative_to(own)


def _paths_in(texts: Iterable[str], source: MetricSource) -> set[str]:
    return {path for text in texts for path in _path_pattern(source).findall(text)}


def _path_pattern(source: MetricSource) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w./~}})])(?:{re.escape(source.path)}|/[\w.@+-])[\w./@+-]*")


def _texts(spec: Workload, role: Role) -> list[str]:
    values = [variable.get("value", "") for variable in _variables(role)]
    return [*(role.template.arguments if role.template else []), *values, *spec.environment.env.values()]


def _variables(role: Role) -> list[dict[str, str]]:
    return role.template.main.get("env", []) if role.template else []


def _exists(path: str) -> bool:
    try:
        return Path(path).exists()
    except OSError:
        return False
