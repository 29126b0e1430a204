"""A whole installation, driven as a user drives it."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import psutil

from polyaxon.client import Client
from polyaxon.home import Home
from tests.rig.waiting import wait_until


def polyaxonfile(cmd, *, workers=0, environment=None, **sections):
    """An experiment, as JSON text. With workers it is wired for PyTorch, so each replica has a RANK."""
    environment = {**({"replicas": {"n_workers": workers}} if workers else {}), **(environment or {})}
    document = {"version": 1, "kind": "experiment", "run": {"cmd": cmd}, "environment": environment}
    return json.dumps(document | ({"framework": "pytorch"} if workers else {}) | sections)


class Platform:
    """The embedded server, which the first command starts."""

    command = (sys.executable, "-P", "-m", "polyaxon")

    def __init__(
        self, folder, backend="local", cluster=None, namespace=None, volume=None, blank_database=None, **settings
    ):
        """With `blank_database`, a first server that `client` or `submit` starts gets a copy of that file."""
        self._blank_database = blank_database
        self.folder, self.backend, self.cluster, self.namespace = folder, backend, cluster, namespace
        self.home = Home(folder / "home")
        self.storage = volume or self.home.path / "storage"
        self.env = {"POLYAXON_HOME": str(self.home.path), "POLYAXON_BACKEND": backend}
        if cluster:
            self.env |= {"KUBECONFIG": str(cluster.kubeconfig), "POLYAXON_NAMESPACE": namespace}
        self.env |= settings

    def spawn(self, *args, env=None, cwd=None):
        return subprocess.Popen(
            [*self.command, *map(str, args)],
            env=os.environ | self.env | (env or {}),
            cwd=cwd or self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def cli(self, *args, env=None, cwd=None):
        with self.spawn(*args, env=env, cwd=cwd) as process:
            try:
                stdout, stderr = process.communicate(timeout=280)
            finally:
                process.kill()
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)

    def json(self, *args, env=None):
        result = self.cli(*args, "--json", env=env)
        assert result.stdout, result.stderr
        return json.loads(result.stdout)

    @property
    def client(self):
        if not self.home.running_server():
            self._copy_blank_database()
            assert self.json("server", "start")["running"]
        return Client(self.home.running_server().url, self.home.token_file.read_text())

    def write(self, cmd, *, files=None, **options):
        """A folder with a polyaxonfile and other files. Gives the polyaxonfile's path."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        for name, content in (files or {}).items():
            (folder / name).write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        (folder / "polyaxonfile.json").write_text(polyaxonfile(cmd, **options))
        return folder / "polyaxonfile.json"

    def submit(self, cmd, *, files=None, **options):
        """Gives the id. Without files there is nothing to upload, so it spares the command line's start."""
        if files:
            self._copy_blank_database()
            return self.json("run", "-f", self.write(cmd, files=files, **options))["id"]
        client = self.client
        return client.submit(client.me()["default_project"], polyaxonfile(cmd, **options))["id"]

    def run(self, cmd, **options):
        return self.end_of(self.submit(cmd, **options))

    def get(self, pk):
        return self.client.get(pk)

    def end_of(self, pk, timeout=200):
        return self.until(pk, lambda seen: seen["status"] in ("succeeded", "failed", "stopped"), timeout)

    def until(self, pk, condition, timeout=120):
        client = self.client
        try:
            return wait_until(lambda: condition(seen := client.get(pk)) and seen, f"experiment {pk}", timeout)
        except BaseException as error:
            error.add_note(f"{list(client.statuses(pk))}\n{self.logs(pk)[-2000:]}")
            raise

    def until_logged(self, pk, text, count=1):
        self.until(pk, lambda _: self.logs(pk).count(text) >= count)

    def logs(self, pk, job=None):
        lines = (line for page in self.client.log_pages(pk, job=job) for line in page["results"])
        return "".join(
            ("" if job else f"[{line['job']}] ") + line["text"] + ("" if line["continues"] else "\n") for line in lines
        )

    def outputs(self, pk):
        folder = self.storage / "outputs" / self.get(pk)["outputs_key"]
        wait_until(folder.exists, "the outputs folder")
        return folder

    def saved(self, pk):
        """The text of each output, as the server has it."""
        client = self.client
        return {file["path"]: client.preview(pk, file["path"])["text"] for file in client.outputs(pk)}

    def history(self, pk):
        return [
            (entry["status"], entry["reason"]) for entry in self.client.statuses(pk) if entry["reason"] != "warning"
        ]

    def warnings(self, pk):
        """Leaves out kubelet's notice that its cache was a second late, which any pod of a busy node may get."""
        found = (entry["message"] for entry in self.client.statuses(pk) if entry["reason"] == "warning")
        return [message for message in found if not re.search(r"FailedMount: .*failed to sync \w+ cache", message)]

    def kubectl(self, *args, input=None):
        return self.cluster.kubectl("--namespace", self.namespace, *args, input=input)

    def limit_rights(self, rights):
        """Has the server, which must not run yet, use an account with only these verbs on these resources."""
        account = f"--serviceaccount={self.namespace}:default"
        for number, (verbs, resources) in enumerate(rights.items()):
            self.kubectl("create", "role", f"r{number}", f"--verb={verbs}", f"--resource={resources}")
            self.kubectl("create", "rolebinding", f"r{number}", f"--role=r{number}", account)
        config = json.loads(self.kubectl("config", "view", "--raw", "-o", "json"))
        config["users"][0]["user"] = {"token": self.kubectl("create", "token", "default").strip()}
        (kubeconfig := self.folder / "kubeconfig").write_text(json.dumps(config))
        self.env["KUBECONFIG"] = str(kubeconfig)

    def pods(self, pk):
        listing = json.loads(self.kubectl("get", "pods", "-l", f"polyaxon/experiment={pk}", "-o", "json"))
        return {pod["metadata"]["labels"]["polyaxon/job"]: pod for pod in listing["items"]}

    def leftovers(self, pk=None):
        """The objects, or the processes and working folders, that exist for an experiment or for any."""
        if self.cluster:
            label = "polyaxon/experiment" + (f"={pk}" if pk else "")
            return self.kubectl("get", "pods,services,configmaps,secrets", "-l", label, "-o", "name").split()
        return [*self.job_processes(pk), *self.home.path.glob(f"run/*/{pk or '*'}-*")]

    def job_processes(self, pk=None):
        found = []
        for process in psutil.process_iter(["environ"]):
            folder = Path((process.info["environ"] or {}).get("POLYAXON_JOB_FOLDER", ""))
            if folder.match(f"{self.home.path}/run/*/{pk or '*'}-*/jobs/*"):
                found.append(process)
        return found

    def kill_server(self):
        psutil.Process(self.home.running_server().pid).kill()
        wait_until(lambda: not self.home.server_pid(), "the server's death")

    def close(self):
        self.cli("server", "stop")
        for process in self.job_processes():
            process.kill()

    def _copy_blank_database(self):
        if self._blank_database and not self.home.path.exists() and "POLYAXON_DATABASE_URL" not in self.env:
            self.home.make()
            shutil.copy(self._blank_database, self.home.database)
