"""Object names and labels. Names come from ids, so creating an object twice is harmless."""

import re
from typing import Any

from polyaxon.backends import library
from polyaxon.backends.base import Attempt, incarnation, job_in

Object = dict[str, Any]

INSTALLATION = "polyaxon/installation"
PROJECT = "polyaxon/project"
EXPERIMENT = "polyaxon/experiment"
ATTEMPT = "polyaxon/attempt"
JOB = "polyaxon/job"
RESTART = "polyaxon/restart"
CONTAINER = "polyaxon/container"
"""The label with the name of the main container, on a pod from a template."""
OWN_OBJECTS = {"services": "polyaxon/services", "configmaps": "polyaxon/config-maps"}
"""The labels that say how many objects the pod's file has brought, for the count against quotas."""
ALL_CONTAINERS = "polyaxon/all-containers"
"""The label on a pod whose job succeeds only once all the template's containers have."""
TUNNEL = "polyaxon/tunnel"
GRACE_PERIOD = "polyaxon/grace-period"
"""The label with the command's grace period, on a pod that has a longer one in which to save its outputs."""
STOPPED_AT = "polyaxon/stopped-at"

MAIN = "main"
HELPER = "helper"
RESOLVER = "resolver"
GANG_PREFIX = "plx-"
PREFIX = "polyaxon-"
"""The prefix of the containers and volumes that we add to a template."""
SHARED_OBJECTS = ("services", "configmaps", "secrets")
"""The resources of which an attempt has objects that all its running pods share."""
LISTED = ("services", "configmaps")
"""Those of which it may have several, and which the server has the right to list."""


def gang_name(installation: str, attempt: Attempt) -> str:
    return f"{GANG_PREFIX}{installation}-{attempt.experiment}-{attempt.number}"


def scripts_name(gang: str) -> str:
    """Returns the name of a gang's ConfigMap. A replica that starts after an upgrade needs one with the new scripts."""
    return f"{gang}-{library.digest()}"


def pod_name(installation: str, attempt: Attempt, incarnation: str) -> str:
    return f"{gang_name(installation, attempt)}-{incarnation}"


def parse_pod_name(installation: str, name: str) -> tuple[Attempt, str] | None:
    match = re.fullmatch(rf"{GANG_PREFIX}{installation}-(\d+)-(\d+)-(.+)", name)
    return (Attempt(int(match[1]), int(match[2])), job_in(match[3])) if match else None


def labels(installation: str, attempt: Attempt) -> dict[str, str]:
    return {INSTALLATION: installation, EXPERIMENT: str(attempt.experiment), ATTEMPT: str(attempt.number)}


def selector(installation: str, attempt: Attempt | None = None) -> dict[str, str]:
    wanted = labels(installation, attempt) if attempt else {INSTALLATION: installation}
    return {"labelSelector": ",".join([*(f"{name}={value}" for name, value in wanted.items()), EXPERIMENT, ATTEMPT])}


def attempt_of(item: Object) -> Attempt:
    found = item["metadata"]["labels"]
    return Attempt(int(found[EXPERIMENT]), int(found[ATTEMPT]))


def log_fields(item: Object) -> dict[str, int]:
    """Returns the `extra` of a log record about an object, whatever its labels hold."""
    experiment = item["metadata"].get("labels", {}).get(EXPERIMENT, "")
    return {"experiment": int(experiment)} if experiment.isdecimal() else {}


def job_of(pod: Object) -> str:
    return str(pod["metadata"]["labels"].get(JOB))


def incarnation_of(pod: Object) -> str:
    return incarnation(job_of(pod), int(pod["metadata"]["labels"].get(RESTART, 0)))


def our_containers(has_template: bool) -> tuple[str, str]:
    """Returns the names of the containers that we may add to a pod."""
    return PREFIX * has_template + HELPER, PREFIX + RESOLVER


def container_in(pod: Object, container: str) -> str:
    """Returns the name that the MAIN or the HELPER container has in this pod."""
    if not (main := pod["metadata"]["labels"].get(CONTAINER)):
        return container
    return str(main) if container == MAIN else PREFIX + container
