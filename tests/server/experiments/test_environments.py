"""Runs record what they ran in, and two of them can be compared."""

import hashlib
import io
import json
import os
import platform as this_machine
import re
import tarfile

import pytest

from polyaxon.backends.base import Attempt
from polyaxon.server.artifacts import code_diff
from polyaxon.server.experiments import external
from polyaxon.server.experiments.models import Experiment, storage
from polyaxon.server.metrics.recording import receive
from tests.support.platform import polyaxonfile


def test_a_script_that_knows_no_platform_records_the_packages_that_its_command_installed(anywhere):
    def run(version, factor):
        install = f"mkdir -p lib/My_Lib-{version}.dist-info"
        command = f"python -c pass; {install}; PYTHONPATH=lib python train.py; python -m this"
        files = {"train.py": f"x = 1\nprint({factor} * x)\n"}
        return anywhere.run(command, files=files, params={"optim": {"lr": factor, "wd": 0}})["id"]

    first, second = run("1.0", 2), run("1.1+cpu", 3)

    [replica] = anywhere.json("environment", first)
    assert replica["python"]["packages"]["my-lib"] == "1.0"
    assert replica["python"]["version"].startswith("3.")
    assert replica["machine"]["cores"] == os.cpu_count()
    assert this_machine.release() in replica["machine"]["system"]
    assert replica["machine"]["host"] == anywhere.get(first)["jobs"][0]["node"]
    assert re.fullmatch(r"python:\S+@sha256:[0-9a-f]{64}" if anywhere.cluster else "", replica["image"])
    assert "my-lib==1.1+cpu" in anywhere.cli("environment", second, "--packages").stdout.splitlines()
    shown = anywhere.cli("diff", first, second).stdout
    assert re.search(r"^optim\.lr +2 +3$", shown, re.MULTILINE)
    assert re.search(r"^my-lib +1\.0 +1\.1\+cpu$", shown, re.MULTILINE)
    assert (
        f"--- {first}/train.py\n+++ {second}/train.py\n@@ -1,2 +1,2 @@\n x = 1\n-print(2 * x)\n+print(3 * x)\n" in shown
    )
    assert "optim.wd" not in shown
    assert anywhere.cli("diff", first, first).stdout == "Nothing differs.\n"


def test_a_job_with_no_python_records_its_machine(local):
    pk = local.run("true")["id"]

    [replica] = local.client.environments(pk)

    assert (replica["python"], replica["machine"]["cores"]) == (None, os.cpu_count())
    refusal = local.cli("environment", pk, "--packages")
    assert (refusal.returncode, refusal.stdout) == (2, "")
    assert "no record of its Python packages" in refusal.stderr


@pytest.fixture
def with_code(ada, database):
    def submit(files, modes=None, **options):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as tar:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size, member.mode = len(content), (modes or {}).get(name, 0o644)
                tar.addfile(member, io.BytesIO(content))
        digest = hashlib.sha256(packed.getvalue()).hexdigest()
        ada.put(f"/api/v1/code/{digest}/", packed.getvalue(), content_type="application/gzip")
        body = {"content": polyaxonfile("true", **options), "code": digest}
        return ada.post("/api/v1/projects/ada/experiments/", body, "json").json()["id"]

    code_diff.compare.cache_clear()  # ids are used again
    return submit


def report(pk, record, job="master-0", attempt=1):
    receive(Attempt(pk, attempt), job, json.dumps(record).encode())


def python(is_users=True, **packages):
    return {"python": {"version": "3.12.1", "packages": packages, "runs_users_code": is_users}}


def diff(client, before, after):
    return client.get(f"/api/v1/experiments/{before}/diff/{after}/").json()


def test_files_that_cannot_be_shown_by_lines_are_named_with_the_reason(ada, with_code):
    long = b"line\n" * 10_001
    before = {"same": b"a", "gone.py": b"x\n", "dos.py": b"a\nb\n", "w.bin": b"\0a", "long": long, "run.sh": b"ls"}
    after = before | {"new.py": b"\xff", "dos.py": b"a\r\nb\r\n", "w.bin": b"\0b", "long": long + b"more", "empty": b""}
    del after["gone.py"]

    code = diff(ada, with_code(before), with_code(after, {"run.sh": 0o755}))["code"]

    assert [tuple(file.values()) for file in code["files"]] == [
        ("dos.py", "changed", "", "only its line endings or its encoding differ"),
        ("long", "changed", "", "it has over 500 kB or 10,000 lines"),
        ("run.sh", "changed", "", "only its mode differs"),
        ("w.bin", "changed", "", "it is not text"),
        ("empty", "added", "", "it is empty"),
        ("gone.py", "removed", "@@ -1 +0,0 @@\n-x\n", ""),
        ("new.py", "added", "@@ -0,0 +1 @@\n+\ufffd\n", ""),
    ]


