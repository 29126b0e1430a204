"""What holds for roles in every dialect."""

from polyaxon.formats.core.limits import MAX_REPLICAS, MAX_ROLE_BYTES
from polyaxon.formats.core.report import Cursor
from polyaxon.spec.workload import ReplicaSettings, Role, Workload


def check_counts(roles: list[Role], at: Cursor) -> None:
    if (total := sum(role.count for role in roles)) > MAX_REPLICAS:
        at.error(f"this makes {total:,} replicas in all; the limit is {MAX_REPLICAS:,}")
    elif not total and at.is_valid:
        at.error("no role has a replica; give one a count above 0")


def check_size(settings: ReplicaSettings, count: int, at: Cursor) -> None:
    """A count that is too high in itself is reported as that."""
    if count <= MAX_REPLICAS and count * len(settings.model_dump_json()) > MAX_ROLE_BYTES:
        at.error(f"repeated for {count:,} replicas, these settings are over 20 MB; make them smaller")


def threshold(written: int | None, count: int, at: Cursor) -> int | None:
    """One under 1 is off."""
    if written is None or written < 1:
        return None
    if 0 < count < written:
        at.warning(f"this is never reached, since the role has only {count}; lower it, or write -1 for never")
    return written


def shown_command(spec: Workload) -> str:
    """For `check`: a line for each role, where they have commands of their own."""
    own = {role.name: role.command or spec.command or "" for role in spec.roles}
    if len(set(own.values())) > 1:
        return "\n".join(f"{name}: {command}" for name, command in own.items())
    return next(iter(own.values()), "")
