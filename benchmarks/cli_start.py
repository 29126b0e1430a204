"""`polyaxon ls` against a running embedded server, beside the import of the library that it speaks through."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.results import Result, medians, seconds
from tests.support.platform import Platform

EXPERIMENTS = 20
ROUNDS = 21
# Since Rich is installed, httpx also imports a command line of its own.
LEAN_HTTPX = "import sys; sys.modules['httpx._main'] = None; import httpx"


def measure(folder: Path) -> Iterator[Result]:
    platform = Platform(folder)
    try:
        ids = [platform.run("true")["id"] for _ in range(EXPERIMENTS)]

        def run(*command: str | Path) -> str:
            return subprocess.check_output(command, env=os.environ | platform.env, cwd=folder, text=True)

        def ls() -> None:
            rows = run(Path(sys.executable).with_name("polyaxon"), "ls").splitlines()[1:]
            assert [int(row.split()[0]) for row in rows] == ids[::-1], rows

        ls()  # writes the bytecode
        ours, usual, lean = medians(
            lambda: 1000 * seconds(ls),
            lambda: 1000 * seconds(lambda: run(sys.executable, "-c", "import httpx")),
            lambda: 1000 * seconds(lambda: run(sys.executable, "-c", LEAN_HTTPX)),
            rounds=ROUNDS,
        )
    finally:
        platform.close()
    yield Result("`polyaxon ls`", ours, '`python -c "import httpx"`', usual, "ms", at_most=2.5)
    yield Result("`polyaxon ls`", ours, "the same, without httpx's own command line", lean, "ms", at_most=2.5)
