"""A trial of a W&B sweep: the files and variables that `wandb agent` gives a run."""

import json
import shlex
from collections.abc import Mapping
from typing import Any

import yaml

from polyaxon.spawners.plan import Launch, LaunchTarget, Replica, script_of
from polyaxon.spec.workload import Workload

JSON_FILE = "POLYAXON_ARGS_FILE"
"""The variable with the path of `${args_json_file}`."""
SWEEP_ID = "polyaxon-{}"
"""The start-up hook knows our ids by this prefix, and keeps them from the client, which would look for them at W&B."""
WRITE_FILES = f"""\
mkdir -p "$_polyaxon_scratch" && _polyaxon_files=$(mktemp -d "$_polyaxon_scratch/sweep-XXXXXX") || exit
export WANDB_SWEEP_PARAM_PATH="$_polyaxon_files/config.yaml" {JSON_FILE}="$_polyaxon_files/config.json"
printf %s "$POLYAXON_SWEEP_CONFIG" >"$WANDB_SWEEP_PARAM_PATH" || exit
printf %s "$POLYAXON_SWEEP_ARGS" >"${JSON_FILE}" || exit
unset POLYAXON_SWEEP_CONFIG POLYAXON_SWEEP_ARGS
export WANDB_RUN_ID="$POLYAXON_EXPERIMENT_UUID" POLYAXON_SWEEP_FAILURE="$_polyaxon_files/failure"
"""
CHECK_RUN = 'if [ -s "$POLYAXON_SWEEP_FAILURE" ]; then cat "$POLYAXON_SWEEP_FAILURE" >&2; exit 1; fi'
"""The start-up hook writes that file when the script has told W&B that its run failed."""


def launch(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    options = spec.runtime_options
    env = {
        "WANDB_SWEEP_ID": SWEEP_ID.format(options.sweep_id),
        "POLYAXON_SWEEP_CONFIG": config_file(json.loads(options.ordered_params)),
        "POLYAXON_SWEEP_ARGS": options.ordered_params,
    }
    scratch = shlex.quote(target.scratch_path) if target.scratch_path else '"${TMPDIR:-/tmp}"'
    # With `exec`, the first word is a program, as for the agent, and never an assignment or a builtin such as `eval`.
    run = f"(exec {script_of(spec, replica, target)}\n) || exit"
    return Launch(f"_polyaxon_scratch={scratch}\n{WRITE_FILES}{run}\n{CHECK_RUN}", env)


def config_file(params: Mapping[str, Any]) -> str:
    """Returns the text from which the client fills `wandb.config`. JSON would not do: to YAML 1.1, 1e-05 is text."""
    entries = {"wandb_version": 1} | {name: {"value": value} for name, value in params.items()}
    return yaml.safe_dump(entries, sort_keys=False)
