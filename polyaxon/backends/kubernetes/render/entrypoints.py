"""Prepares `wandb` in a container that runs its image's entrypoint, which only variables reach."""

import re

from polyaxon.backends.kubernetes.naming import Object
from polyaxon.backends.kubernetes.render.masked import secret_mounts
from polyaxon.backends.kubernetes.render.volumes import SCRIPTS

SHOWS_AN_ACCOUNT = re.compile(r"WANDB.*(KEY|TOKEN|URL|ENTITY|MODE)|NETRC", re.IGNORECASE)
WITHOUT_ACCOUNT = {"WANDB_MODE": "offline", "WANDB_CONSOLE": "off"}


def with_wandb(pod_spec: Object, container: str) -> Object:
    """Adds our hooks to a PYTHONPATH that the pod sets. To set one that it does not would lose the image's own value.

    Without the hooks the client is sent offline, unless the pod has anything that may be an account.
    """
    main = next(one for one in pod_spec["containers"] if one["name"] == container)
    env = list(map(_with_the_hooks, main["env"]))
    names = [variable["name"] for variable in env]
    words = [*names, *map(str, main.get("args", [])), *(mount["mountPath"] for mount in main["volumeMounts"])]
    may_have_account = main.get("envFrom") or secret_mounts(pod_spec, main) or any(map(SHOWS_AN_ACCOUNT.search, words))
    if env == main["env"] and not may_have_account:
        env += [{"name": name, "value": value} for name, value in WITHOUT_ACCOUNT.items() if name not in names]
    return pod_spec | {"containers": [main | {"env": env} if one is main else one for one in pod_spec["containers"]]}


def _with_the_hooks(variable: Object) -> Object:
    if variable["name"] != "PYTHONPATH" or "valueFrom" in variable:
        return variable
    return variable | {"value": ":".join(filter(None, [f"{SCRIPTS}/startup", variable.get("value")]))}
