import pytest

from polyaxon.server.accounts.models import User
from polyaxon.server.registry.models import Alias, ModelVersion, RegisteredModel
from tests.server.admin.test_pages import act, browser_of, page_of, save
from tests.server.registry.helpers import register, trail, write

pytestmark = pytest.mark.usefixtures("database")


@pytest.fixture
def versions(ada, submit):
    run = write(submit(), weights="1")
    return [ModelVersion.objects.get(pk=register(ada, run, aliases=aliases)["id"]) for aliases in (["champion"], [])]


def test_the_admin_changes_and_deletes_through_the_audit_trail(root, versions):
    admin, (first, second) = browser_of(root), versions

    save(admin, second, alias_names="champion, best", description="Better")
    assert "cannot be an alias" in save(admin, first, alias_names="latest")
    save(admin, first.model, name="digits")
    assert "digits (2 versions)" in admin.get(page_of(first.model.project, "delete")).text
    act(admin, "delete_selected", first, post="yes")

    assert list(Alias.objects.values_list("name", "version")) == [("best", second.pk), ("champion", second.pk)]
    assert [detail for actor, _, detail in trail() if actor == "root"] == [
        "net/2: its description",
        "net@best is version 2",
        "net@champion is version 2, and was 1",
        "net: renamed to digits",
        "digits/1",
    ]


@pytest.mark.parametrize(("role", "status"), [(None, 302), ("viewer", 200), ("member", 200)])
def test_staff_have_only_their_role_in_the_project(versions, role, status):
    staff, model = User.objects.create_user("staff", is_staff=True), versions[0].model
    if role:
        model.project.memberships.create(user=staff, role=role)
    client = browser_of(staff)

    assert [client.get(page_of(row)).status_code for row in (model, versions[0])] == [status] * 2
    for row in (model, versions[0]):
        client.post(page_of(row, "delete"), {"post": "yes"})
    assert (RegisteredModel.objects.count(), ModelVersion.objects.count()) == (1, 2)
