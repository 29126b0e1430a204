"""A replica's script and variables, which are the same on every backend.

Default variables are set by lines of shell, since only the job's own shell knows what its image and secrets have set.
"""

import json
import math
import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from pathspec import GitIgnoreSpec

from polyaxon import agent
from polyaxon.backends import nvidia
from polyaxon.backends.base import Gang, UpstreamRun
from polyaxon.backends.local.environment import read_variables
from polyaxon.builds.recipe import shell_word
from polyaxon.spawners.plan import TEMPLATE_COMMAND, Launch, LaunchTarget, Plan, Replica
from polyaxon.spawners.shell_syntax import UnknownSyntax, parse
from polyaxon.spec.attachments import Volume
from polyaxon.spec.secret_variables import looks_secret
from polyaxon.spec.workload import Role, Workload

SCRIPTS = Path(agent.__file__).parent
PROXY_EXCEPTIONS = ("NO_PROXY", "no_proxy")
THREAD_COUNTS = (
    *("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "BLIS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("NUMEXPR_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS", "LOKY_MAX_CPU_COUNT"),
)
PROCESSES_A_NODE = re.compile(r"--(?:nproc[-_]per[-_]node|num[-_]processes)[= ]+([1-9][0-9]{0,5})\b")
MAY_BE_A_SCRIPT = re.compile(r"(?<![^\s;&|('\"])(?!-)[\w./-]{1,200}(?<!\.py)(?![^\s;&|)'\"])")
MAX_SCRIPTS = 40
ISOLATED_PYTHON = re.compile(r"\bpython[\d.]*\"?(?: +-[BbOPqsu]+)* +-[BbOPqsu]*[IE][BbEIOPqsu]*(?: +-[BbEIOPqsu]+)* +")
COMMAND_START = r"(?:^|[;&|(]|\bexec ) *(?:(?:if|then|else|do|time|env|nohup|\w{1,99}=[^\s;&|(]{0,200}) +){0,20}"
MASKED = "POLYAXON_MASKED"
"""The variable that tells our hooks where the job's secrets are."""


@dataclass(frozen=True)
class JobContext:
    """The paths and addresses that a backend's jobs see."""

    target: LaunchTarget
    volume_path: Callable[[Volume], str | None]
    upstream_path: Callable[[UpstreamRun], str]
    api_url: str | None
    library_path: str | None = None
    spool_path: Callable[[Replica], str | None] = lambda _: None
    redirects_imports: bool = False
    """Whether the folder that was uploaded is within the jobs' reach."""


def prepare(gang: Gang, replica: Replica, context: JobContext) -> Launch:
    spec, target = gang.plan.spec, context.target
    launch = gang.plan.launch(replica, target)
    data = {volume.name: context.volume_path(volume) for volume in gang.attachments.data}
    upstream = {
        kind: [context.upstream_path(run) for run in gang.upstream if run.listed_under == kind]
        for kind in ("jobs", "experiments")
    }
    env = {
        "PYTHONUNBUFFERED": "1",
        **gang.env,
        "POLYAXON_CLUSTER": json.dumps({role: list(map(str, addresses)) for role, addresses in target.cluster.items()}),
        "POLYAXON_TASK_INFO": json.dumps({"type": replica.role, "index": replica.index}),
        "POLYAXON_RUN_OUTPUTS_PATH": target.outputs_path,
        "POLYAXON_RUN_DATA_PATHS": json.dumps(data),
        "POLYAXON_REFS_OUTPUTS_PATHS": json.dumps(upstream),
        **({"POLYAXON_JOB_API_URL": context.api_url} if context.api_url else {}),
        **({"POLYAXON_SPOOL": spool} if (spool := context.spool_path(replica)) else {}),
        **({MASKED: json.dumps(_local_secrets(gang))} if target.one_machine else {}),
        **launch.env,
        **spec.environment.env,
    }
    if gang.outputs.volume and not (target.one_machine or gang.plan.is_lockstep):
        # The first replica may have ended, and cannot read the logs that name no pod.
        env |= {"POLYAXON_SHARES_FOLDERS": "1", "POLYAXON_SIGNS_LOGS_AS": replica.name}
    exports = _exports((name, value) for name, value in spec.build.env_vars if name not in spec.environment.env)
    exports += nvidia.preamble(gang.plan, replica, target)
    if context.library_path:
        exports += f'export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}"{shlex.quote(context.library_path)}; '
    script, users_words = launch.command, _users_words(spec.role(replica.role), spec.command)
    # Several GPUs mean several ranks, whose failures the hooks report, even if the file names no framework.
    needs_hooks = context.redirects_imports or "POLYAXON_HOOKS" in launch.env or replica.processes > 1
    startup = shlex.quote(f"{target.scripts_path}/startup")
    if needs_hooks or spool:  # to which hooks add the script's packages, and what `wandb` logs
        exports += f'export PYTHONPATH={startup}"${{PYTHONPATH:+:$PYTHONPATH}}"; '
        script = _keeping_startup(script, startup)
        is_replaced = users_words.count("PYTHONPATH=") > script.count(f"PYTHONPATH={startup}")
        exports += shims(target, users_words, is_needed=is_replaced or bool(ISOLATED_PYTHON.search(users_words)))
        script = _running_isolated(script, startup)
    exports += thread_counts(replica, launch, users_words)
    if context.api_url:
        exports += proxy_exception(context.api_url) + mlflow_address(replica, context.api_url)
    template = spec.role(replica.role).template
    if spec.folder and gang.code and not (spec.context and template and "workingDir" in template.main):
        why = shlex.quote(f"The code has no folder {spec.folder}; give the step a `folder` to start in, such as .")
        exports += f"cd {shlex.quote(f'./{spec.folder}')} 2>/dev/null || {{ echo {why} >&2; exit 1; }}; "
    return Launch(exports + script, env, launch.folders)


def keeps_entrypoint(plan: Plan, role: Role) -> bool:
    """Whether the container runs its image's own entrypoint, so that no script of ours can come first."""
    if not role.template or role.template.main.get("command"):
        return False
    return plan.dry_run(Replica(role.name, 0, role.default)).command == TEMPLATE_COMMAND


def shims(target: LaunchTarget, users_words: str, is_needed: bool) -> str:
    """Returns shell lines that keep our start-up folder on PYTHONPATH, if a script of the job's would drop it."""
    scripts = shlex.quote(target.scripts_path)
    scratch = shlex.quote(target.scratch_path) if target.scratch_path else '"${TMPDIR:-/tmp}"'
    files = list(dict.fromkeys(MAY_BE_A_SCRIPT.findall(users_words)))[:MAX_SCRIPTS]
    check = "" if is_needed else f"! _polyaxon_replaces_path {shlex.join([target.code_path or '', *files])} || "
    return f". {scripts}/keep_startup.sh; {check}_polyaxon_keep_startup {scripts} {scratch}; "


def thread_counts(replica: Replica, launch: Launch, users_words: str) -> str:
    """Returns shell lines that set the thread counts. They would override a user's OMP_NUM_THREADS, so then none."""
    if launch.sets_threads or not (threads := threads_for(replica, launch, users_words)):
        return ""
    names = THREAD_COUNTS[:1] if "OMP_NUM_THREADS=" in users_words else THREAD_COUNTS
    assignments = " ".join(f'{name}="${{{name}-{threads}}}"' for name in names)
    return f'[ -n "${{OMP_NUM_THREADS+set}}" ] || export {assignments}; '


def threads_for(replica: Replica, launch: Launch, users_words: str) -> int | None:
    """Returns the threads for each training process: its share of the cpu request, or None if there is none."""
    cpu = replica.settings.resources.cpu
    cores = cpu.requests or cpu.limits
    return max(1, math.ceil(cores) // _processes(replica, launch, users_words)) if cores else None


def proxy_exception(api_url: str) -> str:
    """Returns shell lines that add the server's host to NO_PROXY and no_proxy. Each defaults to the other's value."""
    host = shlex.quote(host_of(api_url))
    additions = (f'[ "${name}" = "*" ] || {name}="${{{name}:+${name},}}"{host}; ' for name in PROXY_EXCEPTIONS)
    return 'export NO_PROXY="${NO_PROXY:-${no_proxy-}}" no_proxy="${no_proxy:-${NO_PROXY-}}"; ' + "".join(additions)


def mlflow_address(replica: Replica, api_url: str) -> str:
    assignments = " ".join(f'{name}="{value}"' for name, value in for_mlflow(replica, api_url, "${}").items())
    return f'[ -n "${{MLFLOW_TRACKING_URI+set}}" ] || export {assignments}; '


def for_mlflow(replica: Replica, api_url: str, reference: str) -> dict[str, str]:
    """Returns MLflow's variables. `reference` is the format in which a value refers to another variable.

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


def exclusions(spec: Workload) -> list[str]:
    """Returns `working_folder.exclude` as regular expressions for `WorkingFolder`, since a pod has no pathspec."""
    patterns = GitIgnoreSpec.from_lines(spec.working_folder.exclude).patterns
    return ["!" * (not found.include) + found.regex.pattern for found in patterns if found.regex]


def _local_secrets(gang: Gang) -> list[str]:
    """Returns the names of the variables that a local job's log masks."""
    submitters = [name for name, value in gang.submitter_env().items() if looks_secret(name, value)]
    return [*gang.secrets, *gang.secret_env, *submitters, *read_variables(gang.attachments.secrets)]


def _keeping_startup(script: str, startup: str) -> str:
    """Puts our start-up folder first in each `PYTHONPATH=` of a script, which would otherwise drop it."""
    name = "PYTHONPATH="
    try:
        lists = parse(script) if name in script else []
    except UnknownSyntax:
        return script
    commands = (stage for found in lists for pipeline in found.pipelines for stage in pipeline.stages)
    starts = {at + len(name) for command in commands for at in command.assignments if script.startswith(name, at)}
    for at in sorted(starts, reverse=True):
        is_empty = script[at : at + 1] in " \t\n;"  # an empty entry would stand for the current folder
        script = f"{script[:at]}{startup}{'' if is_empty else ':'}{script[at:]}"
    return script


def _running_isolated(script: str, startup: str) -> str:
    """Does what a shim would for an isolated Python that a command of the script gives by its path."""
    if "'" in startup:  # the command may itself be within quotes
        return script
    by_path = rf"{COMMAND_START}\"?[\w.$~{{}}/-]{{0,200}}/{ISOLATED_PYTHON.pattern}(?=-m |[\"']?[\w./])"
    return re.sub(by_path, lambda found: f"{found[0]}{startup}/isolated.py ", script, flags=re.MULTILINE)


def _users_words(role: Role, command: str | None) -> str:
    return " ".join(role.template.arguments) if role.template else role.command or command or ""


def _exports(variables: Iterable[tuple[str, str]]) -> str:
    """Returns shell lines that export the variables. The job's shell expands `$NAME`; all else stays text."""
    return "".join(f"{name}={shell_word(value)}; export {name}; " for name, value in variables)


def _processes(replica: Replica, launch: Launch, users_words: str) -> int:
    if written := PROCESSES_A_NODE.search(users_words):
        return int(written[1])
    for_torchrun = launch.env.get("PET_NPROC_PER_NODE", "")
    return (int(for_torchrun) if for_torchrun.isdecimal() else 0) or replica.processes
