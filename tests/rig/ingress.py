"""A real ingress controller, Traefik, on port 443 of the test cluster's own loopback."""

import os
import socket
import subprocess
from pathlib import Path
from typing import Self

from tests.rig.fixtures import Cluster
from tests.rig.services import RIG_HOME, Service


class Ingress(Service):
    url = "https://127.0.0.1"

    def __init__(self, folder: Path, cluster: Cluster, *hosts: str) -> None:
        """It makes a certificate for the hosts, and serves it only once an Ingress names a Secret with it."""
        super().__init__(folder)
        self._cluster, self.certificate, self.key = cluster, folder / "tls.crt", folder / "tls.key"
        names = ",".join(f"DNS:{host}" for host in hosts)
        request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=tests", "-out", self.certificate]
        options = ["-keyout", self.key, "-addext", f"subjectAltName={names}"]
        subprocess.run(["openssl", *request, *options], check=True, capture_output=True)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()  # it would wait for open connections
        self.process.wait()

    def command(self) -> list[str]:
        return [
            *("env", f"KUBECONFIG={self._cluster.kubeconfig}", os.fspath(RIG_HOME / "ingress/bin/traefik")),
            *("--entrypoints.https.address=127.0.0.1:443", "--entrypoints.https.http.tls=true"),
            *("--providers.kubernetesingress=true", "--global.checknewversion=false"),
        ]

    def ping(self) -> None:
        socket.create_connection(("127.0.0.1", 443)).close()
