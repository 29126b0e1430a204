"""Variables that a job gets unless it has its own.

They are lines of shell, since only the job's own shell knows what its image and its secrets have set.
"""

import math
import re
import shlex
from urllib.parse import urlsplit

from polyaxon.spawners.plan import Launch, Replica

PROXY_EXCEPTIONS = ("NO_PROXY", "no_proxy")
THREAD_COUNTS = (
    *("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "BLIS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("NUMEXPR_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS", "LOKY_MAX_CPU_COUNT"),
)
PROCESSES_A_NODE = re.compile(r"--(?:nproc[-_]per[-_]node|num[-_]processes)[= ]+([1-9][0-9]{0,5})\b")


def thread_counts(replica: Replica, launch: Launch, users_words: str) -> str:
    """Sets the thread counts. The others override OMP_NUM_THREADS, so none is set where the user sets that."""
    if not (threads := threads_for(replica, launch, users_words)):
        return ""
    names = THREAD_COUNTS[:1] if "OMP_NUM_THREADS=" in users_words else THREAD_COUNTS
    assignments = " ".join(f'{name}="${{{name}-{threads}}}"' for name in names)
    return f'[ -n "${{OMP_NUM_THREADS+set}}" ] || export {assignments}; '


def threads_for(replica: Replica, launch: Launch, users_words: str) -> int | None:
    """Shares the cpu request, if there is one, among the replica's training processes."""
    cpu = replica.settings.resources.cpu
    cores = cpu.requests or cpu.limits
    return max(1, math.ceil(cores) // _processes(replica, launch, users_words)) if cores else None


def proxy_exception(api_url: str) -> str:
    """Adds the server's host to both spellings. Programs prefer one or the other, so each starts from the other."""
    host = shlex.quote(host_of(api_url))
    additions = (f'[ "${name}" = "*" ] || {name}="${{{name}:+${name},}}"{host}; ' for name in PROXY_EXCEPTIONS)
    return 'export NO_PROXY="${NO_PROXY:-${no_proxy-}}" no_proxy="${no_proxy:-${NO_PROXY-}}"; ' + "".join(additions)


def mlflow_address(replica: Replica, api_url: str) -> str:
    assignments = " ".join(f'{name}="{value}"' for name, value in for_mlflow(replica, api_url, "${}").items())
    return f'[ -n "${{MLFLOW_TRACKING_URI+set}}" ] || export {assignments}; '


def for_mlflow(replica: Replica, api_url: str, reference: str) -> dict[str, str]:
    """Gives MLflow's variables. `reference` is the format in which a value refers to another variable.

    The login is part of the address, so a script that sets another address replaces both. The client would send
    MLFLOW_TRACKING_TOKEN and MLFLOW_RUN_ID to any server.
    """
    login = f"{replica.name}:{reference.format('POLYAXON_JOB_TOKEN')}"
    return {
        "MLFLOW_TRACKING_URI": api_url.replace("://", f"://{login}@", 1),
        "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    }


def host_of(api_url: str) -> str:
    return urlsplit(api_url).hostname or api_url


def _processes(replica: Replica, launch: Launch, users_words: str) -> int:
    if written := PROCESSES_A_NODE.search(users_words):
        return int(written[1])
    for_torchrun = launch.env.get("PET_NPROC_PER_NODE", "")
    return (int(for_torchrun) if for_torchrun.isdecimal() else 0) or replica.processes
