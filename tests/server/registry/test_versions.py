"""Registering and changing versions, through REST."""

import io

import pytest

from polyaxon.agent.files.folder import Entry
from polyaxon.server.artifacts.outputs import store_of
from polyaxon.server.experiments.gangs import job_token
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.models import Project
from polyaxon.server.registry import files
from polyaxon.server.registry.models import Blob, ModelVersion, RegisteredModel
from tests.server.registry.helpers import (
    content,
    joined,
    logged_model,
    refusal,
    register,
    stored_texts,
    trail,
    write,
)
from tests.server.tracked import log

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

VERSIONS = "/api/v1/model-versions/"


@pytest.fixture
def run(submit):
    return write(submit(params={"lr": 0.1}), best__weights="1", best__sub__config="c", Best__other="x", notes="n")


def resolve(client, name="net", **query):
    return client.get("/api/v1/models/resolve/", {"name": name, **query})


def patch(client, version, **changes):
    return client.patch(f"{VERSIONS}{version['id']}/", changes, "json")


@pytest.mark.usefixtures("either_storage")
def test_a_version_is_a_copy_that_later_writes_do_not_change(ada, run):
    folder, file = register(ada, run, path="./best/"), register(ada, run, path="best/weights")
    write(run, best__weights="2", best__more="3")
    everything = register(ada, run)

    assert [version["version"] for version in (folder, file, everything)] == [1, 2, 3]
    assert content(ada, folder) == {"weights": "1", "sub/config": "c"}
    assert content(ada, file) == {"weights": "1"}
    assert content(ada, everything)["best/weights"] == "2"
    assert (folder["size"], len(everything["files"])) == (2, 5)


def test_a_version_has_its_runs_params_and_latest_metrics(ada, run):
    register(ada, run)
    log(run, accuracy=0.9)

    origin = resolve(ada).json()["lineage"]

    assert (origin["run"], origin["params"], origin["metrics"]) == (run.pk, {"lr": 0.1}, {"accuracy": 0.9})


@pytest.mark.usefixtures("either_storage")
def test_links_inside_the_outputs_become_files(ada, run):
    store_of(run.outputs).put(Entry("last", link="best"), io.BytesIO())
    store_of(run.outputs).put(Entry("best/readme", link="../notes"), io.BytesIO())

    assert content(ada, register(ada, run, path="last")) == {"weights": "1", "sub/config": "c", "readme": "n"}


def test_a_link_that_leads_out_of_the_outputs_is_not_read(ada, run, tmp_path):
    (private := tmp_path / "private").write_text("the server's own")
    for path, target in (("best/leak", private), ("folder", tmp_path)):
        store_of(run.outputs).put(Entry(path, link=str(target)), io.BytesIO())

    answers = [
        ada.post(VERSIONS, {"name": "net", "experiment": run.pk, "path": path}, "json")
        for path in ("best", "best/leak", "folder", "folder/private", "../../../private")
    ]

    assert [answer.status_code for answer in answers] == [400] * 5
    assert "'best/leak' is a link" in answers[0].json()["detail"]
    assert (stored_texts(), Blob.objects.count(), RegisteredModel.objects.count()) == ([], 0, 0)


