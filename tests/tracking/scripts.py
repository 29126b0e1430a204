"""Runs a script that tracks, and reads what it has spooled."""

import json
import subprocess
import sys
import textwrap

from polyaxon.agent.spool import Spool

PRELUDE = "import os, signal, sys, time\nfrom polyaxon import tracking\n"


def start(script, env, python=sys.executable, before="", flags=(), **options):
    """It gets no variable but these, so it can find no server of the developer's."""
    assert {"POLYAXON_HOME", "POLYAXON_SPOOL"} & env.keys()
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [python, *flags, "-c", before + PRELUDE + textwrap.dedent(script)]
    return subprocess.Popen(
        command, env={name: str(value) for name, value in env.items()}, text=True, **pipes, **options
    )


def run(script, env, **options):
    with start(script, env, **options) as process:
        try:
            stdout, stderr = process.communicate(timeout=200)
        finally:
            process.kill()
    return subprocess.CompletedProcess(script, process.returncode, stdout, stderr)


def spooled(folder):
    """Each record, which must be strict JSON."""
    lines = []
    Spool(folder, lambda sent, *_: lines.extend(sent.splitlines())).ship()
    return [json.loads(line, parse_constant=_refuse) for line in lines]


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")
