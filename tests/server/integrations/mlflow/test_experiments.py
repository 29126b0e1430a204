"""MLflow's experiments within projects, and who may change them."""

import pytest

from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.gangs import job_token
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow import experiments, runs
from polyaxon.server.integrations.mlflow.models import MlflowExperiment
from polyaxon.server.projects.models import Membership, Project, Role
from tests.server.integrations.mlflow.calling import (
    NOT_FOUND,
    end,
    error,
    fresh,
    get,
    info,
    log,
    new_experiment,
    point,
    post,
    start,
)

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

DENIED = (403, "PERMISSION_DENIED")


def named(client, name):
    return get(client, "experiments/get-by-name", experiment_name=name).json().get("experiment")


def changes(client, experiment):
    fields = {"experiment_id": experiment, "key": "a", "value": "b", "new_name": "other"}
    calls = ("set-experiment-tag", "delete-experiment-tag", "update", "delete", "restore")
    return [post(client, f"experiments/{call}", **fields).status_code for call in calls]


def test_a_jobs_experiments_are_in_its_project_and_its_user_finds_them_by_name(ada, outsider, job, managed):
    assert named(job, "iris") is None
    iris, wine = new_experiment(job, "iris"), new_experiment(job, "wine")
    post(job, "experiments/set-experiment-tag", experiment_id=iris, key="uri", value=job_token(managed))
    end(job, first := start(job, experiment_id=iris))
    second = start(job, experiment_id=wine)

    assert Project.objects.count() == 1
    assert [info(ada, run)["experiment_id"] for run in (first, second)] == [iris, wine]
    assert named(ada, "iris") == named(job, "iris")
    assert named(ada, "iris")["tags"] == [{"key": "uri", "value": "*" * len(job_token(managed))}]
    assert new_experiment(job, "iris") == iris
    listed = ada.get("/api/v1/projects/ada/experiments/", {"query": "mlflow_experiment:wine"}).json()["results"]
    assert [row["id"] for row in listed] == [Experiment.objects.get(uuid=second).pk]
    assert named(outsider, "iris") is None
    assert error(get(outsider, "experiments/get", experiment_id=iris)) == NOT_FOUND


def test_for_a_job_an_id_from_elsewhere_is_its_own_project(ada, job, managed):
    elsewhere, own = new_experiment(ada, "elsewhere"), str(managed.project_id)

    found = [get(job, "experiments/get", experiment_id=pk).json()["experiment"] for pk in ("0", own, "999", elsewhere)]

    assert {one["experiment_id"] for one in found} == {own}
    assert (named(job, "Default")["experiment_id"], named(job, "elsewhere")) == (own, None)
    assert info(job, start(job, experiment_id=elsewhere))["experiment_id"] == own
    assert error(post(job, "experiments/delete", experiment_id=elsewhere)) == NOT_FOUND


def test_a_project_of_the_name_comes_first_and_a_superuser_gets_no_strangers_experiment(ada, outsider, job):
    inside = new_experiment(job, "iris")
    User.objects.filter(username="mallory").update(is_superuser=True)
    assert (named(ada, "iris")["experiment_id"], named(outsider, "iris")) == (inside, None)

    project = ada.post("/api/v1/projects/", {"name": "iris"}, "json")

    assert project.status_code == 201
    assert named(ada, "iris")["experiment_id"] == str(Project.objects.get(name="iris").pk)
    assert named(job, "iris")["experiment_id"] == inside


@pytest.mark.parametrize(
    ("role", "inside", "own"),
    [
        (Role.VIEWER, [403] * 5, [403] * 5),
        (Role.MEMBER, [200] * 5, [200, 200, 403, 403, 403]),
        (Role.ADMIN, [200] * 5, [200] * 5),
    ],
)
def test_members_change_an_experiment_and_admins_a_projects_own(outsider, job, managed, role, inside, own):
    Membership.objects.create(project=managed.project, user=User.objects.get(username="mallory"), role=role)

    iris = new_experiment(job, "iris")

    assert changes(outsider, iris) == inside
    MlflowExperiment.objects.filter(pk=iris).delete()
    assert changes(outsider, str(managed.project_id)) == own
    assert Project.objects.get().name == "ada"


def test_a_job_changes_as_a_whole_only_an_experiment_with_no_other_runs(ada, job):
    mine, shared = new_experiment(job, "mine"), new_experiment(job, "shared")
    start(job, experiment_id=mine)
    start(ada, experiment_id=shared)

    assert [changes(job, pk) for pk in (mine, shared, "0")] == [[200] * 5, *[[200, 200, 403, 403, 403]] * 2]


def test_deleting_an_experiment_archives_its_runs_and_no_others(ada, job, managed, submit):
    plain, inside = submit(), start(ada, experiment_id=new_experiment(job, "iris"))

    post(ada, "experiments/delete", experiment_id="0")

    assert [info(ada, run)["lifecycle_stage"] for run in (plain, inside)] == ["deleted", "active"]
    assert fresh(plain).archived
    post(ada, "experiments/restore", experiment_id="0")
    assert not Experiment.objects.filter(archived=True).exists()


def test_runs_that_move_to_another_project_keep_their_experiments_name(ada, job):
    run = start(ada, experiment_id=(iris := new_experiment(job, "iris")))
    moved, project = Experiment.objects.filter(uuid=run), Project.objects.get(pk=new_experiment(ada, "elsewhere"))

    moved.update(project=project)
    new_ids = experiments.follow_runs(moved, project)

    there = project.mlflow_experiments.get(name="iris")
    assert new_ids == {int(iris): there.pk}
    assert list(runs.within([there])) == list(moved)


def test_a_job_whose_user_has_left_keeps_its_own_run_and_reads_no_other(ada, job, managed):
    other = start(ada, experiment_id=(iris := new_experiment(job, "iris")))
    Membership.objects.all().delete()

    own = named(job, "iris")["experiment_id"]
    log(job, start(job, experiment_id=own), [point(1)])

    assert (own, fresh(managed).metrics) == (str(managed.project_id), {"loss": 1})
    assert error(get(job, "runs/get", other)) == NOT_FOUND
    assert post(job, "runs/search", experiment_ids=[iris, own]).json() == {}
    assert error(post(job, "experiments/create", name="new", tags=[{"key": "a"}])) == NOT_FOUND
    assert MlflowExperiment.objects.count() == 2
