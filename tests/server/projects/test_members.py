"""Members, the audit trail, archiving and bookmarks. test_routes.py has each role on each route."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from rest_framework.test import APIClient

from polyaxon.server.accounts.models import User
from polyaxon.server.audit.models import Event
from polyaxon.server.experiments import actions
from polyaxon.server.experiments.gangs import job_token
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.models import Membership, Project
from tests.server.conftest import signed_in
from tests.server.controllers.test_sweep import Group
from tests.support.platform import polyaxonfile

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

TEAM = "/api/v1/projects/team/"
SWEEP = {"kind": "group", "hptuning": {"matrix": {"x": {"values": [1, 2, 3]}}}}


@pytest.fixture
def bob(ada):
    """A member of Ada's project `team`."""
    client = signed_in("bob")
    assert ada.post("/api/v1/projects/", {"name": "team"}, "json").json()["role"] == "admin"
    assert ada.post(f"{TEAM}members/", {"username": "bob", "role": "member"}, "json").status_code == 201
    return client


def run(client, project="team", cmd="true", **options):
    answer = client.post(f"/api/v1/projects/{project}/experiments/", {"content": polyaxonfile(cmd, **options)}, "json")
    assert answer.status_code == 201, answer.json()
    return Experiment.objects.get(pk=answer.json()["id"])


def at(experiment, rest=""):
    return f"/api/v1/experiments/{experiment.pk}/{rest}"


def give(client, username, role, project="team"):
    return client.put(f"/api/v1/projects/{project}/members/{username}/", {"role": role}, "json")


def refusal(answer):
    return answer.status_code, answer.json()["detail"]


def listed(client, **filters):
    return [row["id"] for row in client.get("/api/v1/experiments/", filters).json()["results"]]


def trail(client):
    events = client.get(f"{TEAM}audit/").json()["results"]
    return [(event["actor"], event["action"], event["experiment"], event["detail"]) for event in reversed(events)]


class TestMembers:
    def test_a_refusal_names_the_role_that_is_needed(self, ada, bob):
        hers = run(ada)
        assert refusal(bob.delete(at(hers))) == (
            403,
            "Deleting a run of ada needs the role admin in the project team, and yours is member.",
        )
        assert bob.delete(at(run(bob))).status_code == 202

        give(ada, "bob", "viewer")

        assert [project["role"] for project in bob.get("/api/v1/projects/").json()["results"]] == ["viewer"]
        assert "needs the role member" in bob.post(at(hers, "stop/")).json()["detail"]
        assert Experiment.objects.get(pk=hers.pk).desired_state == "run"

    def test_bad_changes_say_what_is_wrong(self, ada, bob):
        assert refusal(give(ada, "nobody", "viewer")) == (400, "There is no active user 'nobody'.")
        assert refusal(give(ada, "bob", "boss")) == (400, "role: 'boss' is no role; use viewer, member, admin.")
        assert ada.post(f"{TEAM}members/", {"username": "bob", "role": "admin"}, "json").status_code == 409
        assert ada.delete(f"{TEAM}members/nobody/").status_code == 404

    def test_the_last_active_admin_stays(self, ada, bob):
        assert "ada is the last admin" in ada.delete(f"{TEAM}members/ada/").json()["detail"]
        give(ada, "bob", "admin")
        User.objects.filter(username="bob").update(is_active=False)

        assert give(ada, "ada", "member").status_code == 409

    def test_an_owner_who_leaves_hands_the_project_on_unless_it_is_their_own(self, ada, bob, submit):
        submit()
        for project in ("team", "ada"):
            give(ada, "bob", "admin", project)

        assert ada.delete(f"{TEAM}members/ada/").status_code == 204
        assert ada.get(TEAM).status_code == 404
        assert bob.get(TEAM).json()["owner"] == "bob"
        assert bob.delete("/api/v1/projects/ada/members/ada/").status_code == 409

    @pytest.mark.django_db(transaction=True)
    def test_of_two_admins_who_remove_each_other_one_stays(self, ada, bob):
        give(ada, "bob", "admin")

        at_once(lambda: ada.delete(f"{TEAM}members/bob/"), lambda: bob.delete(f"{TEAM}members/ada/"))

        assert [(left.user, left.role) for left in Membership.objects.all()] == [(Project.objects.get().owner, "admin")]

    def test_one_whose_name_an_older_project_has_is_told_what_to_do(self, bob):
        answer = signed_in("team").post(f"{TEAM}experiments/", {"content": polyaxonfile("true")}, "json")

        assert answer.status_code == 404
        assert "has your name, but you are not in it" in answer.json()["detail"]

    def test_nobody_makes_a_project_in_the_name_of_another(self, ada, outsider, settings):
        settings.EMBEDDED = True
        attempts = [
            outsider.post("/api/v1/projects/", {"name": "ada"}, "json"),
            outsider.post("/api/v1/projects/ada/experiments/", {"content": polyaxonfile("true")}, "json"),
            outsider.post("/api/v1/projects/ada/external-runs/", {}, "json"),
        ]
        assert {refusal(answer) for answer in attempts} == {
            (409, "The name 'ada' is kept for a user's own project; choose another.")
        }
        outsider.post("/api/2.0/mlflow/experiments/create", {"name": "ada"}, "json")
        run(outsider, "free")

        assert set(Project.objects.values_list("name", flat=True)) == {"mallory.ada", "free"}


