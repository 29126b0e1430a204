"""A polyaxonfile's command, as each shell that an image may have runs it."""

import json
import os
import subprocess
import sys
import venv

import pytest

from polyaxon.backends.command import SCRIPTS
from polyaxon.formats.reader import read
from polyaxon.spawners.plan import Address, LaunchTarget
from polyaxon.spawners.registry import make_plan
from polyaxon.spawners.shell_syntax import parse
from polyaxon.spawners.strict_shell import strict
from polyaxon.spec.problems import Source
from polyaxon.spec.workload import Workload
from tests.support.paths import ROOT

BUSYBOX = pytest.param("busybox sh", marks=pytest.mark.cluster)  # the rig installs it
SHELLS = ["bash", "dash", BUSYBOX]
PYTHON = f"{sys.executable} -Su"
CHATTY = f"{PYTHON} -c 'while True: print(1)'"

FAILING = [
    ("fail\necho never", ""),
    ("echo 1; fail; echo never", "1\n"),
    ("fail 2>&1 | tee log", ""),
    ("echo 1 | fail | cat; echo never", ""),
    ("fail|cat&&echo never\necho never", ""),
    ("{ fail; echo never; } | cat", ""),
    ("exec fail | cat", ""),
    ("fail | head -1", ""),
    ("{ echo 1; sleep 0.7; fail; } | head -1", "1\n"),
    ("fail && echo never\necho never", ""),
    ("cd . &&\n  fail && # why\n  echo never\necho never", ""),
    ("[ -d . ] && fail && echo never\necho never", ""),
    ("false || fail && echo never\necho never", ""),
    ("for i in 1 2; do echo $i; fail && :; done", "1\n"),
    ("f() { fail | cat; echo never; }\nf", ""),
    ("case a in (b|c) ;; a) fail | cat;; esac; echo never", ""),
    ('x="$(fail | cat)"; echo never', ""),
    ("x=$(fail; echo never); echo never", ""),
    ("cat <<'E' | fail\n' && |\nE\necho never", ""),
    ("if fail | cat; then echo never; else exit 3; fi", ""),
    ("fail & true &\nwait\necho never", ""),
    ("fail & true &\nwait $!; wait; echo never", ""),
    ("fail & wait $!; echo never", ""),
    ("{ echo a; fail; } | grep a && echo never; echo never", "a\n"),
    (["fail | grep -c a", "echo never"], "0\n"),
    ("CMD='fail now'; $CMD && echo never; echo never", ""),
    ("for i in $(fail); do echo never; done; echo never", ""),
    ("for i in 1 $(echo 2 | cat; fail)\ndo\n echo $i; done | cat; echo never", "1\n2\n"),
    ("set -e; true; fail | cat # not PIPESTATUS\necho never", ""),
    ("f() { fail; echo never; }; trap f TERM; f", ""),
    ("trap 'echo never' INT TERM; cat <<E\n1\nE\nfail >log; echo never", "1\n"),
    ("set +e; false; set -e; fail; echo never", ""),
    ("echo fail >env.sh; . ./env.sh; echo never", ""),
    ("echo true >env.sh; source ./env.sh; fail; echo never", ""),
    (["echo 1", "fail; echo never", "echo never"], "1\n"),
    (["fail | cat", "echo never"], ""),
    (["test -f missing || exit 3", "echo never"], ""),
]
PASSING = [
    ("set +e; fail; echo $?; fail && echo never; echo $? | cat; fail | cat", "3\n3\n"),
    ("set +e; fail & wait", ""),
    ("fail || true; fail && echo never || echo handled; ! fail", "handled\n"),
    ("[ -f missing ] && echo never\ncd . && test -f missing && echo never; echo 1", "1\n"),
    ("echo a | grep -q b && echo never; command -v missing && echo never; echo 1", "1\n"),
    ("{ [ a = b ] || [ a = c ]; } && echo never; debug=false; $debug && echo never; echo 1", "1\n"),
    ("if { echo a; fail; } | grep -q a; then echo 1; fi", "1\n"),
    ("f() { fail && echo never; echo 1; }; f || echo never", "1\n"),
    ("yes | head -1; yes | cat | head -1", "y\ny\n"),
    (f"{CHATTY} | head -1", "1\n"),
    (f"{CHATTY.replace('-Su', '-S')} 2>&1 | head -1", "1\n"),
    ("yes | head -1 # with no pipefail and no PIPESTATUS", "y\n"),
    ("yes | grep -q y && echo 1", "1\n"),
    ("for i in 1 2; do [ $i = 2 ] || fail && break; echo again; done", "again\n"),
    ("for i in $(echo 1 2) $(true); do echo $i; done; set +e; for i in $(fail); do echo never; done", "1\n2\n"),
    ("sleep 60 & kill -9 $!; wait; trap 'kill $! $(jobs -p)' EXIT; echo 1", "1\n"),
    ("fail & wait $! || echo handled; wait", "handled\n"),
    ("sleep 60 & kill $!; (true & wait); wait; echo 1", "1\n"),
    ("printf 'false\\nx=1\\n' >env.sh; source ./env.sh; echo $x", "1\n"),
    ("""echo 'a | b && c' "d | $(echo e | cat)" \\| ${x:-f|g} # h | i""", "a | b && c d | e | f|g\n"),
    ("cat <<E && echo 2\na | b && $((1 | 0))\nE", "a | b && 1\n2\n"),
    ("printf 'a b\\n' | while read -r x y; do echo $y; done >out; cat out", "b\n"),
    ("set -u; IFS=,; echo 1 | cat; true & wait", "1\n"),
    (["x=1", "cd /", "echo $x $PWD"], "1 /\n"),
]


