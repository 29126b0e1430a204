"""Judges whether a local step could tell two submitters' shells apart. Any two differ in what nothing reads."""

import re
import shutil
import tarfile
from collections.abc import Mapping

from polyaxon.server.experiments.models import Snapshot
from polyaxon.server.experiments.submission.draft import Draft

MAX_SCRIPT_BYTES = 1024 * 1024
PYTHON_ENVIRONMENT = {"VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH"}
"""With the Python on PATH, these stand for a local run's image."""
SET_BY_THE_JOBS_SHELL = {"_", "PWD", "OLDPWD", "SHLVL"}


def shell_differs(draft: Draft, differences: Mapping[str, tuple[str, str]]) -> bool:
    """Says whether the shells have different Pythons, or the step or its code names a variable that differs."""
    if not (names := differences.keys() - SET_BY_THE_JOBS_SHELL):
        return False
    pythons = {
        (shutil.which("python", path=path), shutil.which("python3", path=path)) for path in differences.get("PATH", ())
    }
    if names & PYTHON_ENVIRONMENT or len(pythons) > 1:
        return True
    named = re.compile(rf"\b(?:{'|'.join(map(re.escape, names))})\b".encode())
    return bool(named.search(draft.operation.model_dump_json().encode())) or _is_in(draft.code, named)


def _is_in(code: Snapshot | None, pattern: re.Pattern[bytes]) -> bool:
    if not code:
        return False
    with code.open() as packed, tarfile.open(fileobj=packed, mode="r|gz") as archive:
        scripts = (archive.extractfile(one) for one in archive if one.isfile() and one.size <= MAX_SCRIPT_BYTES)
        return any(script and pattern.search(script.read()) for script in scripts)
