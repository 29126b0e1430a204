"""Jobs and JobSets, on real processes and pods."""

import pytest

from tests.support.batches import indexed, job, job_spec, jobset, replicated
from tests.support.manifests import IMAGE, manifest, submit

pytestmark = pytest.mark.slow

NOTE = 'echo "index $JOB_COMPLETION_INDEX"; cd "$POLYAXON_RUN_OUTPUTS_PATH"; '


def ends(experiment):
    return sorted((job["completion"], job["exit_code"]) for job in experiment["jobs"] if job["exit_code"] is not None)


def test_each_completion_has_its_own_index_log_exit_code_and_outputs(platform):
    script = NOTE + "[ $JOB_COMPLETION_INDEX != 1 ] || exit 3; echo done > $JOB_COMPLETION_INDEX.txt"

    ended = platform.end_of(submit(platform, indexed(4, 2, script, backoffLimitPerIndex=0)))

    assert (ended["status"], ended["attempt"]) == ("failed", 1)
    assert ended["message"].startswith("index 1 of worker failed")
    assert ends(ended) == [(0, 0), (1, 3), (2, 0), (3, 0)]
    assert [(one["succeeded_indexes"], one["failed_indexes"]) for one in ended["completions"]] == [("0,2-3", "1")]
    assert {"0.txt", "2.txt", "3.txt"} == set(platform.saved(ended["id"]))
    assert platform.cli("logs", ended["id"], "--completion", "3").stdout.endswith(" completion 3] index 3\n")
    assert "3 of 4 succeeded; worker gave up 1" in platform.cli("get", ended["id"]).stdout


def test_a_resume_runs_only_the_completions_that_are_left_or_all_if_none_is(local):
    script = NOTE + "[ $JOB_COMPLETION_INDEX != 1 ] || [ -f tried ] || { touch tried; exit 3; }"
    ended = local.end_of(submit(local, indexed(3, 2, script, backoffLimitPerIndex=0)))

    resumed = local.end_of(local.json("resume", ended["id"])["id"])
    again = local.end_of(local.json("resume", resumed["id"])["id"])

    assert (resumed["message"], ends(resumed)) == ("3 of 3 completions succeeded", [(1, 0)])
    assert ends(again) == [(0, 0), (1, 0), (2, 0)]


@pytest.mark.extended
def test_a_suspension_repeats_only_what_was_running(platform):
    script = NOTE + '[ "$JOB_COMPLETION_INDEX.$POLYAXON_ATTEMPT" != 2.1 ] || sleep 300'
    pk = submit(platform, indexed(3, 2, script))
    platform.until_logged(pk, "index 2")
    platform.until(pk, lambda seen: seen["completions"][0]["succeeded"] == 2)

    assert platform.cli("suspend", pk).returncode == 0
    platform.until(pk, lambda seen: seen["status"] == "suspended")
    assert platform.cli("unsuspend", pk).returncode == 0

    assert platform.end_of(pk)["status"] == "succeeded"
    assert [platform.logs(pk).count(f"index {index}") for index in range(3)] == [1, 1, 2]


def test_no_completion_is_lost_or_repeated_when_the_server_is_killed(own_platform):
    platform = own_platform()
    pk = submit(platform, indexed(12, 3, NOTE + "echo $JOB_COMPLETION_INDEX >> all.txt; sleep 0.2"))
    platform.until_logged(pk, "index 4")

    platform.kill_server()
    assert platform.json("server", "start")["running"]

    assert platform.end_of(pk)["status"] == "succeeded"
    assert sorted(map(int, platform.saved(pk)["all.txt"].split())) == list(range(12))


@pytest.mark.extended
def test_a_failed_set_starts_afresh_and_its_targets_success_stops_the_rest(platform):
    source = {"fieldRef": {"fieldPath": "metadata.labels['jobset.sigs.k8s.io/restart-attempt']"}}
    worker = {"command": ["sh", "-c", '[ "$TRY" = 1 ]'], "env": [{"name": "TRY", "valueFrom": source}]}
    document = jobset(
        replicated("leader", job_spec("sleep 300")),
        replicated("worker", job_spec(worker, backoffLimit=0), after={"leader": "Ready"}),
        failurePolicy={"maxRestarts": 1},
        successPolicy={"targetReplicatedJobs": ["worker"]},
    )

    ended = platform.end_of(submit(platform, document))

    assert (ended["status"], ended["attempt"]) == ("succeeded", 2)
    assert [job["status"] for job in ended["jobs"]] == ["stopped", "failed", "stopped", "succeeded"]


