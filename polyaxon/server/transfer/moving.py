"""Moves ended runs to another project, with all that cannot be parted from them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import Http404
from django.utils import timezone

from polyaxon.lifecycle.statuses import FINAL_STATUSES
from polyaxon.server.accounts.models import User
from polyaxon.server.audit.models import Action, record
from polyaxon.server.catalogue import sharing
from polyaxon.server.catalogue.resolution import Resolver
from polyaxon.server.core.errors import Conflict, Refused
from polyaxon.server.core.ids import id_in
from polyaxon.server.experiments.access import visible_experiments
from polyaxon.server.experiments.models import Dependency, Experiment, OutputsFolder, Purpose, Relation
from polyaxon.server.integrations.mlflow import experiments
from polyaxon.server.integrations.mlflow.models import MlflowExperiment
from polyaxon.server.projects.access import default_project_name, find_project, require
from polyaxon.server.projects.creation import store_project
from polyaxon.server.projects.models import Project, Role
from polyaxon.server.registry.models import LoggedModel
from polyaxon.spec.messages import listing

AT_ONCE = 500
FIELDS = ("project", "user", "kind", "backend", "name", "parent", "relation", "top_level", "outputs")
STATE = ("status", "desired_state", "progress")
WHOLES: dict[str, str] = {
    Relation.TRIAL: "a trial of the group",
    Relation.STEP: "a step of the pipeline",
    Relation.FIRING: "a run of the schedule",
}


@dataclass(frozen=True)
class Move:
    project: Project
    experiments: list[int]
    """The chosen runs that were in another project."""
    others: list[int]
    """What went with them: trials, nested runs, and the runs that share their outputs through a resume."""
    notes: list[str]

    @property
    def summary(self) -> str:
        count, more = len(self.experiments), len(self.others)
        if not count:
            return f"Nothing moved: it is in {self.project} already."
        along = f", with {more:,} related run{'s' * (more > 1)}" * bool(more)
        return f"Moved {count:,} run{'s' * (count > 1)} to {self.project}{along}."


@transaction.atomic
def move(user: User, chosen: Collection[int], project_name: str) -> Move:
    """Moves all of the runs or none. It takes the role to delete them where they are, and to submit where they go."""
    # Not `store_project` for any name: on the embedded server, a typo would make a project.
    is_own = project_name == default_project_name(user)
    target = store_project(user, project_name) if is_own else find_project(user, project_name)
    require(user, target, Role.MEMBER, "Moving runs into a project")
    places = dict(visible_experiments(user).filter(pk__in=chosen).values_list("pk", "project"))
    if missing := set(chosen) - places.keys():
        raise Http404(f"There is no experiment {min(missing)}.")
    # Whatever makes a child, a resume or a deletion locks the project first, so the runs' ties cannot change now.
    projects = Project.objects.select_for_update().filter(pk__in=[target.pk, *places.values()]).order_by("pk").in_bulk()
    if deleting := next((project for project in projects.values() if project.deleting), None):
        raise Conflict(f"The project {deleting} is being deleted.")
    leaving = sorted(pk for pk, project in places.items() if project != target.pk)
    runs = _with_all_that_belongs(leaving)
    if target.pk not in projects or any(pk not in runs or runs[pk].project_id != places[pk] for pk in leaving):
        raise Conflict("Somebody has just moved or deleted one of these; look again.")
    for source in {projects[run.project_id] for run in runs.values()}:
        require(user, source, Role.MEMBER, "Moving runs out of a project")
        if any(run.user_id != user.pk for run in runs.values() if run.project_id == source.pk):
            require(user, source, Role.ADMIN, "Moving another user's run")
    for run in runs.values():
        run.project = projects[run.project_id]
        _check(run, runs)
    notes, began = _clashing_names(runs.values(), target), timezone.now()
    for rows in _in_parts(runs):
        _check_unneeded(rows)
        _take_outputs(rows, target)
        experiments.follow_runs(rows, target)
        _take_models(rows, target)
        rows.update(project=target)
    _backdate(target.mlflow_experiments.filter(created_at__gte=began), projects.keys() - {target.pk})
    _detach([run.pk for run in runs.values() if run.parent_id and run.parent_id not in runs])
    for run in runs.values():
        if run.parent_id not in runs:
            _audit(user, run, target)
    return Move(target, leaving, sorted(runs.keys() - leaving), notes)


def _with_all_that_belongs(chosen: list[int]) -> dict[int, Experiment]:
    """Locks and returns the runs with their children, and with the runs that have the same outputs, by id."""
    found, new = dict[int, Experiment](), set(chosen)
    while new:
        parts, new = list(_in_parts(new)), set()
        for rows in parts:
            found |= rows.select_for_update().only(*FIELDS, *STATE).order_by("pk").in_bulk()
            tied = Experiment.objects.filter(Q(parent__in=rows) | Q(outputs__in=rows.values("outputs")))
            new.update(tied.values_list("pk", flat=True))
        new -= found.keys()
    return dict(sorted(found.items()))


def _check(run: Experiment, moving: Collection[int]) -> None:
    if run.is_deleting:
        raise Conflict(f"Experiment {run.pk} is being deleted.")
    # An imported run that never ended is only a record, and most histories have many.
    if (not run.is_final or run.progress.on_backend) and not hasattr(run, "imported"):
        raise Conflict(
            f"Experiment {run.pk} is {run.status}, under the quota and the grants of {run.project}."
            " Move it once it has ended, or stop it first."
        )
    if run.parent_id and run.parent_id not in moving and not run.top_level:
        whole = WHOLES.get(run.relation, "nested in the run")
        raise Refused(f"Experiment {run.pk} is {whole} {run.parent_id}, and moves only with that.")


def _check_unneeded(rows: QuerySet[Experiment]) -> None:
    """Refuses what an unfinished run reads or waits for, since its user may be unable to see it in the new place."""
    needs = Dependency.objects.filter(Q(purpose=Purpose.OUTPUTS) | Q(purpose=Purpose.IMAGE, met=False))
    if need := needs.filter(upstream__in=rows).exclude(experiment__status__in=FINAL_STATUSES).first():
        raise Conflict(
            f"Experiment {need.experiment_id} has not ended, and needs the results of {need.upstream_id}."
            " Move that once it has."
        )


def _take_outputs(rows: QuerySet[Experiment], target: Project) -> None:
    """Makes the outputs the target's. A resume writes to their volume, so the target must have been granted that."""
    on_volumes = OutputsFolder.objects.filter(pk__in=rows.values("outputs")).exclude(volume=None)
    if not (volumes := {folder.volume.name: folder.volume for folder in on_volumes if folder.volume}):
        return
    granted = {volume.name for volume in Resolver(target).everything().data if not volume.read_only}
    for name, volume in volumes.items():
        if name not in granted and volume != settings.OUTPUTS_VOLUME:
            raise Refused(
                f"The outputs are on the volume {name}, which the project {target} may not write to."
                " Staff can grant it with `polyaxon catalogue`."
            )
        sharing.record_outputs(target, volume)


