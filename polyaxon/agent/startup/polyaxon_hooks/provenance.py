"""Describes this Python's packages and this machine, as lines for a run's spool.

Only the Python that runs a script knows its packages, since the command may first activate or install them. So this
runs before every script, and imports nothing that would cost time or hide a module of the script's own.
"""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

METADATA = (".dist-info", ".egg-info")
NVIDIA = "/proc/driver/nvidia"


def record_python(spool: str) -> None:
    """Adds this Python to its job's spool, unless an earlier process of the job had the same packages."""
    try:
        from zlib import crc32

        seen = crc32(ascii((sys.prefix, _runs_users_code(), _metadata_paths())).encode())
        os.close(os.open(os.path.join(spool, f".python-{seen:x}"), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o644))
        _add(spool, python_line())
    except (OSError, ImportError):  # which must not keep the script from running
        pass


def record_machine(spool: str) -> None:
    _add(spool, machine_line())


def python_line() -> str:
    packages: dict[str, str] = {}
    for path in _metadata_paths():
        name, _, rest = os.path.splitext(os.path.basename(path))[0].partition("-")
        version = rest.partition("-")[0] or _field(os.path.join(path, "PKG-INFO"), "Version")
        # Every commit of a package's main branch has the same version.
        commit = _read(os.path.join(path, "direct_url.json")).partition('"commit_id":')[2].strip(' \n"')[:12]
        if version and name[:1].isalnum():  # pip leaves a `~ame` behind when it is interrupted
            name = name.lower().replace("_", "-").replace(".", "-")
            packages.setdefault(name, f"{version} (commit {commit})" if commit else version)
    python = {"version": sys.version.split()[0], "executable": sys.executable or "", "packages": packages}
    return _json({"python": {**python, "runs_users_code": int(_runs_users_code())}}) + "\n"


def machine_line() -> str:
    system = os.uname()
    gpus = [_field(f"{NVIDIA}/gpus/{address}/information", "Model") for address in _names_in(f"{NVIDIA}/gpus")]
    machine = {
        "host": system.nodename,
        "system": f"{system.sysname} {system.release} {system.machine}",
        "cpu": _field("/proc/cpuinfo", "model name"),
        "cores": os.cpu_count() or 0,
        "memory": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 20,
        "gpus": ", ".join(f"{gpus.count(model)} x {model}" for model in sorted(set(gpus))),
        "gpu_driver": _read("/sys/module/nvidia/version").strip(),
    }
    return _json({"machine": machine}) + "\n"


def _metadata_paths() -> list[str]:
    found = []
    for folder in sys.path:
        if folder.endswith(".egg"):  # as `setup.py install` leaves it
            found.append(folder)
        found += [os.path.join(folder, name) for name in _names_in(folder) if name.endswith(METADATA)]
    return found


def _runs_users_code() -> bool:
    """Says whether it runs a file of the working folder, and not a tool such as pip, conda or gsutil."""
    program = getattr(sys, "argv", [""])[0]
    if program == "-m":  # which is all that `argv` says until the module is found
        command = getattr(sys, "orig_argv", [""] * len(sys.argv))
        module = command[-len(sys.argv)].partition(".")[0]
        return bool(module) and (os.path.exists(module) or os.path.exists(module + ".py"))
    path = os.path.realpath(program)
    is_installed = os.path.basename(os.path.dirname(path)) == "bin" or "site-packages" in path
    return os.path.isfile(path) and path.startswith(os.path.realpath(".")) and not is_installed


def _add(spool: str, line: str) -> None:
    name = f"{time.time_ns():016x}-{os.urandom(8).hex()}"
    hidden = os.path.join(spool, f".{name}")  # until it is whole, since the reader removes what it has read
    with open(hidden, "wb") as file:
        file.write(line.encode())
    os.chmod(hidden, 0o644)  # the reader may be another user
    os.rename(hidden, os.path.join(spool, name))


def _json(value: Any) -> str:
    """Writes maps, texts and whole numbers as JSON. The `json` package would import `re` and `enum`."""
    from _json import encode_basestring_ascii

    if isinstance(value, dict):
        return "{" + ",".join(f"{_json(key)}:{_json(inner)}" for key, inner in value.items()) + "}"
    return encode_basestring_ascii(value) if isinstance(value, str) else str(value)


def _names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _field(path: str, name: str) -> str:
    """Returns the first value of that name in a file of `name: value` lines."""
    pairs = (line.partition(":") for line in _read(path).splitlines())
    return next((value.strip() for key, _, value in pairs if key.strip() == name), "")


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return file.read(4096).decode(errors="replace")
    except OSError:
        return ""
