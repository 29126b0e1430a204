"""Outputs outlive their pods, and reach the user and later runs."""

import hashlib
import json
import re
import stat
from pathlib import Path

import psutil
import pytest

from polyaxon.client import ApiError
from tests.rig.services import free_port

IN_OUTPUTS = 'cd "$POLYAXON_RUN_OUTPUTS_PATH"'


def test_a_jobs_outputs_are_listed_previewed_and_downloaded_but_nothing_outside_them(anywhere, tmp_path):
    script = f"""{IN_OUTPUTS}; mkdir 'a b'; echo 'π <b>' > 'a b/résumé.txt'; echo exit > run.sh; chmod 750 run.sh
        touch -d @1000000000 run.sh; ln -s $PWD/run.sh latest; ln -s /etc/passwd leak; ln -s / root; mkfifo pipe"""
    experiment = anywhere.run(script, kind="job")
    pk = experiment["id"]
    assert (experiment["status"], experiment["kind"]) == ("succeeded", "job")

    sizes = {file["path"]: file["size"] for file in anywhere.json("outputs", pk, "--download", tmp_path)}

    assert sizes == {"a b/résumé.txt": 7, "latest": 0, "run.sh": 5}
    assert anywhere.cli("outputs", pk, "latest", "--download", tmp_path / "a b").stdout.startswith(
        "Downloaded 1 file (5 B)"
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a b", "latest", "run.sh"]
    facts = (tmp_path / "latest").stat()
    assert stat.S_IMODE(facts.st_mode) == 0o750
    assert facts.st_mtime == 10**9
    assert (tmp_path / "latest").is_symlink()
    assert anywhere.cli("outputs", pk, "a b/résumé.txt", "--preview").stdout == "π <b>\n"
    for path in ("leak", "root/etc/passwd", "../../token", "/etc/passwd", "pipe"):
        with pytest.raises(ApiError, match="There is no file"):
            anywhere.client.preview(pk, path)


def test_a_later_run_waits_for_an_earlier_one_and_gets_its_results(anywhere):
    earlier = anywhere.submit(
        f"{IN_OUTPUTS}; [ $POLYAXON_ATTEMPT = 2 ] || sleep 600; echo weights > model.pt", params={"lr": 0.25}
    )
    params = {
        name: f"{{{{ experiments.{earlier}.outputs.{output} }}}}" for name, output in [("m", "model.pt"), ("lr", "lr")]
    }
    later = anywhere.submit(
        "cat {{ m }}; echo {{ lr }}; echo $POLYAXON_REFS_OUTPUTS_PATHS",
        params=params,
        environment={"outputs": {"jobs": [earlier]}},
    )

    waiting = anywhere.until(later, lambda seen: seen["reason"] == "waiting_for_upstream")
    assert waiting["message"] == f"waiting for #{earlier}, whose outputs it needs, to succeed"
    anywhere.client.suspend(earlier)
    anywhere.until(earlier, lambda seen: seen["status"] == "suspended")
    anywhere.client.unsuspend(earlier)

    ended = anywhere.end_of(later)
    content, lr, paths = anywhere.logs(later, "master-0").splitlines()
    assert content == "weights"
    assert lr == "0.25"
    assert ended["params"]["lr"] == 0.25
    folder = ended["params"]["m"].removesuffix("/model.pt")
    assert json.loads(paths) == {"jobs": [folder], "experiments": [folder]}


@pytest.mark.cluster
def test_a_failed_runs_files_merge_with_the_masters_on_top_and_are_there_on_resume(unshared):
    script = f"""{IN_OUTPUTS}
        if [ -e checkpoint ]; then cat checkpoint own-*; rm -f own-2; exit; fi
        echo "of $RANK" > own-$RANK
        if [ $RANK = 0 ]; then trap 'echo "of the master" > checkpoint; exit' TERM; fi
        echo "early, of $RANK" > checkpoint; echo up
        if [ $RANK = 1 ]; then until [ -e /tmp/fail ]; do sleep 0.1; done; exit 3; fi
        sleep 600 & wait"""
    pk = unshared.submit(script, workers=2)
    unshared.until_logged(pk, "up", 3)
    unshared.kubectl(
        "exec", unshared.pods(pk)["worker-0"]["metadata"]["name"], "-c", "main", "--", "touch", "/tmp/fail"
    )

    assert unshared.end_of(pk)["culprit"] == "worker-0"
    merged = {"checkpoint": "of the master\n", **{f"own-{rank}": f"of {rank}\n" for rank in range(3)}}
    assert unshared.saved(pk) == merged
    assert unshared.leftovers(pk) == []

    resumed = unshared.end_of(unshared.client.resume(pk)["id"])
    assert resumed["status"] == "succeeded"
    assert {unshared.logs(resumed["id"], job["name"]) for job in resumed["jobs"]} == {"".join(merged.values())}
    assert list(unshared.saved(pk)) == ["checkpoint", "own-0", "own-1"]


@pytest.mark.cluster
def test_outputs_are_saved_during_the_run_and_when_a_pod_is_taken_away(unshared):
    script = f"""{IN_OUTPUTS}; if [ $POLYAXON_ATTEMPT = 2 ]; then cat early last; exit; fi
        (trap 'echo 2 > last; exit' TERM; echo 1 > early; sleep 600 & wait) &
        trap '' TERM; sleep 600"""
    pk = unshared.submit(script, termination={"grace_period": 2})
    assert unshared.until(pk, lambda _: unshared.saved(pk) == {"early": "1\n"})["status"] == "running"

    unshared.kubectl("delete", "pod", unshared.pods(pk)["master-0"]["metadata"]["name"], "--wait=false")

    assert unshared.end_of(pk, timeout=100)["status"] == "succeeded"  # though the command ignored SIGTERM
    assert unshared.logs(pk, "master-0").endswith("1\n2\n")


@pytest.mark.cluster
def test_a_run_has_not_succeeded_before_its_outputs_are_safe(own_platform, cluster):
    port = free_port()
    platform = own_platform("kubernetes", shared_volume=False, POLYAXON_JOB_API_URL=f"http://{cluster.gateway}:{port}")
    platform.cli("server", "start", "--port", port)  # on loopback, where the pods do not reach it
    pk = platform.submit(f"{IN_OUTPUTS}; echo 42 > result")

    stuck = platform.until(pk, lambda seen: "cannot be reached" in seen["message"])
    assert (stuck["status"], stuck["reason"]) == ("running", "saving_outputs")
    assert platform.saved(pk) == {}
    platform.cli("server", "stop")
    platform.cli("server", "start", "--host", cluster.gateway, "--port", port)

    assert platform.end_of(pk)["status"] == "succeeded"
    assert platform.saved(pk) == {"result": "42\n"}


@pytest.mark.extended
@pytest.mark.cluster
def test_a_gigabyte_is_saved_and_downloaded_intact_with_the_servers_memory_flat(own_platform, tmp_path):
    platform = own_platform("kubernetes", shared_volume=False)
    write = """
        import hashlib, os
        digest, noise = hashlib.sha256(), os.urandom(10**6 - 8)
        with open(os.environ["POLYAXON_RUN_OUTPUTS_PATH"] + "/model.bin", "wb") as file:
            for number in range(1000):
                file.write(block := number.to_bytes(8, "big") + noise)
                digest.update(block)
        print(digest.hexdigest())"""
    platform.saved(platform.run(f"{IN_OUTPUTS}; echo warm > up")["id"])
    server = psutil.Process(platform.home.running_server().pid)
    before = peak_memory(server)

    pk = platform.submit("python write.py", files={"write.py": write})
    assert platform.end_of(pk)["status"] == "succeeded"
    result = platform.cli("outputs", pk, "--download", tmp_path)

    with (tmp_path / "model.bin").open("rb") as model:
        assert hashlib.file_digest(model, "sha256").hexdigest() == platform.logs(pk, "master-0").strip()
    assert result.stderr.splitlines()[-1] == "Downloading: 1,000 MB of 1,000 MB (100%)"
    assert peak_memory(server) - before < 50 * 2**20
    (tmp_path / "model.bin").unlink()
    platform.client.delete(pk)


def peak_memory(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024


def test_a_download_replaces_files_but_no_folder_of_the_users(local, tmp_path):
    pk = local.run(f"{IN_OUTPUTS}; echo new > model")["id"]
    (tmp_path / "model").mkdir()
    (tmp_path / "model/mine").touch()

    result = local.cli("outputs", pk, "--download", tmp_path)

    assert result.returncode == 2
    assert (tmp_path / "model/mine").exists()
    assert f"{tmp_path}/model is in the way of model" in result.stderr
