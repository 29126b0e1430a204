"""Turns a rendered, validated polyaxonfile into a Workload, and checks the rules that span its sections."""

from collections.abc import Iterable

from polyaxon.formats.core.report import Cursor, one_of
from polyaxon.formats.polyaxon.v1 import commands
from polyaxon.formats.polyaxon.v1.environment import SharedKeys
from polyaxon.formats.polyaxon.v1.metrics import metric_source
from polyaxon.formats.polyaxon.v1.params import Params, output_params
from polyaxon.formats.polyaxon.v1.roles import IGNORED, make_roles, make_settings, make_topology
from polyaxon.formats.polyaxon.v1.sections import (
    KINDS_THAT_TAKE,
    TOP_LEVEL_BUILD_KEYS,
    BuildKeys,
    Polyaxonfile,
    ServiceSection,
)
from polyaxon.spec.kinds import Kind
from polyaxon.spec.scalars import shown
from polyaxon.spec.service import Service
from polyaxon.spec.workload import Build, Environment, Scheduling, Termination, WorkingFolder, Workload

_IMAGE_SOURCES = ("image", "dockerfile", "ref")
BACKENDS = {
    Kind.EXPERIMENT: ("native", "kubeflow", "mpi", "other"),
    Kind.GROUP: ("native", "kubeflow", "mpi", "other"),
    Kind.NOTEBOOK: ("notebook", "lab"),
    Kind.BUILD: ("native", "kaniko", "other"),
}


def translate(file: Polyaxonfile, kind: Kind, params: Params, env: dict[str, str], at: Cursor) -> Workload:
    values, env = params.values(), params.renderer.variables | env
    backend = _backend(file, kind, at)
    gang = (make_roles if file.written("roles") else make_topology)(file, backend, at)
    if file.logging.written("path"):
        (at / "logging" / "path").warning(IGNORED)
    return Workload(
        kind=Kind.EXPERIMENT if kind is Kind.GROUP else kind,
        name=file.name,
        description=file.description,
        tags=_unique(file.tags),
        framework=gang.framework,
        backend=backend,
        runtime=gang.runtime,
        roles=gang.roles,
        params=values,
        command=_command(file, kind, at),
        strict_shell=True,
        log_level=file.logging.level,
        log_formatter=file.logging.formatter,
        build=_build(file, kind, backend, at),
        environment=_environment(file.environment, at / "environment", env, output_params(values, params.data)),
        termination=Termination(
            max_restarts=file.environment.max_restarts,
            forgives_stragglers=bool(file.roles),
            **file.termination.model_dump(exclude_none=True),
        ),
        scheduling=Scheduling(**file.scheduling.model_dump(exclude_none=True)),
        working_folder=WorkingFolder(exclude=file.working_folder.exclude),
        metric_source=metric_source(file.metrics, gang.roles, at / "metrics"),
        service=_service(file.service, at / "service"),
    )


def _service(keys: ServiceSection, at: Cursor) -> Service:
    base_path = keys.base_path.rstrip("/")
    if keys.strip_base_path and not base_path and (at / "base_path").is_valid:
        (at / "strip_base_path").error("there is no base_path to strip; add one, or remove this")
    return Service(ports=[keys.port] if keys.port else [], base_path=base_path, strips_base_path=keys.strip_base_path)


def _backend(file: Polyaxonfile, kind: Kind, at: Cursor) -> str | None:
    old_place = at / "environment" / "backend"
    _refuse_both(old_place, at / "backend")
    backend = file.backend or file.environment.backend
    _check_backend(kind, backend, at / "backend" if file.backend else old_place)
    return backend


def _command(file: Polyaxonfile, kind: Kind, at: Cursor) -> str | None:
    if file.run:
        return commands.checked_script(file.run.cmd, at / "run" / "cmd")
    if kind in KINDS_THAT_TAKE["run"] and not file.roles and (at / "run").is_valid:
        (at / "run").blocker("there is nothing to run; add `run:` with a `cmd`")
    return None


def _build(file: Polyaxonfile, kind: Kind, backend: str | None, at: Cursor) -> Build:
    if file.build is None:
        return _image(file, backend, at) if kind == Kind.BUILD else Build()
    for key in file.written(*TOP_LEVEL_BUILD_KEYS):
        (at / key).error("build settings are both here and under `build:`; keep them in one place")
    _check_backend(Kind.BUILD, file.build.backend, at / "build" / "backend")
    builder, builder_at = file.build.environment, at / "build" / "environment"
    return _image(file.build, file.build.backend or (backend if kind == Kind.BUILD else None), at / "build").model_copy(
        update={"settings": make_settings(builder, builder_at), "environment": _environment(builder, builder_at)}
    )


def _image(keys: BuildKeys, backend: str | None, at: Cursor) -> Build:
    first, *others = keys.written(*_IMAGE_SOURCES) or [""]
    for other in others:
        (at / other).error(f"{first} and {other} exclude each other; keep one of them")
    # Variables alone need no image: they apply to the default one, and to local runs.
    needs_source = isinstance(keys, Polyaxonfile) or keys.model_fields_set - {"env_vars", "lang_env"}
    if not first and needs_source and at.is_valid:
        at.error(f"a build needs something to start from; add {one_of(_IMAGE_SOURCES)}")
    return Build(
        **keys.model_dump(include={*_IMAGE_SOURCES, "context", "commit", "branch", "nocache"}),
        steps=commands.clean(keys.build_steps, at / "build_steps"),
        inputs=keys.build_inputs,
        env_vars=[(name, keys.lang_env) for name in ("LC_ALL", "LANG", "LANGUAGE") if keys.lang_env] + keys.env_vars,
        backend=backend,
    )


def _environment(
    keys: SharedKeys, at: Cursor, env: dict[str, str] | None = None, outputs: dict[str, tuple[str, str]] | None = None
) -> Environment:
    _refuse_both(at / "configmap_refs", at / "config_map_refs")
    _refuse_both(at / "persistence", at / "data_refs")
    _refuse_both(at / "persistence", at / "artifact_refs")
    earlier = [f"{kind}.{run}" for kind, listed in keys.outputs for run in listed]
    return Environment(
        env=keys.env | (env or {}),
        service_account=keys.service_account,
        security_context=keys.security_context.as_json(),
        image_pull_secrets=_unique(keys.image_pull_secrets),
        secret_refs=_unique(keys.secret_refs),
        config_map_refs=_unique(keys.config_map_refs or keys.configmap_refs),
        data_refs=_unique(keys.data_refs or keys.persistence.data),
        mount_paths=keys.mount_paths,
        artifact_refs=[keys.persistence.outputs] if keys.persistence.outputs else _unique(keys.artifact_refs),
        outputs_refs=_unique([*earlier, *(run for run, _ in (outputs or {}).values())]),
        output_params=outputs or {},
    )


def _refuse_both(old: Cursor, new: Cursor) -> None:
    if old.is_written and new.is_written:
        old.error(f"this is the old form of {'.'.join(map(str, new.path))}, and both are here; keep the new one")


def _unique(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _check_backend(kind: Kind, backend: str | None, at: Cursor) -> None:
    if backend and kind in BACKENDS and backend not in BACKENDS[kind]:
        at.error(f"{shown(backend)} is not a backend of kind {kind}; write {one_of(BACKENDS[kind])}")
