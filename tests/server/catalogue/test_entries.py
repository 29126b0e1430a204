import pytest

from polyaxon.server.accounts.models import User
from polyaxon.server.projects.models import Project
from tests.server.conftest import signed_in
from tests.support.platform import polyaxonfile

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]


@pytest.fixture
def staff(ada):
    Project.objects.create(name="ada", owner=User.objects.get(username="ada"))
    client = signed_in("sam")
    User.objects.filter(username="sam").update(is_staff=True)
    return client


def put(client, route, location, **fields):
    return client.put(f"/api/v1/catalogue/{route}/", {"location": location, **fields}, "json")


def submit_with(client, project="ada", **environment):
    body = {"content": polyaxonfile("true", environment=environment)}
    return client.post(f"/api/v1/projects/{project}/experiments/", body, "json")


def test_only_staff_change_the_catalogue_and_others_see_what_they_are_granted(staff, ada, outsider, tmp_path):
    assert put(staff, "volume/images", {"folder": str(tmp_path)}, projects=["ada"]).status_code == 200
    route = "/api/v1/catalogue/volume/images/"

    assert put(ada, "volume/root", {"host_path": "/"}, all_projects=True).status_code == 403
    assert ada.patch(route, {"all_projects": True}, "json").status_code == 403
    assert ada.delete(route).status_code == 403
    assert [entry["name"] for entry in ada.get("/api/v1/catalogue/").json()["results"]] == ["images"]
    assert outsider.get("/api/v1/catalogue/").json()["results"] == []
    assert outsider.get(route).status_code == 404


def test_a_name_resolves_only_while_it_is_granted_to_the_project(staff, ada, outsider, tmp_path):
    put(staff, "volume/images", {"folder": str(tmp_path)}, projects=["ada"])

    first = submit_with(ada, data_refs=["images"])
    assert first.status_code == 201
    assert (
        "has no volume named images; it has none"
        in submit_with(outsider, "mallory", data_refs=["images"]).json()["detail"]
    )
    staff.patch("/api/v1/catalogue/volume/images/", {"projects": []}, "json")
    assert ada.post(f"/api/v1/experiments/{first.json()['id']}/restart/").status_code == 400


@pytest.mark.parametrize(
    ("environment", "words"),
    [
        (
            {"data_refs": ["imags"]},
            "data_refs: the project ada has no volume named imags; it has cluster, gone, images",
        ),
        ({"persistence": {"outputs": "x"}}, "has no volume named x; it has cluster, gone, images"),
        ({"secret_refs": ["site"]}, "secret_refs: the project ada has no secret named site; it has db"),
        ({"image_pull_secrets": ["x"]}, "has no secret named x; it has db"),
        ({"configmap_refs": ["db"]}, "has no config map named db; it has site"),
        ({"artifact_refs": ["images"]}, "images is read-only, so cannot keep outputs"),
        ({"data_refs": ["cluster"]}, "the volume cluster has no folder on this machine"),
        ({"data_refs": ["gone"]}, "/gone, does not exist"),
        ({"secret_refs": ["db"]}, "the catalogue names no file for local jobs"),
    ],
)
def test_what_cannot_be_given_is_refused_with_what_exists(staff, ada, tmp_path, environment, words):
    put(staff, "volume/images", {"folder": str(tmp_path), "read_only": True}, projects=["ada"])
    put(staff, "volume/gone", {"folder": str(tmp_path / "gone")}, projects=["ada"])
    put(staff, "volume/cluster", {"pvc": "claim"}, all_projects=True)
    put(staff, "volume/private", {"pvc": "claim"})
    put(staff, "secret/db", {"object": "db"}, all_projects=True)
    put(staff, "config_map/site", {"object": "site"}, all_projects=True)

    detail = submit_with(ada, **environment).json()["detail"]

    assert words in detail
    assert "private" not in detail.replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("route", "location", "words"),
    [
        ("volume/a", {}, "a volume needs one of pvc"),
        ("volume/a", {"pvc": "a", "host_path": "/a"}, "not several"),
        ("volume/a", {"host_path": "/a/../b"}, "location.host_path: '/a/../b' is not an absolute path"),
        ("volume/a", {"nfs": {"server": "nas"}}, "location.nfs.path: Field required"),
        ("volume/a b", {"pvc": "a"}, "is no name for an entry"),
        ("secret/a", {"object": "a", "values": {"KEY": "hush"}}, "location.values: Extra inputs are not permitted"),
        ("secret/a", {"object": "Not_Kubernetes"}, "is not a name in Kubernetes"),
    ],
)
def test_a_bad_entry_is_refused_by_its_key(staff, route, location, words):
    response = put(staff, route, location)

    assert response.status_code == 400
    assert staff.get("/api/v1/catalogue/").json()["results"] == []
    assert words in response.json()["detail"]
