"""The Makefile's marker expressions must leave no test out, whichever markers it has."""

import itertools
import os
import re
import subprocess

import pytest

from tests.support.paths import ROOT

MARKERS = ["cluster", "frameworks", "services", "browser", "packaging", "disruptive", "slow", "extended", "sql"]
NEEDS_RIG = {"cluster", "frameworks", "services", "disruptive"}
COMBINATIONS = [set(chosen) for size in range(len(MARKERS) + 1) for chosen in itertools.combinations(MARKERS, size)]


def commands_of(*arguments):
    """Returns what make would run, and what each make that it calls would run."""
    make = ["make", "--dry-run", "--assume-old=.venv/.dev", *arguments]
    return with_called(subprocess.check_output(make, cwd=ROOT, env={"PATH": os.environ["PATH"]}, text=True))


def with_called(script):
    return script + "".join(commands_of(*call.split()) for call in re.findall(r"\bmake (test.*)$", script, re.M))


@pytest.fixture(scope="module")
def full():
    return commands_of("test-full")


@pytest.fixture(scope="module")
def gate():
    return with_called((ROOT / ".ci/run").read_text())


def runs(commands, markers, options=""):
    """Counts the pytest commands that end in these options and select a test with these markers."""
    expressions = re.findall(rf'pytest -n \d+ -m "(.+)"{options}$', commands, re.M)
    return sum(eval(one, {name: name in markers for name in (*MARKERS, "django_db")}) for one in expressions)


def test_every_registered_marker_is_tried_here():
    registered = (ROOT / "pyproject.toml").read_text().partition("\nmarkers = [")[2].partition("\n]")[0]
    assert re.findall(r'"(\w+):', registered) == MARKERS


def test_the_full_suite_runs_every_test_once(full):
    assert [markers for markers in COMBINATIONS if runs(full, markers) != 1] == []


def test_the_gate_leaves_out_only_extended_tests_that_need_the_rig(gate):
    left_out = [markers for markers in COMBINATIONS if not runs(gate, markers)]
    assert left_out == [markers for markers in COMBINATIONS if "extended" in markers and markers & NEEDS_RIG]


def test_postgresql_gets_every_test_of_the_database_in_the_full_suite_and_the_marked_ones_in_the_gate(full, gate):
    for markers in (markers | {"django_db"} for markers in COMBINATIONS if not markers & NEEDS_RIG):
        assert runs(full, markers, " --postgres") == 1
        assert runs(gate, markers, " --postgres") == int("sql" in markers)
