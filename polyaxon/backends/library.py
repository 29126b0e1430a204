"""The folder on a job's PYTHONPATH, through which it has `polyaxon.tracking` with nothing installed.

Its `polyaxon` has no `__init__.py`. Python takes such a package only as a last resort, so an installed one stays whole.
If that one is not ours, the hook `library_imports` still takes `polyaxon.tracking` from here.
"""

import hashlib
from functools import cache
from pathlib import Path

import polyaxon

ROOT = Path(polyaxon.__file__).parent.parent
PACKAGES = ("polyaxon/settings", "polyaxon/tracking", "polyaxon_client")
AGENT_FILES = (
    *("*.*", "files/*.py", "loggers/*.py", "outputs/*.py"),
    *("startup/sitecustomize.py", "startup/isolated.py", "startup/polyaxon_hooks/*.py"),
)


def files() -> dict[str, Path]:
    """Returns the library's files, by their path in that folder."""
    paths = (path for package in PACKAGES for path in sorted((ROOT / package).rglob("*.py")))
    return {str(path.relative_to(ROOT)): path for path in paths}


@cache
def agent_files() -> dict[str, Path]:
    """Returns the files of `polyaxon.agent` that a pod gets, by their path in that package."""
    agent = ROOT / "polyaxon/agent"
    paths = sorted(path for pattern in AGENT_FILES for path in agent.glob(pattern))
    return {str(path.relative_to(agent)): path for path in paths}


@cache
def digest() -> str:
    """Returns a short hash of all the files that a pod gets from us."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in (agent_files() | files()).values())).hexdigest()[:8]


def link(folder: Path) -> None:
    for package in PACKAGES:
        (folder / package).parent.mkdir(parents=True, exist_ok=True)
        if not (folder / package).is_symlink():
            (folder / package).symlink_to(ROOT / package)
