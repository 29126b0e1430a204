"""A stop lets a trainer save, and one that the platform did not ask for is a disruption."""

import signal

import psutil
import pytest

from tests.support.platform import polyaxonfile

TRAINER = """
    import os, signal, sys, time
    checkpoint = os.path.join(os.environ["POLYAXON_RUN_OUTPUTS_PATH"], "checkpoint")
    if os.environ["POLYAXON_ATTEMPT"] != "1":
        print("resumed from", open(checkpoint).read())
        sys.exit()
    if not (helper := os.fork()):
        time.sleep(600)
    asked = []
    signal.signal(signal.SIGTERM, lambda *_: asked.append(1))
    print("up")
    while not asked:
        time.sleep(0.05)
    time.sleep(1)
    assert os.waitpid(helper, os.WNOHANG) == (0, 0)
    print("saving")
    open(checkpoint, "w").write("step 7")
"""
RANK = """
    import os, signal, time, torch
    batches = iter(torch.utils.data.DataLoader(range(10**6), num_workers=1))
    asked = []
    signal.signal(signal.SIGTERM, lambda *_: asked.append(1) if os.environ["RANK"] == "0" else os._exit(143))
    print("up")
    while not asked:
        time.sleep(0.05)
    for _ in range(20):
        next(batches), time.sleep(0.1)
    print("saved after", len(asked), "signal")
"""
MPI_RANK = """
    import signal, time
    asked = []
    signal.signal(signal.SIGTERM, lambda *_: asked.append(1))
    print("up")
    while not asked:
        time.sleep(0.05)
    time.sleep(3)
    print("saved after", len(asked), "signal")
"""
IMAGE = {"image": "python:3.11-slim"}


@pytest.mark.slow
def test_a_stop_from_outside_is_a_disruption_though_the_job_saves_and_exits_with_0(platform):
    commands = {"exec python train.py": signal.SIGTERM, "python train.py 2>&1 | tee log; echo done": signal.SIGHUP}
    runs = {platform.submit(cmd, files={"train.py": TRAINER}, build=IMAGE): commands[cmd] for cmd in commands}
    for pk, number in runs.items():
        platform.until_logged(pk, "up")
        if platform.cluster:
            pod = platform.pods(pk)["master-0"]["metadata"]["name"]
            platform.kubectl("exec", pod, "-c", "main", "--", "sh", "-c", "kill 1")
        else:
            psutil.Process(min(platform.job_processes(pk), key=lambda it: len(it.parents())).ppid()).send_signal(number)

    ended = [platform.end_of(pk) for pk in runs]

    for run in ended:
        assert (run["status"], run["attempt"], run["jobs"][0]["reason"]) == ("succeeded", 2, "evicted")
        assert "stopped from outside the platform" in run["jobs"][0]["message"]
        assert "resumed from step 7\n" in platform.logs(run["id"], "master-0")
    assert ended[0]["jobs"][0]["exit_code"] == 0


def test_a_command_that_fails_in_the_middle_of_a_script_fails_the_run_and_is_quoted(platform):
    crash = "python -c 'raise FileNotFoundError(\"data.csv\")'"
    client = platform.client
    texts = [polyaxonfile(cmd, build=IMAGE) for cmd in (f"cd . && {crash}\necho done", f"{crash} 2>&1 | tee /dev/null")]

    for pk in [client.submit(client.me()["default_project"], text)["id"] for text in texts]:
        ended = platform.end_of(pk)
        assert ended["status"] == "failed"
        assert ended["message"].endswith(": FileNotFoundError: data.csv")


@pytest.mark.extended
@pytest.mark.frameworks
def test_a_rank_of_torchrun_keeps_its_data_loader_though_its_peer_exits_at_once(local, framework_path):
    file = local.write("torchrun --standalone --nproc-per-node 2 rank.py", files={"rank.py": RANK})
    pk = local.json("run", "-f", file, env={"PATH": framework_path("pytorch")})["id"]
    local.until_logged(pk, "up", 2)

    assert local.json("stop", pk)["status"] == "stopped"
    assert "saved after 1 signal\n" in local.logs(pk)


@pytest.mark.extended
@pytest.mark.frameworks
@pytest.mark.parametrize("mpi", ["horovod", "openmpi"])
def test_mpirun_is_left_alone_until_the_ranks_of_every_replica_have_saved(local, framework_path, mpi):
    options = {"framework": "pytorch", "backend": "mpi", "environment": {"replicas": {"n_workers": 2}}}
    file = local.write("mpirun python -u rank.py", files={"rank.py": MPI_RANK}, **options)
    pk = local.json("run", "-f", file, env={"PATH": framework_path(mpi)})["id"]
    local.until_logged(pk, "up", 2)

    stopped = local.json("stop", pk)

    assert local.logs(pk).count("saved after 1 signal") == 2
    assert 137 not in [job["exit_code"] for job in stopped["jobs"]]
