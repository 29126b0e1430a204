"""The runs that an experiment came from and led to. Only those that the user may see are named."""

from dataclasses import dataclass

from django.db.models import Q

from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.access import visible_experiments
from polyaxon.server.experiments.models import Dependency, Experiment, Purpose, Relation

MAX_RUNS = 12
UPSTREAM = {Purpose.IMAGE: "Image built by", Purpose.OUTPUTS: "Reads outputs of", Purpose.VIEW: "Shows"}
DOWNSTREAM = {Purpose.IMAGE: "Image used by", Purpose.OUTPUTS: "Outputs read by", Purpose.VIEW: "Shown in"}


@dataclass(frozen=True)
class RelatedRuns:
    label: str
    runs: list[Experiment]
    more: int
    unseen: int
    """The number of runs that it needs and that are deleted, or that the user may not see."""


def lineage_of(experiment: Experiment, user: User) -> list[RelatedRuns]:
    visible = visible_experiments(user).select_related(None).only("name", "kind", "status").order_by("-pk")

    def relation(label: str, condition: Q, needed: int = 0) -> RelatedRuns:
        runs = list(visible.filter(condition)[:MAX_RUNS])
        count = visible.filter(condition).count() if len(runs) == MAX_RUNS else len(runs)
        return RelatedRuns(label, runs, count - len(runs), max(needed - count, 0))

    same_outputs = Q(outputs=experiment.outputs_id)
    found = [relation("Part of", Q(pk=experiment.parent_id))] if experiment.parent_id else []
    if experiment.origin_id:
        origin = Q(pk=experiment.origin_id)
        found += [relation("Resumed from", origin & same_outputs), relation("Restarted from", origin & ~same_outputs)]
    needs = set(experiment.dependencies.values_list("purpose", "upstream"))
    for purpose, label in UPSTREAM.items():
        if ids := [upstream for its_purpose, upstream in needs if its_purpose == purpose]:
            found.append(relation(label, Q(pk__in=ids), len(ids)))
    clones = Q(origin=experiment)
    found += [relation("Resumed as", clones & same_outputs), relation("Restarted as", clones & ~same_outputs)]
    for purpose, label in DOWNSTREAM.items():
        dependents = Dependency.objects.filter(upstream=experiment, purpose=purpose).values("experiment")
        found.append(relation(label, Q(pk__in=dependents)))
    found.append(relation("Runs within it", Q(parent=experiment, relation=Relation.NESTED)))
    return [each for each in found if each.runs or each.unseen]
