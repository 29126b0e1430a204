"""Reads the training service: the roles that one trial runs, and the storage that they mount."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, PlainValidator

from polyaxon.formats.core.report import Cursor, one_of
from polyaxon.formats.core.validation import Image, Reference, check_counts, fits_a_process, threshold
from polyaxon.formats.nni.keys import KeyReader, folded, required, value
from polyaxon.spec import quantities
from polyaxon.spec.attachments import AbsolutePath, AzureShare, Nfs, StorageRequest
from polyaxon.spec.fields import Count, matching
from polyaxon.spec.resources import Bounds, Resources
from polyaxon.spec.scalars import shown
from polyaxon.spec.workload import Completion, ReplicaSettings, Role

PLATFORMS = ("frameworkcontroller", "local")
MANAGER_REASONS = dict.fromkeys(("nniManagerIp", "debug"), "no NNI manager runs")
_REUSE = dict.fromkeys(("reuseMode", "reuse"), "each trial starts afresh")
_GPU_SHARING = dict.fromkeys(
    ("useActiveGpu", "gpuIndices", "maxTrialNumberPerGpu", "maxTrialNumPerGpu"),
    "admission gives each trial whole GPUs of its own",
)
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
MOUNT_PATH = "/tmp/mount"
STORAGE_KINDS = ("nfs", "azureStorage", "pvc")
_V2_KEYS = ("server", "path", "azureAccount", "azureShare", "keyVaultName", "keyVault", "keyVaultKey", "keyVaultSecret")
_Server = Annotated[str, matching(r"(?a)[\w.:\[\]-]{1,253}", "a server", "write its address, such as 10.0.0.5")]


@dataclass(frozen=True)
class Service:
    roles: list[Role]
    code_folder: str
    role_names: dict[str, str] = field(default_factory=dict)
    service_account: str | None = None
    storage: StorageRequest | None = None


def read_service(top: KeyReader) -> Service:
    """Reads the service. Raises InvalidSpec at once for another platform, as every key would then be an error."""
    if top.is_v1:
        platform, trial = _platform(top.find("trainingServicePlatform")), top.section("trial")
        config = top.section(f"{platform}Config")
        required(trial.at)
        trial.refuse({"nasMode": "search the architecture's choices as parameters"})
        top.ignore({f"{other}Config": f"the platform is {platform}" for other in PLATFORMS if other != platform})
    else:
        if isinstance((at := required(top.find("trainingService"))).node.value, list):
            at.refuse(f"a hybrid training service is not supported; keep one, {one_of(PLATFORMS)}")
        trial = config = KeyReader(at)
        platform = _platform(config.find("platform"))
        config.ignore(MANAGER_REASONS)

    def shared(new: str, old: str) -> Cursor:
        """Finds a key that v2 allows either at the top or in the service."""
        outer, inner = top.find(new), trial.find(new, old)
        if outer.is_written and inner.is_written:
            inner.error(f"this is also given at the top, as {outer.key}; keep one of them")
        return inner if inner.is_written or (top.is_v1 and not outer.is_written) else outer

    command, gpus = shared("trialCommand", "command"), shared("trialGpuNumber", "gpuNum")
    folder = value(str, shared("trialCodeDirectory", "codeDir")) or "."
    config.ignore(_REUSE)
    if platform == "local":
        config.ignore(_GPU_SHARING)
        role = Role(
            name="master", command=value(Command, required(command)), default=_fixed_resources(gpu=value(Devices, gpus))
        )
        service = Service([role], folder)
    else:
        for unused in (at for at in (command, gpus) if at.node.value not in (None, "", "0")):
            unused.warning(f"{unused.key} has no effect: each task role has its own")
        service = _frameworkcontroller(trial, config, folder)
    trial.finish()
    config.finish()
    return service


def _platform(at: Cursor) -> str:
    written = value(str, required(at))
    if written is not None and folded(written) in PLATFORMS:
        return folded(written)
    at.error(f"the platform {shown(written)} is not supported; write {one_of(PLATFORMS)}")
    raise at.report.failure()


def _frameworkcontroller(trial: KeyReader, config: KeyReader, folder: str) -> Service:
    required(config.at)
    config.refuse({"configPath": "write the Framework's roles as taskRoles"})
    config.ignore({"namespace": "pods go to the server's namespace", "uploadRetryCount": "no code goes to the storage"})
    at = trial.find("taskRoles")
    is_replaced = config.find("configPath").is_written and not at.is_written
    roles, names = ([], {}) if is_replaced else _read_roles(at, trial.is_v1)
    account = config.get(Reference, "serviceAccountName")
    storage = _read_v1_storage(config) if config.is_v1 else _read_v2_storage(config)
    return Service(roles, folder, names, account, storage)


def _read_roles(at: Cursor, is_v1: bool) -> tuple[list[Role], dict[str, str]]:
    """Returns the task roles, and each one's name as it was written."""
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


