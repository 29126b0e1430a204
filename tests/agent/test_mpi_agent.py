"""The launcher and one worker's agent as real processes, started as the MPI spawner says."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from polyaxon import agent
from polyaxon.agent import mpi_agent
from polyaxon.spawners.plan import Address, LaunchTarget, Runtime
from tests.rig.services import free_port
from tests.rig.waiting import wait_until
from tests.spawners.gangs import plan_of

SECRET = "made-for-this-experiment"
WORKER = "127.0.0.2"


class Gang:
    def __init__(self, folder):
        self.folder = folder
        self.address = ("127.0.0.1", free_port())
        self.processes = []

    def start_worker(self, **env):
        return self._start(1, "", env)

    def start_launcher(self, script, **env):
        return self._start(0, script, env)

    def run(self, script, **env):
        launcher = self.start_launcher(script, **env)
        output, _ = launcher.communicate(timeout=60)
        return launcher.returncode, output

    def _start(self, index, script, env):
        plan = plan_of(Runtime.MPI, script=script, worker=2)
        addresses = [Address("127.0.0.1", 0), Address(*self.address)]
        target = LaunchTarget(
            {"worker": addresses}, str(self.folder), str(Path(agent.__file__).parent), one_machine=True
        )
        launch = plan.launch(plan.replicas[index], target)
        path = os.pathsep.join([str(self.folder), str(Path(sys.executable).parent), os.defpath])
        process = subprocess.Popen(
            launch.command,
            shell=True,
            cwd=self.folder,
            env={"PATH": path, "TMPDIR": str(self.folder), "POLYAXON_GANG_SECRET": SECRET, **launch.env, **env},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self.processes.append(process)
        return process


@pytest.fixture
def gang(tmp_path):
    gang = Gang(tmp_path)
    yield gang
    for process in gang.processes:
        with process:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)


def test_a_command_runs_in_the_workers_own_environment(gang):
    gang.start_worker(CUDA_VISIBLE_DEVICES="1")

    assert gang.run(f"ssh {WORKER} printenv CUDA_VISIBLE_DEVICES", CUDA_VISIBLE_DEVICES="0") == (0, b"1\n")


def test_output_errors_and_the_exit_status_come_back(gang):
    gang.start_worker()

    assert gang.run(rf"""ssh {WORKER} 'printf "\377"; echo oops >&2; exit 7'""") == (7, b"\xffoops\n")


def test_ssh_options_are_ignored_before_and_after_the_host(gang):
    gang.start_worker()

    assert gang.run(f"ssh -x -o BatchMode=yes {WORKER} -o ConnectTimeout=10 -p 22 echo -p ok") == (0, b"-p ok\n")


def test_the_launchers_script_waits_for_a_late_worker(gang):
    launcher = gang.start_launcher("test -e late")
    wait_until(psutil.Process(launcher.pid).children, "the launcher to call the worker")
    (gang.folder / "late").touch()
    gang.start_worker()

    assert launcher.wait(timeout=60) == 0


@pytest.mark.parametrize(
    ("variable", "text"),
    [
        ("HYDRA_HOST_FILE", b"127.0.0.1:1\n127.0.0.2:1\n"),
        ("OMPI_MCA_orte_default_hostfile", b"127.0.0.1 slots=1\n127.0.0.2 slots=1\n"),
        ("PRTE_MCA_prte_default_hostfile", b"localhost slots=1\n127.0.0.2 slots=1\n"),
        ("POLYAXON_MPI_HOSTFILE", b"127.0.0.1 slots=1\n127.0.0.2 slots=1\n"),
    ],
)
def test_each_mpi_finds_a_default_hostfile_in_its_own_format(gang, variable, text):
    gang.start_worker()

    assert gang.run(f'cat "${variable}"') == (0, text)


def test_a_launcher_with_the_wrong_secret_is_refused(gang):
    gang.start_worker()

    result = gang.run("echo started", POLYAXON_GANG_SECRET="of-another-experiment")

    assert result == (255, b"The worker refused the command: wrong secret\n")


@pytest.mark.parametrize(
    "signature_for",
    [
        pytest.param(lambda challenge: mpi_agent.sign("wrong", challenge, "touch ran"), id="another secret"),
        pytest.param(lambda challenge: mpi_agent.sign(SECRET, "earlier", "touch ran"), id="another challenge"),
        pytest.param(lambda challenge: mpi_agent.sign(SECRET, challenge, "true"), id="another command"),
        pytest.param(lambda challenge: None, id="no signature"),
    ],
)
def test_a_badly_signed_command_does_not_run(gang, signature_for):
    gang.start_worker()

    with mpi_agent.connect(gang.address) as connection, connection.makefile("rb") as replies:
        challenge = mpi_agent.receive(replies)["challenge"]
        mpi_agent.send(connection, command="touch ran", signature=signature_for(challenge))
        assert json.loads(replies.readlines()[-1]) == {"status": 255}

    assert not (gang.folder / "ran").exists()


def test_silent_and_garbled_callers_do_not_hold_up_the_launcher(gang):
    gang.start_worker()

    with mpi_agent.connect(gang.address), socket.create_connection(gang.address) as garbled:
        garbled.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert gang.run(f"ssh {WORKER} echo ok") == (0, b"ok\n")


def test_a_worker_with_no_secret_refuses_to_start(gang):
    worker = gang.start_worker(POLYAXON_GANG_SECRET="")

    assert worker.wait(timeout=60) == 1
    assert worker.stdout.read().startswith(b"POLYAXON_GANG_SECRET is not set")


def test_the_secret_is_in_no_environment_that_a_command_could_print(gang):
    gang.start_worker()

    status, output = gang.run(f"env && ssh {WORKER} env")

    assert status == 0
    assert output.count(b"TMPDIR=") == 2
    assert SECRET.encode() not in output


def test_other_hosts_are_left_to_the_installed_ssh(gang):
    installed = gang.folder / "ssh"
    installed.write_text('#!/bin/sh\necho "installed ssh: $*"\n')
    installed.chmod(0o700)
    gang.start_worker()

    assert gang.run("ssh -p 22 git@localhost ls") == (0, b"installed ssh: -p 22 git@localhost ls\n")


@pytest.mark.parametrize("stopped", ["launcher", "worker"])
def test_stopping_either_side_lets_a_rank_save_and_leaves_nothing_behind(gang, stopped):
    save = "sleep 0.3; kill -0 $! && touch saved; exit"  # while its helper lives
    (gang.folder / "rank.sh").write_text(f"trap '{save}' TERM; sh -c 'echo $$; exec sleep 300' & wait")
    replicas = {"worker": gang.start_worker(), "launcher": gang.start_launcher(f"ssh {WORKER} sh rank.sh")}
    grandchild = psutil.Process(int(replicas["launcher"].stdout.readline()))

    os.killpg(replicas[stopped].pid, signal.SIGTERM)

    wait_until((gang.folder / "saved").exists, "the rank to save")
    wait_until(lambda: has_ended(grandchild), "the rank's child to end")
    assert replicas[stopped].wait(timeout=60) == 128 + signal.SIGTERM


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
