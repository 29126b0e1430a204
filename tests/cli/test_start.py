"""A command's start is mostly imports."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from polyaxon.cli.main import main

SLOW = {"django", "jinja2", "kubernetes", "optuna", "pathspec", "pydantic", "pygments", "rich", "tarfile", "yaml"}


def imported_by(platform, *args):
    result = platform.cli(*args, env={"PYTHONVERBOSE": "1"})
    assert result.returncode == 0, result.stderr[-2000:]
    return {line.split("'")[1] for line in result.stderr.splitlines() if line.startswith("import '")}


@pytest.mark.slow
def test_ls_imports_no_other_command_and_no_slow_library(local):
    local.submit("true")

    modules = imported_by(local, "ls")

    assert {name.removeprefix("polyaxon.cli.") for name in modules if name.startswith("polyaxon.cli.")} <= {
        *("main", "commands", "commands.listing", "options", "connection", "embedded", "display", "output"),
        *("grouping", "nested_runs"),
    }
    assert "httpx" in modules
    assert modules & SLOW == set()


@pytest.mark.slow
def test_run_imports_the_reader_and_the_packer_but_no_other_slow_library(local):
    assert local.client
    modules = imported_by(local, "run", "-f", local.write("true"))
    assert modules & SLOW == {"jinja2", "pathspec", "pydantic", "tarfile", "yaml"}


def test_listing_the_commands_does_not_load_the_reader(local):
    assert imported_by(local, "--help") & SLOW == {"tarfile"}


@pytest.mark.parametrize(("typed", "meant"), [("lgos", "logs"), ("porject", "project")])
def test_a_misspelt_command_gets_a_suggestion_though_none_is_loaded(local, typed, meant):
    result = local.cli(typed)
    assert result.returncode == 2
    assert f"'{meant}'" in result.stderr


def test_each_listed_command_loads_under_its_name():
    listed = CliRunner().invoke(main, ["--help"]).stdout.partition("Commands:\n")[2]
    assert [line.split()[0] for line in listed.splitlines()][:4] == ["init", "check", "schema", "run"]
    assert sorted(line.split()[0] for line in listed.splitlines()) == sorted(main.commands)


@pytest.mark.parametrize(("module", "loads_rich"), [("httpx", True), ("polyaxon.cli.main", False)])
def test_httpx_has_a_command_line_of_its_own_which_ours_keeps_from_loading(module, loads_rich):
    """polyaxon/cli/__init__.py does so by a private name. If httpx no longer loads Rich, remove that."""
    code = f"import sys, {module}; print('rich' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"{loads_rich}\n"
