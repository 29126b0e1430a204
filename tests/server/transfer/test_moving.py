import pytest

from polyaxon.client import ApiError
from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.catalogue.models import Entry, OutputsPlace
from polyaxon.server.experiments import external
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.submission import reruns
from polyaxon.server.projects.models import Project
from polyaxon.server.registry.models import LoggedModel, ModelVersion
from tests.server.tracked import log
from tests.server.transfer.sources import lines
from tests.support.platform import polyaxonfile

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

MLFLOW = "/api/2.0/mlflow"


@pytest.fixture(autouse=True)
def _paper(client):
    client.create_project("paper")


def ended(run):
    set_condition(run, Condition(Status.SUCCEEDED, Reason.COMPLETED, ""))
    return run


def places(*runs):
    return [Experiment.objects.get(pk=run.pk).project.name for run in runs]


def test_a_run_moves_with_its_children_and_what_shares_its_outputs(client, submit):
    first, other = ended(submit(name="base")), ended(submit())
    child = ended(external.begin(first.user, "ada", parent=first))
    grandchild = ended(external.begin(first.user, "ada", parent=child))
    log(first, loss=1)
    resumed, restarted = ended(reruns.resume(first, first.user)), ended(reruns.restart(first, first.user))

    moved = client.move(resumed.pk, project="paper")

    assert (moved["experiments"], moved["others"]) == ([resumed.pk], [first.pk, child.pk, grandchild.pk])
    assert moved["summary"] == "Moved 1 run to paper, with 3 related runs."
    assert places(first, child, grandchild, resumed, restarted, other) == ["paper"] * 4 + ["ada"] * 2
    assert len(client.metrics(resumed.pk)["loss"]) == 1
    for project, detail in (("ada", "to paper"), ("paper", "from ada")):
        events = [(e["experiment"], e["detail"]) for e in client.audit(project) if e["action"] == "moved"]
        assert sorted(events) == [(run.pk, f"experiment base, {detail}") for run in (first, resumed)]
    assert client.move(resumed.pk, project="paper")["experiments"] == []


def test_mlflows_records_and_logged_models_follow_and_versions_stay(client, ada, mlruns):
    run_id = mlruns.run(files={"metrics/loss": lines([0])})
    mlruns.version(1, f"models:/{mlruns.logged_model(run_id, {'artifacts/MLmodel': 'm'})}", run_id=run_id)
    client.import_mlflow(mlruns.path, "ada")

    client.move(Experiment.objects.get().pk, project="paper")

    new = str(Project.objects.get(name="paper").mlflow_experiments.get(name="churn").pk)
    assert ada.get(f"{MLFLOW}/runs/get", {"run_id": run_id}).json()["run"]["info"]["experiment_id"] == new
    assert LoggedModel.objects.values_list("project__name", "mlflow_experiment").get() == ("paper", new)
    assert ModelVersion.objects.get().model.project.name == "ada"
    client.delete_project("ada")
    assert (LoggedModel.objects.get().files.count(), Experiment.objects.get().metrics) == (1, {"loss": 0})


def test_a_script_that_names_an_experiment_still_gets_the_one_that_a_run_has_left(client, ada, mlruns):
    mlruns.run()
    original = client.import_mlflow(mlruns.path, "ada")["experiment_ids"]["1"]

    client.move(Experiment.objects.get().pk, project="paper")

    named = ada.get(f"{MLFLOW}/experiments/get-by-name", {"experiment_name": "churn"}).json()["experiment"]
    assert named["experiment_id"] == original


@pytest.mark.parametrize(
    ("here", "there", "is_own", "refusal"),
    [
        (None, "member", False, "There is no experiment"),
        ("viewer", "admin", True, "out of a project needs the role member"),
        ("member", "admin", False, "another user's run needs the role admin"),
        ("admin", None, True, "There is no project 'paper'"),
        ("admin", "viewer", True, "into a project needs the role member"),
        ("member", "member", True, None),
        ("admin", "member", False, None),
    ],
)
def test_it_takes_a_role_in_both_projects(client, client_of, outsider, submit, here, there, is_own, refusal):
    run, mallory = ended(submit()), client_of(outsider)
    for project, role in (("ada", here), ("paper", there)):
        if role:
            client.add_member(project, "mallory", role)
    if is_own:
        Experiment.objects.update(user=type(run.user).objects.get(username="mallory"))

    if refusal:
        with pytest.raises(ApiError, match=refusal):
            mallory.move(run.pk, project="paper")
    else:
        mallory.move(run.pk, project="paper")

    assert places(run) == ["ada" if refusal else "paper"]


