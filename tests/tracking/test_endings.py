"""How a script's end is read, and how its running time is counted."""

import subprocess
import sys

import pytest

from polyaxon.tracking.outbox import MAX_TICK, Outbox
from tests.tracking import scripts

TELL = "import atexit; atexit.register(lambda: print(*tracking.calls._session._exit_watcher.exit_status(), sep=': '))\n"
ENDED, EXITED = "succeeded: its script has ended", "failed: its script exited with: {}".format


@pytest.mark.parametrize(
    ("ending", "code", "verdict"),
    [
        ("raise SystemExit(1)", 1, EXITED(1)),
        ("sys.exit(7)", 7, EXITED(7)),
        ("exit(2)", 2, EXITED(2)),
        ("quit('no data')", 1, EXITED("no data")),
        ("imported_earlier(3)", 3, EXITED(3)),
        ("class Abort(SystemExit): pass\ntry: raise Abort(4)\nfinally: pass", 4, EXITED(4)),
        ("try: exit(1)\nexcept SystemExit as error: error.code = 5; raise", 5, EXITED(5)),
        ("raise KeyError('x')", 1, "failed: KeyError: 'x'"),
        ("import ctypes; ctypes.pythonapi.PyRun_SimpleString(b'raise KeyError')", 0, ENDED),  # C prints it, and goes on
        ("raise SystemExit", 0, ENDED),
        ("try: exit(1)\nexcept SystemExit as error: assert error.code == 1", 0, ENDED),
        ("try: sys.exit(1)\nfinally: raise SystemExit(0)", 0, ENDED),
        ("import threading; thread = threading.Thread(target=exit, args=[1]); thread.start(); thread.join()", 0, ENDED),
    ],
)
def test_the_verdict_follows_the_exit_code_however_the_script_exits(ending, code, verdict, tmp_path):
    before = "from sys import exit as imported_earlier\n"
    result = scripts.run(TELL + ending, {"POLYAXON_HOME": tmp_path}, before=before)

    assert (result.returncode, result.stdout) == (code, f"{verdict}\n")


@pytest.mark.parametrize(("code", "verdict"), [(0, ENDED), (6, EXITED(6))])
def test_an_exit_is_seen_though_its_argument_imports_the_library(code, verdict, tmp_path):
    script = (
        f"{TELL}import sys\ndef main():\n    global tracking\n    from polyaxon import tracking\n    return {code}\n"
    )
    command, env = [sys.executable, "-c", script + "sys.exit(main())"], {"POLYAXON_HOME": str(tmp_path)}

    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)

    assert (result.returncode, result.stdout) == (code, f"{verdict}\n")


@pytest.mark.parametrize("arguments", [["train.py"], ["-m", "train"]])
def test_an_uncaught_exception_is_seen_in_a_file_and_in_a_module(arguments, tmp_path):
    (tmp_path / "train.py").write_text(scripts.PRELUDE + TELL + "raise KeyError(1)")
    command, env = [sys.executable, *arguments], {"POLYAXON_HOME": str(tmp_path)}

    result = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=60)

    assert (result.returncode, result.stdout) == (1, "failed: KeyError: 1\n")


def test_a_night_between_two_ticks_is_no_running_time(tmp_path, monkeypatch):
    (outbox := Outbox(tmp_path, "key")).make()

    for now in (1000, 1001, 1003, 30_000, 30_001):
        monkeypatch.setattr("time.time", lambda now=now: now)
        outbox.tick()

    assert outbox.read("clock").get("seconds") == 4 + MAX_TICK
