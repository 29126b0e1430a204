"""The environment that a local job starts from, before its own variables."""

import json
import os
import sys
from pathlib import Path

from polyaxon.backends.base import Gang

INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "SSL_CERT_FILE")
"""All that a job gets of the server's environment, which may hold secrets."""
SEARCH_PATHS = ("PATH", "PYTHONPATH")


def base_environment(gang: Gang, snapshot: Path) -> dict[str, str]:
    env = dict(gang.submitter_env())
    if not {"PATH", "HOME"} <= env.keys():  # so it is no shell's whole environment
        env = {name: os.environ[name] for name in INHERITED if name in os.environ} | env
    if live := gang.live_code:
        for name in env.keys() & SEARCH_PATHS:
            entries = env[name].split(os.pathsep)
            env[name] = os.pathsep.join(_in_snapshot(entry, Path(live.folder), snapshot) for entry in entries)
        # For agent/startup/sitecustomize.py.
        env["POLYAXON_SNAPSHOT"] = json.dumps(
            {"live": live.folder, "snapshot": str(snapshot), "taken_at": live.taken_at.timestamp()}
        )
    # Last on the PATH, so that `python` exists also where the system only has `python3`.
    env["PATH"] = os.pathsep.join([env.get("PATH", os.defpath), str(Path(sys.executable).parent)])
    return env


def _in_snapshot(entry: str, live: Path, snapshot: Path) -> str:
    """An entry that was not uploaded, such as a virtual environment, stays. A relative one is in the snapshot."""
    path = Path(os.path.realpath(entry))
    if Path(entry).is_absolute() and path.is_relative_to(live) and (copy := snapshot / path.relative_to(live)).exists():
        return str(copy)
    return entry