class TestLeaving:
    def test_a_job_keeps_its_own_run_and_loses_those_that_its_user_has_lost(self, ada, bob):
        hers = run(ada)
        his = run(bob, environment={"outputs": {"experiments": [hers.pk]}})
        Experiment.objects.update(progress={"on_backend": True})
        job = APIClient(headers={"Authorization": f"Bearer {job_token(his)}"})
        assert job.get(at(hers, "outputs/")).status_code == 200

        assert bob.delete(f"{TEAM}members/bob/").status_code == 204

        assert [job.get(at(one, "outputs/")).status_code for one in (his, hers)] == [200, 404]
        assert bob.get(at(his, "logs/")).status_code == 404
        assert listed(bob) == []

    @pytest.mark.parametrize("change", ["demoted", "deactivated"])
    def test_a_sweep_lets_its_trials_end_and_a_member_resumes_it(self, ada, bob, change):
        group = Group(run(bob, cmd="echo {{ x }}", **SWEEP), ada)
        if change == "demoted":
            give(ada, "bob", "viewer")
        else:
            User.objects.filter(username="bob").update(is_active=False)
        assert group.look()["status"] == "running"
        assert len(group.live) == 1

        ended = group.end()

        assert ended["status"] == "stopped"
        assert group.tried == [1]
        assert ended["message"].startswith("bob may no longer run anything in the project")
        resumed = Group(Experiment.objects.get(pk=ada.post(at(group.row, "resume/")).json()["id"]), ada)
        assert [(trial.params, trial.user.username) for trial in resumed.live] == [({"x": 2}, "ada")]

    def test_a_viewer_can_no_longer_use_their_notebook(self, ada, bob, settings):
        settings.APP_DOMAIN = "apps.test"
        answer = bob.post(f"{TEAM}experiments/", {"content": "{version: 1, kind: notebook}"}, "json")
        link = f"/api/v1/experiments/{answer.json()['id']}/link/"
        assert bob.post(link).status_code == 201

        give(ada, "bob", "viewer")

        assert bob.post(link).status_code == 403


