"""Runs the launcher's script so that a plain mpirun in it reaches every replica.

mpi_launcher.py SCRIPT [ARGUMENT]...
"""

from __future__ import annotations

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path


def launch(script: str, arguments: list[str]) -> int:
    agents = json.loads(os.environ.pop("POLYAXON_MPI_AGENTS"))
    # Out of the environment, because horovodrun copies all of that onto command lines.
    secret = os.environ.pop("POLYAXON_GANG_SECRET", "")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    with tempfile.TemporaryDirectory(prefix="mpi") as scratch:
        ssh = write_ssh(Path(scratch), {"agents": agents, "secret": secret})
        hosts = os.environ["POLYAXON_MPI_HOSTS"]
        os.environ.update(write_hostfiles(Path(scratch), hosts, has_ranks=hosts.partition(":")[0] not in agents))
        if "POLYAXON_MPI_COPIES" in os.environ:
            arguments = copy_files(Path(scratch), arguments, **json.loads(os.environ.pop("POLYAXON_MPI_COPIES")))
        os.environ.update(HYDRA_LAUNCHER_EXEC=str(ssh), PATH=os.pathsep.join([scratch, *os.get_exec_path()]))
        # mpirun and horovodrun give up on a worker that is slow to start; our ssh does not.
        for host in {tuple(address): host for host, address in agents.items()}.values():
            status = subprocess.call([str(ssh), host, "true"])
            if status:
                return status
        return run(script, arguments)


def write_ssh(folder: Path, gang: dict[str, object]) -> Path:
    """Writes our stand-in for ssh. It must have that name and be first on PATH, as horovodrun takes no other."""
    gang_file, ssh = folder / "gang.json", folder / "ssh"
    gang_file.touch(mode=0o600)
    gang_file.write_text(json.dumps(gang))
    words = [sys.executable, "-I", Path(__file__).with_name("mpi_agent.py"), "ssh", gang_file]
    ssh.write_text(f'#!/bin/sh\nexec {" ".join(shlex.quote(str(word)) for word in words)} "$@"\n')
    ssh.chmod(0o700)
    return ssh


def write_hostfiles(folder: Path, hosts: str, has_ranks: bool) -> dict[str, str]:
    """Writes `host:2,host:2` in each MPI's own format, and returns the variables that make it the default."""
    mpich = hosts.replace(",", "\n") + "\n"
    open_mpi = mpich.replace(":", " slots=")
    hostfiles = {
        "HYDRA_HOST_FILE": mpich,
        "I_MPI_HYDRA_HOST_FILE": mpich,
        "OMPI_MCA_orte_default_hostfile": open_mpi,
        # Open MPI 5 resolves no names, so it would take the launcher's own DNS name for another host.
        "PRTE_MCA_prte_default_hostfile": "localhost" + open_mpi[open_mpi.index(" ") :] if has_ranks else open_mpi,
        "POLYAXON_MPI_HOSTFILE": open_mpi,
    }
    for variable, text in hostfiles.items():
        (folder / variable).write_text(text)
    return {variable: str(folder / variable) for variable in hostfiles}


def copy_files(scratch: Path, arguments: list[str], folder: str, is_mounted: bool, files: dict[str, str]) -> list[str]:
    """Copies files to the folder in which the command expects them, and returns the command's arguments.

    `files` maps each name to `ssh`, `list-hosts` or a hostfile's variable. If the folder is not mounted, the copies
    stay in `scratch` and the arguments are rewritten to point there.
    """
    (scratch / "list-hosts").write_text(f"#!/bin/sh\nexec cat {shlex.quote(os.environ['HYDRA_HOST_FILE'])}\n")
    (scratch / "list-hosts").chmod(0o755)
    target = Path(folder) if is_mounted else scratch
    for name, source in files.items():
        shutil.copy(scratch / source, target / name)
    return [word.replace(f"{folder}/", f"{target}/") for word in arguments]


def run(script: str, arguments: list[str]) -> int:
    shell = shutil.which("bash") or "sh"
    process = subprocess.Popen([shell, "-c", script, shell, *arguments])
    # A stop reaches mpirun by itself. A second SIGTERM from here would make it abandon its ranks.
    signal.signal(signal.SIGTERM, lambda *_: None)
    status = process.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(launch(sys.argv[1], sys.argv[2:]))
