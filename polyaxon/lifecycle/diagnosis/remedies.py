"""Adds to a failure's message what may mend it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from polyaxon.lifecycle.diagnosis import left_out as uploads
from polyaxon.lifecycle.diagnosis.failure import NCCL_TIMEOUT
from polyaxon.lifecycle.diagnosis.lines import MAX_LINE_LENGTH
from polyaxon.lifecycle.state import JobReport
from polyaxon.lifecycle.statuses import Reason

GPU_FULL = re.compile(
    r"(?:CUDA|HIP) out of memory|(?:CUDA|HIP) error: out of memory|CUBLAS_STATUS_ALLOC_FAILED|CUDA_ERROR_OUT_OF_MEMORY"
    r"|cudaErrorMemoryAllocation|Cuda failure [\d ]{0,4}'out of memory'|OOM when allocating tensor.{0,300}GPU"
)
SHM_FULL = re.compile(
    r"(?:out of|insufficient) shared memory|unable to allocate shared memory|unable to write to file </torch_"
    r"|creating shared memory segment /dev/shm|/dev/shm.{0,200}No space left|No space left.{0,200}/dev/shm"
)
MAY_BE_SHM = re.compile(r"DataLoader worker|SIGBUS|NCCL error|No space left")
"""Errors whose particulars are on other lines."""
RANK_KILLED = re.compile(r"rank (?:on )?[\w.-]{0,253} ?was killed by SIGKILL$")
NO_WANDB_KEY = re.compile(r"wandb.{0,100}(No API key configured|api_key not configured)")
EXISTS = re.compile(r"already exists|File exists")

DEFAULT_LIMIT = "the namespace's default"
LESS_GPU_MEMORY = (
    "The GPU's memory is full: lower the batch size and accumulate gradients, use mixed precision or activation"
    " checkpointing, or use a GPU with more memory"
)
SLOW_RANK = (
    "It waited for a rank that never made the same call: look for one that hangs, has fewer batches, or does long work"
    " alone, such as saving. If that work is meant, raise `timeout` in init_process_group; NCCL_DEBUG=INFO shows"
    " trouble with the network"
)
WANDB_WANTS_A_KEY = (
    "Only calls that read from W&B need an account, unless Python starts without the platform's hook: drop its -I or"
    " -E, and give a container that runs its image's entrypoint a `command`, or the image's PYTHONPATH in its `env`"
)
OUTPUTS_RESTORED = (
    "What it wrote before is back in its working folder: let the script go on from that, or name it in"
    " working_folder.exclude and use `polyaxon restart`"
)


@dataclass(frozen=True)
class Remedies:
    """How to get more of something, in the terms of one file format. The defaults are a polyaxonfile's."""

    package: str = "use an image that has it, or add a `pip install` to build.build_steps"
    memory: str = "raise environment.resources.memory"
    shared_memory: str = "raise environment.resources.shm_size, and the memory limit that it is part of"
    disk: str = "raise environment.resources.ephemeral_storage, or write to a volume"
    scratch_volume: str = "write less there"


ON_THIS_MACHINE = Remedies(
    package="install it in the environment that is active when you submit, since local runs use no image",
    memory="use less, or run fewer processes at once",
    shared_memory="clear or enlarge it on this machine",
)


def with_hint(
    report: JobReport, left_out: Mapping[str, str], remedies: Remedies, *, is_resumed: bool = False
) -> JobReport:
    """Adds a likely remedy to a failure's message. `left_out` says, by path, why the upload omitted a file."""
    hint = None
    if report.reason is Reason.DISK_LIMIT_EXCEEDED:
        hint = _for_limit(report.message, remedies)
    elif report.reason is Reason.OOM_KILLED and DEFAULT_LIMIT in report.message:
        hint = f"To go on, {remedies.memory}"
    elif report.reason is Reason.ERROR:
        lines = [line[:MAX_LINE_LENGTH] for line in reversed(report.last_lines)]
        hint = (
            _for_resources(report.message, lines, remedies)
            or next(filter(None, (uploads.hint(line, left_out, report.message) for line in lines)), None)
            or _for_module(report.message, remedies)
            or (WANDB_WANTS_A_KEY if NO_WANDB_KEY.search(report.message) else None)
            or (OUTPUTS_RESTORED if is_resumed and EXISTS.search(report.message) else None)
        )
    return replace(report, message=f"{report.message.removesuffix('.')}. {hint}") if hint else report


def _for_limit(message: str, remedies: Remedies) -> str:
    if "sizeLimit" not in message:
        return f"Its log, its working folder and all else that it writes outside a volume count: {remedies.disk}"
    return f"To go on, {remedies.shared_memory if ' at /dev/shm ' in message else remedies.scratch_volume}"


def _for_resources(message: str, lines: list[str], remedies: Remedies) -> str | None:
    if GPU_FULL.search(message):
        return LESS_GPU_MEMORY
    if SHM_FULL.search(message) or (MAY_BE_SHM.search(message) and any(map(SHM_FULL.search, lines))):
        return f"/dev/shm is full: {remedies.shared_memory}, or use fewer DataLoader workers"
    if NCCL_TIMEOUT in message:
        return SLOW_RANK
    if RANK_KILLED.search(message):
        return f"The kernel does that when memory runs short: {remedies.memory}"
    return None


def _for_module(message: str, remedies: Remedies) -> str | None:
    if not (module := uploads.NO_MODULE.search(message)) or "is not a package" in message:
        return None
    name = module[1].rstrip(".")
    if "." in name:  # Python names the first part that it cannot find
        return f"{name.partition('.')[0]} is there, but has no such part: check its version"
    return f"If {name} is a package, {remedies.package}; if it is your own code, check its path in the uploaded folder"
