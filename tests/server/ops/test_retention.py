import io
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from polyaxon.agent.files.folder import Entry
from polyaxon.cli.display import show_experiment
from polyaxon.server.accounts.models import User
from polyaxon.server.artifacts.outputs import store_of
from polyaxon.server.experiments import external
from polyaxon.server.experiments.models import Experiment, OutputsFolder, storage
from polyaxon.server.experiments.submission import reruns
from polyaxon.server.ops import retention
from polyaxon.server.ops.retention import expire
from polyaxon.server.scheduler.reconciler import reconcile
from polyaxon.storage.address import Address
from polyaxon.storage.retention import parse_retention
from tests.server.reconciling import reconciled
from tests.server.tracked import log
from tests.support.platform import polyaxonfile

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

DAY = 24 * 3600
BOTH = {"logs", "outputs"}
MATRIX = {"matrix": {"x": {"values": [1, 2]}}, "concurrency": 2}


@pytest.fixture(autouse=True)
def limited(settings):
    settings.LOG_RETENTION, settings.OUTPUTS_RETENTION = 30 * DAY, 90 * DAY


@pytest.fixture(params=["folder", pytest.param("bucket", marks=pytest.mark.services)])
def either_storage(request, settings, monkeypatch):
    if request.param == "bucket":
        s3 = request.getfixturevalue("s3")
        for name, value in s3.env.items():
            monkeypatch.setenv(name, value)
        settings.STORAGE_BUCKET = Address.parse(s3.new_url())


def ended(experiment, days=100, status="succeeded"):
    """With a log and an output."""
    if experiment.kind != "group":
        storage().begin_logs(experiment.pk, 1)
        storage().files.put(Entry(f"logs/{experiment.pk}/1/master-0.log"), io.BytesIO(b"%s F hello\n" % (b"0" * 30)))
        store_of(experiment.outputs).put(Entry("checkpoints/model"), io.BytesIO(b"weights"))
    finished_at = timezone.now() - timedelta(days=days)
    Experiment.objects.filter(pk=experiment.pk).update(status=status, finished_at=finished_at)
    experiment.refresh_from_db()
    return experiment


def left(experiment):
    """What is in the storage, which must be what the row says."""
    experiment.refresh_from_db()
    stores = {"logs": storage().files.below(f"logs/{experiment.pk}"), "outputs": store_of(experiment.outputs)}
    found = {part for part, store in stores.items() if any(store.entries())}
    expired_at = {"logs": experiment.logs_expired_at, "outputs": experiment.outputs.expired_at}
    assert found == {part for part in BOTH if not expired_at[part]}
    return found


def on_volume(experiment, folder):
    volume = {"name": "results", "pvc": "results"} | ({"folder": str(folder)} if folder else {})
    experiment.attachments, experiment.outputs.volume = {"outputs": volume}, volume
    experiment.outputs.save()
    experiment.save()
    return experiment


def group_of(submit):
    group = submit("echo {{ x }}", kind="group", hptuning=MATRIX)
    reconcile(group.pk)
    return group, [ended(trial) for trial in group.children.order_by("pk")]


@pytest.mark.parametrize(("written", "days"), [("12h", 0.5), ("90d", 90), ("6w", 42), (" 7Y ", 7 * 365)])
def test_a_retention_may_be_years_long(written, days):
    assert parse_retention(written) == days * DAY


@pytest.mark.parametrize("written", ["0", "0d", "90", "6m", "-1d", "101y", "never"])
def test_a_retention_that_is_zero_or_could_be_misread_is_refused(written):
    with pytest.raises(ValueError, match="such as 12h, 90d, 6w or 2y, or leave it unset"):
        parse_retention(written)


def test_logs_and_outputs_each_go_after_their_own_time_and_the_record_stays(submit, ada, either_storage):
    old = submit(params={"lr": 0.1})
    log(old, loss=0.5)
    runs = [ended(old, 91), ended(submit(), 31), ended(submit(), 29)]
    storage().fetch_logs(old.pk, 1, ["master-0"])

    expire()
    expire()

    assert list(map(left, runs)) == [set(), {"outputs"}, BOTH]
    assert not storage().logs(old.pk).exists()
    shown = ada.get(f"/api/v1/experiments/{old.pk}/").json()
    assert (shown["status"], shown["params"], shown["metrics"]) == ("succeeded", {"lr": 0.1}, {"loss": 0.5})
    history = ada.get(f"/api/v1/experiments/{old.pk}/statuses/").json()["results"]
    assert [entry["message"] for entry in history if entry["reason"] == "expired"] == [
        "its outputs expired, 90 days or more after its end",
        "its logs expired, 30 days or more after its end",
    ]