def test_nothing_moves_while_one_is_under_way(client, submit):
    done, parent = ended(submit()), ended(submit())
    child = external.begin(parent.user, "ada", parent=parent)

    with pytest.raises(ApiError, match=f"Experiment {child.pk} is running, under the quota and the grants of ada"):
        client.move(done.pk, parent.pk, project="paper")

    assert places(done, parent, child) == ["ada"] * 3


def test_an_imported_run_that_never_ended_moves(client, mlruns):
    mlruns.run(status=1, end_time=None)
    client.import_mlflow(mlruns.path, "ada")

    client.move(client.runs_frame("ada").index, project="paper")

    assert Experiment.objects.values_list("project__name", "status").get() == ("paper", "running")


def test_a_child_leaves_alone_only_if_it_is_one_of_a_loop(client, submit):
    job = ended(submit())
    nested, looped = (ended(external.begin(job.user, "ada", parent=job)) for _ in range(2))
    Experiment.objects.filter(pk=looped.pk).update(top_level=True)

    with pytest.raises(ApiError, match=f"is nested in the run {job.pk}, and moves only with that"):
        client.move(nested.pk, project="paper")
    client.move(looped.pk, project="paper")
    client.delete(job.pk)

    assert list(Experiment.objects.values_list("pk", "project__name")) == [(looped.pk, "paper")]


def test_a_run_stays_while_another_needs_its_outputs(client, submit):
    upstream = ended(submit(name="prepare"))
    reader = submit(environment={"outputs": {"experiments": ["prepare"]}})

    with pytest.raises(ApiError, match=f"Experiment {reader.pk} has not ended, and needs the results of {upstream.pk}"):
        client.move(upstream.pk, project="paper")


@pytest.mark.parametrize("moving", ["upstream", "reader"])
def test_a_restart_reads_the_run_that_was_meant_and_no_other_of_its_name(client, submit, moving):
    older = client.submit("ada" if moving == "upstream" else "paper", polyaxonfile("true", name="prepare"))
    ended(Experiment.objects.get(pk=older["id"]))
    upstream = ended(submit(name="prepare"))
    reader = ended(submit(environment={"outputs": {"experiments": ["prepare"]}}))

    client.move({"upstream": upstream, "reader": reader}[moving].pk, project="paper")

    assert client.restart(reader.pk)["dependencies"] == [{"experiment": upstream.pk, "purpose": "outputs"}]


def test_it_says_when_a_name_is_taken(client, submit):
    client.submit("paper", polyaxonfile("true", name="prepare"))

    moved = client.move(ended(submit(name="prepare")).pk, project="paper")

    assert moved["notes"] == ["paper has other runs named prepare. A file that names one gets the newest."]


def test_outputs_on_a_volume_move_only_to_a_project_that_may_write_there(client, submit, tmp_path):
    ended(submit())
    volume = Entry.objects.create(kind="volume", name="scratch", location={"pvc": "scratch", "folder": str(tmp_path)})
    volume.projects.add(Project.objects.get(name="ada"))
    run = ended(submit(environment={"artifact_refs": ["scratch"]}))

    with pytest.raises(ApiError, match="on the volume scratch, which the project paper may not write to"):
        client.move(run.pk, project="paper")
    volume.projects.add(Project.objects.get(name="paper"))
    client.move(run.pk, project="paper")

    assert sorted(OutputsPlace.objects.values_list("project__name", flat=True)) == ["ada", "paper"]


def test_a_mistyped_project_is_not_made(client, submit, settings):
    settings.EMBEDDED = True

    with pytest.raises(ApiError, match="There is no project 'papre'"):
        client.move(ended(submit()).pk, project="papre")
