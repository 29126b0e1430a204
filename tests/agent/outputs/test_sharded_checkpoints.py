"""Each pod of a gang writes its shard of a checkpoint to a folder that only it has."""

import pytest

pytestmark = [pytest.mark.cluster, pytest.mark.extended]

TRAIN = """
    import glob, os, shutil, socket, sys, time
    rank = os.environ["RANK"]
    os.chdir(sys.argv[1])
    if os.path.exists("ckpt-3"):
        print(*(open(path).read() for path in sorted(glob.glob("*/*") + ["log"])))
        sys.exit()
    if rank == "0":
        peer, _ = socket.create_server(("", 2222)).accept()
    while rank != "0" and (peer := socket.socket()).connect_ex((os.environ["MASTER_ADDR"], 2222)):
        time.sleep(0.1)

    def write(path, text):
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "w") as file:
            file.write(text)

    write(f"rank-{rank}/own", f"own-{rank}")
    write("log", f"log-{rank}")
    for step in (1, 2, 3):
        write(f"ckpt-{step}/shard-{rank}", f"{step}.{rank}")
        peer.send(b"."), peer.recv(1)
        if rank == "0" and step > 1:
            shutil.rmtree(f"ckpt-{step - 1}")
    if rank == "0" and sys.argv[2:]:
        open(os.path.join(sys.argv[1], "ckpt-3", sys.argv[2]))
"""
PLACES = [("kubernetes", "."), ("unshared", "."), ("unshared", "/outputs")]


def run(platform, *arguments):
    return platform.run(f"python train.py {' '.join(arguments)}", files={"train.py": TRAIN}, workers=1)


@pytest.mark.parametrize(("storage", "folder"), PLACES)
def test_the_shards_merge_and_those_that_rank_0_removed_stay_away(request, storage, folder):
    platform = request.getfixturevalue(storage)
    first = run(platform, folder)

    resumed = platform.end_of(platform.client.resume(first["id"])["id"])

    assert {platform.logs(resumed["id"], job["name"]) for job in resumed["jobs"]} == {"3.0 3.1 log-0 own-0 own-1\n"}


@pytest.mark.parametrize(("storage", "folder"), PLACES)
def test_a_job_that_fails_on_a_peers_file_is_told_how_to_share_a_folder(request, storage, folder):
    platform = request.getfixturevalue(storage)
    remedy = "environment.mount_paths" if folder == "." else "environment.artifact_refs"

    message = run(platform, folder, "shard-1")["message"]

    assert f"Another replica wrote {folder}/ckpt-3/shard-1, and pods share no folder: " in message
    assert message.endswith(remedy)


def test_a_file_that_nobody_wrote_draws_no_such_advice(unshared):
    assert run(unshared, "/outputs", "shard-2")["message"].endswith(
        "No such file or directory: '/outputs/ckpt-3/shard-2'"
    )
