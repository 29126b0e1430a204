"""`polyaxon completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(SHELLS)))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a shell's script for completion.

    \b
    polyaxon completion bash >> ~/.bashrc
    polyaxon completion zsh >> ~/.zshrc
    polyaxon completion fish > ~/.config/fish/completions/polyaxon.fish
    """
    click.echo(SHELLS[shell](context.find_root().command, {}, "polyaxon", "_POLYAXON_COMPLETE").source())
