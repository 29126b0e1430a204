import base64
import io
import json
import re
from html import unescape

import pytest
import yaml
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from polyaxon.agent.files.folder import Entry
from polyaxon.backends.base import Attempt
from polyaxon.lifecycle.state import Progress, Tally
from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.accounts.models import User
from polyaxon.server.experiments import external, gangs
from polyaxon.server.experiments.history import record_warning, set_condition
from polyaxon.server.experiments.models import Dependency, Experiment, Purpose, storage
from polyaxon.server.experiments.models.jobs import create_jobs
from polyaxon.server.experiments.submission.exports import NOT_BUILT_YET
from polyaxon.server.projects.models import Membership, Project, Role
from polyaxon.server.web.views.experiment import outputs, overview
from tests.support.batches import indexed
from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.usefixtures("database")

MARKUP = "<img src=x onerror=alert(1)>"
TABS = ("", "logs/", "outputs/", "spec/", "spec/?show=resolved", "spec/?show=manifests")


@pytest.fixture
def page(ada):
    def get(run, tab="", user="ada"):
        client = Client()
        client.force_login(User.objects.get_or_create(username=user)[0])
        return client.get(f"/experiments/{run.pk}/{tab}")

    return get


@pytest.fixture
def post(ada):
    def submit(content, **more):
        content = content if isinstance(content, str) else json.dumps({"version": 1, **content})
        answer = ada.post("/api/v1/projects/ada/experiments/", {"content": content, **more}, "json")
        assert answer.status_code == 201, answer.json()
        return Experiment.objects.get(pk=answer.json()["id"])

    return submit


def words(response):
    return " ".join(unescape(re.sub("<[^>]+>", " ", response.text)).split())


def buttons(response):
    heading = response.text.partition('id="heading"')[2].partition("<dialog")[0].partition('class="tabs"')[0]
    return set(re.findall(r"<button[^>]*>([A-Za-z]+)</button>", heading))


def join(run, role):
    Membership.objects.create(project=run.project, user=User.objects.create_user(role), role=role)
    return role


def fail(run, message="worker-1 exited with code 1", lines=()):
    run.jobs.named("worker-1").update(status="failed", exit_code=1, message=message, last_lines=list(lines))
    set_condition(run, Condition(Status.FAILED, Reason.ERROR, message, "worker-1"))


def save(run, files):
    for path, content in files.items():
        storage().outputs(run.outputs_id).put(Entry(path, len(content)), io.BytesIO(content))


def test_a_failure_comes_first_with_the_culprits_last_lines_and_a_link_into_its_log(submit, page):
    fail(run := submit(workers=2), lines=["\x1b[31mValueError\x1b[0m: no data"])
    shown = page(run)

    assert re.search("Failed: worker-1 exited with code 1 .* ValueError: no data .*Replicas .* Timeline", words(shown))
    assert 'href="logs/?job=worker-1&amp;attempt=1">The log of worker-1' in shown.text
    assert 'data-live="on"' not in shown.text


def test_a_waiting_run_says_why_and_stays_live(submit, page):
    set_condition(run := submit(), Condition(Status.QUEUED, Reason.WAITING_FOR_QUOTA, "it needs 2 more CPUs"))

    assert "Queued (waiting for quota): it needs 2 more CPUs" in words(page(run))
    assert 'id="overview" class="stack" data-live="on"' in page(run).text


def test_a_replica_shows_its_latest_run_and_what_it_asked_for_against_what_it_used(submit, page):
    run = submit(environment={"resources": {"cpu": {"requests": 0.5}, "memory": {"requests": 256, "limits": 512}}})
    run.jobs.update(status="failed", message="it ran out of memory")
    create_jobs(run, {"master-0": 1})
    run.jobs.filter(restart=1).update(status="running", node="node-2", peak_cpu=0.25, peak_memory=500)
    shown = page(run)

    assert "running node-2 1 \N{EN DASH} 0.25 / 0.5 500 MiB / 256 MiB, limit 512 MiB" in words(shown)
    assert "Before its last restart: it ran out of memory" in words(shown)
    assert shown.text.count("tight-fit") == 1


def test_each_completion_has_a_row_and_a_log_and_is_no_restart(post, page):
    run = post(json.dumps(indexed(3, 1)))
    run.jobs.update(completion=0, status="succeeded")
    run.progress = Progress(turns={"worker-0": 1}, tallies={"worker-0": Tally(succeeded=[(0, 0)])})
    run.save()
    create_jobs(run, {"worker-0": 1})

    shown = page(run)

    assert re.findall(r"completion=(\d)", shown.text) == ["0", "1"]
    assert "completion 1 created \N{EN DASH} 0 " in words(shown)
    assert "worker: 1 of 3 completions succeeded" in words(shown)


