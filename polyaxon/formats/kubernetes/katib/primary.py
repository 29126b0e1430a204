"""Chooses the replicas whose metrics count, and gives their command the meaning that it has under Katib."""

import re
import shlex
from collections.abc import Mapping
from pathlib import PurePosixPath

from polyaxon.formats.core.report import Cursor, one_of
from polyaxon.formats.kubernetes.kubeflow.sections import KINDS
from polyaxon.spawners.plan import Plan, Replica
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.metric_source import MetricSource
from polyaxon.spec.pod_template import PodTemplate
from polyaxon.spec.scalars import shown
from polyaxon.spec.workload import Role, Workload

MASTERS = ("launcher", "chief", "master", "node", "worker")
"""The roles whose first replica is the master, in order of precedence."""
ALL_PODS_REPORT = ("Job", "JobSet")
_INTERPRETER = re.compile(r"(.*/)?((ba|da|a|z|k)?sh|python[\d.]*)")
_TAKES_A_SCRIPT = re.compile(r"-[a-zA-Z]{0,5}c")


def with_source(spec: Workload, kind: str, source: MetricSource, at: Cursor) -> Workload:
    """Returns the job as a trial whose primary pods report to the source. `at` is the `trialTemplate`."""
    chosen = _primary_replicas(make_plan(spec), kind, at / "primaryPodLabels")
    names: list[str] = []
    roles = []
    for role in spec.roles:
        own = [replica.name for replica in chosen if replica.role == role.name]
        names += [role.name] if len(own) == role.count else own
        roles.append(_as_primary(role, kind, source, at) if own else role)
    return spec.model_copy(update={"roles": roles, "metric_source": source.model_copy(update={"replicas": names})})


def joined(words: list[str]) -> list[str] | None:
    """Returns the command that joins the words with spaces under a shell, or None if that would change nothing."""
    if words[:2] in (["sh", "-c"], ["bash", "-c"]):
        return [*words[:2], " ".join(words[2:])] if words[3:] else None
    # Katib would split the script of `python -c` or `/bin/sh -c` too, which no file can have meant.
    parts, in_options = [], False
    for before, word in zip(["", *words], words, strict=False):
        is_script = in_options and _TAKES_A_SCRIPT.fullmatch(before) and not word.startswith(("'", '"'))
        parts.append(shlex.quote(word) if is_script else word)
        is_option = word.startswith("-") or before.endswith(("o", "W", "X"))  # as in `-eo pipefail`
        in_options = bool(_INTERPRETER.fullmatch(word)) or (in_options and is_option)
    is_plain = " ".join(parts) == shlex.join(words) and "=" not in words[0]
    return None if is_plain else ["sh", "-c", " ".join(parts)]


def _primary_replicas(plan: Plan, kind: str, at: Cursor) -> list[Replica]:
    wanted = {label.key: str(label.node.value or "") for label in at}
    firsts = {replica.role: replica for replica in plan.replicas if replica.index == 0}
    master = next((firsts[role] for role in MASTERS if role in firsts), plan.replicas[0])
    if not wanted:
        return list(plan.replicas) if kind in ALL_PODS_REPORT else [master]
    found = [one for one in plan.replicas if _has_labels(plan, one, wanted, is_master=one is master)]
    if not found:
        advice = "write labels that a pod template has, or remove these"
        at.error(f"no pod of the job has these labels, so no metric would be read; {advice}")
    return found


def _has_labels(plan: Plan, replica: Replica, wanted: Mapping[str, str], *, is_master: bool) -> bool:
    labels = plan.labels(replica)
    # The labels of Kubeflow's operators have had several prefixes, as in tf-replica-type.
    operators = {
        "job-role": {replica.role, *["master"] * is_master},
        "replica-type": {replica.role},
        "replica-index": {str(replica.index)},
    }
    return all(
        labels[key] == value
        if key in labels
        else any(key.endswith(ending) and value.lower() in values for ending, values in operators.items())
        for key, value in wanted.items()
    )


def _as_primary(role: Role, kind: str, source: MetricSource, at: Cursor) -> Role:
    if not role.template:
        return role
    template = _with_main(role.template, kind, at / "primaryContainerName").model_copy(deep=True)
    _check_folder(template, source, at)
    if template.arguments and (command := joined(template.arguments)):
        if template.main.get("command"):
            template.main.update(command=command[:2], args=command[2:])
        else:
            advice = "if they rely on a shell, write the image's entrypoint as the command"
            at.warning(f"{template.container} has no command, so its args are not joined under `sh -c`; {advice}")
    return role.model_copy(update={"template": template})


def _with_main(template: PodTemplate, kind: str, at: Cursor) -> PodTemplate:
    name = at.node.value or template.container
    allowed = [template.container] if kind in KINDS else [container["name"] for container in template.pod["containers"]]
    if name not in allowed:
        at.error(f"{shown(name)} is not the container that trains in the primary pods; write {one_of(allowed)}")
        return template
    return template.model_copy(update={"container": name})


def _check_folder(template: PodTemplate, source: MetricSource, at: Cursor) -> None:
    """Refuses a volume at the metrics' folder that outlives the pod, since a trial would read the others' metrics."""
    own = {volume["name"] for volume in template.pod.get("volumes", []) if "emptyDir" in volume}
    for mount in template.main.get("volumeMounts", []) if source.path else ():
        if PurePosixPath(mount["mountPath"]) == PurePosixPath(source.folder) and mount["name"] not in own:
            problem = (
                f"the volume {mount['name']} is mounted at {source.folder}, where each trial needs its own metrics"
            )
            at.error(f"{problem}; have them written to a folder below it, or elsewhere")
