"""What a user sees at the server's limits."""

import contextlib
import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from polyaxon.client import Client
from polyaxon.server.experiments.models import Job
from tests.rig.services import free_port
from tests.support.production import Production
from tests.tracking import scripts

OVER = "The request is over the server's limit of 2 MB for an upload (POLYAXON_MAX_UPLOAD_SIZE)."


@pytest.mark.slow
def test_a_script_keeps_its_large_file_and_the_command_line_names_the_limit(own_platform, tmp_path):
    platform = own_platform(POLYAXON_MAX_UPLOAD_SIZE="2M")
    client = platform.client
    script = """
        tracking.init(project="outside")
        for name, size in ("large", 30_000_000), ("small", 1):
            with open(f"{tracking.get_outputs_path()}/{name}", "w") as file: file.write("x" * size)
    """
    remote = {"POLYAXON_HOST": client.url, "POLYAXON_TOKEN": platform.home.token_file.read_text()}
    result = scripts.run(script, {"POLYAXON_HOME": tmp_path, **remote})

    [run] = client.experiments()
    assert result.returncode == 0
    assert run["status"] == "succeeded"
    assert platform.saved(run["id"]) == {"small": "x"}
    assert f"all was saved but 'large': the server answered 413: {OVER}" in result.stderr
    assert [path.stat().st_size for path in tmp_path.glob("tracking/*/outputs/large")] == [30_000_000]

    file = platform.write("true")
    (padding := tmp_path / "padding.yaml").write_text("version: 1\n#" + "é" * 450_000)
    refused = platform.cli("run", "-f", file, *["-f", padding] * 19)
    assert refused.returncode == 2
    assert refused.stderr.splitlines()[-1] == "The request is over the server's limit of 16 MiB."


@pytest.mark.slow
def test_the_command_line_waits_its_turn_at_the_rate_limit(local):
    def book(until):
        with contextlib.closing(sqlite3.connect(local.home.path / "polyaxon.sqlite3", timeout=30)) as store, store:
            store.execute("UPDATE accounts_user SET submissions_booked_until = ?", [until])

    client = local.client
    book(time.time() + 3600)
    with local.spawn("run", "-f", local.write("true"), "--json") as process:
        try:
            warning = next(line for line in process.stderr if "warning" in line)
        finally:
            book(0)
        submitted = json.load(process.stdout)

    assert warning.startswith("warning: A user may make 3,000 experiments a minute (POLYAXON_SUBMISSIONS_A_MINUTE).")
    assert process.returncode == 0
    assert client.wait(submitted["id"])["status"] == "succeeded"


@pytest.mark.extended
@pytest.mark.services
def test_the_rate_limit_holds_across_api_processes(request, tmp_path, postgres, redis):
    platform = Production(tmp_path, postgres, redis, workers=0, POLYAXON_SUBMISSIONS_A_MINUTE="1")
    request.addfinalizer(platform.close)
    api, port = platform.commands["api"], free_port()
    platform.commands = {"api": api, "second": [*api, "--port", str(port)]}
    platform.start()
    urls, token = [platform.client.url, f"http://127.0.0.1:{port}"], platform.env["POLYAXON_TOKEN"]
    (second := Client(urls[1], token))._retrying(second.me, retry_for=120)
    projects = [second.create_project(f"p{number}")["name"] for number in range(8)]  # so that no lock is shared

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(open_run, urls * 4, [token] * 8, projects))

    assert sorted(answer.status_code for answer in answers) == [201] + [429] * 7


@pytest.mark.extended
@pytest.mark.cluster
def test_a_pod_with_a_file_over_the_limit_saves_the_rest_and_ends_with_its_name(own_platform):
    platform = own_platform("kubernetes", shared_volume=False, POLYAXON_MAX_UPLOAD_SIZE="2M")

    run = platform.run('cd "$POLYAXON_RUN_OUTPUTS_PATH"; head -c 30000000 /dev/zero > large; echo x > small')

    assert (run["status"], run["reason"]) == ("failed", "outputs_lost")
    assert run["message"].endswith(f"all was saved but 'large': the server answered 413: {OVER}")
    assert platform.saved(run["id"]) == {"small": "x\n"}


def open_run(url, token, project):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.post(
        f"{url}/api/v1/projects/{project}/external-runs/", json={}, headers=headers, trust_env=False, timeout=60
    )


@pytest.mark.usefixtures("database")
def test_the_cursor_stays_short_however_many_logs_have_ended(ada, submit):
    run = submit()
    live, line = run.jobs.get(), b"2026-01-01T00:00:00.000000000Z %s %s\n"
    Job.objects.bulk_create(
        Job(experiment=run, attempt=1, role=live.role, index=0, restart=n, duty=live.duty) for n in range(1, 300)
    )
    live.log_path.parent.mkdir(parents=True)
    for job in run.jobs.all():
        job.log_path.write_bytes(line % (b"F", b"x" * job.restart) + line % (b"E", b"") * (job != live))

    first = ada.get(f"/api/v1/experiments/{run.pk}/logs/?follow=true").json()
    live.log_path.write_bytes(live.log_path.read_bytes() + line % (b"F", b"more"))
    second = ada.get(first["next"]).json()

    assert (len(first["results"]), [found["text"] for found in second["results"]]) == (300, ["more"])
    assert max(len(first["next"]), len(second["next"])) < 100


@pytest.mark.usefixtures("database")
def test_a_cursor_that_cuts_a_line_of_the_log_is_refused(ada, submit):
    run = submit()
    log = run.jobs.get().log_path
    log.parent.mkdir(parents=True)
    log.write_bytes(line := b"2026-01-01T00:00:00.000000000Z F one\n")

    answers = [ada.get(f"/api/v1/experiments/{run.pk}/logs/?cursor={at:x}") for at in (0, 5, len(line), 999)]

    assert [answer.status_code for answer in answers] == [200, 400, 200, 200]
    assert "cursor is not of this log" in answers[1].json()["detail"]
