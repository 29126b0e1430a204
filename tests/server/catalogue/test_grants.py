import pytest

from polyaxon.server.accounts.models import User
from polyaxon.server.audit.models import Event
from polyaxon.server.catalogue.models import Entry
from polyaxon.server.projects.models import Project
from tests.server.conftest import signed_in

pytestmark = pytest.mark.usefixtures("database")

ENTRY = "/api/v1/catalogue/volume/data/"
LOCATION = {"location": {"pvc": "data"}}


@pytest.fixture
def root():
    client = signed_in("root")
    User.objects.update(is_staff=True, is_superuser=True)
    for name in ("vision", "speech"):
        client.post("/api/v1/projects/", {"name": name}, "json")
    return client


@pytest.mark.parametrize("embedded", [True, False])
def test_a_misspelt_project_is_refused_and_not_made(root, client, settings, embedded):
    settings.EMBEDDED = embedded
    client.force_login(User.objects.get())
    form = {"kind": "volume", "name": "other", "location": '{"pvc": "a"}', "granted_to": "vison"}
    root.put(ENTRY, LOCATION, "json")

    answers = [
        root.put(ENTRY, LOCATION | {"projects": ["speech", "vison"]}, "json"),
        root.patch(ENTRY, {"add_projects": ["vison"]}, "json"),
        root.patch(ENTRY, {"remove_projects": ["vison"]}, "json"),
        root.patch("/api/v1/projects/vison/", {"allow": ["host-pid"]}, "json"),
        client.post("/admin/catalogue/entry/add/", form),
    ]

    assert ["did you mean vision?" in answer.text for answer in answers] == [True] * 5
    assert Project.objects.count() == 2
    assert Entry.objects.get().projects.count() == 0


def test_a_users_own_project_is_granted_to_before_its_first_use(root, ada):
    assert root.put(ENTRY, LOCATION | {"projects": ["ada"]}, "json").json()["projects"] == ["ada"]
    assert Project.objects.get(name="ada").owner.username == "ada"


def test_one_grant_is_added_or_removed_without_naming_the_others(root):
    root.put(ENTRY, LOCATION | {"projects": ["vision"]}, "json")

    assert root.patch(ENTRY, {"add_projects": ["speech"]}, "json").json()["projects"] == ["speech", "vision"]
    assert root.patch(ENTRY, {"remove_projects": ["vision"]}, "json").json()["projects"] == ["speech"]
    assert root.patch(ENTRY, {"add_projects": ["vision"], "remove_projects": ["vision"]}, "json").status_code == 400


def test_an_entry_that_is_granted_to_nobody_is_audited_too(root):
    for location in ("data", "data", "other"):
        root.put(ENTRY, {"location": {"pvc": location}}, "json")
    root.delete(ENTRY)

    events = Event.objects.filter(detail="volume data", actor_name="root").order_by("id")
    assert [event.action for event in events] == ["entry_added", "entry_changed", "entry_deleted"]
