"""Imports from folders and databases that the tests write. test_with_mlflow.py has those that MLflow writes."""

import json
import os
import shutil
import socket
import tracemalloc
import uuid
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from django.test import Client as Browser
from django.utils import timezone

from polyaxon.client import ApiError
from polyaxon.client.importing import points, sending
from polyaxon.client.importing.folder import FolderSource
from polyaxon.client.importing.source import BadSource
from polyaxon.server.artifacts.outputs import store_of
from polyaxon.server.audit.models import Event
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics.models import Series
from polyaxon.server.ops import retention
from polyaxon.server.registry import files
from polyaxon.server.registry.models import Alias, LoggedModel, ModelVersion
from polyaxon.server.transfer.models import ImportedRun, Receipt
from tests.server.tracked import report
from tests.server.transfer.sources import BEGAN, SCHEMA_OF_2019, lines, old_database, run_row

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.filterwarnings("ignore:StreamingHttpResponse must")]

MLFLOW = "/api/2.0/mlflow"


class Break(BaseException):
    pass


@pytest.fixture
def bring(client, mlruns):
    def run(source=mlruns.path, project="ada", *, problems=0, **options):
        done = client.import_mlflow(source, project, **options)
        assert done["problem_count"] == problems, done["problems"]
        return done

    return run


def row(run_id):
    return Experiment.objects.get(uuid=run_id)


def steps(client, run_id, name="loss"):
    return [point["step"] for point in client.metrics(row(run_id).pk)[name]]


def saved(run_id):
    store = store_of(row(run_id).outputs)
    return {entry.path: (store.path / entry.path).read_text() for entry in store.entries()}


def held(model):
    reader, found = files.Reader.of(model), {}
    for entry in reader.entries():
        with reader.open(entry.path)[1] as content:
            found[entry.path] = content.read().decode()
    return found


def aliases():
    return dict(Alias.objects.values_list("name", "version__number"))


@pytest.mark.sql
def test_a_run_keeps_its_id_dates_params_tags_points_and_files(bring, mlruns, client, ada):
    texts = {"params/lr": "0.1", "params/optim/v": "1.10", "params/big": "1e+20", "tags/team": "a\0b"}
    texts |= {"params/prompt": "a\r\nb\r"}
    texts |= {"tags/mlflow.note.content": "Why", "metrics/val/loss": lines(range(300)), "artifacts/a/b.txt": "b"}
    run_id = mlruns.run(files=texts | {"params/.DS_Store": "\0"}, user_id="bob")

    done = bring()

    run = row(run_id)
    assert (done["runs"]["new"], done["points"], done["files"], done["bytes"]) == (1, 300, 1, 1)
    assert run.created_at == run.started_at == datetime(2017, 7, 14, 2, 40, tzinfo=UTC)
    assert (run.status, run.duration, run.name, run.description) == ("succeeded", 5, "a run", "Why")
    assert (run.params["lr"], run.tags, run.metrics) == (0.1, ["team=a\ufffdb"], {"val/loss": 149.5})
    assert (steps(client, run_id, "val/loss"), saved(run_id)) == (list(range(300)), {"a/b.txt": "b"})
    assert [found["id"] for found in client.experiments(query="params.lr:0.1")] == [run.pk]
    shown = ada.get(f"{MLFLOW}/runs/get", {"run_id": run_id}).json()["run"]
    assert {one["key"]: one["value"] for one in shown["data"]["params"]} == {
        "lr": "0.1",
        "optim/v": "1.10",
        "big": "1e+20",
        "prompt": "a\r\nb\r",
    }
    assert (shown["info"]["user_id"], shown["info"]["end_time"]) == ("bob", BEGAN + 5000)
    named = ada.get(f"{MLFLOW}/experiments/get-by-name", {"experiment_name": "churn"}).json()["experiment"]
    assert (named["experiment_id"], named["creation_time"]) == (shown["info"]["experiment_id"], BEGAN)


