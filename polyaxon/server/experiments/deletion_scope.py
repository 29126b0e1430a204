"""Works out what a deletion takes with it, so that users can be told first."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from django.db.models import Exists, OuterRef, Q, QuerySet

from polyaxon.lifecycle.statuses import FINAL_STATUSES, DesiredState
from polyaxon.server.experiments.models import Dependency, Experiment, Purpose, Relation
from polyaxon.server.registry.models import LoggedModel, ModelVersion


@dataclass(frozen=True)
class DeletionScope:
    """The runs that go when some are deleted. Each is counted once, under the first heading that fits."""

    experiments: list[int]
    trials: list[int]
    nested_runs: list[int]
    """The runs that a run began, as MLflow's client does."""
    steps: list[int]
    firings: list[int]
    kept_trials: int
    """How many trials stay, because they pass to a sweep that resumes theirs."""

    @classmethod
    def of(cls, chosen: Collection[int]) -> Self:
        inside, kept = {relation.value: list[int]() for relation in Relation}, 0
        remaining = Experiment.objects.exclude(pk__in=chosen).exclude(desired_state=DesiredState.DELETE)
        resumers = remaining.filter(outputs=OuterRef("parent__outputs"), pk__gt=OuterRef("parent"))
        is_proposed = Q(proposals__experiment=OuterRef("pk"))
        is_yet_to_inherit = Q(proposals=None, origin__proposals__experiment=OuterRef("pk"))
        is_kept = Exists(resumers.filter(is_proposed | is_yet_to_inherit))
        parents = Experiment.objects.filter(pk__in=chosen)
        while children := list(
            Experiment.objects.filter(parent__in=parents).exclude(pk__in=chosen).values_list("pk", "relation", is_kept)
        ):
            for pk, relation, stays in children:
                kept += stays
                if not stays:
                    inside[relation or Relation.NESTED].append(pk)
            parents = Experiment.objects.filter(pk__in=[pk for pk, _, stays in children if not stays])
        relations = (Relation.TRIAL, Relation.NESTED, Relation.STEP, Relation.FIRING)
        trials, nested_runs, steps, firings = (sorted(inside[relation]) for relation in relations)
        return cls(sorted(set(chosen)), trials, nested_runs, steps, firings, kept)

    @property
    def rows(self) -> QuerySet[Experiment]:
        return Experiment.objects.filter(
            pk__in=[*self.experiments, *self.trials, *self.nested_runs, *self.steps, *self.firings]
        )

    @property
    def unfinished(self) -> int:
        return self.rows.exclude(status__in=FINAL_STATUSES).count()

    @property
    def needed_by(self) -> int:
        """Counts the other unfinished runs that wait for one of these, or read its outputs."""
        is_open = Q(purpose=Purpose.OUTPUTS) | Q(purpose=Purpose.IMAGE, met=False)
        needs = Dependency.objects.filter(is_open, upstream__in=self.rows).exclude(experiment__in=self.rows)
        return needs.exclude(experiment__status__in=FINAL_STATUSES).values("experiment").distinct().count()

    @property
    def summary(self) -> str:
        """Names what goes, as in "1 experiment and 12 trials"."""
        parts = {"experiment": self.experiments, "scheduled run": self.firings, "step": self.steps}
        parts |= {"trial": self.trials, "nested run": self.nested_runs}
        *others, last = [_counted(len(runs), noun) for noun, runs in parts.items() if runs] or [""]
        return " and ".join(filter(None, [", ".join(others), last]))

    @property
    def notes(self) -> list[str]:
        """Gives a sentence for each further thing that the user should know."""
        sentences = {
            "This stops {}.": (self.unfinished, "unfinished run"),
            "A group that goes on from theirs keeps {}.": (self.kept_trials, "other trial"),
            "This takes the results that {} will need.": (self.needed_by, "other run"),
            "This takes {}.": (LoggedModel.objects.filter(run__in=self.rows, deleted=False).count(), "logged model"),
            "The registry keeps {}.": (ModelVersion.objects.filter(run__in=self.rows).count(), "model version"),
        }
        return [sentence.format(_counted(*amount)) for sentence, amount in sentences.items() if amount[0]]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