def _take_models(rows: QuerySet[Experiment], target: Project) -> None:
    """Moves the runs' logged models to the target's experiments of the same names. Versions stay in their registry."""
    models = LoggedModel.objects.filter(run__in=rows)
    for key in set(models.values_list("mlflow_experiment", flat=True)):
        old = MlflowExperiment.objects.filter(pk=id_in(key) or 0).first()
        new = experiments.in_project(target, old.name)[0].pk if old and not old.is_projects_own else target.pk
        models.filter(mlflow_experiment=key).update(project=target, mlflow_experiment=str(new))


def _backdate(copies: QuerySet[MlflowExperiment], sources: Collection[int]) -> None:
    """Dates the experiments that a move has made before their originals, since a script's name means the newest."""
    for copy in copies:
        if first := MlflowExperiment.objects.filter(project__in=sources, name=copy.name).order_by("created_at").first():
            copies.filter(pk=copy.pk).update(created_at=first.created_at - timedelta(milliseconds=1))


def _detach(runs: list[int]) -> None:
    """Makes runs of a job's loop stand alone, since the job stays behind."""
    for rows in _in_parts(runs):
        rows.update(parent=None, relation="", top_level=False)


def _clashing_names(runs: Collection[Experiment], target: Project) -> list[str]:
    names = sorted({run.name for run in runs if run.name and not run.parent_id})
    taken = {
        name
        for start in range(0, len(names), AT_ONCE)
        for name in target.experiments.filter(name__in=names[start : start + AT_ONCE]).values_list("name", flat=True)
    }
    if not taken:
        return []
    return [f"{target} has other runs named {listing(sorted(taken)[:10])}. A file that names one gets the newest."]


def _audit(user: User, run: Experiment, target: Project) -> None:
    title = " ".join(filter(None, [run.kind, run.name]))
    record(user, Action.MOVED, run.project, f"{title}, to {target}", run.pk)
    record(user, Action.MOVED, target, f"{title}, from {run.project}", run.pk)


def _in_parts(ids: Collection[int]) -> Iterator[QuerySet[Experiment]]:
    ordered = sorted(ids)
    for start in range(0, len(ordered), AT_ONCE):
        yield Experiment.objects.filter(pk__in=ordered[start : start + AT_ONCE])
