"""Logs arrive whole, whatever is in them and whatever happens to the platform."""

import hashlib
import json
import re
import threading

import httpx
import psutil
import pytest

from tests.rig.waiting import wait_until

PADDING = "x" * 490


def download(platform, pk, **query):
    headers = {"Authorization": f"Bearer {platform.home.token_file.read_text()}"}
    url = f"{platform.client.url}/api/v1/experiments/{pk}/logs/download/"
    with httpx.stream("GET", url, params=query, headers=headers, trust_env=False, timeout=60) as response:
        yield from response.raise_for_status().iter_bytes()


def numbered(first, last):
    return f"seq -f '%09.0f{PADDING}' {first} {last}"


def gate(name):
    return f'until [ -e "$POLYAXON_RUN_OUTPUTS_PATH/{name}" ]; do sleep 0.1; done'


def submit_flood(platform, cmd):
    """Starts `cmd` once the log is being read. Kubelet may rotate a full file before it first serves the log."""
    pk = platform.submit(f"echo ready; {gate('followed')}; {cmd}")
    platform.until_logged(pk, "ready")
    (platform.outputs(pk) / "followed").touch()
    return pk


def condensed(log):
    """Each unbroken series of numbered lines as a range, so that a failure can be read."""
    parts = []
    for line in log.splitlines():
        if not re.fullmatch(rf"\d{{9}}{PADDING}", line):
            parts.append(line)
        elif parts and isinstance(parts[-1], range) and parts[-1].stop == int(line[:9]):
            parts[-1] = range(parts[-1].start, parts[-1].stop + 1)
        else:
            parts.append(range(int(line[:9]), int(line[:9]) + 1))
    return parts


def newest_file(platform, pod):
    """Its first line's time, which tells it from the files before."""
    return platform.kubectl("logs", pod, "--timestamps", "--limit-bytes=30")


def test_progress_bars_invalid_utf8_and_a_10_mb_line_do_no_harm(platform):
    pieces = r"[b'10%\r50%\r100%\n', b'\xff\xfe\x00 bad\n', '€'.encode() * 3_500_000 + b'\n', b'\n', b'no newline']"
    pk = submit_flood(platform, f'python -c "import sys; sys.stdout.buffer.writelines({pieces}); sys.exit(1)"')

    experiment = platform.end_of(pk)

    assert experiment["message"].endswith("its last line was: no newline")
    written = b"ready\n10%\r50%\r100%\n\xff\xfe\x00 bad\n" + "€".encode() * 3_500_000 + b"\n\nno newline\n"
    assert b"".join(download(platform, pk, job="master-0")) == written
    assert platform.logs(pk, "master-0") == written.decode(errors="replace")


def test_a_progress_bar_is_seen_before_its_line_ends(local):
    pk = local.submit(f"printf '\\r10%%'; {gate('go')}; printf '\\r100%%\\n'")

    local.until_logged(pk, "10%")
    (local.outputs(pk) / "go").touch()

    local.end_of(pk)
    assert local.logs(pk, "master-0") == "\r10%\r100%\n"


def test_tail_one_job_and_json(local):
    pk = local.run("seq 3 | sed s/^/$RANK:/", workers=1)["id"]

    assert local.cli("logs", pk, "--job", "worker-0", "--tail", 2).stdout == "1:2\n1:3\n"
    lines = json.loads(local.cli("logs", pk, "--json").stdout)
    assert sorted(line["text"] for line in lines) == ["0:1", "0:2", "0:3", "1:1", "1:2", "1:3"]
    assert local.json("logs", pk, "--tail", 0) == []
    unknown = local.cli("logs", pk, "--job", "worker-9")
    assert unknown.returncode == 2
    assert "it has master-0 and worker-0" in unknown.stderr


@pytest.mark.extended
@pytest.mark.disruptive
def test_a_200_mb_log_arrives_whole_in_flat_memory(own_platform, backend):
    platform = own_platform(backend)
    platform.run("true")
    server, peak, done = psutil.Process(platform.home.server_pid()), [0], threading.Event()
    at_rest = server.memory_info().rss

    def watch_memory():
        while not done.wait(0.1):
            peak[0] = max(peak[0], server.memory_info().rss)

    threading.Thread(target=watch_memory, daemon=True).start()
    try:
        pk = submit_flood(platform, numbered(1, 400_000))
        platform.end_of(pk)
        received = hashlib.sha256()
        for block in download(platform, pk, job="master-0"):
            received.update(block)
        assert platform.cli("logs", pk, "--tail", 1).stdout == f"[master-0] 000400000{PADDING}\n"
    finally:
        done.set()

    written = hashlib.sha256(b"ready\n")
    for number in range(1, 400_001):
        written.update(f"{number:09}{PADDING}\n".encode())
    assert received.hexdigest() == written.hexdigest()
    assert peak[0] - at_rest < 80 * 2**20


@pytest.mark.extended
@pytest.mark.cluster
def test_a_log_that_is_written_steadily_survives_one_rotation_after_another(kubernetes):
    burst = numbered("$((n + 1))", "$((n += 2000))")
    pk = submit_flood(kubernetes, f"n=0; until [ -e /outputs/enough ]; do {burst}; sleep 0.5; done; echo $n")
    pod, files_seen = kubernetes.pods(pk)["master-0"]["metadata"]["name"], set()

    def has_rotated_twice():
        files_seen.add(newest_file(kubernetes, pod))
        return len(files_seen - {""}) >= 3

    wait_until(has_rotated_twice, "two rotations", timeout=200)
    (kubernetes.outputs(pk) / "enough").touch()

    kubernetes.end_of(pk)
    *parts, count = condensed(kubernetes.logs(pk, "master-0"))
    assert parts == ["ready", range(1, int(count) + 1)]


@pytest.mark.extended
@pytest.mark.cluster
def test_no_line_is_lost_or_doubled_over_a_rotation_and_a_gap_is_said(own_platform):
    platform = own_platform("kubernetes")
    steps = [numbered(1, 24_000), gate("1"), "echo after one", gate("2"), numbered(1, 24_000), gate("3"), "echo end"]
    pk = submit_flood(platform, "; ".join(steps))
    outputs, pod = platform.outputs(pk), platform.pods(pk)["master-0"]["metadata"]["name"]

    wait_until(lambda: platform.kubectl("logs", pod, "--limit-bytes=9") != "polyaxon:", "kubelet to rotate the log")
    (outputs / "1").touch()
    wait_until(lambda: "after one" in platform.cli("logs", pk, "--tail", 1).stdout, "the line after the rotation")
    platform.kill_server()
    second_file = newest_file(platform, pod)
    (outputs / "2").touch()
    wait_until(lambda: newest_file(platform, pod) != second_file, "kubelet to rotate the log again")
    (outputs / "3").touch()

    assert platform.end_of(pk)["status"] == "succeeded"
    parts = condensed(platform.logs(pk, "master-0"))
    assert parts[:3] == ["ready", range(1, 24_001), "after one"]
    assert parts[3].startswith("polyaxon: lines may be missing here")
    assert parts[-1] == "end"
