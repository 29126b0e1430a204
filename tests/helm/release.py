"""The chart, installed on the test cluster and used from outside it."""

import json
import os
import re
import shlex
import subprocess
import uuid
from urllib.parse import urlsplit

import httpx
import pytest

from polyaxon.client import Client
from tests.rig.services import RIG_HOME
from tests.support.paths import ROOT
from tests.support.platform import Platform

CHART = ROOT / "helm"
HELM = RIG_HOME / "tools/bin/helm"
IMAGE = {"image": {"repository": "polyaxon-platform", "tag": "test"}}
PASSWORD = "correct horse battery"


def helm(cluster, *args, values):
    command = [HELM, *args, CHART, "--values", "-"]
    env = os.environ | {"KUBECONFIG": str(cluster.kubeconfig)}
    return subprocess.run(command, input=json.dumps(values), env=env, capture_output=True, text=True)


class Release(Platform):
    """Its command line knows nothing of the cluster. `kubectl` acts on the experiments, `admin` on the platform."""

    def __init__(self, folder, cluster):
        self.name = f"test-{uuid.uuid4().hex[:8]}"
        super().__init__(folder)
        self.cluster, self.namespace = cluster, f"{self.name}-experiments"
        self.env = {"POLYAXON_HOME": str(self.home.path)}
        cluster.kubectl("create", "namespace", self.name)
        self.admin("label", "namespace", self.name, "pod-security.kubernetes.io/enforce=restricted")

    def admin(self, *args, input=None):
        return self.cluster.kubectl("--namespace", self.name, *args, input=input)

    def helm(self, verb, values):
        """Gives what it prints, which ends with the notes."""
        options = ["--namespace", self.name, "--wait", "--wait-for-jobs", "--timeout=8m"]
        result = helm(self.cluster, verb, *options, self.name, values=IMAGE | values)
        if result.returncode:
            logs = self.admin("logs", "-l", "app.kubernetes.io/instance", "--prefix", "--tail=20", "--ignore-errors")
            pytest.fail(f"{result.stderr}\n{self.admin('get', 'pods')}\n{logs}")
        return result.stdout

    def uninstall(self):
        options = ["--kubeconfig", self.cluster.kubeconfig, "--namespace", self.name, "--wait"]
        subprocess.run([HELM, "uninstall", *options, self.name], check=True)

    def follow_the_manual(self, *words):
        """Runs the blocks of docs/operations/backup.md that hold these words, in one shell."""
        blocks = re.findall(r"```sh\n(.*?)```", (CHART.parent / "docs/operations/backup.md").read_text(), re.DOTALL)
        script = "".join(next(block for block in blocks if word in block) for word in ("db=polyaxon", *words))
        script = re.sub(r"(?<=/)polyaxon(?=-)|(?<=instance=)polyaxon", self.name, script)
        options = f"--kubeconfig {self.cluster.kubeconfig} --namespace {self.name}"
        script = f'kubectl() {{ {RIG_HOME}/tools/bin/kubectl {options} "$@"; }}\n{script}'
        subprocess.run(["sh", "-ec", script], cwd=self.folder, stdin=subprocess.DEVNULL, check=True)

    def offer_volume(self, claim, mode):
        """The cluster has no storage class."""
        folder = self.folder / claim
        folder.mkdir()
        folder.chmod(0o777)  # kubelet gives a hostPath no fsGroup
        spec = {
            "capacity": {"storage": "100Gi"},
            "accessModes": [mode],
            "hostPath": {"path": str(folder)},
            "claimRef": {"namespace": self.name, "name": claim},
        }
        metadata = {"name": claim, "labels": {"namespace": self.name}}
        volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}
        self.admin("create", "-f", "-", input=json.dumps(volume))

    def follow(self, notes, command):
        """Runs the line of the notes that holds these words."""
        [line] = re.findall(rf"^ +kubectl (.*{command}.*)$", notes, re.MULTILINE)
        return self.cluster.kubectl(*shlex.split(line))

    def sign_in(self, notes, url, trusted=True):
        """Chooses a password in a browser, and logs the command line in with it."""
        link = urlsplit(self.follow(notes, "invite").strip())
        with httpx.Client(base_url=url, headers={"Origin": url}, verify=trusted) as browser:
            page = browser.get(f"{link.path}?{link.query}")
            form = {"password": PASSWORD, "again": PASSWORD}
            form["csrfmiddlewaretoken"] = re.search(r'csrfmiddlewaretoken" value="(\w+)', page.text)[1]
            assert browser.post(page.url, data=form).status_code == 302
            assert browser.get("/api/v1/me/").json()["username"] == "admin"
        login = [*self.command, "login", url, "--username", "admin"]
        subprocess.run(login, input=PASSWORD, env=os.environ | self.env, text=True, check=True)
        return link

    @property
    def client(self):
        login = json.loads((self.home.path / "login.json").read_text())
        return Client(login["url"], login["token"])

    def own_pods(self, component=None):
        label = "app.kubernetes.io/component" + (f"={component}" if component else "")
        return json.loads(self.admin("get", "pods", "-l", label, "-o", "json"))["items"]

    def close(self):
        self.admin("delete", "namespace", self.name, self.namespace, "--wait=false", "--ignore-not-found")
        self.admin("delete", "persistentvolumes", "-l", f"namespace={self.name}", "--wait=false")
        self.admin("delete", "clusterroles,clusterrolebindings", "-l", f"app.kubernetes.io/instance={self.name}")