def _fixed_resources(**amounts: Decimal | None) -> ReplicaSettings:
    """Returns settings whose requests equal their limits. NNI sets limits, which Kubernetes takes for both."""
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
        default=_fixed_resources(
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


def _read_v1_storage(config: KeyReader) -> StorageRequest | None:
    blocks = {name: config.section(name) for name in (*STORAGE_KINDS, "keyVault")}
    at, given = config.find("storage"), [name for name in STORAGE_KINDS if blocks[name].at.is_written]
    kind = given[0] if len(given) == 1 and not at.is_written else _storage_kind(at)
    if kind is None:
        return None
    used = [kind, "keyVault"] if kind == "azureStorage" else [kind]
    for name, block in blocks.items():
        if name in used:
            required(block.at)
        else:
            config.ignore({name: f"the storage is {kind}"})
    storage = _storage(kind, blocks[kind], blocks["keyVault"])
    for name in used:
        blocks[name].finish()
    return storage


def _read_v2_storage(service: KeyReader) -> StorageRequest | None:
    block = service.section("storage")
    required(block.at)
    new, old = block.find("storageType"), block.find("storage")
    if old.is_written and not new.is_written:  # That spelling has no default account.
        required(service.find("serviceAccountName"))
    if (kind := _storage_kind(old if old.is_written and not new.is_written else new)) is None:
        return None
    if old.is_written and new.is_written and _storage_kind(old) not in (kind, None):
        old.error(f"this differs from {new.key}; remove it")
    storage = _storage(kind, block, block)
    block.ignore({key: f"the storage is {kind}" for key in _V2_KEYS if not block.knows(key)})
    block.finish()
    return storage


def _storage_kind(at: Cursor) -> str | None:
    written = value(str, required(at))
    kind = next((kind for kind in STORAGE_KINDS if folded(kind) == folded(written or "")), None)
    if written is not None and kind is None:
        at.error(f"the storage {shown(written)} is not supported; write {one_of(STORAGE_KINDS)}")
    return kind


def _storage(kind: str, block: KeyReader, vault: KeyReader) -> StorageRequest | None:
    if kind == "pvc":
        return StorageRequest(mount_path=block.need(AbsolutePath, "path") or "")
    if kind == "nfs":
        server, path = block.need(_Server, "server"), block.need(AbsolutePath, "path")
        return StorageRequest(mount_path=MOUNT_PATH, nfs=Nfs(server=server, path=path)) if server and path else None
    account, share = block.need(Reference, "azureAccount", "accountName"), block.need(Reference, "azureShare")
    vault_names = ("keyVaultName", "keyVault", "vaultName")
    name, key = vault.need(Reference, *vault_names), vault.need(Reference, "keyVaultKey", "keyVaultSecret", "name")
    if not (account and share and name and key):
        return None
    vault.find(*vault_names).warning(
        f"the key vault {name} is not asked: the account and its key come from the catalogue's secret {key}"
    )
    return StorageRequest(mount_path=MOUNT_PATH, azure=AzureShare(account=account, share=share, key=key))
