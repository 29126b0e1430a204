"""Who gets SIGTERM, and when, as launch.sh stops a real process tree."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from polyaxon.backends.command import SCRIPTS
from polyaxon.spawners.strict_shell import strict
from tests.rig.waiting import wait_until

TRAINER = """
import os, signal, sys, time
if not (helper := os.fork()):
    time.sleep(600)
asked = []
signal.signal(getattr(signal, sys.argv[1] if sys.argv[1:] else "SIGTERM"), lambda *_: asked.append(1))
print("up")
while not asked:
    time.sleep(0.01)
time.sleep(0.8)
print("saved" if os.waitpid(helper, os.WNOHANG) == (0, 0) else "lost its helper", len(asked))
os.kill(helper, signal.SIGKILL)
"""
SAVED = "up\nsaved 1\n"
TRAIN = "python -Su train.py"
DRIVER = f"""python -Sc 'import subprocess, time; subprocess.run("{TRAIN}".split()); time.sleep(600)'"""
ANYWHERE = {
    TRAIN: SAVED,
    f"{TRAIN} 2>&1 | tee log; echo never": SAVED,
    f"sh -c '{TRAIN}; echo never'; echo never": SAVED,
    f"timeout 600 {TRAIN} | cat": SAVED,
    f"trap 'echo cleaned' EXIT TERM; {TRAIN} | cat; exit": SAVED + "cleaned\ncleaned\n",
}
WITH_PROC = {
    f"{TRAIN} | python -Suc 'for line in open(0): print(line, end=\"\")'": SAVED,
    DRIVER: SAVED,
    f"trap 'kill $pid; wait $pid; echo trapped; exit' TERM; {TRAIN} & pid=$!; wait $pid": SAVED + "trapped\n",
    f"trap 'sleep 0.3; echo trapped; exit' TERM; {TRAIN} | cat": SAVED + "trapped\n",
    "trap 'sleep 0.3; echo trapped; exit' TERM; sh -c 'echo up; exec sleep 600'": "up\ntrapped\n",
    "trap 'stop=1' TERM; sh -c 'echo up; exec sleep 600'; echo saved": "up\nsaved\n",
    "trap : TERM; sh -c 'echo up; exec sleep 600' & wait; echo saved": "up\nsaved\n",
    "sleep 600 & sh -c 'echo up; exec sleep 600' | cat; echo never": "up\n",
}
WITH_BASH = {
    f"trap 'kill -USR1 $!; wait $!; exit' TERM; {TRAIN} SIGUSR1 & wait $!": SAVED,
    f"trap 'sleep 0.3; echo cleaned' EXIT; {TRAIN}; echo never": SAVED + "cleaned\n",
    f"exec > >(tee log); {TRAIN}; echo never": SAVED,
}
TOOLS = ["cat", "date", "dd", "ps", "sleep", "tee", "timeout", "tr"]


@pytest.fixture
def stop(tmp_path):
    """Starts all the scripts, stops each once it is up, and gives their exit codes and what they printed."""
    started = []
    (tmp_path / "train.py").write_text(TRAINER)
    (tmp_path / "bin").mkdir()

    def stop(scripts, shell, scripts_folder=SCRIPTS, grace_period=100):
        programs = {name: shutil.which(name) for name in TOOLS} | {"python": sys.executable, "sh": "/bin/sh"}
        for name, path in (programs | {"bash" if shell == "bash" else "sh": shutil.which(shell)}).items():
            (tmp_path / "bin" / name).symlink_to(path)
        logs = [tmp_path / f"{n}.txt" for n in range(len(scripts))]
        for script, log in zip(scripts, logs, strict=True):
            with log.open("w") as output:
                command = [tmp_path / "bin/sh", scripts_folder / "launch.sh", strict(script, str(SCRIPTS))]
                env = {"PATH": str(tmp_path / "bin"), "POLYAXON_GRACE_PERIOD": str(grace_period)}
                options = {"stdin": subprocess.DEVNULL, "stdout": output, "start_new_session": True}
                started.append(subprocess.Popen(command, cwd=tmp_path, env=env, preexec_fn=heed_sigint, **options))
        for process, log in zip(started, logs, strict=True):
            wait_until(lambda log=log: "up\n" in log.read_text(), log.name)
            process.terminate()
        codes = [process.wait(120) for process in started]
        return dict(zip(scripts, map(own_lines, logs), strict=True)), codes

    yield stop
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def heed_sigint():
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


def own_lines(log):
    lines = log.read_text().splitlines(keepends=True)[1:]
    return "".join(line for line in lines if "Terminated" not in line)  # a shell's word on what it has lost


def running_in(folder):
    return [found for found in psutil.process_iter(["cwd"]) if found.info["cwd"] == str(folder)]


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self").exists(), reason="these rules need /proc")
@pytest.mark.parametrize("shell", ["bash", "dash", pytest.param("busybox", marks=pytest.mark.cluster)])
def test_the_trainer_gets_one_sigterm_and_keeps_its_helpers_until_it_has_saved(stop, shell, tmp_path):
    expected = ANYWHERE | WITH_PROC | (WITH_BASH if shell == "bash" else {})

    printed, codes = stop(expected, shell)

    assert printed == expected
    assert 137 not in codes
    assert running_in(tmp_path) == []


@pytest.mark.slow
def test_the_trainer_is_found_with_ps_where_there_is_no_proc(stop, tmp_path):
    scripts = shutil.copytree(SCRIPTS, tmp_path / "scripts")
    (scripts / "stop.sh").write_text((SCRIPTS / "stop.sh").read_text().replace("/proc/", "/nowhere/"))

    assert stop(ANYWHERE, "bash", scripts)[0] == ANYWHERE


def test_the_wait_for_a_trainer_ends_with_the_grace_period(stop):
    script = "python -Suc 'import signal, time; signal.signal(15, lambda *_: 0); print(\"up\"); time.sleep(600)'"

    assert stop([script], "bash", grace_period=1) == ({script: "up\n"}, [137])
