"""Gives each local job a folder of its own in place of the one, such as /var/log/x, in which it writes its metrics.

A process has no private file system, so the path is replaced in the job's arguments, variables and ConfigMaps.
Where none of them names it, a hook has Python's own file functions replace it.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from polyaxon.backends.base import Gang
from polyaxon.backends.local.init import JobInit
from polyaxon.backends.local.supervisor import JobConfig
from polyaxon.spawners.plan import Plan, Replica
from polyaxon.spec.metric_source import MetricSource
from polyaxon.spec.workload import Role, Workload

MOVED_PATH = "POLYAXON_MOVED_PATH"
_PYTHON = re.compile(r"python|\.py\b|torchrun")


@dataclass(frozen=True)
class MetricFolder:
    original: Gang
    replica: Replica
    job_folder: Path

    @cached_property
    def gang(self) -> Gang:
        """The gang as this job sees it. The folder is made too, also for a replica whose metrics are not read."""
        gang, spec = self.original, self.original.plan.spec
        if not (source := _source(spec)):
            return gang
        Path(self._root + source.folder).mkdir(parents=True, exist_ok=True)
        moved, pattern = _to_move(_paths_in(spec, self.replica.role, source), source), _path_pattern(source)

        def move(text: str) -> str:
            return pattern.sub(lambda found: self._root * (found[0] in moved) + found[0], text)

        return replace(gang, plan=replace(gang.plan, spec=_with_texts(spec, self.replica.role, move)))

    def read_by(self, config: JobConfig) -> JobConfig:
        source = _source(self.original.plan.spec)
        if source and not _is_named(self.original.plan.spec, self.replica.role, source):
            is_its_own = PurePosixPath("/var/log") in PurePosixPath(source.folder).parents or not _exists(source.folder)
            moved = source.folder if is_its_own else source.path
            config = replace(config, env=config.env | {MOVED_PATH: json.dumps([moved, self._root])})
        if not source or self.replica.name not in self.original.plan.reporters:
            return config
        read = {"kind": source.kind, "path": self._root + source.path, "names": source.names, "shown": source.path}
        return replace(config, metric_file=read)

    @cached_property
    def _root(self) -> str:
        return JobInit(self.original, self.replica.role, self.job_folder).root


def refusals(plan: Plan) -> list[str]:
    if not (source := _source(plan.spec)):
        return []
    roles = dict.fromkeys(replica.role for replica in plan.replicas if replica.name in plan.reporters)
    return [
        f"{role}: no argument or variable names {source.path}, and the command is not Python's, so the local backend"
        " cannot give each job its own: have the script take the path from one, or use POLYAXON_BACKEND=kubernetes"
        for role in roles
        if not (_is_named(plan.spec, role, source) or _runs_python(plan.spec.role(role)))
    ]


def _is_named(spec: Workload, role: str, source: MetricSource) -> bool:
    return any(_leads_to(source, path) for path in _paths_in(spec, role, source))


def _runs_python(role: Role) -> bool:
    return bool(role.template and any(map(_PYTHON.search, role.template.arguments)))


def _source(spec: Workload) -> MetricSource | None:
    return spec.metric_source if spec.metric_source and spec.metric_source.path else None


def _to_move(paths: set[str], source: MetricSource) -> set[str]:
    """Picks the source's paths. What exists beside or above it, such as the script, stays unless it is the only way."""
    within = {path for path in paths if PurePosixPath(path).is_relative_to(source.path)}
    above = {path for path in paths - within if _leads_to(source, path)}
    beside = {path for path in paths if PurePosixPath(path).is_relative_to(source.folder)}
    nearest = set() if within else {max(above, key=len, default="")}
    is_log = PurePosixPath(source.folder).is_relative_to("/var/log")
    return within | nearest | {path for path in above | beside if is_log or not _exists(path)}


def _leads_to(source: MetricSource, path: str) -> bool:
    return PurePosixPath(source.path).is_relative_to(path) or PurePosixPath(path).is_relative_to(source.path)


def _paths_in(spec: Workload, role: str, source: MetricSource) -> set[str]:
    paths: set[str] = set()
    pattern = _path_pattern(source)

    def note(text: str) -> str:
        paths.update(pattern.findall(text))
        return text

    _with_texts(spec, role, note)
    return paths


def _path_pattern(source: MetricSource) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w./~}})])(?:{re.escape(source.path)}|/[\w.@+-])[\w./@+-]*")


def _with_texts(spec: Workload, name: str, change: Callable[[str], str]) -> Workload:
    """Changes the texts that a role's process gets."""
    role = spec.role(name).model_copy(deep=True)
    main = role.template.main if role.template else {}
    for key in main.keys() & {"command", "args"}:
        main[key] = list(map(change, main[key]))
    for variable in main.get("env", []):
        if "value" in variable:
            variable["value"] = change(variable["value"])
    objects = spec.objects.model_copy(deep=True)
    for config_map in objects.config_maps:
        config_map.data.update({key: change(text) for key, text in config_map.data.items()})
    roles = [role if other.name == name else other for other in spec.roles]
    env = {key: change(value) for key, value in spec.environment.env.items()}
    return spec.with_env(env).model_copy(update={"roles": roles, "objects": objects})


def _exists(path: str) -> bool:
    try:
        return Path(path).exists()
    except OSError:
        return False