def test_of_a_large_role_the_culprit_is_kept_and_the_rest_is_offered(submit, page, monkeypatch):
    monkeypatch.setattr(overview, "MAX_PER_ROLE", 1)
    fail(run := submit(workers=4))

    assert re.findall('id="replica-([^"]+)', page(run).text) == ["master-0", "worker-1"]
    assert "Show 3 more" in page(run).text
    assert page(run, "?all=1").text.count('id="replica-') == 5


def test_the_timeline_is_by_attempt_and_a_warning_does_not_end_a_status(submit, page, monkeypatch):
    run = submit()
    record_warning(Attempt(run.pk, 1), "the node is slow")
    run.attempt = 2
    run.save()
    set_condition(run, Condition(Status.STOPPED, Reason.STOP_REQUESTED, "stopped"))
    created, _, stopped = run.history.all()
    (_, first), (number, second) = page(run).context["timeline"].attempts

    assert [step.seconds for step in first] == [(stopped.created_at - created.created_at).total_seconds(), None]
    assert number == 2
    assert [step.entry for step in second] == [stopped]
    monkeypatch.setattr(overview, "MAX_ENTRIES", 1)
    assert "Show earlier entries" in page(run).text
    assert "the node is slow" in page(run, "?all=1").text


def test_lineage_names_only_what_the_user_may_see(submit, page, ada):
    private, reader, run = submit(name="private"), submit(name="reader"), submit(name="first")
    other = Project.objects.create(name="other", owner=run.user)
    Membership.objects.get_or_create(project=other, user=run.user, defaults={"role": Role.ADMIN})
    Experiment.objects.filter(pk__in=[private.pk, reader.pk]).update(project=other)
    Dependency.objects.create(experiment=run, upstream=private, purpose=Purpose.OUTPUTS, reference="x")
    Dependency.objects.create(experiment=reader, upstream=run, purpose=Purpose.OUTPUTS, reference="x")
    set_condition(run, Condition(Status.STOPPED, Reason.STOP_REQUESTED, "stopped"))
    again, further = (ada.post(f"/api/v1/experiments/{run.pk}/{how}/").json()["id"] for how in ("restart", "resume"))

    assert {each.label: [one.pk for one in each.runs] for each in page(run).context["lineage"]} == {
        "Reads outputs of": [private.pk],
        "Resumed as": [further],
        "Restarted as": [again],
        "Outputs read by": [reader.pk],
    }
    assert f"Resumed from #{run.pk} first" in words(page(Experiment(pk=further)))
    seen = words(page(run, user=join(run, "viewer")))
    assert "Reads outputs of 1 run that is deleted, or not yours to see" in seen
    assert not re.search("private|reader", seen)


def test_the_controls_follow_the_role_and_the_status(submit, page):
    run = submit()
    everyday = {"TensorBoard", "Rename", "Archive"}

    assert buttons(page(run)) == {*everyday, "Suspend", "Stop", "Delete"}
    assert buttons(page(run, user=join(run, "member"))) == {*everyday, "Suspend", "Stop"}
    assert buttons(page(run, user=join(run, "viewer"))) == set()
    Experiment.objects.update(desired_state="suspend", status="suspended")
    assert buttons(page(run)) == {*everyday, "Unsuspend", "Stop", "Delete"}
    Experiment.objects.update(status="stopped")
    assert buttons(page(run)) == {*everyday, "Restart", "Resume", "Delete"}


def test_only_its_owner_is_offered_a_notebook(post, page, settings):
    settings.APP_DOMAIN = "apps.test"
    notebook = post({"kind": "notebook"})

    assert "Open" in buttons(page(notebook))
    assert "Open" not in buttons(page(notebook, user=join(notebook, "admin")))


@pytest.mark.parametrize("tab", TABS)
def test_an_outsider_finds_nothing_and_a_stranger_signs_in_first(submit, page, tab):
    run = submit()

    assert page(run, tab, user="mallory").status_code == 404
    assert Client().get(f"/experiments/{run.pk}/{tab}").url.startswith("/login/")


