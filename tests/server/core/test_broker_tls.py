"""`rediss://` checks the server's certificate."""

import os
import socket
import subprocess
import sys

import pytest

from tests.rig.services import Redis

pytestmark = pytest.mark.services

CONNECT = "from polyaxon.server.core.celery import app; app.connection_for_write().ensure_connection(max_retries=0)"


class RedisWithTls(Redis):
    """It has a certificate of its own making, for `localhost`."""

    def command(self):
        request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=tests", "-out", "tls.crt"]
        options = ["-keyout", "tls.key", "-addext", "subjectAltName=DNS:localhost"]
        subprocess.run(["openssl", *request, *options], cwd=self.folder, check=True, capture_output=True)
        files = ["--tls-cert-file", "tls.crt", "--tls-key-file", "tls.key", "--tls-auth-clients", "no"]
        return [*super().command(), "--port", "0", "--tls-port", str(self.port), *files]

    def ping(self):
        socket.create_connection(("127.0.0.1", self.port)).close()


@pytest.fixture
def server(tmp_path):
    (server := RedisWithTls(tmp_path)).start()
    yield server
    server.stop()


def test_only_a_trusted_certificate_for_that_host_is_accepted(server, tmp_path):
    def complaint(host, query=""):
        env = {
            "DJANGO_SETTINGS_MODULE": "polyaxon.server.core.settings",
            "POLYAXON_HOME": str(tmp_path / "home"),
            "POLYAXON_SECRET_KEY": "only for tests",
            "POLYAXON_BROKER_URL": f"rediss://{host}:{server.port}/0{query}",
        }
        result = subprocess.run([sys.executable, "-c", CONNECT], env=os.environ | env, capture_output=True, text=True)
        return result.stderr.splitlines()[-1] if result.returncode else None

    trusted = f"?ssl_ca_certs={tmp_path}/tls.crt"
    assert "self-signed certificate" in complaint("localhost")
    assert "mismatch" in complaint("127.0.0.1", trusted)
    assert "must be required, optional or none" in complaint("localhost", "?ssl_cert_reqs=REQUIRED")
    assert complaint("localhost", trusted) is None
