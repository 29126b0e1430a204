"""FrameworkController's task roles."""

from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, PlainValidator

from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.roles import check_counts, threshold
from polyaxon.formats.core.values import Image, fits_a_process
from polyaxon.formats.nni.keys import KeyReader, required
from polyaxon.spec import quantities
from polyaxon.spec.fields import Count, matching
from polyaxon.spec.resources import Bounds, Resources
from polyaxon.spec.workload import Completion, ReplicaSettings, Role

DEFAULT_IMAGE = "msranni/nni:latest"
FIRST_PORT = 4000

Command = Annotated[str, matching(r"(?s)\s*\S.*", "a command", "write what to run"), AfterValidator(fits_a_process)]
Devices = Annotated[Decimal, PlainValidator(quantities.devices)]
_Cores = Annotated[Decimal, PlainValidator(quantities.cores)]
_Size = Annotated[Decimal, PlainValidator(quantities.mebibytes)]
_Name = Annotated[
    str,
    matching(
        r"(?a)[A-Za-z]([-\w]{0,30}[A-Za-z0-9])?",
        "a role's name",
        "use up to 32 letters, digits, `-` and `_`, from a letter to a letter or digit",
    ),
]


def read_roles(at: Cursor, is_v1: bool) -> tuple[list[Role], dict[str, str]]:
    """With each one's name as it was written."""
    if not isinstance(required(at).node.value, list):
        at.refuse("this is not a list of roles; start each with `- name:`")
        return [], {}
    roles: list[Role] = []
    names: dict[str, str] = {}
    for position, entry in enumerate(at):
        keys = KeyReader(entry, is_v1)
        written = keys.need(_Name, "name") or ""
        role = _role(written.lower().replace("_", "-"), FIRST_PORT + position, keys)
        if written and role.name in names:
            keys.find("name").error(f"another role is named {names[role.name]} too; rename one of them")
        names[role.name] = written
        roles.append(role)
    check_counts(roles, at)
    return [role for role in roles if role.count], names


def fixed_resources(**amounts: Decimal | None) -> ReplicaSettings:
    """NNI sets limits, which Kubernetes takes for the requests too."""
    bounds = {name: Bounds(requests=amount, limits=amount) for name, amount in amounts.items() if amount}
    return ReplicaSettings(resources=Resources(**bounds))


def _role(name: str, port: int, keys: KeyReader) -> Role:
    count = keys.need(Count, "taskNumber", "taskNum") or 0
    role = Role(
        name=name,
        count=count,
        port=port,
        command=keys.need(Command, "command"),
        image=keys.get(Image, "dockerImage", "image", default=DEFAULT_IMAGE),
        default=fixed_resources(
            gpu=keys.need(Devices, "gpuNumber", "gpuNum"),
            cpu=keys.need(_Cores, "cpuNumber", "cpuNum"),
            memory=keys.need(_Size, "memorySize", "memoryMB"),
        ),
        completion=_completion(keys, count),
    )
    keys.refuse({"privateRegistryAuthPath": "give the service account an image pull secret"})
    keys.finish()
    return role


def _completion(role: KeyReader, count: int) -> Completion:
    policy = role.section("frameworkAttemptCompletionPolicy")
    flat = [("attemptCompletionMinFailedTasks",), ("attemptCompletionMinSucceededTasks",)]
    nested = [("minFailedTaskCount",), ("minSucceedTaskCount", "minSucceededTaskCount")]
    written_flat = [at for names in flat if (at := role.find(*names)).is_written]
    is_flat = bool(written_flat) and not policy.at.is_written
    if not is_flat:
        required(policy.at)
        for at in written_flat:
            at.error(f"the policy is also given as {policy.at.key}; keep one of them")
    keys, spellings = (role, flat) if is_flat else (policy, nested)
    failed, succeeded = (threshold(keys.need(int, *names), count, keys.find(*names)) for names in spellings)
    policy.finish()
    return Completion(min_failed=failed, min_succeeded=succeeded)
