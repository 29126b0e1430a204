"""Free-form roles, whose completion policies decide how the run ends."""

from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.roles import check_counts, check_size, threshold
from polyaxon.formats.polyaxon.v1 import commands
from polyaxon.formats.polyaxon.v1.environment import FRAMEWORKS, OwnKeys
from polyaxon.formats.polyaxon.v1.replica_settings import by_index, make_settings
from polyaxon.formats.polyaxon.v1.replicas import Topology
from polyaxon.formats.polyaxon.v1.sections import Polyaxonfile, RoleSection
from polyaxon.spawners.plan import Runtime
from polyaxon.spec.workload import Completion, Role


def make_roles(file: Polyaxonfile, backend: str | None, top: Cursor) -> Topology:
    environment = top / "environment"
    for key in file.environment.written("replicas", *FRAMEWORKS):
        (environment / key).error(f"{key} and roles exclude each other; keep one of them")
    for key in file.environment.written(*OwnKeys.model_fields):
        (environment / key).warning("this is the master's, and with roles there is none; move it into a role")
    if backend == "mpi":
        (top / "roles").error("`backend: mpi` has only its own workers; remove roles or the backend")
    if (file.framework or "").lower() in FRAMEWORKS:
        (top / "framework").warning(f"with roles no variables of {file.framework} are set; read POLYAXON_CLUSTER")
    roles = [_role(name, section, top / "roles" / name) for name, section in file.roles.items()]
    check_counts(roles, top / "roles")
    for role in roles:
        if not (role.command or (top / "run").is_written) and (top / "roles" / role.name).is_valid:
            (top / "roles" / role.name).blocker("this role has nothing to run; give it a `cmd`, or add `run:` for all")
    for shared, key in (("run", "cmd"), ("build", "image")):
        if (top / shared).is_written and roles and all(getattr(section, key) for section in file.roles.values()):
            (top / shared).warning(f"no role uses this {key}, since each has its own; remove it, or a role's {key}")
    return Topology(file.framework, Runtime.ROLES, [role for role in roles if role.count])


def _role(name: str, section: RoleSection, at: Cursor) -> Role:
    count, default = section.count, make_settings(section, at)
    overrides = by_index(name, default, zip(section.by_index, at / "by_index", strict=False), count, at / "count")
    check_size(default, count, at)
    limits = {key: threshold(written, count, at / "completion" / key) for key, written in section.completion}
    return Role(
        name=name,
        count=count,
        default=default,
        by_index=overrides,
        command=None if section.cmd is None else commands.checked_script(section.cmd, at / "cmd"),
        image=section.image,
        completion=Completion(**limits),
    )