def test_without_a_retention_all_stays(submit, settings):
    settings.LOG_RETENTION = settings.OUTPUTS_RETENTION = None
    run = ended(submit(), 10_000)

    expire()

    assert left(run) == BOTH


def test_every_surface_says_that_they_expired_and_when(submit, ada, capsys):
    run = ended(submit())
    expire()
    run.refresh_from_db()
    route, browser = f"/api/v1/experiments/{run.pk}/", Client()
    browser.force_login(User.objects.get())

    for part, routes in [("logs", ["", "download/"]), ("outputs", ["", "archive/", "file/?path=a", "preview/?path=a"])]:
        when = run.logs_expired_at if part == "logs" else run.outputs.expired_at
        sentence = f"The {part} of experiment {run.pk} expired on {when:%Y-%m-%d at %H:%M} UTC."
        for answer in (ada.get(f"{route}{part}/{rest}") for rest in routes):
            assert answer.status_code == 409
            assert answer.json() == {"detail": sentence}
        page = browser.get(f"/experiments/{run.pk}/{part}/").text
        assert f"The {part} have expired" in page
        assert f'<time datetime="{when.isoformat()}">' in page
        assert "/resume/" not in page
    assert ada.get("/api/2.0/mlflow/artifacts/list", {"run_id": run.uuid.hex}).json()["message"] == sentence
    show_experiment(ada.get(route).json(), as_json=False)
    assert capsys.readouterr().out.count("  expired at 2") == 2


def test_expired_outputs_cannot_be_resumed_copied_read_or_shown_but_the_run_can_start_anew(submit, ada):
    run = ended(submit())
    expire()
    route, refs = f"/api/v1/experiments/{run.pk}/", {"outputs": {"experiments": [run.pk]}}
    board = {"version": 1, "kind": "tensorboard", "environment": refs}

    refusals = [
        ada.post(f"{route}resume/", {}, "json"),
        ada.post(f"{route}restart/", {"copy": True}, "json"),
        ada.post("/api/v1/projects/ada/experiments/", {"content": polyaxonfile("true", environment=refs)}, "json"),
        ada.post("/api/v1/projects/ada/experiments/", {"content": str(board)}, "json"),
    ]

    assert [refusal.status_code for refusal in refusals] == [409, 409, 400, 400]
    assert all(f"outputs of experiment {run.pk} expired on 2" in refusal.json()["detail"] for refusal in refusals)
    assert refusals[0].json()["detail"].endswith(f"be resumed; `polyaxon restart {run.pk}` starts from nothing.")
    assert ada.post(f"{route}restart/", {}, "json").status_code == 201


def test_a_run_that_was_vetted_just_before_its_input_expired_fails_without_starting(submit):
    earlier = ended(submit())
    later = submit(environment={"outputs": {"experiments": [earlier.pk]}})
    OutputsFolder.objects.filter(experiments=earlier).update(expired_at=timezone.now())

    assert reconciled(later).status == "failed"
    assert later.reason == "upstream_failed"
    assert later.started_at is None
    assert later.message.startswith(f"the outputs of experiment {earlier.pk} expired on")


def test_what_is_unfinished_or_bookmarked_stays(submit, ada):
    suspended, marked = ended(submit(), status="suspended"), ended(submit())
    ada.put(f"/api/v1/experiments/{marked.pk}/bookmark/")

    expire()
    assert left(suspended) == BOTH
    assert left(marked) == BOTH

    ada.delete(f"/api/v1/experiments/{marked.pk}/bookmark/")
    expire()
    assert left(marked) == set()


def test_a_run_that_was_logged_today_with_an_old_end_keeps_its_artifacts(member):
    run = ended(external.begin(member, "member"))

    expire()
    assert any(store_of(run.outputs).entries())

    Experiment.objects.update(created_at=run.finished_at)
    expire()
    assert not any(store_of(run.outputs).entries())


def test_a_notebooks_files_stay(submit):
    notebook = ended(submit())
    Experiment.objects.update(kind="notebook")

    expire()

    assert left(notebook) == {"outputs"}


def test_shared_outputs_go_only_when_the_last_run_that_resumed_them_is_old(submit):
    first = ended(submit())
    second = reruns.resume(first, first.user)

    expire()
    assert left(first) == {"outputs"}
    ended(second, 10)
    expire()
    assert left(first) == {"outputs"}
    ended(second, 95)
    expire()
    assert left(first) == set()
    assert left(second) == set()


