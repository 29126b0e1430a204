"""An admin page is opened, somebody else changes its row, and then the page is saved."""

from html.parser import HTMLParser

import pytest

from polyaxon.server.accounts.models import User
from polyaxon.server.catalogue.entries import save_entry
from polyaxon.server.catalogue.models import Entry, EntryKind
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.models import Project
from tests.server.admin.test_pages import browser_of, page_of

pytestmark = pytest.mark.usefixtures("database")


class Tab(HTMLParser):
    """An open page, whose form is sent as a browser sends it."""

    def __init__(self, client, path):
        super().__init__()
        self.client, self.path = client, path
        self._show(client.get(path))

    def save(self, **edits):
        """None clears a checkbox."""
        fields = {name: value for name, value in (self.fields | edits).items() if value is not None}
        posted = {name: "\r\n".join(value.splitlines()) for name, value in fields.items()}
        return self._show(self.client.post(self.path, posted, follow=True))

    def _show(self, response):
        self.fields, self._open = {}, None
        self.feed(response.text)
        return response.text

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "option" and "selected" in given and self._open:
            self.fields[self._open] = given["value"]
        elif "name" not in given or "disabled" in given or given.get("type") == "submit":
            return
        elif tag in ("textarea", "select"):
            self._open = given["name"]
        elif given.get("type") == "checkbox":
            self.fields[given["name"]] = "on" if "checked" in given else None
        elif tag == "input":
            self.fields[given["name"]] = given.get("value") or ""

    def handle_data(self, text):
        if self._open and self.lasttag == "textarea":
            self.fields[self._open] = text.removeprefix("\n")

    def handle_endtag(self, tag):
        if tag in ("textarea", "select"):
            self._open = None


@pytest.fixture
def open_tab(root):
    return lambda row: Tab(browser_of(root), page_of(row))


@pytest.fixture
def project(member):
    quota = {"gpu": 2, "memory": 1500}
    return Project.objects.create(name="vision", owner=member, quota=quota, allowed=["host-pid"], description="a\nb")


def test_a_deactivated_user_stays_so(open_tab, member):
    tab = open_tab(member)
    User.objects.filter(pk=member.pk).update(is_active=False, is_staff=True, last_name="Lovelace")

    assert "changed successfully" in tab.save(first_name="Ada")

    member.refresh_from_db()
    assert member.get_full_name() == "Ada Lovelace"
    assert member.is_active is False
    assert member.is_staff is True


def test_limits_and_allowances_that_others_changed_stay(open_tab, project):
    tab = open_tab(project)
    Project.objects.update(quota={"gpu": 1, "cpu": 8}, max_priority=3, allowed=["host-ipc"])

    tab.save(running="5", allowances="host-pid\nhost-network", description="a\nb\nc")

    project.refresh_from_db()
    assert (project.quota, project.max_priority) == ({"gpu": 1, "cpu": 8, "running": 5}, 3)
    assert project.allowed == ["host-ipc", "host-network"]
    assert project.description.split() == ["a", "b", "c"]


def test_a_field_that_both_edited_is_replaced_only_by_a_second_save(open_tab, project):
    tab = open_tab(project)
    Project.objects.update(quota={"gpu": 1}, max_priority=3)

    assert "Somebody changed this to “1” meanwhile" in tab.save(gpu="4")
    assert Project.objects.get().quota == {"gpu": 1}

    tab.save()
    assert Project.objects.values_list("quota", "max_priority").get() == ({"gpu": 4}, 3)


def test_a_revoked_grant_stays_revoked_and_a_new_one_stays_granted(open_tab, root):
    for name in "abcde":
        Project.objects.create(name=name, owner=root)
    entry = save_entry(root, EntryKind.VOLUME, "data", location={"pvc": "old"}, projects=["a", "b"], all_projects=True)
    tab = open_tab(entry)
    save_entry(root, EntryKind.VOLUME, "data", location={"pvc": "new"}, projects=["b", "c"], all_projects=False)

    tab.save(granted_to="a, d")

    entry = Entry.objects.get()
    assert sorted(map(str, entry.projects.all())) == ["c", "d"]
    assert entry.location == {"pvc": "new"}
    assert entry.all_projects is False


def test_members_that_others_removed_demoted_or_added_stay_so(open_tab, project):
    for name in ("n-demoted", "o-edited", "p-gone", "q-gone"):
        project.memberships.create(user=User.objects.create_user(name), role="admin")
    tab = open_tab(project)
    project.memberships.filter(user__username="n-demoted").update(role="viewer")
    project.memberships.filter(user__username__endswith="gone").delete()
    project.memberships.create(user=User.objects.create_user("added"), role="member")

    assert "has no unit" in tab.save(memory="4", **{"memberships-2-role": "member", "memberships-4-role": "viewer"})
    page = tab.save(memory="4Gi")

    assert "whose role you changed was removed meanwhile" in page
    roles = dict(project.memberships.values_list("user__username", "role"))
    assert roles == {"member": "admin", "n-demoted": "viewer", "o-edited": "member", "added": "member"}
    assert Project.objects.get().quota == {"gpu": 2, "memory": 4096}


def test_an_experiment_keeps_the_name_and_the_archiving_that_others_gave_it(open_tab, submit):
    tab = open_tab(submit(name="first"))
    Experiment.objects.update(name="second", archived=True)

    tab.save(priority="2")

    assert Experiment.objects.values_list("name", "archived", "priority").get() == ("second", True, 2)


def test_memory_is_shown_with_its_unit_and_refused_without_one(open_tab, project):
    tab = open_tab(project)

    assert tab.fields["memory"] == "1500Mi"
    assert "4 has no unit; write 4Gi or 4Mi." in tab.save(memory="4")
    assert Project.objects.get().quota["memory"] == 1500
