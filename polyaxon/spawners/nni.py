"""A trial of NNI: what its SDK reads, and what FrameworkController and its barrier give a task."""

import json
import shlex

from polyaxon.spawners.plan import Launch, LaunchTarget, Replica, script_of
from polyaxon.spec.workload import RuntimeOptions, Workload

FINAL_METRIC = "default"
INTERMEDIATE_METRIC = "intermediate"
RESULT_FORMAT = {
    "mark": "NNISDK_MEb'",
    "metrics": {"FINAL": FINAL_METRIC, "PERIODICAL": INTERMEDIATE_METRIC},
    "intermediate": "PERIODICAL",
}
WRITE_PARAMETERS = """\
NNI_SYS_DIR=$(mktemp -d) || exit
export NNI_SYS_DIR NNI_TRIAL_JOB_ID="$POLYAXON_EXPERIMENT_ID"
printf '{"parameter_id": %s, "parameter_source": "algorithm", "parameter_index": 0, "parameters": %s}\\n' \
"$NNI_TRIAL_SEQ_ID" "$POLYAXON_NNI_PARAMETERS" >"$NNI_SYS_DIR/parameter.cfg" || exit
"""
EXPORT_TASK_VARIABLES = """\
export FC_FRAMEWORK_NAMESPACE="${FC_FRAMEWORK_NAMESPACE:-${search_domain%%.*}}"
export FC_FRAMEWORK_NAME="nni-$POLYAXON_EXPERIMENT_ID" FC_FRAMEWORK_UID="$POLYAXON_EXPERIMENT_UUID"
export FC_FRAMEWORK_ATTEMPT_ID=$((POLYAXON_ATTEMPT - 1))
export FC_FRAMEWORK_ATTEMPT_INSTANCE_UID="${FC_FRAMEWORK_ATTEMPT_ID}_$FC_FRAMEWORK_UID"
export FC_TASK_ATTEMPT_INSTANCE_UID="${FC_FRAMEWORK_ATTEMPT_INSTANCE_UID}_$FC_POD_NAME"
"""


def launch(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    script, options = script_of(spec, replica, target), spec.runtime_options
    env = {
        # Never `local`, with which the SDK takes over standard output.
        "NNI_PLATFORM": "frameworkcontroller",
        "NNI_EXP_ID": str(options.sweep_id),
        "NNI_TRIAL_SEQ_ID": str(options.trial_number),
        "NNI_OUTPUT_DIR": target.outputs_path,
        "MULTI_PHASE": "false",
        "POLYAXON_NNI_PARAMETERS": options.ordered_params,
    }
    words = ["exec", "sh", f"{target.scripts_path}/track_results.sh", script, json.dumps(RESULT_FORMAT), "NNI"]
    trial = f'{WRITE_PARAMETERS}{shlex.join(words)} "$NNI_SYS_DIR"'
    if not options.role_names:
        return Launch(trial, env)
    barrier = f". {shlex.quote(target.scripts_path)}/peer_addresses.sh\n{EXPORT_TASK_VARIABLES}"
    return Launch(barrier + trial, env | _task_variables(options, replica, target))


def _task_variables(options: RuntimeOptions, replica: Replica, target: LaunchTarget) -> dict[str, str]:
    """Returns a task's variables. peer_addresses.sh turns the host names into FB_<ROLE>_IPS and FB_<ROLE>_ADDRESSES."""
    own, peers = target.address(replica), []
    pod, _, gang = own.host.partition(".")
    env = {
        "FC_TASKROLE_NAME": options.role_names[replica.role],
        "FC_TASK_INDEX": str(replica.index),
        "FC_TASK_ATTEMPT_ID": "0",
        "FC_POD_NAME": replica.name if target.one_machine else pod,
        **({"FC_FRAMEWORK_NAMESPACE": "default"} if target.one_machine else {"FC_CONFIGMAP_NAME": gang}),
    }
    for role in options.role_names:
        prefix, addresses = f"FB_{role.upper().replace('-', '_')}", target.cluster.get(role, ())
        peers.append(",".join([prefix, *map(str, addresses)]))
        if addresses:  # On one machine, the tasks of a role cannot share a port.
            env[f"{prefix}_PORT"] = str((own if role == replica.role else addresses[0]).port)
    return env | {"POLYAXON_PEERS": " ".join(peers)}
