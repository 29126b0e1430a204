"""Nothing takes a version's files but the deletion of the version, its model or its project."""

import hashlib
import io
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from polyaxon.agent.files.folder import Entry as File
from polyaxon.server.artifacts import snapshots
from polyaxon.server.audit.models import Event
from polyaxon.server.catalogue.models import Entry
from polyaxon.server.experiments import external
from polyaxon.server.experiments.models import Experiment, OutputsFolder, Snapshot
from polyaxon.server.integrations.mlflow.models import DatasetInput
from polyaxon.server.ops.retention import expire
from polyaxon.server.projects.models import Project
from polyaxon.server.registry import files, logged, registrations
from polyaxon.server.registry.models import Blob, LoggedModel, RegisteredModel
from polyaxon.server.scheduler.reconciler import reconcile
from polyaxon.spec.attachments import Volume
from tests.server.api.test_routes import archive
from tests.server.registry.helpers import body_of, content, ended, logged_model, refusal, register, stored_texts, write
from tests.server.tracked import log
from tests.support.platform import polyaxonfile

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]


@pytest.mark.usefixtures("either_storage")
def test_a_deleted_run_leaves_its_versions_their_files_and_takes_its_logged_models(ada, submit, committing):
    run = ended(write(submit(), weights="plain"))
    logged_model(run, "kept", w="registered")
    logged_model(run, "dropped", w="only logged")
    plain, of_mlflow = register(ada, run), register(ada, run, path="kept")
    notes = ada.get("/api/v1/experiments/deletion-preview/", {"ids": run.pk}).json()["notes"]

    with committing():
        assert ada.delete(f"/api/v1/experiments/{run.pk}/").status_code == 204

    assert notes == ["This takes 2 logged models.", "The registry keeps 2 model versions."]
    assert (content(ada, plain), content(ada, of_mlflow)) == ({"weights": "plain"}, {"w": "registered"})
    assert (stored_texts(), LoggedModel.objects.count()) == (["plain", "registered"], 0)
    with committing():
        ada.delete(f"/api/v1/models/{plain['model']}/")
    assert (stored_texts(), Blob.objects.count()) == ([], 0)


def test_a_version_keeps_the_code_and_data_of_a_deleted_job_whose_nested_run_made_it(ada, submit, tmp_path):
    submit().project.granted.add(Entry.objects.create(kind="volume", name="images", location={"folder": str(tmp_path)}))
    digest = hashlib.sha256(code := archive("w:gz")).hexdigest()
    ada.put(f"/api/v1/code/{digest}/", code, content_type="application/gzip")
    file = polyaxonfile("true", environment={"persistence": {"data": ["images"]}})
    answer = ada.post(
        "/api/v1/projects/ada/experiments/", {"content": file, "code": digest, "commit": "a" * 40}, "json"
    )
    assert answer.status_code == 201, answer.json()
    job = Experiment.objects.get(pk=answer.json()["id"])
    run = write(external.begin(job.user, "ada", name="fold", parent=job), weights="1")
    DatasetInput.objects.create(experiment=run, name="iris", digest="abc", context="train")
    version = register(ada, run)
    log(run, accuracy=0.9)

    assert ada.delete(f"/api/v1/experiments/{ended(ended(run).parent).pk}/").status_code == 204
    Snapshot.objects.update(offered_at=timezone.now() - timedelta(days=1))
    snapshots.forget_unused()

    origin = ada.get(f"/api/v1/model-versions/{version['id']}/").json()["lineage"]
    assert origin == version["lineage"] | {"deleted": True, "metrics": {"accuracy": 0.9}}
    assert (origin["run_name"], origin["commit"], origin["code"]) == ("fold", "a" * 40, digest)
    assert [(one["kind"], one["name"]) for one in origin["data"]] == [("volume", "images"), ("dataset", "iris")]
    assert body_of(ada.get(f"/api/v1/model-versions/{version['id']}/code/")) == code
    ada.delete(f"/api/v1/model-versions/{version['id']}/")
    snapshots.forget_unused()
    assert not Snapshot.objects.exists()


