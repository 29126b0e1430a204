"""From a search's proposal to an experiment like any other."""

from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import Http404

from polyaxon.formats.core.reading import AcceptedParams, Source
from polyaxon.lifecycle.statuses import FINAL_STATUSES, Condition, Reason, Status
from polyaxon.search.trials import Proposal
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.submission.creation import Submission, draft, enter
from polyaxon.server.experiments.submission.validation import vet
from polyaxon.server.sweeps.models import Trial
from polyaxon.spec import nested
from polyaxon.spec.kinds import Kind
from polyaxon.spec.problems import InvalidSpec
from polyaxon.spec.workload import Workload

FROM_THE_GROUP = (
    *("project", "user", "priority", "code", "commit", "dirty", "sources"),
    *("code_folder", "submitter_env", "submitter_env_key", "env_is_own"),
)


class NewTrial:
    """Making one may call the backend; `store` is for a transaction."""

    def __init__(self, group: Experiment, number: int, proposal: Proposal, resumed: Experiment | None) -> None:
        self._group, self._number, self._proposal = group, number, proposal
        self._refusal, params = "", group.spec.params
        for name, value in proposal.point.items():
            params = nested.with_value(params, nested.keys_of(params, name) or (name,), value)
        try:
            self._experiment = self._adopted(self._draft(), resumed)
            params = self._experiment.spec.params
            vet(self._experiment)
        except (InvalidSpec, Refused, Http404, PermissionDenied) as error:  # this point's own fault: others may do
            self._refusal = "; ".join(str(error).splitlines())
            unrunnable = group.spec.model_copy(update={"params": params})
            self._experiment = self._adopted(
                Experiment(given=self._given, resolved_spec=unrunnable.model_dump(mode="json")), None
            )

    def store(self) -> None:
        experiment = self._experiment
        experiment.archived = self._group.archived
        if self._refusal:
            experiment.kind, experiment.params, experiment.backend = (
                Kind.EXPERIMENT,
                experiment.spec.params,
                settings.BACKEND,
            )
            experiment.save()
            set_condition(experiment, Condition(Status.FAILED, Reason.CONFIG_ERROR, self._refusal))
        else:
            enter(experiment, f"trial {self._number + 1} of the group #{self._group.pk}")
        row = Trial(group=self._group, number=self._number, experiment=experiment, **asdict(self._proposal))
        Trial.objects.bulk_create(  # a trial that is run again keeps its row
            [row], update_conflicts=True, unique_fields=["group", "number"], update_fields=["experiment"]
        )

    @property
    def _given(self) -> dict[str, Any]:
        return {**self._group.given, "params": AcceptedParams(self._group.given["params"] | self._proposal.point)}

    def _draft(self) -> Experiment:
        sources = [Source(**source) for source in self._group.sources]
        return draft(self._group.project, self._group.user, Submission(sources, **self._given))

    def _adopted(self, trial: Experiment, resumed: Experiment | None) -> Experiment:
        group = self._group
        for name in FROM_THE_GROUP:
            setattr(trial, name, getattr(group, name))
        trial.replace_spec(self._as_one_run(trial.spec))
        trial.group, trial.name, trial.warnings = group, "", []
        trial.tags = list(dict.fromkeys([*group.tags, *trial.tags]))
        trial.is_watched = bool(group.spec.sweep and group.spec.sweep.early_stopping)
        if resumed and not _is_in_use(resumed):
            trial.origin, trial.inherits_outputs, trial.outputs_key = resumed, True, resumed.outputs_key
        return trial

    def _as_one_run(self, spec: Workload) -> Workload:
        nni = spec.nni and spec.nni.model_copy(update={"group": self._group.pk, "sequence": self._number})
        return spec.model_copy(update={"kind": Kind.EXPERIMENT, "sweep": None, "nni": nni})


def _is_in_use(resumed: Experiment) -> bool:
    """The user may have resumed it too."""
    return Experiment.objects.filter(outputs_key=resumed.outputs_key).exclude(status__in=FINAL_STATUSES).exists()
