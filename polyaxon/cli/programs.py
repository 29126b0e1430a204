"""What `submit` makes of a folder: how its MODULE is run, and what its image is built from."""

import os
from pathlib import Path, PurePath

from polyaxon.cli.output import BadInput, note

REQUIREMENTS = "requirements.txt"
NOT_READ = {
    "setup.py": f"list what it requires in {REQUIREMENTS}",
    "environment.yml": "use --image, or a polyaxonfile with build_steps",
    ".calibanconfig.json": "use --image, or a polyaxonfile with build_steps",
}


def command_for(module: str, folder: Path | None) -> list[str]:
    """A .py file, another file as a shell script, or a Python module. With no folder it is in the image."""
    is_dotted = all(part.replace("-", "_").isidentifier() for part in module.split("."))
    if folder is None:
        is_module = is_dotted and not module.endswith((".py", ".sh")) and not _is_file(module)
        return ["python", "-m", module] if is_module else _script(module)
    root = folder.resolve()
    if _is_file(root / module):
        if (path := PurePath(os.path.relpath(root / module, root))).parts[0] == "..":
            raise BadInput(f"{module} is outside {root}, the folder that is uploaded; name another with --code.")
        return _script(str(path))
    stem = root / module.replace(".", "/")
    if is_dotted and (_is_file(f"{stem}.py") or _is_file(stem / "__main__.py")):
        return ["python", "-m", module]
    raise BadInput(f"{root} has no script or Python module {module}. To run a program, put it after `--`.")


def requirements_of(folder: Path | None) -> str | None:
    """For a submission that names no image. Warns of what Caliban's own build would have read."""
    if folder is None:
        note("note: with --no-upload and no --image nothing is built, and jobs get the server's default image")
        return None
    for name, advice in NOT_READ.items():
        if _is_file(folder / name):
            note(f"warning: {name}: this is not used for the image; {advice}")
    return REQUIREMENTS if _is_file(folder / REQUIREMENTS) else None


def _script(path: str) -> list[str]:
    return ["python" if path.endswith(".py") else "bash", f"./{path}" if path.startswith("-") else path]


def _is_file(path: Path | str) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises for a name that is too long
