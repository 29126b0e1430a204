"""Reads a build: the hub's kaniko or dockerizer, as an operation of its own or as the `build` of another."""

from typing import Any

from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.validation import Reference, validate
from polyaxon.formats.polyaxon.v1_1 import hub, init
from polyaxon.formats.polyaxon.v1_1.composition import compose
from polyaxon.formats.polyaxon.v1_1.pods import PodSource
from polyaxon.formats.polyaxon.v1_1.runs import without_template
from polyaxon.spec.fields import Section
from polyaxon.spec.kinds import Kind
from polyaxon.spec.placeholders import readable
from polyaxon.spec.workload import Build, Role

_UNNAMED = "the image goes to the project's registry, under a name that `polyaxon get` shows for the build"


class Cache(Section):
    disable: bool = False
    ttl: Any = None
    io: Any = None
    sections: Any = None


class BuildSection(Section):
    hubRef: str
    connection: Reference | None = None
    params: Any = None
    runPatch: Any = None
    patchStrategy: Any = None
    presets: Any = None
    queue: Any = None
    namespace: Any = None
    cache: Cache = Cache()


def operation_of(at: Cursor) -> tuple[Cursor, bool] | None:
    """Returns a `build` section as a composed operation, and whether an earlier image may be reused."""
    if not (section := validate(BuildSection, at)) or not at.is_valid:
        return None
    component = hub.component_of(section.hubRef)
    if not component or component.kind is not Kind.BUILD:
        (at / "hubRef").refuse("this is no builder that is built in; write kaniko")
        return None
    if section.connection:
        (at / "connection").warning(f"this is ignored: {_UNNAMED}")
    for key in section.cache.written("ttl", "io", "sections"):
        (at / "cache" / key).warning(
            "this is ignored, since an image is reused while all that it is made of is the same"
        )
    return compose(at.with_keys(at.node.entries.keys() - {"connection", "cache"})), not section.cache.disable


def build_of(role: Role, source: PodSource, params: dict[str, Any], at: Cursor) -> Build:
    """Returns the Build of a builder's operation, given the role that its `run` describes."""
    if destination := params.get("destination") or "":
        found = "the project's later components find it by this name, and nothing else does"
        (at / "params" / "destination").warning(f"nothing is pushed there: {_UNNAMED}; {found}")
    if params.get("cache_ttl"):
        (at / "params" / "cache_ttl").warning("this is ignored: to build again, pass -P nocache=true")
    if role.template and role.template.main.pop("image", None):
        (at / "run" / "container" / "image").warning("this is ignored, since the platform's own builder runs")
    builder, environment = without_template(role, at / "run")
    build = init.build_of(source.init, params.get("context") or ".", params.get("dockerfile") or "Dockerfile")
    return build.model_copy(
        update={
            # No other file can name one that holds a run's uuid, and it would keep the image from being reused.
            "destination": destination if readable(destination) == destination else "",
            "nocache": bool(params.get("nocache")) or params.get("cache") is False,
            "settings": builder.default,
            "environment": environment.model_copy(update={"connections": source.connections}),
        }
    )
