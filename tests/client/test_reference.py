"""docs/reference/client.md."""

import os
import re
import subprocess
import sys

from polyaxon.client import Client
from tests.support.paths import ROOT

REFERENCE = (ROOT / "docs/reference/client.md").read_text()


def test_it_names_every_method():
    assert [name for name in dir(Client) if name[0] != "_" and not re.search(rf"`{name}[(`]", REFERENCE)] == []


def test_its_example_runs(local):
    example = re.search(r"```python\n(.*?)```", REFERENCE, re.DOTALL)[1]
    env = os.environ | {"POLYAXON_HOST": local.client.url, "POLYAXON_TOKEN": local.home.token_file.read_text()}

    printed = subprocess.check_output([sys.executable, "-c", example], env=env, text=True)

    assert printed == "succeeded\nmaster-0 training at 0.5\n"
