"""The command's entry point, and the exit status of each kind of error."""

import os
import sys
from http import HTTPStatus
from importlib import import_module
from keyword import iskeyword
from typing import Any

import click

from polyaxon import __version__
from polyaxon.agent.files.disk_full import disk_full_reason
from polyaxon.cli import connection
from polyaxon.cli.output import BadInput, note
from polyaxon.client import ApiError, BadSetting, Unreachable
from polyaxon.spec.problems import InvalidSpec

COMMANDS = {
    "authoring": ["init", "check", "schema"],
    "submit": ["run", "submit"],
    "services": ["notebook", "tensorboard", "service", "link"],
    "listing": ["ls"],
    "views": ["view"],
    "inspection": ["get", "logs", "statuses", "wait"],
    "metrics": ["metrics"],
    "outputs": ["outputs"],
    "media": ["media"],
    "environments": ["environment", "diff"],
    "models": ["model"],
    "control": ["update", "stop", "suspend", "unsuspend", "restart", "resume", "fire", "move", "delete"],
    "importing": ["import"],
    "projects": ["project"],
    "catalogue": ["catalogue"],
    "cluster": ["cluster"],
    "server": ["server"],
    "accounts": ["dashboard", "login", "logout", "whoami", "password", "token", "user"],
    "completion": ["completion"],
}
"""The commands' names by module, in the order of --help. Only the module of the command that runs is imported."""
MODULE_OF = {name: module for module, names in COMMANDS.items() for name in names}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULE_OF)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for name in [cmd_name] if cmd_name in MODULE_OF else MODULE_OF:  # for a misspelt one, click suggests among all
            module = import_module(f"polyaxon.cli.commands.{MODULE_OF[name]}")
            self.add_command(getattr(module, f"{name}_" if iskeyword(name) else name))
        return super().get_command(ctx, cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InvalidSpec, ApiError) as error:
            is_token = isinstance(error, ApiError) and error.status == HTTPStatus.UNAUTHORIZED
            note(f"{error} {connection.bad_token_hint()}" if is_token else str(error))
            sys.exit(BadInput.exit_code)
        except BadSetting as error:
            raise BadInput(str(error)) from None
        except Unreachable as error:
            note(str(error))
            sys.exit(1)
        except OSError as error:
            if not (no_room := disk_full_reason(error)):
                raise
            # What waits in the buffer would fail again as Python exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise click.ClickException(f"Could not write everything: {no_room}.") from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__, message="%(version)s")
def main() -> None:
    """Run and track distributed machine-learning experiments.

    \b
    polyaxon init
    polyaxon run -f polyaxonfile.yaml --follow

    Exit status: 0 done; 1 the awaited experiment did not succeed, or the server could not be reached; 2 bad input, or
    refused.
    """
