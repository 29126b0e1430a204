"""Names an object that the platform does not create, and says what to do about it."""

import shlex

from polyaxon.formats.core.report import Cursor

_STAFF = "staff can create it in the platform's namespace, and"
_ALLOW = "allow it with `polyaxon project update PROJECT --allow"
_ADVICE = {
    "Secret": f"{_STAFF} grant it with `polyaxon catalogue add secret {{name}} --object {{name}} -p PROJECT`",
    "PersistentVolumeClaim": (
        f"{_STAFF} grant it with `polyaxon catalogue add volume {{name}} --pvc {{name}} -p PROJECT`"
    ),
    "ServiceAccount": f"{_STAFF} {_ALLOW} service-account={{name}}`",
    "PriorityClass": f"staff can create it, and {_ALLOW} priority-class={{name}}`",
    "Namespace": "the pods go to the platform's own namespace, so remove it",
    **dict.fromkeys(
        ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"),
        "if the pods call Kubernetes' API, staff can give these rights to an account in the platform's namespace",
    ),
    **dict.fromkeys(
        ("LocalQueue", "ClusterQueue", "ResourceFlavor", "WorkloadPriorityClass", "Queue"),
        "queues are the cluster's, so have staff apply it; a LocalQueue belongs in the platform's namespace",
    ),
    **dict.fromkeys(
        ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Pod"),
        "if the job needs it running, apply it with kubectl first, or make it a sidecar or a role of the job",
    ),
    "PodGroup": "the platform makes each run's own group, so remove it",
    **dict.fromkeys(("TrainingRuntime", "ClusterTrainingRuntime"), "only a TrainJob uses one, so remove it"),
}
_ANY_OTHER = "if the job needs it, have staff apply it with kubectl"


def name_other(at: Cursor, kind: str, name: str) -> None:
    is_secret = kind.lower() in ("secret", "secrets", "secretlist")  # a slip in the kind must not get its values stored
    advice = _ADVICE.get("Secret" if is_secret else kind, _ANY_OTHER).format(name=shlex.quote(name or "NAME"))
    what = f"the {kind[:80]} {name or 'with no name'}"
    if (is_secret and _holds_values(at)) or _lists_a_secret(at):
        why = "since the file is stored, and whoever sees the run could read its values"
        at.blocker(f"take {what} out of the file, {why}; {advice}")
    else:
        at.warning(f"{what} is not created; {advice}")


def _holds_values(secret: Cursor) -> bool:
    """Anything beyond its name and type may: `kubectl apply` copies the values into an annotation."""
    more = secret.node.entries.keys() - {"apiVersion", "kind", "metadata", "type", "immutable"}
    return any((secret / key).node.value for key in more) or bool((secret / "metadata" / "annotations").node.value)


def _lists_a_secret(at: Cursor) -> bool:
    """Says whether it wraps one, as a List within a List or OpenShift's Template does."""
    inner = (one for key in ("items", "objects") for one in at / key)
    return any(((one / "kind").node.value == "Secret" and _holds_values(one)) or _lists_a_secret(one) for one in inner)