def test_a_folder_of_the_first_releases_is_read(bring, mlruns, client):
    mlruns.write(".trash/7", {"experiment_id": 7, "name": 2018})
    old = {"run_uuid": "", "name": "Run 0", "status": 4, "start_time": BEGAN, "end_time": None, "tags": []}
    mlruns.write(f".trash/7/{(run_id := '1' * 32)}", old, {"metrics/loss": "1530000000 1.0\r\n1530000001 nan\r\n"})

    bring()

    run = row(run_id)
    assert (run.status, run.finished_at, run.metrics, steps(client, run_id)) == (
        "failed",
        None,
        {"loss": "NaN"},
        [0, 0],
    )
    assert (run.mlflow.mlflow_experiment.name, run.mlflow.mlflow_experiment.deleted) == ("2018", True)


def test_a_folders_long_experiment_id_is_kept_and_a_new_one_is_told(bring, mlruns, ada):
    mlruns.write(key := "481516234248151623", {"name": "long"})

    done = bring()

    new = done["experiment_ids"]["1"]
    for pk, name in ((key, "long"), (new, "churn")):
        assert ada.get(f"{MLFLOW}/experiments/get", {"experiment_id": pk}).json()["experiment"]["name"] == name
    assert done["notes"][0].startswith(f"Experiments have new ids here: 1 is {new}. ")
    assert bring()["notes"] == []


def test_points_whose_times_are_in_microseconds_or_nanoseconds_come(bring, mlruns, client):
    run_id = mlruns.run(files={"metrics/loss": "".join(f"{BEGAN * 1000**step} 1 {step}\n" for step in range(3))})

    bring()

    assert [point["time"][:19] for point in client.metrics(row(run_id).pk)["loss"]] == ["2017-07-14T02:40:00"] * 3


@pytest.mark.sql
def test_runs_nest_whichever_comes_first_and_never_in_a_circle(bring, mlruns, monkeypatch):
    monkeypatch.setattr("polyaxon.client.importing.importer.MAX_RECORDS", 1)
    early, parent, late, one, other = (uuid.uuid4().hex for _ in range(5))
    for start, (run, outer) in enumerate([(early, parent), (parent, ""), (late, early), (one, other), (other, one)]):
        mlruns.run(run, {"tags/mlflow.parentRunId": outer}, start_time=start)

    bring()

    assert [row(run).parent for run in (early, parent, late)] == [row(parent), None, row(early)]
    assert (row(one).parent, row(other).parent) == (row(other), None)
    assert row(early).pk < row(parent).pk < row(late).pk


def test_a_second_import_sends_no_point_and_no_file(bring, mlruns, client):
    run_id = mlruns.run(files={"metrics/loss": lines(range(5)), "artifacts/a": "a"})
    mlruns.version(1, f"models:/{mlruns.logged_model(run_id, {'artifacts/MLmodel': 'm'})}", {"aliases/champion": "1"})
    bring()
    events = Event.objects.count()
    client.requests.clear()

    done = bring()

    assert [done[kind]["same"] for kind in ("experiments", "runs", "logged_models", "models", "versions")] == [1] * 5
    assert (done["points"], done["files"], Event.objects.count()) == (0, 0, events)
    assert [path for path in client.requests if "/histories/" in path or "/files/" in path] == []


@pytest.mark.sql
def test_a_run_that_has_gone_on_gets_what_is_new_and_keeps_what_was_changed_here(bring, mlruns, client):
    texts = {"metrics/loss": lines(range(300)), "artifacts/last": "old", "tags/a": "1", "tags/b": "1"}
    run_id = mlruns.run(files=texts, status=1, end_time=None)
    bring()
    assert (row(run_id).status, row(run_id).duration) == ("running", None)
    client.update(row(run_id).pk, name="mine", add_tags=["kept"])
    texts = {"metrics/loss": lines(range(310)), "artifacts/last": "new", "tags/a": "2", "params/n": "3"}
    mlruns.run(run_id, texts)
    (mlruns.path / "1" / run_id / "tags/b").unlink()

    done = bring()

    run = row(run_id)
    assert (done["runs"]["changed"], done["points"], done["files"]) == (1, 10, 1)
    assert (run.status, run.duration, run.name, run.tags, run.params) == (
        "succeeded",
        5,
        "mine",
        ["kept", "a=2"],
        {"n": 3},
    )
    assert (steps(client, run_id), saved(run_id)) == (list(range(310)), {"last": "new"})

    mlruns.run(run_id, status=1, lifecycle_stage="deleted")
    bring()
    assert (row(run_id).status, row(run_id).archived, row(run_id).mlflow.deleted) == ("running", True, True)


