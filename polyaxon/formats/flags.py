"""What `polyaxon submit` knows of Caliban's `cluster job submit`. It imports nothing slow, for the command's start."""

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

DOCUMENT = "submit"
"""The name under which the flags are submitted, and by which messages call them."""
JOB_NUMBER = "job number"
"""The group's one axis, and the param that picks one job of the config. No key of a config has a space."""
UNSUPPORTED = {
    ("--cluster-name", "--zone", "--region"): "the server has one cluster; choose a server with POLYAXON_HOST",
    ("--project-id",): "there is no Google Cloud project here; -p names a project on the server",
    ("--cloud-key",): "put the key in the catalogue, and name it in a polyaxonfile's secret_refs",
    ("--extras",): "list those packages in requirements.txt, or give an --image that has them",
    ("--dir", "-d"): "the whole folder is uploaded; choose it with --code, and leave things out with .polyaxonignore",
    ("--image-id", "--dlvm"): "give --image a name that the cluster can pull",
    ("--machine-type",): "ask for --min_cpu and --min_mem",
    ("--no-cache",): "change requirements.txt to have it built again, or use a polyaxonfile's build.nocache",
    ("--docker-run-args",): "jobs are not run by Docker; set variables with --env",
}
REQUIREMENTS = "requirements.txt"
NOT_READ = {
    "setup.py": f"list what it requires in {REQUIREMENTS}",
    "environment.yml": "use --image, or a polyaxonfile with build_steps",
    ".calibanconfig.json": "use --image, or a polyaxonfile with build_steps",
}
"""The files that Caliban's own build reads and ours does not, each with what to do instead."""


def document(command: list[str], flags: dict[str, Any], user: str, now: datetime) -> str:
    """Returns the JSON text that the reader takes: the command, and the flags that are set."""
    entries: dict[str, Any] = {"caliban": 1, "command": command}
    entries |= {flag: value for flag, value in flags.items() if value not in (None, False, ())}
    entries.setdefault("name", f"caliban-{user}-{now:%Y%m%d-%H%M%S}")
    return json.dumps(entries, indent=2)


def requirements(has_file: Callable[[str], bool]) -> tuple[str | None, list[str]]:
    """Returns the file from which the image is built, if the code has it, and a warning for each that is not read."""
    unread = [f"{name}: this is not used for the image; {todo}" for name, todo in NOT_READ.items() if has_file(name)]
    return REQUIREMENTS if has_file(REQUIREMENTS) else None, unread


def why_unsupported(flag: str, as_typed: str) -> str | None:
    """Returns the message for a flag that only Caliban has, or None for any other."""
    advice = next((advice for flags, advice in UNSUPPORTED.items() if flag in flags), None)
    return advice and f"{as_typed} is a flag of Caliban's that is not supported: {advice}."
