"""Runs the named benchmarks and keeps their results in build/benchmarks; with no name, prints all that are kept."""

import argparse
import importlib
import json
import os
import tempfile
from dataclasses import asdict
from pathlib import Path

from benchmarks.results import Result, table

KEPT = Path(__file__).parents[1] / "build/benchmarks"
NAMES = [
    *("gangs", "sweep", "pipeline", "metrics_in", "logging_call", "top_50", "history", "importing", "first_run"),
    *("cli_start", "scale"),
]
"""Each is a module with `measure(folder) -> Iterable[Result]`."""


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    names = parser.parse_args().names
    if unknown := set(names).difference(NAMES):
        parser.error(f"there is no benchmark {min(unknown)}; there are {', '.join(NAMES)}")
    for name in [name for name in os.environ if name.startswith("POLYAXON_") and "_TEST_" not in name]:
        del os.environ[name]  # they may name a server that matters
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for name in names:
        run(name)
    if not names:
        files = filter(Path.exists, (KEPT / f"{name}.json" for name in NAMES))
        print(table(Result(**result) for file in files for result in json.loads(file.read_text())))


def run(name: str) -> None:
    results = []
    with tempfile.TemporaryDirectory(prefix="polyaxon-bench-") as folder:
        Path(folder).chmod(0o755)  # PostgreSQL runs as another user
        for result in importlib.import_module(f"benchmarks.{name}").measure(Path(folder)):
            print(result, flush=True)
            results.append(asdict(result))
    KEPT.mkdir(parents=True, exist_ok=True)
    (KEPT / f"{name}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