def test_each_kind_has_the_tabs_that_it_can_fill(post, submit, page, settings):
    settings.APP_DOMAIN, settings.JOB_API_URL = "apps.test", "http://server.test"
    run, matrix = submit(), {"matrix": {"lr": {"values": [1, 2]}}}
    runs = {
        "overview logs charts outputs spec media": post({"kind": "job", "run": {"cmd": "true"}}),
        "overview charts spec media": post({"kind": "group", "hptuning": matrix, "run": {"cmd": "echo {{ lr }}"}}),
        "overview logs spec": post({"kind": "tensorboard", "environment": {"outputs": {"experiments": [run.pk]}}}),
        "overview charts outputs media": external.begin(run.user, "ada"),
    }
    for tabs, run in runs.items():
        assert [name for _, name in page(run).context["tabs"]] == tabs.split()
        for tab in ("logs/", "charts/", "outputs/", "spec/", "spec/?show=resolved", "media/"):
            assert page(run, tab).status_code == (200 if tab.partition("/")[0] in tabs else 404)


@pytest.mark.parametrize("tab", [*TABS, "outputs/?path=page.html", "outputs/?path=a.svg", f"outputs/?path={MARKUP}"])
def test_markup_stays_text(submit, page, tab):
    run = submit(f"echo '{MARKUP}'", workers=2, params={"text": MARKUP}, description=MARKUP)
    texts = {"name": MARKUP, "tags": [MARKUP], "metrics": {MARKUP: 1}, "warnings": [MARKUP], "notes": [MARKUP]}
    Experiment.objects.update(image=MARKUP, **texts)
    fail(run, MARKUP, [MARKUP])
    save(run, dict.fromkeys(["page.html", "a.svg", MARKUP], MARKUP.encode()))
    shown = page(run, tab).text.partition("<main")[2]

    assert "&lt;img src=x" in shown
    assert "<img" not in shown


@pytest.mark.parametrize("tab", TABS)
def test_queries_do_not_grow_with_replicas_history_or_relatives(submit, page, tab):
    def queries(size):
        run = submit(workers=size)
        for number in range(size):
            record_warning(Attempt(run.pk, 1), f"warning {number}")
            Experiment.objects.filter(pk=(other := submit()).pk).update(origin=run)
            Dependency.objects.create(experiment=run, upstream=other, purpose=Purpose.OUTPUTS, reference="x")
        page(run, tab)
        with CaptureQueriesContext(connection) as made:
            assert page(run, tab).status_code == 200
        return len(made)

    assert queries(1) == queries(6)


class TestOutputs:
    def test_the_tree_is_open_along_the_path_and_previews_the_file(self, submit, page):
        save(run := submit(), {"a.txt": b"a", "x/y/deep.txt": b"deep down", "x/z.bin": b"\0", "w/shut.txt": b""})
        shown = page(run, "outputs/?path=x/y/deep.txt")

        assert [row.path for row in shown.context["rows"]] == ["w", "x", "x/y", "x/y/deep.txt", "x/z.bin", "a.txt"]
        assert "deep down" in shown.text
        assert "This is not text" in page(run, "outputs/?path=x/z.bin").text

    def test_a_long_text_says_that_it_is_cut_and_a_folder_shows_its_images(self, submit, page):
        save(run := submit(), {"long.txt": b"a" * 70_000 + b"THE END", "plots/a b.png": b"\0"})

        assert "These are its first 64.0 KB" in words(shown := page(run, "outputs/?path=long.txt"))
        assert "THE END" not in shown.text
        assert "outputs/file/?path=plots/a%20b.png&amp;version=" in page(run, "outputs/?path=plots").text

    @pytest.mark.parametrize("path", ["", "plot.png"])
    def test_a_rewritten_picture_has_another_address(self, submit, page, ada, path):
        run, addresses = submit(), []
        for modified, content in ((1, b"old"), (2, b"new")):
            storage().outputs(run.outputs_id).put(Entry("plot.png", 3, modified), io.BytesIO(content))
            addresses += re.findall('<img [^>]*src="(/api[^"]*)"', page(run, f"outputs/?path={path}").text)

        old, new = addresses
        assert old != new
        assert ada.get(new.replace("&amp;", "&")).status_code == 200

    def test_a_link_shows_where_it_leads_and_opens_that(self, submit, page):
        save(run := submit(), {"steps/9/model.txt": b"weights", "empty": b""})
        for path, target in {"last": "steps/9", "named/best": "../last/model.txt"}.items():
            storage().outputs(run.outputs_id).put(Entry(path, link=target), io.BytesIO())
        shown = page(run, "outputs/?path=named")

        links = {row.path: (row.target, row.link) for row in shown.context["rows"] if row.target}
        assert links == {
            "last": ("steps/9", "?path=steps/9"),
            "named/best": ("../last/model.txt", "?path=steps/9/model.txt"),
        }
        assert "last → steps/9 link" in words(shown)
        assert "empty 0 bytes" in words(shown)

    def test_a_large_folder_is_paged_and_what_follows_it_is_still_listed(self, submit, page):
        names = [f"many/{number:03}" for number in range(outputs.PAGE + 5)]
        save(run := submit(), dict.fromkeys([*names, "many0"], b"1"))
        folder, *files, more, last = page(run, "outputs/?path=many").context["rows"]

        assert folder.child.is_counted is False
        assert len(files) == outputs.PAGE
        assert last.path == "many0"
        assert [row.path for row in page(run, f"outputs/{more.link}").context["rows"]][2:-1] == names[-5:]

    @pytest.mark.parametrize("path", ["out", "../other", "%00", "a.txt/b", "n" * 5000])
    def test_a_path_that_is_no_output_shows_nothing(self, submit, page, tmp_path, path):
        save(run := submit(), {"a.txt": b"a", "not-utf8-\udcff": b""})
        folder = storage().working_outputs(run.outputs_id).path
        (folder.parent / "other").write_text("not its own")
        (folder / "out").symlink_to(folder.parent / "other")
        shown = page(run, f"outputs/?path={path}")

        assert "There is no output of this name" in shown.text
        assert [row.path for row in shown.context["rows"]] == ["a.txt", "not-utf8-\ufffd"]


