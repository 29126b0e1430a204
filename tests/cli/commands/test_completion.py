import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from polyaxon.cli.main import main

PRESS_TAB = """
eval "$(polyaxon completion bash)"
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_polyaxon_completion polyaxon
echo "${COMPREPLY[@]}"
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "darwin", reason="its bash is older than 4.4")
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("polyaxon res", "restart resume"),
        ("polyaxon project members re", "remove"),
        ("polyaxon logs 7 --fo", "--follow"),
        ("polyaxon submit --gpu", "--gpu-spec"),
        ("polyaxon project members add vision analyst --role v", "viewer"),
    ],
)
def test_bash_completes_and_starts_no_server(typed, offered, tmp_path):
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "POLYAXON_HOME": str(tmp_path / "home")}

    printed = subprocess.check_output(["bash", "-c", PRESS_TAB, "bash", *typed.split()], env=env, text=True)

    assert printed.strip() == offered
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(("shell", "hook"), [("zsh", "compdef _polyaxon_completion"), ("fish", "--command polyaxon")])
def test_the_other_shells_get_a_script_that_asks_the_command(shell, hook):
    script = CliRunner().invoke(main, ["completion", shell]).stdout
    assert hook in script
    assert f"_POLYAXON_COMPLETE={shell}_complete" in script
