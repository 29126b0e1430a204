"""A call of `tracking.log_model` becomes a version once, and only with all of its files."""

import io

import pytest
from django.utils import timezone

from polyaxon.agent.files import archive
from polyaxon.agent.files.folder import Folder
from polyaxon.backends.base import Attempt
from polyaxon.server.artifacts import saving
from polyaxon.server.artifacts.outputs import store_of
from polyaxon.server.experiments import external
from polyaxon.server.registry import files, registering, registrations
from polyaxon.server.registry.models import LoggedModel, ModelVersion, Registration
from polyaxon.tracking import models as tracking
from tests.server.registry.helpers import content, read, stored_texts, write
from tests.server.tracked import report

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

FIRST, SECOND = "1" * 32, "2" * 32


def call(key, **fields):
    return {"model": {"key": key, "name": "net", "files": 2, "bytes": 3} | fields}


def arrive(run, key, **texts):
    write(run, **{f"{registering.STAGING}__{key}__{path}": text for path, text in texts.items()})
    registrations.advance_all()


def versions(client):
    return [content(client, {"id": pk}) for pk in ModelVersion.objects.order_by("number").values_list("pk", flat=True)]


def kept_apart(run):
    """The files of the run's logged models, by their names."""
    readers = {model.name: files.Reader.of(model) for model in LoggedModel.objects.filter(run=run, status="READY")}
    return {name: {path: read(reader, path) for path in reader.files} for name, reader in readers.items()}


def warnings(run):
    return list(run.history.filter(reason="warning").values_list("message", flat=True))


def test_the_library_and_the_server_agree_on_the_folder():
    assert tracking.STAGING == registering.STAGING


@pytest.mark.usefixtures("either_storage")
def test_versions_wait_for_their_files_and_come_in_the_order_of_the_calls(ada, submit):
    report(run := submit(), call(FIRST, aliases=["best"]), call(SECOND, aliases=["best"]), call(FIRST))
    arrive(run, SECOND, a="2", b="22")
    arrive(run, FIRST, a="1")
    assert versions(ada) == []
    assert ada.get("/api/v1/models/resolve/", {"name": "net", "after": SECOND}).status_code == 202

    arrive(run, FIRST, b="11")

    assert versions(ada) == [{"a": "1", "b": "11"}, {"a": "2", "b": "22"}]
    assert (
        ada.get("/api/v1/models/resolve/", {"name": "net", "version": "@best", "after": SECOND}).json()["version"] == 2
    )
    assert list(store_of(run.outputs).entries()) == []


def test_two_processes_that_complete_one_call_make_one_version(ada, submit, monkeypatch):
    def upload_beside_another(*arguments, upload=files.upload):
        monkeypatch.undo()
        registrations.advance(run.pk)
        return upload(*arguments)

    report(run := submit(), call(FIRST, files=1))
    write(run, **{f"{registering.STAGING}__{FIRST}__a": "111"})
    monkeypatch.setattr(files, "upload", upload_beside_another)

    registrations.advance(run.pk, is_final=True)

    assert (versions(ada), stored_texts(), warnings(run)) == ([{"a": "111"}], ["111"], [])


def test_at_the_runs_end_a_call_that_lacks_files_is_reported_and_the_next_goes_on(ada, submit):
    report(run := submit(), call(FIRST), call(SECOND))
    arrive(run, FIRST, a="1")
    arrive(run, SECOND, a="2", b="22")

    registrations.advance(run.pk, is_final=True)

    assert versions(ada) == [{"a": "2", "b": "22"}]
    assert warnings(run) == ["The model 'net' was not registered. Not all of its files reached the server."]
    assert ada.get("/api/v1/models/resolve/", {"name": "net", "after": FIRST}).status_code == 409


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"name": "a/b"}, "cannot name a model"),
        ({"aliases": ["v1"]}, "reads as a version"),
        ({"files": 10_001}, "at most 10,000 files"),
        ({"key": "../outputs"}, "its key"),
        ({"tags": []}, "its tags"),
    ],
)
def test_a_bad_call_is_a_warning_and_its_files_stay(submit, fields, words):
    report(run := submit(), call(FIRST) | {"model": call(FIRST)["model"] | fields})
    arrive(run, FIRST, a="1", b="11")

    assert [words in warning for warning in warnings(run)] == [True]
    assert (ModelVersion.objects.count(), len(list(store_of(run.outputs).entries()))) == (0, 2)


def long_ago():
    Registration.objects.update(received_at=timezone.now() - registrations.WAIT_FOR_RANK_0)
    registrations.advance_all()


def test_the_calls_of_all_ranks_make_one_version_of_their_merged_files(ada, submit):
    report(run := submit(), call(SECOND, rank=1, ranks=3), call("3" * 32, rank=2, ranks=3, files=0, error="None."))
    arrive(run, SECOND, config="0", shard1="11")
    assert versions(ada) == []

    report(run, call(FIRST, rank=0, ranks=3))
    arrive(run, FIRST, config="0", shard0="00")

    assert (versions(ada), warnings(run)) == ([{"config": "0", "shard0": "00", "shard1": "11"}], [])
    assert (list(store_of(run.outputs).entries()), kept_apart(run)) == ([], {})


