"""Holds an experiment's pods against the allowlist, as its project has it."""

import secrets

from polyaxon.backends.kubernetes.allowlist import allowances, check
from polyaxon.backends.kubernetes.allowlist.rights import Rights
from polyaxon.backends.kubernetes.render.manifests import Manifests
from polyaxon.server.catalogue.resolution import Resolver
from polyaxon.server.experiments.backends import cluster_config
from polyaxon.server.experiments.gangs import gang_of
from polyaxon.server.experiments.models import Experiment


def refusals(experiment: Experiment, resolver: Resolver | None = None, *, in_pods: bool = True) -> list[str]:
    """For one whose names have been resolved."""
    project, named = experiment.project, _named_in_the_spec(experiment)
    rights = Rights(project.name, frozenset([*project.allowed, *named.values()]))
    found = [
        f"{key}: only an administrator may set this"
        + ("" if allowances.fault(allowance) else f"; {rights.how_to_allow(allowance)}")
        for key, allowance in named.items()
        if allowance not in project.allowed and not experiment.user.is_superuser
    ]
    if in_pods:
        # It has no id yet. Under a name that nobody can foresee, no file can pass another's Secret off as its own.
        manifests = Manifests(gang_of(experiment), cluster_config(secrets.token_hex(4)))
        found += check.refusals(manifests, rights.with_granted((resolver or Resolver(project)).everything()))
    return found


def _named_in_the_spec(experiment: Experiment) -> dict[str, str]:
    """By key, the allowances that administrators do without."""
    account, priority_class = (
        experiment.spec.environment.service_account,
        experiment.spec.scheduling.priority_class_name,
    )
    named = {
        "environment.service_account": account and f"service-account={account}",
        "scheduling.priority_class_name": priority_class and f"priority-class={priority_class}",
    }
    return {key: allowance for key, allowance in named.items() if allowance}