def test_a_deleted_group_leaves_the_versions_of_its_trials(ada, submit, committing):
    group = submit(kind="group", hptuning={"matrix": {"x": {"values": [1]}}})
    reconcile(group.pk)
    version = register(ada, ended(write(group.children.get(), weights="best")))

    with committing():
        assert ada.delete(f"/api/v1/experiments/{ended(group).pk}/").status_code == 204

    assert content(ada, version) == {"weights": "best"}


def test_retention_takes_logged_models_with_the_outputs_and_leaves_versions(ada, submit, settings, committing):
    settings.OUTPUTS_RETENTION = 3600
    run = ended(write(submit(), weights="plain"), timezone.now() - timedelta(days=1))
    logged_model(run, "kept", w="registered")
    dropped = logged_model(run, "dropped", w="only logged")
    logged_model(ended(submit()), w="recent")
    plain, of_mlflow = register(ada, run), register(ada, run, path="kept")

    with committing():
        expire()

    assert (content(ada, plain), content(ada, of_mlflow)) == ({"weights": "plain"}, {"w": "registered"})
    assert stored_texts() == ["plain", "recent", "registered"]
    status, words = refusal(ada.get(f"/api/v1/logged-models/{dropped.pk}/archive/"))
    assert (status, "expired on" in words) == (409, True)


@pytest.mark.parametrize("is_deleted", [False, True])
def test_what_a_pod_sent_in_vain_goes_with_its_outputs(ada, submit, settings, tmp_path, is_deleted):
    settings.OUTPUTS_RETENTION = 3600
    run = submit()
    OutputsFolder.objects.update(volume=Volume(name="results", pvc="results", folder=str(tmp_path)))
    Experiment.objects.update(backend="kubernetes")
    registrations.inbox(ended(run, timezone.now() - timedelta(days=1))).put(File("left", 4), io.BytesIO(b"sent"))
    assert stored_texts() == ["sent"]

    ada.delete(f"/api/v1/experiments/{run.pk}/") if is_deleted else expire()

    assert stored_texts() == []


def test_a_version_outlives_changes_to_its_logged_model_and_its_deletion(ada, submit, committing):
    model = logged_model(run := submit(), w="first", gone="second")
    version = register(ada, run, path="model")

    with committing():
        files.put(model, "w", io.BytesIO(b"third"), 5)
        files.remove(model, "gone")
    assert stored_texts() == ["first", "second", "third"]
    with committing():
        logged.delete(model)

    assert (content(ada, version), stored_texts()) == ({"w": "first", "gone": "second"}, ["first", "second"])


def test_deleting_a_project_names_its_models_and_spares_versions_in_others(ada, submit, committing):
    ada.post("/api/v1/projects/", {"name": "other"}, "json")
    logged_model(run := ended(write(submit(), weights="plain")), w="shared")
    for name in ("net", "net", "tree"):
        register(ada, run, name)
    elsewhere = register(ada, run, path="model", project="other")
    (browser := Client()).force_login(run.user)
    named = "net (2 versions), tree (1 version)"
    assert named in browser.get("/projects/ada/settings/").text

    with committing():
        ada.delete("/api/v1/projects/ada/")
        reconcile(run.pk)

    assert [project.name for project in Project.objects.all()] == ["other"]
    assert Event.objects.get(action="project_deleted").detail == f"experiments in it: 1; models: {named}"
    assert (content(ada, elsewhere), stored_texts(), RegisteredModel.objects.count()) == (
        {"w": "shared"},
        ["shared"],
        1,
    )


def test_what_a_crash_leaves_is_removed_later_but_not_an_upload_under_way(submit):
    logged_model(submit(), w="in use")
    logged_model(submit(), w="deleted").files.all().delete()
    files.upload("w", io.BytesIO(b"under way"), 9)
    forgotten = files.upload("w", io.BytesIO(b"forgotten"), 9)
    Blob.objects.filter(pk=forgotten.blob.pk).update(reserved_until=timezone.now())

    files.remove_unused()

    assert stored_texts() == ["in use", "under way"]
