"""What a rank's start-up hook adds to the log, in real processes."""

import os
import subprocess
import sys
import textwrap

import pytest

from tests.support.paths import ROOT

MPI_RANK = {"PMI_RANK": "2"}


def run(script, env):
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT / "polyaxon/agent/startup"), **env}
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(script)], env=env, capture_output=True, text=True)
    return done.returncode, done.stderr.splitlines()


@pytest.mark.parametrize(
    "env", [MPI_RANK, {"OMPI_COMM_WORLD_RANK": "2"}, {"RANK": "2", "TORCHELASTIC_RUN_ID": "none", "PMI_RANK": "0"}]
)
def test_every_line_of_a_ranks_traceback_names_it(env):
    code, lines = run("raise ValueError('a\\nb')", env)

    assert (code, lines[0]) == (1, "[rank2]: Traceback (most recent call last):")
    assert lines[-2:] == ["[rank2]: ValueError: a", "[rank2]: b"]


@pytest.mark.parametrize("script", ["raise ValueError('a')", "import sys; sys.exit(3)", "import sys; sys.exit('no')"])
def test_a_process_that_is_no_rank_ends_as_it_would_without_the_hook(script):
    assert run(script, {"RANK": "1"}) == run(script, {"PYTHONPATH": ""})


@pytest.mark.parametrize(
    ("script", "code", "lines"),
    [
        ("sys.exit(3)", 3, ["[rank2]: polyaxon: exited with code 3"]),
        ("sys.exit('no model')", 1, ["[rank2]: polyaxon: exited with code 1, saying: no model", "no model"]),
        (
            "try: {}['x']\nexcept KeyError: sys.exit(4)",
            4,
            ["[rank2]: polyaxon: exited with code 4, after KeyError: 'x'"],
        ),
        ("exit(3)", 3, ["[rank2]: polyaxon: exited with code 3"]),
        ("raise SystemExit(3)", 3, ["[rank2]: polyaxon: exited with code 3"]),
        ("class App: leave = sys.exit\nApp().leave(3)", 3, ["[rank2]: polyaxon: exited with code 3"]),
        ("try: exit(3)\nexcept SystemExit as error: assert error.code == 3", 0, []),
        ("sys.exit()", 0, []),
        ("sys.exit(0)", 0, []),
        ("try: sys.exit(3)\nexcept SystemExit: pass", 0, []),
        ("try: sys.exit(3)\nexcept SystemExit as error: kept = error", 0, []),
        ("import threading; threading.Thread(target=sys.exit, args=[3]).start()", 0, []),
        ("import pickle; assert pickle.loads(pickle.dumps(sys.exit)) is sys.exit", 0, []),
    ],
)
def test_only_an_exit_that_fails_the_rank_is_reported(script, code, lines):
    found = run(f"import sys\n{script}", MPI_RANK)

    assert (found[0], sorted(found[1])) == (code, lines)


def test_in_a_process_that_is_no_rank_nothing_is_wrapped():
    script = """
        import inspect, subprocess, sys
        assert sys.excepthook is sys.__excepthook__ and inspect.isbuiltin(sys.exit)
        assert inspect.unwrap(subprocess.Popen.__init__) is subprocess.Popen.__init__
        assert inspect.ismemberdescriptor(SystemExit.code)
    """

    assert run(script, {"RANK": "1", "LOCAL_RANK": "0", "POLYAXON_HOOKS": "pytorch"}) == (0, [])


def test_an_exit_that_a_rank_catches_can_be_sent_to_another_process():
    script = """
        import pickle, sys
        try:
            sys.exit(3)
        except SystemExit as error:
            sent = pickle.dumps(error)
        assert b"polyaxon_hooks" not in sent and pickle.loads(sent).code == 3
    """

    assert run(script, MPI_RANK) == (0, [])


def test_a_program_that_a_rank_runs_is_not_that_rank():
    script = "import subprocess, sys; subprocess.call([sys.executable, '-c', 'import sys; sys.exit(3)'])"

    assert run(script, MPI_RANK) == (0, [])


@pytest.mark.parametrize(("signal", "lines"), [("KILL", ["[rank5]: polyaxon: was killed by signal 9"]), ("TERM", [])])
def test_a_launcher_reports_a_killed_rank_and_still_gets_its_status(signal, lines, tmp_path):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/distributed.py").touch()
    script = f"""
        import signal, subprocess, sys, threading
        sys.path.insert(0, {str(tmp_path)!r})
        import torch.distributed
        env = {{"RANK": "5", "LOCAL_RANK": "1", "CROSS_RANK": "2"}}
        assert subprocess.Popen(["/bin/sh", "-c", "kill -{signal} $$"], env=env).wait() == -signal.SIG{signal}
        [thread.join() for thread in threading.enumerate() if thread.daemon]
    """

    assert run(script, {}) == (0, lines)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(
    ("end", "code", "lines"),
    [
        ("os.kill(os.getpid(), 9)", -9, ["[rank2]: polyaxon: was killed by signal 9"]),
        ("os.kill(os.getpid(), 15)", -15, []),
        ("os.execv('/bin/sh', ['sh', '-c', 'exit 0'])", 0, []),
        ("try: os.wait()\nexcept ChildProcessError: pass", 0, []),
    ],
)
def test_under_mpich_only_a_rank_that_is_killed_leaves_a_line(end, code, lines):
    assert run(f"import os\n{end}", MPI_RANK | {"PMI_FD": "2"}) == (code, lines)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_mpich_is_asked_to_abort_only_once_it_has_answered_and_so_has_read_the_ranks_line():
    proxy = """
        import os, pathlib, socket, subprocess, sys
        pathlib.Path("/proc/self/comm").write_text("hydra_pmi_proxy")
        ours, theirs = socket.socketpair()
        env = os.environ | {"PMI_RANK": "1", "PMI_FD": str(theirs.fileno())}
        rank = subprocess.Popen([sys.executable, "-c", "import os; os._exit(4)"], env=env, pass_fds=[theirs.fileno()])
        theirs.close()
        os.write(2, ours.recv(99))
        ours.sendall(b"cmd=maxes\\n")
        os.write(2, ours.recv(99))
        rank.wait()
    """

    assert run(proxy, {}) == (0, ["[rank1]: polyaxon: exited with code 4", "cmd=get_maxes", "cmd=abort exitcode=4"])
