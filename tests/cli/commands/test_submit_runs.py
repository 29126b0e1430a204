import json

import pytest
import yaml

from tests.support.paths import ROOT

EXAMPLE = ROOT / "examples/caliban"
SIX_JOBS = ("--experiment_config", EXAMPLE / "experiment.json", "--min_cpu", 50, "--min_mem", 50)
AWKWARD = ["{{ x }}", "$(HOME) $$ `id` *", "'\"\\", "a\nb", "", "-x", "é"]
PRINTED = "".join(f"<{word}>" for word in AWKWARD)


@pytest.mark.slow
@pytest.mark.extended
def test_a_config_of_six_jobs_runs(platform):
    flags = ("--code", EXAMPLE, "--xgroup", "Six Jobs", "--name", "Descent 1.0", "--wait", "--json")

    result = platform.cli("submit", *SIX_JOBS, *flags, "train")

    assert result.returncode == 0, result.stderr
    group = json.loads(result.stdout)
    assert (group["name"], group["counts"], group["params"]) == ("descent-1.0", {"succeeded": 6}, {"start": -4})
    best = platform.json("ls", "--group", group["id"], "-s", "metric.loss")[0]
    assert best["params"] == {"learning_rate": 0.5, "steps": 40, "momentum": False, "start": -4}
    assert "x is 3.000 after 40 steps" in platform.logs(best["id"])
    assert platform.get(best["id"])["jobs"][0]["labels"] == {"xgroup": "sixjobs"}
    assert [found["id"] for found in platform.json("ls", "-q", "kind:group, tags:xgroup=sixjobs")] == [group["id"]]


@pytest.mark.extended
def test_arguments_arrive_as_they_were_given(platform):
    flags = ("--image", "python:3.11-slim", "--no-upload", "--wait", "--json")

    result = platform.cli("submit", *flags, "--", "printf", "<%s>", *AWKWARD)

    assert platform.logs(json.loads(result.stdout)["id"], job="master-0").rstrip("\n") == PRINTED


@pytest.mark.slow
@pytest.mark.extended
def test_a_gpu_that_is_not_there_is_refused_before_the_upload_or_waited_for(platform, tmp_path):
    (tmp_path / "only-in-this-test").write_text(platform.backend)
    line = ("--code", tmp_path, "--gpu_spec", "64xV100", "--json", "--", "true")
    snapshots = set(platform.home.path.rglob("*.tar.gz"))

    refused = platform.cli("submit", *line)

    assert refused.returncode == 2
    assert set(platform.home.path.rglob("*.tar.gz")) == snapshots
    assert "this can never start" in refused.stderr

    pk = json.loads(platform.cli("submit", "--force", *line).stdout)["id"]
    waiting = platform.until(pk, lambda seen: seen["reason"] == "waiting_for_resources")
    platform.client.delete(pk)

    assert ("no node that master-0 may use" if platform.cluster else "needs 64 gpu") in waiting["message"]


@pytest.mark.slow
def test_a_dry_run_prints_every_job_and_wins_over_an_export(local, tmp_path):
    (tmp_path / "requirements.txt").touch()
    (tmp_path / "c.json").write_text('{"n": [1, 2]}')
    before = local.json("ls")

    result = local.cli("submit", "--experiment_config=c.json", "--dry_run", "--export=o.json", "--", "t", cwd=tmp_path)

    pods = [item["spec"]["containers"][0] for item in yaml.safe_load_all(result.stdout) if item["kind"] == "Pod"]
    assert [(pod["image"], pod["command"][-1][-7:]) for pod in pods] == [
        ("IMAGE-NOT-BUILT-YET", "t --n 1"),
        ("IMAGE-NOT-BUILT-YET", "t --n 2"),
    ]
    assert list(tmp_path.glob("o*")) == []
    assert local.json("ls") == before


@pytest.mark.extended
@pytest.mark.cluster
def test_six_exported_jobs_run_side_by_side_under_kubectl(local, cluster, namespace, tmp_path):
    flags = ("--image", "python:3.11-slim", "--no-upload", "-l", "Team=R&D.", "--export", tmp_path / "job.yaml")

    result = local.cli("submit", *SIX_JOBS, *flags, "--nonpreemptible", "--", "printf", "<%s>", *AWKWARD)

    assert sorted(file.name for file in tmp_path.iterdir()) == [f"job_{n}.yaml" for n in range(6)], result.stderr
    cluster.kubectl("create", "-n", namespace, "-f", str(tmp_path))
    done = ("--for=jsonpath={.status.phase}=Succeeded", "--timeout=120s")
    cluster.kubectl("wait", "-n", namespace, "pods", "--all", *done)
    log = cluster.kubectl("logs", "-n", namespace, "-l", "team=rd", "-c", "main")
    for rate in (0.01, 0.1, 0.5):
        for rest in ("<40>", "<20><--momentum>"):
            assert log.count(f"{PRINTED}<--learning_rate><{rate}><--steps>{rest}<--start><-4>") == 1
