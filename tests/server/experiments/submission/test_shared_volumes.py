"""Which folders of a data volume are hidden from a project's pods. No pod is made."""

from importlib import import_module

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from polyaxon.backends.kubernetes.render.manifests import Manifests
from polyaxon.server.accounts.models import User
from polyaxon.server.catalogue.models import Entry, OutputsPlace
from polyaxon.server.experiments import backends
from polyaxon.server.experiments.gangs import gang_of
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.models import Project
from tests.server.experiments.submission.test_allowlist import job, on_kubernetes, problems  # noqa: F401
from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.usefixtures("database")

CLAIM = {"name": "v", "persistentVolumeClaim": {"claimName": "nas"}}


@pytest.fixture
def post(ada):
    for name in ("vision", "speech"):
        Project.objects.create(name=name, owner=User.objects.get(username="ada"))

    def submit(project, content=None, **environment):
        body = {"content": content or polyaxonfile("true", environment=environment)}
        return ada.post(f"/api/v1/projects/{project}/experiments/", body, "json")

    return submit


def grant(name, *projects, **location):
    entry = Entry.objects.create(kind="volume", name=name, location=location)
    entry.projects.set(Project.objects.filter(name__in=projects))


def covered(response):
    """The paths with an empty folder over them, in any container."""
    assert response.status_code == 201, response.json()
    gang = gang_of(Experiment.objects.get(pk=response.json()["id"]))
    pod = Manifests(gang, backends.cluster_config("test")).pod(gang.plan.replicas[0])["spec"]
    containers = pod.get("initContainers", []) + pod["containers"]
    mounts = [mount for container in containers for mount in container.get("volumeMounts", [])]
    return [m["mountPath"] for m in mounts if m["name"] == "polyaxon-empty" or m.get("subPath", "").endswith(".hidden")]


def test_outputs_are_hidden_once_they_may_be_another_projects_under_whatever_name(post):
    grant("team", "vision", nfs={"server": "nas", "path": "/ml/team/"})
    grant("all", "speech", nfs={"server": "nas", "path": "/ml"}, read_only=True)
    grant("claim", "speech", pvc="everyones")

    assert covered(post("vision", data_refs=["team"], artifact_refs=["team"])) == []
    assert covered(post("speech", data_refs=["all", "claim"])) == ["/data/all/team/outputs", "/data/claim/outputs"]
    grant("same", "speech", nfs={"server": "nas", "path": "/ml/team"})
    assert covered(post("vision", data_refs=["team"])) == ["/data/team/outputs"]
    Experiment.objects.all().delete()
    Project.objects.get(name="vision").delete()
    assert covered(post("speech", data_refs=["same"])) == ["/data/same/outputs"]


def test_first_outputs_are_refused_while_another_project_sees_the_whole_volume(post):
    grant("nas", "vision", "speech", pvc="nas")
    assert covered(post("speech", data_refs=["nas"])) == []

    assert "1 of their unfinished experiments mounted all of it" in problems(post("vision", artifact_refs=["nas"]))[0]
    Experiment.objects.update(status="succeeded")
    assert covered(post("vision", data_refs=["nas"], artifact_refs=["nas"])) == ["/data/nas/outputs"]


@pytest.mark.parametrize("source", [CLAIM, CLAIM | {"persistentVolumeClaim": {"claimName": "nas", "readOnly": True}}])
def test_each_container_of_a_template_has_them_hidden(post, source):
    grant("nas", "vision", "speech", pvc="nas")
    post("vision", artifact_refs=["nas"])
    first = {"name": "first", "image": "a", "volumeMounts": [{"name": "v", "mountPath": "/in", "subPath": "."}]}

    template = job({"volumeMounts": [{"name": "v", "mountPath": "/nas/"}]}, volumes=[source], initContainers=[first])

    assert covered(post("speech", template)) == ["/in/outputs", "/nas/outputs"]


@pytest.mark.parametrize(
    ("part", "read_only", "passes"),
    [
        ({"subPath": "images"}, True, True),
        ({"subPath": "images"}, False, False),  # it could be a link of the project's making
        ({"subPath": "./outputs/"}, True, False),
        ({"subPath": "outputs/abc"}, True, False),
        ({"subPathExpr": "$(PART)"}, True, False),
    ],
)
def test_a_template_mounts_no_part_that_could_hold_them(post, part, read_only, passes):
    grant("nas", "vision", pvc="nas")
    grant("theirs", "speech", pvc="nas", read_only=read_only)
    post("vision", artifact_refs=["nas"])

    mount = {"name": "v", "mountPath": "/nas", "readOnly": True, **part}
    answer = post("speech", job({"volumeMounts": [mount]}, volumes=[CLAIM]))

    assert (answer.status_code == 201) == passes
    assert ("holds other projects' outputs" in answer.text) == (not passes)


def test_an_upgrade_finds_the_volumes_that_have_outputs(post):
    locations = [{"pvc": "a"}, {"host_path": "/b/"}, {"nfs": {"server": "c", "path": "/d"}}]
    for number, location in enumerate([*locations, {"azure_files": {"share": "e", "secret": "f"}}]):
        grant(f"v{number}", "vision", **location)
        post("vision", artifact_refs=[f"v{number}"])
    recorded = set(OutputsPlace.objects.values_list("place", "project"))
    OutputsPlace.objects.all().delete()

    migration = import_module("polyaxon.server.catalogue.migrations.0002_outputs_place")
    of_its_time = MigrationLoader(None).project_state(("catalogue", "0002_outputs_place")).apps
    migration.record_stored_outputs(of_its_time, connection.schema_editor())

    assert set(OutputsPlace.objects.values_list("place", "project")) == recorded
    assert len(recorded) == 4


@pytest.mark.parametrize(
    ("paths", "words"),
    [
        ({"a": "../data"}, "is not a path in the working folder"),
        ({"a": "/data"}, "is not a path in the working folder"),
        ({"a": "./"}, "is not a path in the working folder"),
        ({"a": "./data", "b": "data/b"}, "a at ./data and b at ./data/b overlap"),
        ({"c": "data"}, "mount_paths: the project vision has no volume named c"),
    ],
)
def test_a_bad_relative_mount_is_refused(post, paths, words):
    grant("a", "vision", pvc="a")
    grant("b", "vision", pvc="b")

    assert words in post("vision", mount_paths=paths).text