@pytest.mark.sql
def test_points_that_come_in_between_or_are_logged_here_make_no_doubles(bring, mlruns, client, monkeypatch):
    monkeypatch.setattr(points, "STRETCH_BYTES", 100 * points.PACKED.size)
    run_id = mlruns.run(files={"metrics/loss": lines(range(0, 600, 2))})
    bring()
    report(row(run_id), {"metrics": {"loss": 1}, "step": 600})
    mlruns.run(run_id, {"metrics/loss": lines(range(600))})

    assert (bring()["points"], bring()["points"]) == (300, 0)
    assert sorted(steps(client, run_id)) == list(range(601))


@pytest.mark.slow
@pytest.mark.parametrize("is_answer_lost", [False, True])
def test_an_import_that_breaks_at_any_request_goes_on(bring, mlruns, client, ada, monkeypatch, is_answer_lost):
    monkeypatch.setattr(points, "STRETCH_BYTES", 200 * points.PACKED.size)
    run_id = mlruns.run(files={"metrics/loss": lines(range(500)), "artifacts/model/MLmodel": "old"})
    model = mlruns.logged_model(run_id, {"artifacts/MLmodel": "new", "metrics/r2": f"5 0.5 0 {run_id}\n"})
    mlruns.version(1, f"runs:/{run_id}/model")
    mlruns.version(2, f"models:/{model}", {"aliases/champion": "2"})
    seen = set()

    def disturb(request):
        if (key := (request.url.path, request.content)) not in seen:
            seen.add(key)
            if is_answer_lost:  # the server has done it, and it is sent again
                ada.generic(request.method, str(request.url), request.content, request.headers.get("Content-Type", ""))
            else:
                raise Break

    client.before = disturb
    for _ in range(30):
        try:
            bring()
            break
        except Break:
            pass

    client.before = lambda request: None
    assert len(seen) > 10
    assert (Experiment.objects.count(), steps(client, run_id)) == (1, list(range(500)))
    assert [held(version) for version in ModelVersion.objects.order_by("number")] == [
        {"MLmodel": "old"},
        {"MLmodel": "new"},
    ]
    assert (aliases(), LoggedModel.objects.get().metrics.count()) == ({"champion": 2}, 1)


def test_what_was_deleted_here_stays_away_unless_it_is_asked_for(bring, mlruns, client):
    run_id = mlruns.run(files={"metrics/loss": lines(range(3))})
    mlruns.version(1, f"models:/{mlruns.logged_model(run_id, {'artifacts/MLmodel': 'm'})}", {"aliases/champion": "1"})
    bring()
    client.delete(row(run_id).pk)
    client.delete_model_version(ModelVersion.objects.get().pk)

    done = bring()

    assert [done[kind]["gone"] for kind in ("runs", "logged_models", "versions")] == [1, 1, 1]
    assert (Experiment.objects.count(), LoggedModel.objects.count(), aliases()) == (0, 0, {})
    bring(bring_back=True)
    assert (steps(client, run_id), held(ModelVersion.objects.get())) == ([0, 1, 2], {"MLmodel": "m"})
    assert aliases() == {"champion": 1}
    client.delete(row(run_id).pk)
    client.delete_project("ada")
    assert (Receipt.objects.count(), ImportedRun.objects.count()) == (0, 0)


def test_a_run_that_has_been_moved_is_updated_where_it_is(bring, mlruns, client):
    run_id = mlruns.run(files={"metrics/loss": lines(range(3))})
    bring()
    client.create_project("paper")
    client.move(row(run_id).pk, project="paper")
    mlruns.run(run_id, {"metrics/loss": lines(range(4))})

    bring()

    assert (Experiment.objects.get().project.name, steps(client, run_id)) == ("paper", [0, 1, 2, 3])