class TestSpec:
    def test_it_shows_the_files_as_submitted_and_the_spec_as_resolved(self, post, page):
        run = post(content := polyaxonfile("train {{ lr }}", params={"lr": 1}), params={"lr": 2})

        assert [each.text for each in page(run, "spec/").context["documents"]] == [content, "params:\n  lr: 2\n"]
        assert "command: train 2" in words(page(run, "spec/?show=resolved"))

    def test_manifests_hold_one_pod_and_no_secret(self, post, page):
        run = post(polyaxonfile("true", workers=3), env={"HF_TOKEN": "hf-abcdef", "SEED": "seven"})
        shown = page(run, "spec/?show=manifests&job=worker-2")
        pod, *shared = (yaml.safe_load(each.text) for each in shown.context["documents"])

        assert pod["metadata"]["labels"]["polyaxon/job"] == "worker-2"
        assert {"name": "SEED", "value": "seven"} in pod["spec"]["containers"][0]["env"]
        assert [each["kind"] for each in shared] == ["Service", "ConfigMap", "Secret"]
        for tab in TABS:
            text = page(run, tab).text
            for secret in ("hf-abcdef", gangs.job_token(run), gangs.gang_secret(run)):
                assert secret not in text
                assert base64.b64encode(secret.encode()).decode() not in text

    def test_a_run_that_waits_for_its_image_leads_to_the_build(self, submit, page, settings):
        settings.BACKEND, settings.REGISTRY, settings.JOB_API_URL = (
            "kubernetes",
            "registry.test/ml",
            "http://server.test",
        )
        run = submit(build={"image": "base", "build_steps": ["pip install numpy"]})
        build = Experiment.objects.get(kind="build")

        assert f"Image built by #{build.pk}" in words(page(run))
        assert f"image: {NOT_BUILT_YET}" in words(page(run, "spec/?show=manifests"))
        assert f"Image used by #{run.pk}" in words(page(build))
        assert "pip install numpy" in page(build, "spec/?show=manifests").text
        assert page(build, "spec/").status_code == page(build, "logs/").status_code == 200

    @pytest.mark.parametrize("query", ["show=nothing", "show=manifests&job=worker-9"])
    def test_an_unknown_view_or_replica_is_not_found(self, submit, page, query):
        assert page(submit(), f"spec/?{query}").status_code == 404


def test_a_run_that_is_being_deleted_says_so_and_offers_no_action(ada, submit, client):
    run = submit()
    client.force_login(run.user)
    assert ">Rename" in client.get(f"/experiments/{run.pk}/").text

    assert ada.delete(f"/api/v1/experiments/{run.pk}/").status_code == 202

    page = client.get(f"/experiments/{run.pk}/").text
    assert "being deleted" in page
    assert ">Rename" not in page
