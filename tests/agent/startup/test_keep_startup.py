"""A job's own scripts replace PYTHONPATH, in real shells, and its Python still has the hooks."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from polyaxon.backends import command
from polyaxon.spawners.plan import LaunchTarget

STARTUP = command.SCRIPTS / "startup"
TRAIN = "import sys, mine; print('polyaxon_hooks' in sys.modules, mine.TEXT, *sys.argv[1:])"
IN_ANY_SHELL = [
    "export PYTHONPATH=lib\npython train.py",
    "PYTHONPATH=lib python3 train.py",
    "export PYTHONPATH=lib\nexec python train.py",
    "env PYTHONPATH=lib python train.py",
    'env -i PATH="$PATH" PYTHONPATH=lib python train.py',
    "unset PYTHONPATH\ncd lib; python - <../train.py",
]
IN_BASH = [
    ". env/bin/activate\nexport PYTHONPATH=lib\npython train.py",
    ". env/bin/activate\nPYTHONPATH=lib python train.py",
    "export PYTHONPATH=lib\nexec env/bin/python train.py",
    "export PYTHONPATH=lib\ntrain() { (env/bin/python train.py | cat); }\ntrain",
]


@pytest.fixture
def code(tmp_path):
    code = tmp_path / "it's code"
    (code / "lib").mkdir(parents=True)
    (code / "lib/mine.py").write_text("TEXT = 'mine'")
    (code / "train.py").write_text(TRAIN)
    return code


def run(code, cmd, script, name="run.sh", shell="sh", **env):
    (code / name).write_text(script)
    target = LaunchTarget({}, "", str(command.SCRIPTS), code_path=str(code), scratch_path=str(code.parent / "it's new"))
    env = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "PYTHONPATH": str(STARTUP), **env}
    words = [shutil.which(shell), "-c", command.shims(target, cmd, is_needed=False) + cmd]
    done = subprocess.run(words, cwd=code, env=env, capture_output=True, text=True, timeout=60)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize("script", IN_ANY_SHELL)
def test_python_has_the_hooks_and_the_scripts_own_path(code, shell, script):
    assert run(code, f"{shell} run.sh", script) == (0, "True mine\n", "")


@pytest.mark.parametrize("cmd", ["bash -eu run.sh", ". ./run.sh"])
@pytest.mark.parametrize("script", IN_BASH)
def test_under_bash_so_has_the_python_of_another_environment(code, cmd, script):
    venv.create(code / "env", symlinks=True)
    activate = 'export PATH="$PWD/env/bin:$PATH"'  # Python's own does not quote this folder's name
    (code / "env/bin/activate").write_text(activate)
    (code / "lib/mine.py").write_text("import os, sys; TEXT = os.path.basename(sys.prefix)")

    assert run(code, cmd, script, shell="bash") == (0, "True env\n", "")


@pytest.mark.parametrize(("cmd", "name"), [("sh ./train 'a b'", "train"), ("sh -c '. lib/*.sh' - 'a b'", "lib/a.sh")])
def test_a_script_is_found_by_the_command_or_by_its_name(code, cmd, name):
    assert run(code, cmd, 'PYTHONPATH=lib python train.py "$@"', name) == (0, "True mine a b\n", "")


def test_a_bash_script_sees_what_it_would_in_a_shell(code):
    script = """
        export PYTHONPATH=lib; true; cd $PYTHONPATH; echo "${PWD##*/}" $_ $OWN
        false | true; echo "${PIPESTATUS[@]}"
        python -c 'exit(7)'; echo $?
        set -x; exit 3
    """
    (code / "own").write_text("OWN=own")

    assert run(code, "bash run.sh", script, BASH_ENV="./own") == (3, "lib lib own\n1 0\n7\n", "+ exit 3\n")


def test_a_functions_clean_up_runs_when_that_function_returns_and_no_earlier(code):
    script = """
        export PYTHONPATH=lib
        log() { echo "$1"; }
        train() { trap 'echo cleaned; trap - RETURN' RETURN; log started; python train.py; log saved; }
        train; log ended
    """

    assert run(code, "bash run.sh", script) == (0, "started\nTrue mine\nsaved\ncleaned\nended\n", "")


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_which_gives_the_real_python_and_a_first_shim_has_a_path_that_other_pods_know(code, shell):
    script = "export PYTHONPATH=lib\nwhich python\ncommand -v python"
    real, shim = f"{Path(sys.executable).parent}/python", f"{code.parent}/it's new/polyaxon-shims/python"

    assert run(code, f"{shell} run.sh", script) == (0, f"{real}\n{shim}\n", "")
    assert run(code, f"{shell} run.sh", IN_ANY_SHELL[0]) == (0, "True mine\n", "")


@pytest.mark.parametrize(
    "first", ["", "export PYTHONPATH=lib:$PYTHONPATH", 'PYTHONPATH="${PYTHONPATH}:lib"', "  # export PYTHONPATH=lib"]
)
def test_a_job_that_keeps_the_variable_gets_no_shims(code, first):
    found = run(code, "bash run.sh", f"{first}\ncommand -v python; trap -p DEBUG")

    assert found == (0, f"{Path(sys.executable).parent}/python\n", "")


def test_a_python_that_is_itself_a_shim_does_not_go_round_in_circles(code):
    (pyenv := code / "pyenv").mkdir()
    (pyenv / "python").write_text('#!/usr/bin/env bash\nPATH=${PATH//"${0%/*}:"} exec python "$@"')
    (pyenv / "python").chmod(0o755)
    path = f"{pyenv}:{Path(sys.executable).parent}:{os.defpath}"

    assert run(code, "sh run.sh", IN_ANY_SHELL[0], PATH=path) == (0, "True mine\n", "")


SHOWS_ITS_START = (
    "import os, pickle, sys\nclass Own: pass\npickle.dumps(Own)\nprint(__builtins__.__name__)\n"
    "print(__name__, os.path.isabs(__file__), os.path.basename(__file__), sys.argv[1:], sys.flags, sys.path)\n"
    "print('polyaxon_hooks' in sys.modules, file=sys.stderr)\nsys.exit(3)"
)


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize("words", ["-I train.py", "-u -Es lib/../train.py", "-E -m train", "-EB -u train.py"])
def test_an_isolated_python_has_the_hooks_and_starts_as_it_would_without(code, shell, words):
    (code / "train.py").write_text(SHOWS_ITS_START)
    script = f"python {words} 'a b' -I"
    plain = subprocess.run(
        f"{sys.executable} {words} 'a b' -I", shell=True, cwd=code, capture_output=True, text=True, env={}
    )

    assert run(code, f"{shell} run.sh", script) == (3, plain.stdout, "True\n")
    assert (plain.stderr, "['a b', '-I']" in plain.stdout) == ("False\n", True)


@pytest.mark.parametrize("words", ["-I -c 'print(1)'", "-I - <one.py", "-I <one.py", "-I -W ignore one.py"])
def test_other_uses_of_an_isolated_python_run_as_they_are(code, words):
    (code / "one.py").write_text("print(1)")

    assert run(code, "sh run.sh", f"python {words}") == (0, "1\n", "")


@pytest.mark.parametrize(
    "cmd",
    [
        "A=1 B= {python} -I train.py",
        "for seed in 1; do {python} -I train.py; done",
        "if true; then env A=1 {python} -I 'train.py'; fi",
        '"{python}" -I train.py',
    ],
)
def test_a_command_that_gives_an_isolated_pythons_path_has_the_hooks(code, cmd):
    (code / "train.py").write_text("import sys; print('polyaxon_hooks' in sys.modules, sys.flags.isolated)")

    assert run(code, command._running_isolated(cmd.format(python=sys.executable), str(STARTUP)), "")[1] == "True 1\n"


def test_our_own_isolated_scripts_are_run_as_they_are(code):
    status, _, printed = run(code, "sh run.sh", f"python3 -I {command.SCRIPTS}/gone.py")

    assert (status, "can't open file" in printed, "Traceback" in printed) == (2, True, False)