def test_damaged_parts_are_named_and_the_rest_comes(bring, mlruns, client, tmp_path):
    torn = mlruns.run(files={"metrics/loss": f"{lines([0])}\0\0\0\n-1 1 1\n{lines([2])}15000", "artifacts/a": "a"})
    (tmp_path / "private").write_text("secret")
    (mlruns.path / "1" / torn / "artifacts/out").symlink_to(tmp_path / "private")
    (mlruns.path / "1" / torn / "artifacts/broken").symlink_to("nowhere")
    empty, garbled, dateless = mlruns.run(), mlruns.run(), mlruns.run(start_time=-5)
    mlruns.write(f"1/{empty}", files={"meta.yaml": ""})
    mlruns.write(f"1/{garbled}", files={"meta.yaml": "a: [\0"})
    model = mlruns.logged_model(torn, {})

    problems = "\n".join(bring(problems=8)["problems"])

    assert all(f"run {run}: " in problems for run in (empty, garbled, dateless))
    assert f"the file broken of run {torn}: it is missing" in problems
    assert f"the file out of run {torn}: it is a link that leads out" in problems
    assert f"the files of logged model {model}: there is nothing at" in problems
    assert "2 of the lines of" in problems
    assert (Experiment.objects.count(), steps(client, torn), saved(torn)) == (1, [0, 2], {"a": "a"})


def test_a_file_that_shrinks_while_it_is_sent_holds_up_no_other(bring, mlruns, monkeypatch):
    run_id = mlruns.run(files={"artifacts/a": "a", "artifacts/b": "b" * 100_000, "artifacts/c": "c"})
    header_of = sending.archive.header_of

    def shrink(entry):
        if entry.path == "b":
            os.truncate(mlruns.path / "1" / run_id / "artifacts/b", 1)
        return header_of(entry)

    monkeypatch.setattr(sending.archive, "header_of", shrink)

    assert bring(problems=1)["problems"] == [f"the file b of run {run_id}: it shrank while it was read"]
    assert saved(run_id) == {"a": "a", "c": "c"}


