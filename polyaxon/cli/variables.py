"""The options that set a job's variables, and the note on those of the shell that stay behind."""

import functools
import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click

from polyaxon.backends.registry import capabilities
from polyaxon.cli.options import combine
from polyaxon.cli.output import BadInput, note, printable
from polyaxon.client import Client
from polyaxon.client.variables import collect_variables, is_own_local_server

COMMON_ML_VARIABLES = re.compile(
    r"HF_(TOKEN|HOME|ENDPOINT|\w+_CACHE|\w+_OFFLINE|HUB_DISABLE_TELEMETRY)|HUGGING_FACE_HUB_TOKEN"
    r"|TRANSFORMERS_(CACHE|OFFLINE)|TORCH_HOME|(WANDB|COMET|NEPTUNE|CLEARML|KAGGLE|NCCL|MLFLOW_TRACKING)_\w+|\w+_API_KEY"
    r"|AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|PROFILE|ENDPOINT_URL)|GOOGLE_APPLICATION_CREDENTIALS"
    r"|AZURE_STORAGE_\w+|(?i:(https?|all|no)_proxy)|DO_NOT_TRACK"
)
PYTHON_ENVIRONMENTS = ("VIRTUAL_ENV", "CONDA_PREFIX")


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


def note_unsent_variables(client: Client, given: Collection[str]) -> None:
    """Names the well-known variables of this shell that a job will not have."""
    if is_own_local_server(client.url):
        return
    names = sorted(name for name, value in os.environ.items() if value and COMMON_ML_VARIABLES.fullmatch(name))
    if capabilities(client.about["backend"]).same_machine:
        names += ["PATH"] * any(map(os.environ.get, PYTHON_ENVIRONMENTS))
        names += filter(os.environ.get, ("PYTHONPATH", "LD_LIBRARY_PATH"))
    if left := [printable(name) for name in names if name not in given]:
        note(f"note: these variables of your shell stay behind: {', '.join(left)}. `--env NAME` sends one.")
