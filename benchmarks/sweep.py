"""A local sweep of short trials, beside xargs."""

import subprocess
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.results import Result, medians, seconds
from tests.support.platform import Platform, polyaxonfile

TRIALS = 200
AT_ONCE = 8


def measure(folder: Path) -> Iterator[Result]:
    with closing(Platform(folder)) as platform:
        client = platform.client
        project = client.me()["default_project"]
        search = {"concurrency": AT_ONCE, "matrix": {"number": {"range": [0, TRIALS, 1]}}}
        file = polyaxonfile("sleep 1", kind="group", hptuning=search)

        def sweep() -> None:
            group = client.wait(client.submit(project, file)["id"])
            assert (group["status"], group["counts"]) == ("succeeded", {"succeeded": TRIALS}), group["message"]

        def xargs() -> None:
            subprocess.run(["xargs", f"-P{AT_ONCE}", "-n1", "sleep"], input=b"1\n" * TRIALS, check=True)

        ours, theirs = medians(lambda: seconds(sweep), lambda: seconds(xargs), rounds=1)
    work = f"A local sweep: {TRIALS} trials of `sleep 1`, {AT_ONCE} at once"
    yield Result(work, ours, f"`xargs -P{AT_ONCE}`", theirs, "s", at_most=1.15)
