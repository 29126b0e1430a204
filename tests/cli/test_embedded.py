"""The server that commands start for themselves."""

import json
import socket
import stat

import httpx
import psutil
import pytest

from tests.rig.waiting import wait_until

NUMBERS_UNTIL_TOLD = """
    i=0; until [ -e "$POLYAXON_RUN_OUTPUTS_PATH/enough" ]; do i=$((i + 1)); echo $i; sleep 0.02; done; echo "last $i"
"""


@pytest.mark.slow
def test_commands_that_race_share_one_server(own_platform):
    platform = own_platform()
    file = platform.write("true")

    racers = [platform.spawn("run", "-f", file, "--wait", "--json") for _ in range(3)]
    outputs = [racer.communicate() for racer in racers]

    experiments = [json.loads(stdout) for stdout, _ in outputs]
    assert sorted((e["id"], e["status"]) for e in experiments) == [(1, "succeeded"), (2, "succeeded"), (3, "succeeded")]
    assert sum("Started a server" in stderr for _, stderr in outputs) == 1

    status = platform.json("server", "status")
    assert status["running"]
    assert status["url"].startswith("http://127.0.0.1:")
    assert stat.S_IMODE(platform.home.token_file.stat().st_mode) == 0o600
    assert platform.json("server", "stop") == {"running": False, "url": None, "pid": None, "backend": None}


def test_a_request_needs_the_token(local):
    url = f"{local.client.url}/api/v1/experiments/"
    token = local.cli("token").stdout.strip()

    assert httpx.get(url, trust_env=False).status_code == 401
    assert httpx.get(url, headers={"Authorization": f"Bearer {token}"}, trust_env=False).status_code == 200
    assert httpx.get(url, headers={"Host": "evil.example"}, trust_env=False).status_code == 400


def test_the_api_docs_load_from_the_server_alone(local):
    page = httpx.get(f"{local.client.url}/api/v1/docs/", trust_env=False).text
    script = next(part for part in page.split('"') if part.endswith("swagger-ui-bundle.js"))

    assert httpx.get(local.client.url + script, trust_env=False).status_code == 200


def test_a_bad_file_gets_its_line_and_key_and_starts_nothing(own_platform):
    platform = own_platform()
    (platform.folder / "bad.yaml").write_text("version: 1\nkind: experiment\nrun:\n  comand: echo\n")

    result = platform.cli("run", "-f", "bad.yaml")

    assert (result.returncode, result.stdout) == (2, "")
    assert "bad.yaml:4: run.comand: " in result.stderr
    assert not platform.home.path.exists()


@pytest.mark.slow
def test_jobs_run_on_when_the_server_is_killed_and_a_follower_misses_nothing(own_platform, backend):
    platform = own_platform(backend)
    pk = platform.submit(NUMBERS_UNTIL_TOLD)
    outputs = platform.outputs(pk)
    with platform.spawn("logs", pk, "--job", "master-0", "--follow") as follower:
        first = follower.stdout.readline()

        killed = platform.home.server_pid()
        platform.kill_server()
        wait_until(lambda: (server := platform.home.running_server()) and server.pid != killed, "the follower's server")
        (outputs / "enough").touch()
        *numbers, last = (first + follower.stdout.read()).splitlines()

    assert numbers == [str(number) for number in range(1, int(last.split()[1]) + 1)]
    assert platform.get(pk)["status"] == "succeeded"
    assert platform.get(pk)["attempt"] == 1


@pytest.mark.slow
def test_a_job_that_ended_while_the_server_was_down_is_caught_up_with(own_platform):
    platform = own_platform()
    pk = platform.submit(NUMBERS_UNTIL_TOLD + "exit 3")
    platform.until(pk, lambda seen: seen["status"] == "running")
    outputs = platform.outputs(pk)

    platform.cli("server", "stop")
    (outputs / "enough").touch()
    wait_until(lambda: not platform.job_processes(), "the job's end")

    assert platform.json("wait", pk)["jobs"][0]["exit_code"] == 3