def run(cmd, shell, folder):
    (folder / "fail").write_text("#!/bin/sh\nexit 3\n")
    (folder / "fail").chmod(0o755)
    file = json.dumps({"version": 1, "kind": "job", "run": {"cmd": cmd}})
    plan = make_plan(read([Source("file", file)]).spec)
    launch = plan.launch(plan.replicas[0], LaunchTarget({"master": [Address("", 0)]}, "", str(SCRIPTS)))
    env = {"PATH": f"{folder}:{os.environ['PATH']}"}
    command = [*shell.split(), "-c", launch.command]
    done = subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    return done.returncode, done.stdout.decode()


@pytest.mark.parametrize("shell", SHELLS)
def test_any_command_that_fails_ends_the_script_with_its_status(shell, tmp_path):
    assert [(cmd, run(cmd, shell, tmp_path)) for cmd, _ in FAILING] == [(cmd, (3, out)) for cmd, out in FAILING]


@pytest.mark.slow
@pytest.mark.parametrize("shell", SHELLS)
def test_a_handled_failure_a_test_and_a_closed_pipe_are_no_failures(shell, tmp_path):
    assert [(cmd, run(cmd, shell, tmp_path)) for cmd, _ in PASSING] == [(cmd, (0, out)) for cmd, out in PASSING]


@pytest.mark.parametrize("shell", SHELLS)
def test_a_virtual_environment_can_be_activated(shell, tmp_path):
    venv.create(tmp_path / "venv")

    assert run("source venv/bin/activate\ncommand -v python", shell, tmp_path) == (0, f"{tmp_path}/venv/bin/python\n")


@pytest.mark.parametrize(
    ("cmd", "expected"),
    [
        ("i=0; ((i++)); a=(x 'y z'); [[ $i =~ ^(1|2)$ && -n ${a[1]} ]] && echo $i", (0, "1\n")),
        ("mkdir x && cd $_ && basename $PWD", (0, "x\n")),
        ("{ echo 1 >&2; } |& cat; cat <(echo 2 | cat)", (0, "1\n2\n")),
        ("function f { time fail | cat; }; for ((i = 0; i < 2; i++)); do f; done", (3, "")),
        ("set +e; fail | cat; echo ${PIPESTATUS[0]}", (0, "3\n")),
        ("set -euo pipefail; yes | head -1; fail | cat; echo never", (3, "y\n")),
        ("set +e -o pipefail; fail | cat; echo $?", (0, "3\n")),
        ("sleep 60 & sleep 60 & echo $(jobs -r | wc -l); jobs -p | xargs kill; wait", (0, "2\n")),
        ("echo 1 >f; echo $(<f)", (0, "1\n")),
        ("i=0; let i++; echo $i", (0, "1\n")),
        ("set +o pipefail; fail | cat; echo 1", (0, "1\n")),
        ("coproc true; fail | cat; echo never", (3, "")),
        ("missing & time wait", (127, "")),
        ("echo 1 >log; tail -f log | grep -m1 1", (0, "1\n")),
        ("echo 1\necho 'unclosed", (2, "1\n")),
        (["test -f missing", "echo never"], (1, "")),
    ],
)
def test_what_only_bash_knows_keeps_working(cmd, expected, tmp_path):
    assert run(cmd, "bash", tmp_path) == expected


def test_a_spec_without_the_rule_keeps_the_shells_own():
    stored = Workload.model_validate({"kind": "job", "command": "false; true", "roles": [{"name": "master"}]})
    plan = make_plan(stored)

    assert plan.dry_run(plan.replicas[0]).command == "false; true"


def test_real_scripts_are_understood_and_stay_valid():
    rig = ROOT / "tests/rig"
    for path in [*SCRIPTS.glob("*.sh"), *rig.glob("*.sh"), rig / "install", rig / "cluster"]:
        text = path.read_text()
        assert parse(text)
        rewritten = strict(text, "")
        assert rewritten.count("\n") == text.count("\n")
        subprocess.run(["bash", "-n", "-c", rewritten], check=True)