def test_an_edit_is_shown_however_many_files_were_added(ada, with_code):
    data = {f"data/{number}.txt": b"x\n" * 100 for number in range(300)}

    code = diff(ada, with_code({"train.py": b"a"}), with_code(data | {"train.py": b"b"}))["code"]

    assert (code["count"], len(code["files"])) == (301, 200)
    assert code["files"][0]["patch"] == "@@ -1 +1 @@\n-a\n+b\n"
    assert code["files"][-1]["note"] == "too much differs to show it all"


def test_a_snapshot_that_the_storage_has_lost_is_named(ada, with_code):
    first, second = with_code({"a": b"1"}), with_code({"a": b"2"})
    lost = Experiment.objects.get(pk=second).code
    storage().snapshots(lost.user_id).remove(lost.file_name)

    assert f"{lost.digest[:12]} is missing" in diff(ada, first, second)["detail"]


def test_params_differ_by_value_and_a_missing_one_is_no_null(ada, with_code):
    first = with_code({}, params={"a": 1, "b": 1, "c": "1", "d": None})
    second = with_code({}, params={"a": 1.0, "b": True, "c": 1})

    found = diff(ada, first, second)["params"]

    assert [(row["name"], row["change"]) for row in found] == [("b", "changed"), ("c", "changed"), ("d", "removed")]


def test_a_run_with_no_record_differs_in_no_package_and_the_diff_says_so(ada, with_code):
    first, second = with_code({}), with_code({})
    report(first, python(torch="2.1"))

    found = diff(ada, first, second)

    assert (found["packages"], found["setup"]) == ([], [])
    assert f"Experiment {second} has no record of its Python packages." in found["unknown"]


def test_a_gang_is_compared_by_the_last_attempts_replica_that_ran_the_users_code(ada, with_code):
    first, second = with_code({}, workers=1), with_code({}, workers=1)
    Experiment.objects.filter(pk=first).update(attempt=2)
    report(first, python(torch="1.0"))
    report(first, python(is_users=False, mpi="1"), attempt=2)
    report(first, python(torch="2.0"), "worker-0", attempt=2)
    report(first, python(is_users=False, gsutil="5"), "worker-0", attempt=2)
    report(second, python(torch="2.1"))

    assert diff(ada, first, second)["packages"] == [
        {"name": "torch", "change": "changed", "before": "2.0", "after": "2.1"}
    ]
    [earlier] = ada.get(f"/api/v1/experiments/{first}/environment/?attempt=1").json()["results"]
    assert earlier["python"]["packages"] == {"torch": "1.0"}


def test_a_nested_run_has_its_parents_code_and_packages(ada, with_code):
    first, second = with_code({"a": b"1"}), with_code({"a": b"2"})
    report(first, python(torch="1"))
    report(second, python(torch="2"))
    parent = Experiment.objects.get(pk=second)

    found = diff(ada, first, external.begin(parent.user, "ada", parent=parent).pk)

    assert (found["packages"][0]["after"], found["code"]["count"]) == ("2", 1)


def test_a_bad_record_is_named_in_the_history_and_stores_nothing(ada, with_code):
    pk = with_code({})

    report(pk, {"machine": {"cores": "many"}})

    assert "the `cores` of its machine is not valid" in Experiment.objects.get(pk=pk).history.last().message
    assert ada.get(f"/api/v1/experiments/{pk}/environment/").json() == {"results": []}


def test_a_diff_needs_the_right_to_see_both_runs(with_code, outsider):
    theirs = with_code({"secret.py": b"1"})
    body = {"content": polyaxonfile("true")}
    own = outsider.post("/api/v1/projects/mallory/experiments/", body, "json").json()["id"]

    for pair in ((own, theirs), (theirs, own)):
        assert diff(outsider, *pair)["detail"] == f"There is no experiment {theirs}."
