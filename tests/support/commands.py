"""The command line's tree."""

import click

from polyaxon.cli.main import main


def commands(command=main, path=("polyaxon",)):
    """Each command and group, by the words that call it."""
    found = {" ".join(path): command}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            found |= commands(command.get_command(context, name), (*path, name))
    return found