class TestAudit:
    def test_it_tells_who_did_what_to_runs_that_are_gone(self, ada, bob):
        first = run(bob, name="base")
        for _ in range(2):
            ada.post(at(first, "stop/"))
        Experiment.objects.update(status="stopped")
        second, third = (ada.post(at(first, again)).json()["id"] for again in ("restart/", "resume/"))
        assert bob.delete(at(first)).status_code == 204
        give(ada, "bob", "viewer")
        assert bob.post(f"/api/v1/experiments/{second}/stop/").status_code == 403
        ada.delete(f"{TEAM}members/bob/")
        User.objects.get(username="bob").delete()

        assert trail(ada) == [
            ("ada", "project_created", None, "owned by ada"),
            ("ada", "member_added", None, "bob as member"),
            ("bob", "submitted", first.pk, "experiment base"),
            ("ada", "stopped", first.pk, "experiment base"),
            ("ada", "restarted", second, f"experiment base, from #{first.pk}"),
            ("ada", "resumed", third, f"experiment base, from #{first.pk}"),
            ("bob", "deleted", first.pk, "experiment base, submitted by bob"),
            ("ada", "member_changed", None, "bob from member to viewer"),
            ("ada", "member_removed", None, "bob, who was viewer"),
        ]

    def test_it_tells_of_limits_and_grants_that_changed(self, ada, bob):
        root, entry = signed_in("root"), "/api/v1/catalogue/volume/data/"
        User.objects.filter(username="root").update(is_staff=True, is_superuser=True)
        for _ in range(2):
            root.patch(TEAM, {"quota": {"gpu": 4}, "max_priority": 2, "allow": ["host-network"]}, "json")
            root.put(entry, {"location": {"pvc": "data"}, "projects": ["team"]}, "json")
        root.patch(TEAM, {"quota": {"gpu": None}, "disallow": ["host-network"]}, "json")
        root.patch(entry, {"location": {"pvc": "other"}}, "json")
        root.delete(entry)

        assert [(action, detail) for actor, action, _, detail in trail(ada) if actor == "root"] == [
            ("quota_changed", "max_priority from no limit to 2, gpu from no limit to 4"),
            ("allowed", "host-network"),
            ("granted", "volume data"),
            ("quota_changed", "gpu from 4 to no limit"),
            ("disallowed", "host-network"),
            ("entry_changed", "volume data"),
            ("revoked", "volume data"),
        ]

    def test_it_outlives_the_project_but_is_not_its_namesakes(self, ada, bob):
        assert ada.delete(TEAM).status_code == 204
        bob.post("/api/v1/projects/", {"name": "team"}, "json")

        last = Event.objects.filter(project=None).first()
        assert (last.actor_name, last.action, last.project_name) == ("ada", "project_deleted", "team")
        assert trail(bob) == [("bob", "project_created", None, "owned by bob")]


class TestMarks:
    def test_lists_leave_out_what_is_archived_unless_the_query_names_it(self, ada, submit):
        old, new = submit(name="old"), submit(name="new")

        assert ada.patch(at(old), {"archived": True}, "json").json()["archived"] is True

        assert listed(ada) == [new.pk]
        assert listed(ada, query="archived:true") == [old.pk]
        assert listed(ada, query="archived:*", sort="-archived") == [old.pk, new.pk]

    def test_trials_follow_their_group_into_the_archive_and_out_of_it(self, ada, submit):
        group = Group(submit("echo {{ x }}", **SWEEP), ada)
        ada.patch(at(group.row), {"archived": True}, "json")
        group.end()
        assert listed(ada) == []
        assert len(listed(ada, group=group.row.pk)) == 2

        ada.patch(at(group.row), {"archived": False}, "json")
        ada.patch(at(group.live[0]), {"archived": True}, "json")

        assert len(listed(ada)) == 2
        assert len(listed(ada, group=group.row.pk)) == 1

    def test_a_bookmark_is_its_users_own(self, ada, bob):
        marked, other = run(ada), run(ada)
        assert [bob.put(at(marked, "bookmark/")).status_code for _ in range(2)] == [204, 204]

        assert [listed(client, query="bookmarked:true") for client in (bob, ada)] == [[marked.pk], []]
        assert listed(bob, query="bookmarked:~true") == [other.pk]
        assert [client.get(at(marked)).json()["bookmarked"] for client in (bob, ada)] == [True, False]
        first = bob.get("/api/v1/experiments/", {"sort": "-bookmarked", "limit": 1}).json()
        rows = first["results"] + bob.get(first["next"]).json()["results"]
        assert [(row["id"], row["bookmarked"]) for row in rows] == [(marked.pk, True), (other.pk, False)]

        bob.delete(at(marked, "bookmark/"))
        assert listed(bob, query="bookmarked:true") == []

    @pytest.mark.django_db(transaction=True)
    def test_tags_that_are_added_at_once_are_all_kept(self, submit):
        experiment = submit(tags=["old", "kept"])

        def tagging(tag):
            stale = Experiment.objects.get(pk=experiment.pk)
            return lambda: actions.update(stale, stale.user, add_tags=[tag], remove_tags=["old"])

        at_once(*map(tagging, "abcd"))

        assert sorted(Experiment.objects.get().tags) == ["a", "b", "c", "d", "kept"]

    def test_tags_are_bounded_and_not_contradictory(self, ada, submit):
        route = at(submit(tags=["first"]))

        assert "both added and" in ada.patch(route, {"add_tags": ["a"], "remove_tags": ["a"]}, "json").json()["detail"]
        assert "would make 101" in ada.patch(route, {"add_tags": list(range(100))}, "json").json()["detail"]


def at_once(*calls):
    def make(call):
        try:
            return call()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(make, calls))