def test_a_source_cannot_name_any_folder_of_this_machine(bring, mlruns, tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/key").write_text("secret")
    run_id = mlruns.run(artifact_uri=str(tmp_path / "private"))
    mlruns.version(1, str(tmp_path / "private"))
    mlruns.version(2, f"{mlruns.path}/1/{run_id}/artifacts/../../../../private")

    assert bring(problems=3)["files"] == 0


@pytest.mark.sql
def test_versions_keep_their_numbers_and_an_alias_that_was_moved_here_stays(bring, mlruns, client):
    run_id = mlruns.run(files={"artifacts/model/MLmodel": "m", "artifacts/other": "o"})
    source = f"file:///long/gone/mlruns/1/{run_id}/artifacts/model"
    for number in (2, 5):
        mlruns.version(number, source, {"aliases/champion": "2", "aliases/next": "2"}, run_id=run_id)
    mlruns.version(7, "REDACTED", current_stage="Deleted_Internal")
    bring()
    version = ModelVersion.objects.get(number=5)
    assert (held(version), version.run, version.created_at.year, version.location) == (
        {"MLmodel": "m"},
        row(run_id),
        2017,
        "",
    )
    client.update_model_version(version.pk, add_aliases=["champion"])
    assert client.register_model("best", experiment=row(run_id).pk, path="model")["version"] == 8
    mlruns.version(8, source, {"aliases/next": "8"})

    assert bring(problems=1)["problems"] == ["version 8 of the model best: The model best has a version 8 already."]
    assert aliases() == {"champion": 5, "next": 2}


def test_a_model_of_the_same_name_that_is_from_elsewhere_is_left_alone(bring, mlruns, client):
    run_id = mlruns.run(files={"artifacts/model/MLmodel": "m"})
    bring()
    client.register_model("best", experiment=row(run_id).pk, path="model")
    mlruns.version(2, f"runs:/{run_id}/model")

    assert "rename it, or import into another project" in bring(problems=1)["problems"][0]
    assert ModelVersion.objects.count() == 1


def test_a_model_whose_name_is_no_longer_valid_comes_under_another(bring, mlruns):
    mlruns.version(1, f"runs:/{mlruns.run(files={'artifacts/model/MLmodel': 'm'})}/model")
    mlruns.write("models/best", {"name": "team/bert:base", "creation_timestamp": BEGAN})

    assert "The model 'team/bert:base' is 'team-bert-base' here" in bring()["notes"][0]
    assert ModelVersion.objects.get().model.name == "team-bert-base"


def test_files_can_be_left_behind_and_added_later(bring, mlruns):
    run_id = mlruns.run(files={"artifacts/model/MLmodel": "m"})
    mlruns.version(1, f"runs:/{run_id}/model")
    mlruns.version(2, "s3://user:secret@bucket/model")

    bring(artifacts=False)

    assert saved(run_id) == {}
    assert set(ModelVersion.objects.filter(number=2).values_list("source", "location").get()) == {"s3://bucket/model"}
    assert "need MLflow beside polyaxon" in bring(problems=1)["problems"][0]
    assert held(ModelVersion.objects.get(number=1)) == {"MLmodel": "m"}


def test_one_experiment_comes_with_only_its_models(bring, mlruns):
    mlruns.write("2", {"name": "other"})
    run_id = mlruns.run(files={"artifacts/model/MLmodel": "m"})
    mlruns.version(1, f"runs:/{run_id}/model", run_id=run_id)
    other = mlruns.run(experiment="2")

    bring(experiments=["other"])
    assert (Experiment.objects.get().uuid.hex, ModelVersion.objects.count()) == (other, 0)
    assert bring(experiments=["churn"])["versions"]["new"] == 1
    with pytest.raises(BadSource, match="no experiment named 'churm'; did you mean 'churn'"):
        bring(experiments=["churm"])


@pytest.mark.sql
def test_retention_counts_from_the_import_and_says_so(bring, mlruns, settings):
    settings.OUTPUTS_RETENTION = 30 * 86400
    run_id = mlruns.run(files={"artifacts/a": "a"})

    assert "30 days from now" in bring()["notes"][-1]
    retention.expire()
    assert saved(run_id) == {"a": "a"}

    ImportedRun.objects.update(received_at=timezone.now() - timedelta(days=31))
    retention.expire()
    assert ("have expired here" in bring()["notes"][0], saved(run_id)) == (True, {})

    bring(bring_back=True)
    ImportedRun.objects.update(received_at=timezone.now() - timedelta(days=31))
    mlruns.run(run_id, {"artifacts/b": "b"})
    bring()
    retention.expire()
    assert saved(run_id) == {"a": "a", "b": "b"}


def test_it_says_when_an_experiments_name_means_another_project(bring, client):
    client.create_project("churn")

    assert "takes 'churn' for the experiment of that name in the project churn" in bring()["notes"][0]


def test_a_moved_folders_run_without_artifacts_is_told_from_one_whose_artifacts_are_away(bring, mlruns):
    for key, root, texts in (("a", "old/runs", {}), ("b", "old/runs", {"artifacts/a": "a"}), ("c", "nfs/art", {})):
        mlruns.run(key * 32, texts, artifact_uri=f"file:///not/{root}/1/{key * 32}/artifacts")

    assert "the artifacts in /not/nfs/art are not on this machine" in bring(problems=1)["problems"][0]


def test_the_pages_of_imported_runs_open(bring, mlruns):
    ids = [mlruns.run(files={"metrics/loss": lines([0])}, status=status, end_time=None) for status in (1, 2, 3)]
    mlruns.version(1, f"models:/{mlruns.logged_model(ids[2], {'artifacts/MLmodel': 'm'})}", run_id=ids[2])
    bring()
    (browser := Browser()).force_login(row(ids[0]).user)
    pks = [str(row(run).pk) for run in ids]

    pages = ["/projects/ada/", f"/compare/?ids={','.join(pks)}", *(f"/experiments/{pk}/" for pk in pks)]

    assert [browser.get(page).status_code for page in pages] == [200] * 5


def test_it_needs_a_member_is_audited_once_and_is_no_submission(bring, mlruns, client, client_of, outsider, settings):
    settings.SUBMISSIONS_A_MINUTE = 1
    for _ in range(3):
        mlruns.run(files={"metrics/loss": lines([0])})
    bring()
    client.add_member("ada", "mallory", "viewer")
    mallory = client_of(outsider)

    with pytest.raises(ApiError, match="needs the role member"):
        mallory.import_mlflow(mlruns.path, "ada")
    mlruns.run(Experiment.objects.first().uuid.hex, {"metrics/loss": lines([0, 1])})
    problems = mallory.import_mlflow(mlruns.path, "mallory")["problems"]

    assert ["has a run with that id already" in problem for problem in problems] == [True] * 3
    assert list(Series.objects.values_list("count", flat=True)) == [1, 1, 1]
    assert [event["detail"] for event in client.audit("ada") if event["action"] == "imported"] == [
        f"from {mlruns.path}"
    ]


def test_a_run_that_was_not_imported_is_never_changed(bring, mlruns, submit):
    own = submit()
    mlruns.run(own.uuid.hex, {"metrics/loss": lines([0])})

    bring(problems=1)

    assert (row(own.uuid).status, row(own.uuid).metrics) == ("created", {})


@pytest.mark.parametrize(
    "kind", ["experiments", "runs", "histories", "logged-models", "model-points", "models", "versions"]
)
def test_a_bad_record_is_answered_with_its_fault(ada, kind):
    route = f"/api/v1/projects/ada/import/{kind}/"

    answer = ada.post(route, json.dumps({"records": [1, {}, {"id": "\ud800"}]}), content_type="application/json")

    assert [set(result) for result in answer.json()["results"]] == [{"error"}] * 3
    assert ada.post(route, "[", content_type="application/json").status_code == 400


def test_an_old_database_is_read_as_it_is_wherever_it_has_been_moved(bring, client, ada, tmp_path):
    run_id, lab = "a" * 32, tmp_path / "lab #1"
    for key in "ab":
        (lab / f"mlruns/1/{key * 32}/artifacts").mkdir(parents=True)
        (lab / f"mlruns/1/{key * 32}/artifacts/{key}").write_text(key)
    file = old_database(
        lab / "mlflow.db",
        run_row(run_id, f"/long/gone/mlruns/1/{run_id}/artifacts"),
        run_row("b" * 32, f"./mlruns/1/{'b' * 32}/artifacts"),
        run_row("c" * 32, f"./mlruns/1/{'c' * 32}/artifacts"),
        f"INSERT INTO metrics VALUES ('loss', 2, 2000, '{run_id}'), ('loss', 1, 1000, '{run_id}')",
        f"INSERT INTO params VALUES ('p', CAST(x'ff' AS TEXT), '{run_id}')",
    )
    before = file.read_bytes(), sorted(lab.iterdir())

    bring(f"sqlite:///{file}")

    assert (file.read_bytes(), sorted(lab.iterdir())) == before
    assert (row(run_id).metrics, row(run_id).params, saved(run_id)) == ({"loss": 2}, {"p": "\ufffd"}, {"a": "a"})
    assert (saved("b" * 32), saved("c" * 32)) == ({"b": "b"}, {})
    assert ada.get(f"{MLFLOW}/runs/get", {"run_id": run_id}).json()["run"]["data"]["tags"] == []


@pytest.mark.parametrize("root", ["/not/mounted/store", "/mlruns", "mlflow-artifacts:"])
def test_artifacts_that_are_out_of_reach_are_named_once_and_can_be_pointed_to(bring, tmp_path, root):
    ids = ["a" * 32, "b" * 32]
    (tmp_path / "lab").mkdir()
    file = old_database(tmp_path / "lab/mlflow.db", *(run_row(run, f"{root}/1/{run}/artifacts") for run in ids))
    (tmp_path / f"disk/1/{ids[0]}/artifacts").mkdir(parents=True)
    (tmp_path / f"disk/1/{ids[0]}/artifacts/a").write_text("a")

    assert "--artifacts-from" in bring(file, problems=1)["problems"][0]
    bring(file, artifacts_from=str(tmp_path / "disk"))
    assert [saved(run) for run in ids] == [{"a": "a"}, {}]


@pytest.mark.parametrize(
    ("root", "stray"),
    [("/srv/mlruns", "mlruns"), ("mlflow-artifacts:", "mlartifacts"), ("{}/nfs", "nfs"), ("/srv/art", "given")],
)
def test_a_folder_that_only_looks_like_that_of_the_artifacts_is_not_taken_for_it(bring, tmp_path, root, stray):
    (tmp_path / stray).mkdir(exist_ok=True)
    file = old_database(tmp_path / "mlflow.db", run_row("a" * 32, f"{root.format(tmp_path)}/1/{'a' * 32}/artifacts"))

    done = bring(file, problems=1, artifacts_from=str(tmp_path / stray) if stray == "given" else "")

    assert "were found on this machine. Give the folder" in done["problems"][0]


@pytest.mark.services
def test_postgresql_is_read_and_its_password_is_kept_nowhere(bring, postgres):
    url = postgres.new_database()
    with psycopg.connect(url) as database:
        database.execute(f"{SCHEMA_OF_2019} {run_row('a' * 32)}; INSERT INTO metrics VALUES ('m', 2, 5, '{'a' * 32}')")
    login, _, place = url.partition("://")[2].rpartition("@")

    done = bring(f"postgresql+psycopg2://{login.partition(':')[0]}:hunter2@{place}")

    assert row("a" * 32).metrics == {"m": 2}
    assert "hunter2" not in repr([done, list(Event.objects.values()), list(Experiment.objects.values())])


@pytest.mark.parametrize(
    ("uri", "reason"),
    [
        ("{folder}/mlrun", "There is no folder or database at"),
        ("sqlite:///{folder}/typo.db", "There is no folder or database at"),
        ("{folder}", r"holds no experiment of MLflow's\. Try .*mlruns"),
        ("{folder}/mlruns/1/meta.yaml", "file is not a database"),
        ("databricks://profile:hunter2@x", "cannot be imported"),
        ("postgresql://me:hunter2@{closed}/db", "postgresql://{closed}/db cannot be read"),
        ("postgresql://{closed}/db?password=hunter2", "postgresql://{closed}/db cannot be read"),
        ("postgresql://me:hunter2@127.0.0.1:x/db", "is not a URI that MLflow takes"),
        ("mysql+pymysql://me:hunter2@{closed}/db", "needs the Python package pymysql"),
        ("http://me:hunter2@{closed}", "http://{closed} cannot be reached"),
        ("http://me:hunter2/x@{closed}", "write / as %2F"),
        ("me:hunter2@{closed}", "There is no folder or database at"),
    ],
)
def test_a_bad_source_is_refused_without_its_password_and_nothing_is_made(bring, client, tmp_path, uri, reason):
    before = sorted(tmp_path.rglob("*"))

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        names = {"folder": tmp_path, "closed": f"127.0.0.1:{deaf.getsockname()[1]}"}
        with pytest.raises(BadSource, match=reason.format(**names)) as refusal:
            bring(uri.format(**names))

    assert "hunter2" not in str(refusal.value)
    assert (sorted(tmp_path.rglob("*")), client.requests) == (before, [])


@pytest.mark.slow
def test_a_longer_history_takes_no_more_memory_to_read(mlruns, monkeypatch):
    class Sink:
        def records(self, kind, records):
            return [{"points": 1} for _ in records]

    def peak(count):
        run_id = mlruns.run("a" * 32, {"metrics/loss": lines(range(count))})
        source, spool = FolderSource(mlruns.path, print), points.Spool(print)
        runs = list(source.runs(["1"]))
        tracemalloc.start()
        spool.fill(source.histories(runs))
        sent = sum(points.send(Sink(), spool.stretches({run_id: {}}), print))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        source.close()
        spool.close()
        assert sent == count // 500
        return most

    monkeypatch.setattr(points, "STRETCH_BYTES", 500 * points.PACKED.size)
    assert peak(50_000) < 1.2 * peak(5_000)


@pytest.mark.slow
def test_the_command_shows_its_progress_and_fails_for_a_damaged_run(local, mlruns):
    project, damaged = uuid.uuid4().hex, mlruns.run()
    mlruns.run(files={"metrics/loss": lines(range(1200)), "artifacts/big": "x" * 20_000_000})
    mlruns.version(1, str(mlruns.path.parent / "saved"))
    mlruns.write("../saved", files={"MLmodel": "x" * 20_000_000})
    (mlruns.path / "1" / damaged / "meta.yaml").unlink()

    first = local.cli("import", "mlflow", mlruns.path, "-p", project)
    shutil.rmtree(mlruns.path / "1" / damaged)
    second = local.cli("import", "mlflow", "-p", project, env={"MLFLOW_TRACKING_URI": mlruns.path.as_uri()})
    mistyped = local.cli("import", "mlflow", "mlrnus")

    assert (first.returncode, second.returncode, mistyped.returncode) == (1, 0, 2), first.stderr + second.stderr
    assert f"not imported: run {damaged}: " in first.stderr
    assert "Runs: 0 of 1; " in first.stderr
    assert "Imported 1,200 points and 2 files (40" in first.stdout
    assert second.stdout.splitlines()[2].split() == ["runs", "0", "0", "1", "0"]
