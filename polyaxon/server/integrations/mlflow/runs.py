"""Which experiments are MLflow's runs, and each attribute of such a run as an expression over Experiment."""

from collections.abc import Collection

from django.db.models import BigIntegerField, Case, CharField, F, Q, QuerySet, TextField, Value, When
from django.db.models.functions import Cast, Coalesce, Concat, NullIf

from polyaxon.lifecycle.statuses import Status
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.models.experiment import having
from polyaxon.server.integrations.mlflow.callers import Caller
from polyaxon.server.integrations.mlflow.models import MlflowExperiment

NAME_TAG, PARENT_TAG, DESCRIPTION_TAG = "mlflow.runName", "mlflow.parentRunId", "mlflow.note.content"
ENDINGS = {"FINISHED": Status.SUCCEEDED, "FAILED": Status.FAILED, "KILLED": Status.STOPPED}
STATUSES = ["RUNNING", "SCHEDULED", *ENDINGS]

RUN_ID = Coalesce("mlflow__run_id", "uuid")
EXPERIMENT_ID = Coalesce("mlflow__mlflow_experiment", "project", output_field=BigIntegerField())
NAME = Coalesce(
    "mlflow__name",
    NullIf("name", Value("")),
    Concat(Value("experiment-"), Cast("pk", CharField())),
    output_field=TextField(),
)
USER_ID = Coalesce("mlflow__user_id", "user__username", output_field=TextField())
STATUS = Case(
    When(mlflow__status__in=list(ENDINGS), then=F("mlflow__status")),
    *(When(status=ours, then=Value(theirs)) for theirs, ours in ENDINGS.items()),
    When(mlflow__status="SCHEDULED", then=Value("SCHEDULED")),
    When(status__in=[Status.RUNNING, Status.STOPPING], then=Value("RUNNING")),
    default=Value("SCHEDULED"),
    output_field=CharField(),
)
START_TIME = Coalesce("started_at", "created_at")
END_TIME = Coalesce("mlflow__ended_at", "finished_at")
IS_DELETED = Q(archived=True, mlflow__deleted=True)
IS_ACTIVE = Q(archived=False) | Q(mlflow=None) | Q(mlflow__deleted=False)
IS_RUN = Q(mlflow__is_loop=False) | (Q(mlflow=None) & having("has_outputs") & ~having("is_service"))
"""Whatever MLflow's client has logged to, and the platform's other runs; not a job whose runs are its children."""


def within(experiments: Collection[MlflowExperiment], caller: Caller | None = None) -> QuerySet[Experiment]:
    """Returns the runs of these experiments, deleted or not. A job does not find itself before it has begun a run."""
    own = [one.project_id for one in experiments if one.is_projects_own]
    named = [one.pk for one in experiments if not one.is_projects_own]
    is_inside = Q(mlflow__mlflow_experiment__in=named) | Q(project__in=own, mlflow__mlflow_experiment=None)
    found = Experiment.objects.filter(is_inside, IS_RUN, project__in={one.project_id for one in experiments})
    if caller and caller.own_run and not hasattr(caller.own_run, "mlflow"):
        return found.exclude(pk=caller.own_run.pk)
    return found
