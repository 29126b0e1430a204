"""The training service: what one trial runs, and where."""

from dataclasses import dataclass, field

from polyaxon.formats.core.report import Cursor, one_of
from polyaxon.formats.core.values import Reference
from polyaxon.formats.nni.keys import KeyReader, folded, required, value
from polyaxon.formats.nni.storage import read_v1_storage, read_v2_storage
from polyaxon.formats.nni.task_roles import Command, Devices, fixed_resources, read_roles
from polyaxon.spec.attachments import StorageRequest
from polyaxon.spec.scalars import shown
from polyaxon.spec.workload import Role

PLATFORMS = ("frameworkcontroller", "local")
MANAGER_REASONS = dict.fromkeys(("nniManagerIp", "debug"), "no NNI manager runs")
_REUSE = dict.fromkeys(("reuseMode", "reuse"), "each trial starts afresh")
_GPU_SHARING = dict.fromkeys(
    ("useActiveGpu", "gpuIndices", "maxTrialNumberPerGpu", "maxTrialNumPerGpu"),
    "admission gives each trial whole GPUs of its own",
)


@dataclass(frozen=True)
class Service:
    roles: list[Role]
    code_folder: str
    role_names: dict[str, str] = field(default_factory=dict)
    service_account: str | None = None
    storage: StorageRequest | None = None


def read_service(top: KeyReader) -> Service:
    """Stops at once for another platform, since each of its keys would be an error too."""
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
        """v2 has these at the top, or in the service."""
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
            name="master", command=value(Command, required(command)), default=fixed_resources(gpu=value(Devices, gpus))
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
    roles, names = ([], {}) if is_replaced else read_roles(at, trial.is_v1)
    account = config.get(Reference, "serviceAccountName")
    storage = read_v1_storage(config) if config.is_v1 else read_v2_storage(config)
    return Service(roles, folder, names, account, storage)
