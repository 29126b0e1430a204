import re
import shlex

import click
import pytest
from click.testing import CliRunner

from polyaxon.cli.main import main
from tests.support.commands import commands

COMMANDS = commands()
each_command = pytest.mark.parametrize("name", COMMANDS)


def help_of(name):
    result = CliRunner().invoke(main, [*name.split()[1:], "--help"], prog_name="polyaxon", terminal_width=78)
    assert result.exit_code == 0, result.output
    return result.stdout


def parse(example):
    """Raises as the command line would, and runs nothing. Gives the words that name the command."""
    words = shlex.split(re.split(r" (?:<|>|>>|&&) ", example)[0])
    name = max((name for name in COMMANDS if words[: len(name.split())] == name.split()), key=len)
    command, arguments = COMMANDS[name], words[len(name.split()) :]
    assert not (isinstance(command, click.Group) and arguments), f"{name} has no {arguments[0]}"
    command.make_context(name, arguments)
    return name


@each_command
def test_the_help_has_an_example_of_the_command_and_each_one_parses(name):
    shown = [parse(example) for example in re.findall(r"^  (polyaxon .*)$", help_of(name), re.MULTILINE)]
    assert any(f"{command} ".startswith(f"{name} ") for command in shown)


@pytest.mark.parametrize("example", ["polyaxon logs 7 --folow", "polyaxon get", "polyaxon get seven"])
def test_a_wrong_example_would_be_noticed(example):
    with pytest.raises(click.UsageError):
        parse(example)


@each_command
def test_each_flag_is_explained_and_no_summary_is_cut_off(name):
    assert [
        option.name for option in COMMANDS[name].params if isinstance(option, click.Option) and not option.help
    ] == []
    assert re.findall(r".*\.\.\.$", help_of(name).partition("Commands:")[2], re.MULTILINE) == []
