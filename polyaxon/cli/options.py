"""Arguments and options that several commands take."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from polyaxon.cli.output import BadInput
from polyaxon.client.variables import collect_variables
from polyaxon.spec.tags import parse_tags

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

ID = click.IntRange(1, 10**18 - 1)
ID.name = "id"  # or a name in its place would be "not a valid integer range"
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

experiment_argument = click.argument("pk", metavar="ID", type=ID)
param_option = click.option("-P", "--param", "params", multiple=True, metavar="NAME=VALUE", help="Set a param.")
project_option = click.option("-p", "--project", help="Default: your own.")
name_option = click.option("--name", help="A name to find it by.")
upload_option = click.option("-u", "--upload", is_flag=True, help="Upload the current folder.")
no_upload_option = click.option("--no-upload", is_flag=True, help="Upload nothing.")


def combine(*decorators: Decorator) -> Decorator:
    """Returns one decorator that applies all of these. --help lists their options in this order."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def files_option(help: str) -> Decorator:
    paths = click.Path(path_type=Path, readable=False)
    return click.option("-f", "--file", "files", multiple=True, type=paths, help=help)


def env_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `--env` and `--env-file`, which reach the command as one dict, `env`."""

    @combine(
        click.option(
            "--env", multiple=True, metavar="NAME[=VALUE]", help="Set a variable. A bare NAME passes yours on."
        ),
        click.option("--env-file", multiple=True, metavar="FILE", type=click.Path(), help="Set those of a .env file."),
    )
    @functools.wraps(command)
    def with_env(env: tuple[str, ...], env_file: tuple[str, ...], **others: Any) -> Any:
        try:
            gathered = collect_variables(env, map(Path, env_file))
        except ValueError as error:
            raise BadInput(str(error)) from None
        return command(env=gathered, **others)

    return with_env


def code_option(default: str) -> Decorator:
    return click.option("--code", type=FOLDER, help=f"The folder to upload. Default: {default}.")


def check_one_upload(code: Path | None, upload: bool, no_upload: bool) -> None:
    if sum([code is not None, upload, no_upload]) > 1:
        raise BadInput("--code, --upload and --no-upload exclude each other.")


def split_tags(context: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else parse_tags(text)