def test_outputs_that_change_while_they_are_copied_make_no_version(ada, run, monkeypatch):
    def upload_and_save_again(*arguments, upload=files.upload):
        write(run, best__shard="late")
        return upload(*arguments)

    monkeypatch.setattr(files, "upload", upload_and_save_again)

    answer = ada.post(VERSIONS, {"name": "net", "experiment": run.pk, "path": "best"}, "json")

    assert answer.status_code == 409
    assert (stored_texts(), ModelVersion.objects.count()) == ([], 0)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"name": "a/b"}, "'a/b' cannot name a model"),
        ({"name": "x" * 257}, "1 to 256 printable characters"),
        ({"path": "bets"}, "There is no 'bets' in the outputs"),
        ({"aliases": ["latest"]}, "reads as a version"),
        ({"aliases": ["a b"]}, "cannot be an alias"),
        ({"tags": {"": "1"}}, "cannot name a tag"),
        ({"description": "x" * 100_001}, "over the limit of 100,000"),
        ({"logged_model": "m-1"}, "either experiment or logged_model"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(ada, run, fields, words):
    status, detail = refusal(ada.post(VERSIONS, {"name": "net", "experiment": run.pk} | fields, "json"))

    assert (status, words in detail) == (400, True), detail
    assert (stored_texts(), RegisteredModel.objects.count()) == ([], 0)


def test_a_logged_model_is_registered_by_its_name_without_a_copy(ada, run):
    logged_model(run, "mlp", MLmodel="old")
    logged_model(run, "mlp", MLmodel="new", data__w="w")

    assert content(ada, register(ada, run, path="mlp")) == {"MLmodel": "new", "data/w": "w"}
    assert stored_texts() == ["new", "old", "w"]


def test_an_alias_moves_and_each_change_is_in_the_audit_trail(ada, run):
    first, second = register(ada, run, aliases=["champion"]), register(ada, run, tags={"draft": ""})

    changed = patch(ada, second, add_aliases=["champion"], add_tags=["a=b=c"], remove_tags=["draft"], stage="Staging")

    assert [changed.json()[key] for key in ("aliases", "tags", "stage")] == [["champion"], {"a": "b=c"}, "Staging"]
    assert resolve(ada, version="@champion").json()["version"] == 2
    assert refusal(patch(ada, first, remove_aliases=["champion"], description="lost"))[0] == 400
    assert resolve(ada, version="1").json()["description"] == ""
    assert ada.delete(f"{VERSIONS}{second['id']}/").status_code == 204
    assert refusal(resolve(ada, version="@champion")) == (404, "The model net has no alias 'champion'; it has none.")
    assert register(ada, run)["version"] == 3
    assert [(action, detail) for _, action, detail in trail()] == [
        ("model_created", "net"),
        ("version_created", "net/1"),
        ("alias_set", "net@champion is version 1"),
        ("version_created", "net/2"),
        ("model_changed", "net/2: the tag draft removed, a=b=c"),
        ("alias_set", "net@champion is version 2, and was 1"),
        ("model_changed", "net/2: its stage, from None to Staging"),
        ("version_deleted", "net/2, with @champion"),
        ("version_created", "net/3"),
    ]


def test_members_delete_and_rename_only_what_is_theirs(ada, run):
    bob = joined(run.project, "bob", "member")
    adas, bobs = register(ada, run), register(bob, run)
    model = f"/api/v1/models/{adas['model']}/"

    refused = [bob.delete(f"{VERSIONS}{adas['id']}/"), bob.delete(model), bob.patch(model, {"name": "mine"}, "json")]

    assert [answer.status_code for answer in refused] == [403] * 3
    assert bob.delete(f"{VERSIONS}{bobs['id']}/").status_code == 204
    assert ada.patch(model, {"name": "other"}, "json").json()["name"] == "other"


def test_a_name_in_two_projects_is_refused_until_one_is_named(ada, run):
    ada.post("/api/v1/projects/", {"name": "v1.2"}, "json")
    register(ada, run)
    assert resolve(ada).json()["project"] == "ada"
    register(ada, run, project="v1.2")

    assert refusal(resolve(ada)) == (
        400,
        "Several of your projects have a model 'net'. Name one of them: ada.net and v1.2.net.",
    )
    assert [resolve(ada, "v1.2.net").json()["project"], resolve(ada, project="ada").json()["project"]] == [
        "v1.2",
        "ada",
    ]
    assert refusal(resolve(ada, "nett")) == (404, "There is no model 'nett'; did you mean net?")


def test_a_job_reads_only_its_own_project(ada, run, client):
    ada.post("/api/v1/projects/", {"name": "other"}, "json")
    own, other = register(ada, run), register(ada, run, project="other")
    Experiment.objects.update(progress={"on_backend": True}, status="running")
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {job_token(run)}"

    assert resolve(client).json()["id"] == own["id"]
    assert "which is all that a job reads" in refusal(resolve(client, "other.net"))[1]
    assert client.get(f"{VERSIONS}{other['id']}/archive/").status_code == 404
    assert [model["project"] for model in client.get("/api/v1/models/").json()["results"]] == ["ada"]


def test_a_version_from_another_project_tells_nothing_of_its_run(ada, run):
    ada.post("/api/v1/projects/", {"name": "shared"}, "json")
    version, bob = register(ada, run, project="shared"), joined(Project.objects.get(name="shared"), "bob", "admin")

    assert (resolve(bob).json()["lineage"], resolve(ada).json()["lineage"]["run"]) == (None, run.pk)
    assert bob.post(VERSIONS, {"name": "net", "experiment": run.pk, "project": "shared"}, "json").status_code == 404
    assert content(bob, version)["notes"] == "n"
