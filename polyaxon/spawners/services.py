"""Starts Jupyter, TensorBoard and users' own web programs. All are reached through the proxy."""

import shlex

from polyaxon.spawners.plan import Launch, LaunchTarget, Replica, link_commands, script_of
from polyaxon.spec.workload import Workload

PACKAGES = {"lab": "jupyterlab", "notebook": "notebook"}
COPIED = ".polyaxon-code-copied"
PRIVATE = """ --load_fast=false --flagfile=/dev/stdin <<FLAGS
--path_prefix=/$POLYAXON_GANG_SECRET
FLAGS"""
"""Options that keep the machine's other users out. TensorBoard has no password, so it answers only under a secret
path, which `ps` does not show. Its fast loader would open a port of its own."""

PORT_SETTINGS = ("STREAMLIT_SERVER_PORT", "GRADIO_SERVER_PORT", "FLASK_RUN_PORT", "UVICORN_PORT")
"""The variables from which common programs take their port, if their command names none."""
PROBES = ("startupProbe", "readinessProbe", "livenessProbe")


def launch_service(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    """Starts the user's own program, and tells it its port and base path."""
    port, template = str(spec.service.port or target.address(replica).port), spec.role(replica.role).template
    env = {"POLYAXON_SERVICE_PORT": port, "POLYAXON_SERVICE_BASE_PATH": spec.service.base_path}
    defaults = {**dict.fromkeys(("PORT", *PORT_SETTINGS), port), "STREAMLIT_SERVER_HEADLESS": "true"}
    containers = template.containers if template else []
    own = {variable["name"]: variable.get("value") for variable in template.main.get("env", [])} if template else {}
    is_public = str({**spec.environment.env, **own}.get("POLYAXON_PUBLIC_PORT")).lower() in ("1", "true")
    is_probed = not target.one_machine and any(probe in container for container in containers for probe in PROBES)
    # For the hook `private_port` and the local supervisor. Kubelet's probes do not come through the loopback.
    if not (is_public or is_probed):
        env["POLYAXON_PRIVATE_PORT"] = "user" if target.one_machine else "loopback"
        defaults["STREAMLIT_SERVER_ADDRESS"] = "127.0.0.1"  # or it asks the internet for its address, and prints that
    env |= {name: value for name, value in defaults.items() if name not in own}
    return Launch(script_of(spec, replica, target), env)


def launch_notebook(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    """Starts Jupyter behind a token. It works in the outputs folder, since that is what is kept."""
    backends = [spec.backend] if spec.backend else list(PACKAGES)
    options = ["--ip=127.0.0.1", f"--port={target.address(replica).port}", "--port-retries=0", "--no-browser"]
    options += ["--allow-root", f"--notebook-dir={target.outputs_path}"]
    scripts, code = shlex.quote(target.scripts_path), shlex.quote(target.code_path or "")
    # A later attempt, or a resumed notebook, must keep what the user has made of the code.
    copy_once = f"[ -e {COPIED} ] || {{ cp -RP {code}/. . && : >{COPIED}; }} || exit"
    steps = [
        _find_program([f"jupyter-{backend}" for backend in backends], PACKAGES[backends[0]], target),
        f"cd {shlex.quote(target.outputs_path)} || exit",
        *([copy_once] if target.code_path else []),
        *link_commands(target.links),
        # That folder holds jupyter_server_config.py, which sets the token.
        f'export JUPYTER_CONFIG_PATH={scripts}"${{JUPYTER_CONFIG_PATH:+:$JUPYTER_CONFIG_PATH}}"',
        # Over TCP, the machine's other users could subscribe to a kernel's output.
        *(['export POLYAXON_KERNEL_TRANSPORT="${POLYAXON_KERNEL_TRANSPORT:-ipc}"'] if target.one_machine else []),
        f'exec "$program" {shlex.join(options)}',
    ]
    return Launch("\n".join(steps))


def launch_tensorboard(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    """Starts TensorBoard over a copy of its runs' event files, which `agent.events` keeps up to date."""
    # Several replicas may write event files to one folder at once.
    options = ["--host=127.0.0.1", f"--port={target.address(replica).port}", "--reload_multifile=true"]
    steps = [
        _find_program(["tensorboard"], "tensorboard", target),
        f"cd {shlex.quote(target.scripts_path)}/.. || exit",
        f'exec python3 -m agent.events "$program" {shlex.join(options)}' + (PRIVATE if target.one_machine else ""),
    ]
    return Launch("\n".join(steps))


def _find_program(names: list[str], package: str, target: LaunchTarget) -> str:
    """Returns a shell command that sets `$program` to the first of these that exists, or exits with advice."""
    advice = (
        f"{names[0]} is not on your PATH: run `pip install {package}`, and submit again from that environment"
        if target.one_machine
        else f"{names[0]} is not in the image: add `pip install {package}` to build.build_steps, or use another image"
    )
    search = " || ".join(f"command -v {name}" for name in names)
    return f"program=$({search}) || {{ echo {shlex.quote(advice)}; exit 127; }}"