@pytest.mark.slow
def test_the_supervisors_parent_is_replaced_if_it_dies_and_ends_with_the_server(own_platform):
    platform = own_platform()
    pk = platform.submit(NUMBERS_UNTIL_TOLD)
    platform.until_logged(pk, "1")
    server = psutil.Process(platform.home.running_server().pid)
    [first] = server.children()

    first.kill()
    wait_until(lambda: first.status() == psutil.STATUS_ZOMBIE, "its death")

    assert platform.run("true")["status"] == "succeeded"
    (platform.outputs(pk) / "enough").touch()
    assert platform.end_of(pk)["status"] == "succeeded"
    assert platform.get(pk)["attempt"] == 1
    [second] = server.children()
    platform.kill_server()
    wait_until(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE, "its end")


def test_an_argument_that_is_not_text_is_bad_input(local):
    result = local.cli("run", "-f", local.write("true"), "--name", "\udcff")

    assert result.returncode == 2
    assert "not UTF-8" in result.stderr


def test_a_taken_port_is_named(own_platform):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = own_platform().cli("server", "start", "--port", taken.getsockname()[1])

    assert result.returncode == 1
    assert "Address already in use" in result.stderr


def test_a_server_that_is_not_there_is_exit_status_1(own_platform):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"http://127.0.0.1:{closed.getsockname()[1]}"
        result = own_platform(POLYAXON_HOST=host, POLYAXON_TOKEN="t").cli("wait", 1)

    assert result.returncode == 1
    assert f"{host} cannot be reached" in result.stderr


@pytest.mark.slow
def test_without_a_kubeconfig_an_experiment_says_why_it_waits_and_can_be_stopped(own_platform):
    platform = own_platform(POLYAXON_BACKEND="kubernetes")
    pk = platform.submit("true")

    waiting = platform.until(pk, lambda seen: seen["reason"] == "backend_unavailable")

    assert "no-kubeconfig cannot be used" in waiting["message"]
    assert platform.json("stop", pk)["status"] == "stopped"


@pytest.mark.extended
@pytest.mark.cluster
def test_the_same_file_goes_to_kubernetes_when_the_variable_says_so(own_platform):
    platform = own_platform("kubernetes")
    file, plain_shell = platform.write("hostname"), dict.fromkeys(platform.env.keys() - {"POLYAXON_HOME"}, "")

    on_laptop = platform.json("run", "-f", file, "--wait", env=plain_shell)
    on_cluster = platform.json("run", "-f", file, "--wait")
    assert platform.logs(on_cluster["id"], "master-0").startswith("plx-")
    back = platform.json("run", "-f", file, "--wait", env=plain_shell)

    assert [(e["backend"], e["status"]) for e in (on_laptop, on_cluster, back)] == [
        ("local", "succeeded"),
        ("kubernetes", "succeeded"),
        ("local", "succeeded"),
    ]


@pytest.mark.extended
@pytest.mark.cluster
def test_pods_in_another_namespace_are_neither_left_unattended_nor_called_stopped(own_platform, namespace):
    platform, elsewhere = own_platform("kubernetes"), {"POLYAXON_NAMESPACE": namespace}
    pk, given_up = (platform.submit("echo up; sleep 600") for _ in range(2))
    for each in (pk, given_up):
        platform.until_logged(each, "up")

    refused = platform.cli("run", "-f", platform.write("true"), env=elsewhere)
    assert refused.returncode == 2
    assert "POLYAXON_NAMESPACE" in refused.stderr
    platform.cli("server", "stop")
    in_vain = platform.cli("stop", pk, env=elsewhere)
    assert in_vain.returncode == 1
    assert f"it runs in the namespace {platform.namespace}" in in_vain.stderr
    assert platform.json("stop", given_up, "--force", env=elsewhere)["message"].startswith("stopped by force")

    assert platform.json("wait", pk)["status"] == "stopped"
    wait_until(lambda: not platform.pods(given_up), "the orphan to go")