@pytest.mark.usefixtures("either_storage")
def test_a_rank_whose_files_differ_keeps_them_as_a_logged_model_and_the_run_says_so(ada, submit):
    run, name = submit(), "net.v2"
    saved = [{"a": "0", "b": "00"}, {"a": "0", "b": "11"}, {"a": "0", "b": "00"}, {"a": "33", "c": "3"}]
    for rank in range(4):
        report(run, call(f"{rank}" * 32, name=name, rank=rank, ranks=4, aliases=["best"], tags={"seed": f"{rank}"}))
    for rank, texts in enumerate(saved):
        arrive(run, f"{rank}" * 32, **texts)

    assert versions(ada) == [{"a": "0", "b": "00", "c": "3"}]
    assert ModelVersion.objects.get(aliases__name="best").tags.get().value == "0"
    assert kept_apart(run) == {"net_v2-rank-1": saved[1], "net_v2-rank-3": saved[3]}
    assert LoggedModel.objects.get(name="net_v2-rank-3").tags.get().value == "3"
    assert stored_texts() == ["0", "00", "11", "3", "33"]
    assert [f"`polyaxon model ls --run {run.pk}`" in warning for warning in warnings(run)] == [True]
    assert registrations.loss(Attempt(run.pk, 1)) == ""


@pytest.mark.parametrize(
    ("early", "late", "made", "is_apart"),
    [
        ((0, {"a": "0", "b": "00"}), (1, {"a": "0", "b": "00"}), [{"a": "0", "b": "00"}], False),
        ((0, {"a": "0", "b": "00"}), (1, {"a": "0", "b": "11"}), [{"a": "0", "b": "00"}], True),
        ((0, {"a": "0", "b": "00"}), (1, {}), [{"a": "0", "b": "00"}], False),
        ((0, {"a": "000"}), (1, {"a": "1", "c": "11"}), [{"a": "000"}, {"a": "000", "c": "11"}], True),
        ((1, {"a": "1", "c": "11"}), (0, {"a": "000"}), [{"a": "1", "c": "11"}, {"a": "000", "c": "11"}], False),
    ],
)
def test_a_rank_that_calls_late_takes_no_files_from_the_alias_and_loses_none(ada, submit, early, late, made, is_apart):
    run = submit()
    for key, (rank, texts) in ((FIRST, early), (SECOND, late)):
        report(run, call(key, rank=rank, ranks=2, files=len(texts), aliases=["best"]))
        arrive(run, key, **texts)
        long_ago()

    assert (versions(ada), len(warnings(run))) == (made, is_apart)
    assert kept_apart(run) == ({"net-rank-1": late[1]} if is_apart else {})
    assert ModelVersion.objects.get(aliases__name="best").number == len(made)


def test_a_model_does_not_wait_for_the_files_of_another(ada, submit):
    report(run := submit(), call(FIRST, name="huge"), call(SECOND))
    arrive(run, SECOND, a="2", b="22")

    assert versions(ada) == [{"a": "2", "b": "22"}]


@pytest.mark.parametrize(("lost", "why"), [(FIRST, ""), (SECOND, "The model 'net' was not registered. It is full.")])
def test_only_the_last_call_for_a_model_counts_as_a_loss(submit, lost, why):
    report(run := submit(), call(FIRST), call(SECOND), call(lost, error="It is full."))
    for key in (FIRST, SECOND):
        arrive(run, key, a="1", b="11")

    assert [registrations.loss(Attempt(run.pk, number)) for number in (1, 2)] == [why, ""]


def test_a_job_whose_user_is_no_longer_a_member_registers_nothing(submit):
    report(run := submit(), call(FIRST))
    run.project.memberships.update(role="viewer")

    arrive(run, FIRST, a="1", b="11")

    assert (ModelVersion.objects.count(), stored_texts()) == (0, [])
    assert "needs the role member" in warnings(run)[0]


@pytest.mark.parametrize("is_record_first", [True, False])
def test_a_run_outside_has_its_version_once_both_parts_have_come(ada, submit, tmp_path, committing, is_record_first):
    run = external.begin(submit().user, "ada")
    (folder := tmp_path / registering.STAGING / FIRST).mkdir(parents=True)
    (folder / "a").write_text("111")
    packed = b"".join(archive.pack(Folder(tmp_path), [f"{registering.STAGING}/{FIRST}/a"]))
    steps = [lambda: report(run, call(FIRST, files=1)), lambda: saving.receive(run, "master-0", io.BytesIO(packed))]

    seen = []
    for step in steps if is_record_first else reversed(steps):
        with committing():
            step()
        seen.append(versions(ada))

    assert seen == [[], [{"a": "111"}]]


def test_a_run_outside_does_not_succeed_without_its_model(submit, committing):
    run = external.begin(submit().user, "ada")

    with committing():
        report(run, call(FIRST, aliases=["v1"]), {"status": "succeeded"})

    run.refresh_from_db()
    assert (run.status, run.reason, "reads as a version" in run.message) == ("failed", "outputs_lost", True)