@pytest.mark.parametrize("use", ["reads", "copies", "shows"])
def test_outputs_stay_while_an_unfinished_run_needs_them(submit, ada, settings, use):
    settings.APP_DOMAIN, settings.JOB_API_URL, earlier = "localhost", "http://127.0.0.1", ended(submit())
    refs = {"outputs": {"experiments": [earlier.pk]}}
    if use == "copies":
        reruns.restart(earlier, earlier.user, copy=True)
    elif use == "reads":
        submit(environment=refs)
    else:
        board = {"version": 1, "kind": "tensorboard", "environment": refs}
        assert ada.post("/api/v1/projects/ada/experiments/", {"content": str(board)}, "json").status_code == 201

    expire()
    assert left(earlier) == {"outputs"}

    Experiment.objects.exclude(pk=earlier.pk).update(status="stopped", finished_at=timezone.now(), outputs_seed=None)
    expire()
    assert left(earlier) == set()


def test_trials_stay_as_long_as_their_group_and_any_that_resumes_it(submit, ada):
    group, trials = group_of(submit)

    expire()
    assert list(map(left, trials)) == [BOTH, BOTH]

    heir = reruns.resume(ended(group), group.user)
    expire()
    assert list(map(left, trials)) == [BOTH, BOTH]

    ended(heir)
    expire()
    assert list(map(left, trials)) == [set(), set()]
    assert "expired on" in ada.post(f"/api/v1/experiments/{heir.pk}/resume/", {}, "json").json()["detail"]


def test_a_run_that_reads_a_group_keeps_the_outputs_of_its_trials(submit):
    group, trials = group_of(submit)
    submit(environment={"outputs": {"experiments": [ended(group).pk]}})

    expire()

    assert list(map(left, trials)) == [{"outputs"}, {"outputs"}]


def test_outputs_on_a_volume_go_only_if_the_server_can_see_it(submit, tmp_path):
    (tmp_path / "volume").mkdir()
    (tmp_path / "volume/data").touch()
    seen = ended(on_volume(submit(), tmp_path / "volume"))
    unseen = [on_volume(ended(submit()), folder) for folder in (None, tmp_path / "not-mounted")]

    expire()

    assert left(seen) == set()
    assert [path.name for path in (tmp_path / "volume").rglob("*") if path.is_file()] == ["data"]
    assert Experiment.objects.filter(pk__in=[run.pk for run in unseen], outputs__expired_at=None).count() == 2


def test_a_round_that_is_cut_off_goes_on_in_the_next_even_without_the_setting(submit, settings, monkeypatch):
    run = ended(submit())
    with monkeypatch.context() as patch:
        patch.setattr("polyaxon.agent.files.folder.remove_tree", lambda *_, **__: pytest.fail("killed"))
        with pytest.raises(pytest.fail.Exception):
            expire()
    assert any(store_of(run.outputs).entries())
    settings.LOG_RETENTION = settings.OUTPUTS_RETENTION = None

    expire()

    assert left(run) == {"logs"}
    assert run.removal_due_at is None


def test_files_that_cannot_be_removed_hold_up_no_others_and_are_tried_again(submit, tmp_path):
    stuck, other = ended(submit()), ended(submit())
    folder = storage().logs(stuck.pk)
    folder.rename(tmp_path / "elsewhere")
    folder.symlink_to(tmp_path / "elsewhere")

    expire()

    stuck.refresh_from_db()
    assert stuck.removal_due_at > timezone.now()
    assert left(other) == set()
    folder.unlink()
    (tmp_path / "elsewhere").rename(folder)
    Experiment.objects.filter(pk=stuck.pk).update(removal_due_at=timezone.now())
    expire()
    assert left(stuck) == set()


def test_a_backlog_is_worked_off_in_batches(submit, monkeypatch):
    monkeypatch.setattr(retention, "AT_ONCE", 2)
    runs = [ended(submit(), days) for days in (100, 40, 100, 1, 100, 40)]

    expire()

    assert list(map(left, runs)) == [set(), {"outputs"}, set(), BOTH, set(), {"outputs"}]


def test_a_round_begins_nothing_once_its_time_is_up(submit, monkeypatch):
    run = ended(submit())
    monkeypatch.setattr(retention, "ROUND", -1)

    expire()

    assert left(run) == BOTH
