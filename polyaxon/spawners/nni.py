"""A trial of NNI: what its SDK reads, and what FrameworkController and its barrier give a task."""

import shlex

from polyaxon.spawners.plan import Launch, Replica, Site
from polyaxon.spec.nni import FINAL_METRIC, INTERMEDIATE_METRIC, Nni


def launch(script: str, nni: Nni, replica: Replica, site: Site) -> Launch:
    env = {
        # Never `local`, with which the SDK takes over standard output.
        "NNI_PLATFORM": "frameworkcontroller",
        "NNI_EXP_ID": str(nni.group),
        "NNI_TRIAL_SEQ_ID": str(nni.sequence),
        "NNI_OUTPUT_DIR": site.outputs_path,
        "MULTI_PHASE": "false",
        "POLYAXON_NNI_PARAMETERS": nni.parameters,
    }
    words = ["exec", "sh", f"{site.scripts_path}/nni_trial.sh", script, FINAL_METRIC, INTERMEDIATE_METRIC]
    if not nni.role_names:
        return Launch(shlex.join(words), env)
    barrier = f". {shlex.quote(site.scripts_path)}/framework_barrier.sh"
    return Launch(f"{barrier}; {shlex.join(words)}", env | _of_a_task(nni, replica, site))


def _of_a_task(nni: Nni, replica: Replica, site: Site) -> dict[str, str]:
    """The barrier turns the host names into FB_<ROLE>_IPS and FB_<ROLE>_ADDRESSES."""
    own, peers = site.address(replica), []
    pod, _, gang = own.host.partition(".")
    env = {
        "FC_TASKROLE_NAME": nni.role_names[replica.role],
        "FC_TASK_INDEX": str(replica.index),
        "FC_TASK_ATTEMPT_ID": "0",
        "FC_POD_NAME": replica.name if site.one_machine else pod,
        **({"FC_FRAMEWORK_NAMESPACE": "default"} if site.one_machine else {"FC_CONFIGMAP_NAME": gang}),
    }
    for role in nni.role_names:
        prefix, addresses = f"FB_{role.upper().replace('-', '_')}", site.cluster.get(role, ())
        peers.append(",".join([prefix, *map(str, addresses)]))
        if addresses:  # On one machine, the tasks of a role cannot share a port.
            env[f"{prefix}_PORT"] = str((own if role == replica.role else addresses[0]).port)
    return env | {"POLYAXON_BARRIER": " ".join(peers)}
