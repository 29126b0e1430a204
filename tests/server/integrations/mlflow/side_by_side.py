"""Plays the same calls of MLflow's client against MLflow's own server and against ours."""

import contextlib
import json
import os
import signal
import subprocess
import textwrap
from pathlib import Path

import httpx

from tests.rig.services import RIG_HOME, free_port
from tests.rig.waiting import wait_until

PROGRAMS = RIG_HOME / "mlflow-server/bin"
QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}


class Player:
    """A Python process with MLflow's client. Its names last from one call to the next; see player.py."""

    def __init__(self, folder, url, token=None):
        folder.mkdir()
        self.url, self.log = url, folder / "client.log"
        env = os.environ | QUIET | {"MLFLOW_TRACKING_URI": url} | ({"MLFLOW_TRACKING_TOKEN": token} if token else {})
        with self.log.open("w") as log:
            self._process = subprocess.Popen(
                [PROGRAMS / "python", "-P", Path(__file__).with_name("player.py")],
                env=env,
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def send(self, source, values, forget_ids=False):
        request = {"source": textwrap.dedent(source), "values": values, "forget_ids": forget_ids}
        print(json.dumps(request), file=self._process.stdin, flush=True)

    def receive(self):
        line = self._process.stdout.readline()
        assert line, self.log.read_text()
        answers = json.loads(line)
        crashes = [f"{text}\n{one['crash']}" for text, one in answers if isinstance(one, dict) and "crash" in one]
        return answers, crashes

    def close(self):
        with self._process:
            self._process.kill()


class SideBySide:
    def __init__(self, theirs, ours, platform):
        self.theirs, self.ours, self.platform = theirs, ours, platform

    def play(self, source, **values):
        """Returns MLflow's answers and ours: a [statement, answer] for each expression, and each error of MLflow's."""
        for player in (self.theirs, self.ours):
            player.send(source, values)
        (theirs, their_crashes), (ours, our_crashes) = self.theirs.receive(), self.ours.receive()
        assert not their_crashes, their_crashes[0]
        assert not our_crashes, our_crashes[0]
        return theirs, ours

    def same(self, source, **values):
        """Asserts that each answer is the same from both, and returns the answers."""
        theirs, ours = self.play(source, **values)
        differences = [
            f"{their[0]}\n  MLflow: {json.dumps(their[1])[:3000]}\n  ours:   {json.dumps(our[1])[:3000]}"
            + ("" if our[0] == their[0] else f" to {our[0]}")
            for their, our in zip(theirs, ours, strict=False)
            if their != our
        ]
        assert not differences, "\n".join(differences)
        assert len(theirs) == len(ours), max(theirs, ours, key=len)[-1]
        return [answer for _, answer in ours]

    def forget_ids(self):
        for player in (self.theirs, self.ours):
            player.send("", {}, forget_ids=True)
            player.receive()


@contextlib.contextmanager
def mlflow_server(folder):
    """Yields the address of MLflow's own server on SQLite, which may not answer yet."""
    port = free_port()
    options = [f"--backend-store-uri=sqlite:///{folder}/mlflow.db", f"--port={port}", "--workers=1"]
    env = os.environ | QUIET | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    env |= {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
    with (folder / "mlflow.log").open("w") as log:
        process = subprocess.Popen(
            [PROGRAMS / "mlflow", "server", *options], cwd=folder, env=env, stdout=log, stderr=log, process_group=0
        )
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(url):
    def answers():
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{url}/health", trust_env=False).is_success

    wait_until(answers, "MLflow's server", 280)
