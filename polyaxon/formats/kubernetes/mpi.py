"""Fits a manifest's launcher and workers to the platform's agent, which mpirun reaches in place of sshd."""

from polyaxon.formats.core.report import Cursor
from polyaxon.spawners.kubeflow import runs_beside_the_agent
from polyaxon.spec.pod_template import PodTemplate


def check_mpi_launcher(launcher: PodTemplate, at: Cursor) -> None:
    """Reports a launcher that relies on its image's entrypoint. The cursor is at its main container."""
    if launcher.main.get("command"):
        return
    reason = "a launcher is started without its image's entrypoint"
    if launcher.main.get("args"):
        (at / "args").warning(f"{reason}, so these args are the whole command; if it is needed, add command")
    else:
        (at / "command").blocker(f"{reason}, so it needs a command; write the entrypoint here")


def run_mpi_agent(worker: PodTemplate, at: Cursor) -> None:
    """Drops what belongs to a worker's sshd, unless it has another command. The cursor is at its main container."""
    if runs_beside_the_agent(worker):
        return
    if worker.main.get("command"):
        (at / "command").warning("the platform's agent runs in place of sshd")
    elif worker.main.get("args"):
        (at / "args").warning("the platform's agent runs in place of the image's entrypoint and these args")
    for probe in ("startupProbe", "livenessProbe"):
        if worker.main.pop(probe, None):
            (at / probe).warning("this is ignored, since it would kill the platform's agent, which replaces sshd")