@pytest.mark.cluster
@pytest.mark.extended
def test_a_role_is_ready_only_once_its_probe_passes(kubernetes):
    server = {
        "command": ["sh", "-c", "sleep 8; echo listening; touch /tmp/up; sleep 300"],
        "readinessProbe": {"exec": {"command": ["test", "-f", "/tmp/up"]}, "periodSeconds": 1},
    }
    client = replicated("client", job_spec("echo calling"), after={"server": "Ready"})
    document = jobset(replicated("server", job_spec(server)), client, successPolicy={"operator": "Any"})

    ended = kubernetes.end_of(submit(kubernetes, document))

    assert ended["status"] == "succeeded"
    assert kubernetes.logs(ended["id"]).splitlines()[:2] == ["[server-0] listening", "[client-0] calling"]


@pytest.mark.cluster
@pytest.mark.extended
def test_a_second_container_that_fails_after_the_first_has_ended_fails_the_job(kubernetes):
    containers = [
        {"name": "main", "image": IMAGE, "command": ["true"]},
        {"name": "second", "image": IMAGE, "command": ["sh", "-c", "sleep 8; exit 5"]},
    ]

    ended = kubernetes.end_of(submit(kubernetes, job(pod={"containers": containers}, backoffLimit=0)))

    assert ended["status"] == "failed"
    assert "the container second exited with code 5" in ended["message"]


def run_with_code(platform, document, folder):
    (folder / "job.yaml").write_text(manifest(document))
    return platform.end_of(platform.json("run", "-f", folder / "job.yaml", "--code", folder)["id"])


IN_PODS = [pytest.param(way, marks=[pytest.mark.cluster, pytest.mark.extended]) for way in ("kubernetes", "unshared")]


@pytest.mark.parametrize("way", ["local", *IN_PODS])
def test_a_completion_starts_with_only_the_code_and_its_files_are_kept_apart(request, way, tmp_path):
    platform = request.getfixturevalue(way)

    ended = run_with_code(platform, indexed(2, 1, "ls; echo $JOB_COMPLETION_INDEX > made"), tmp_path)

    assert platform.logs(ended["id"], "worker-0") == "job.yaml\n" * 2
    saved = {path: int(content) for path, content in platform.saved(ended["id"]).items()}
    assert saved == {"working-folder/completion-0/made": 0, "working-folder/completion-1/made": 1}


def test_completions_side_by_side_do_not_meet_and_an_idle_one_brings_back_no_old_file(local, tmp_path):
    script = """
        if [ $JOB_COMPLETION_INDEX = 0 ]; then echo x >> count; exit; fi
        seen=$(cat count 2>/dev/null)
        until [ "$(cat "$POLYAXON_RUN_OUTPUTS_PATH/working-folder/count")" != "$seen" ]; do sleep 0.1; done 2>/dev/null
        [ "$(cat count 2>/dev/null)" = "$seen" ]
    """
    ended = run_with_code(local, indexed(2, 2, script, backoffLimit=0, activeDeadlineSeconds=30), tmp_path)
    resumed = local.end_of(local.json("resume", ended["id"])["id"])

    assert (ended["status"], resumed["status"]) == ("succeeded", "succeeded")
    assert {path: len(text) for path, text in local.saved(resumed["id"]).items()} == {"working-folder/count": 4}
    assert "displaced" not in local.cli("get", resumed["id"]).stdout


@pytest.mark.extended
def test_a_csv_log_written_by_hand_is_stored_after_the_first_replica_has_ended(platform):
    script = (
        NOTE
        + """
        if [ $JOB_COMPLETION_INDEX = 0 ]; then touch ended; exit; fi
        until [ -f ended ]; do sleep 0.1; done; sleep 3
        mkdir version_0; printf 'loss,step\\n0.25,1\\n' > version_0/metrics.csv
    """
    )

    ended = platform.end_of(submit(platform, indexed(2, 2, script)))

    assert "0.25" in platform.cli("get", ended["id"]).stdout
