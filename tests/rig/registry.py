"""A real image registry, which wants a password. The nodes know its address, so only one can run at a time."""

import base64
import hashlib
import io
import json
import socket
import subprocess
import tarfile
from collections.abc import Mapping
from pathlib import Path

import httpx

from tests.rig.services import RIG_HOME, Service, find_program

PORT = 5000
USER, PASSWORD = "builder", "open-sesame"
OCI = "application/vnd.oci.image"


class Registry(Service):
    def __init__(self, folder: Path, host: str) -> None:
        super().__init__(folder)
        self._host, self.address = host, f"{host}:{PORT}"
        self.url = f"http://{self.address}"
        self._client = httpx.Client(base_url=f"{self.url}/v2/", auth=(USER, PASSWORD), trust_env=False)
        htpasswd = [find_program("htpasswd"), "-cbB", "-C", "4", str(folder / "users"), USER, PASSWORD]
        subprocess.run(htpasswd, check=True, capture_output=True)
        settings = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(folder / "images")}},
            "http": {"addr": self.address},
            "auth": {"htpasswd": {"realm": "tests", "path": str(folder / "users")}},
        }
        (folder / "config.yml").write_text(json.dumps(settings))

    @property
    def credentials(self) -> str:
        """As Docker's config.json."""
        return json.dumps({"auths": {self.address: {"auth": base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()}}})

    def stop(self) -> None:
        if self.process is not None:
            self.process.terminate()  # it would inherit a background job's deafness to SIGINT
        super().stop()

    def command(self) -> list[str]:
        return [find_program("docker-registry"), "serve", "config.yml"]

    def ping(self) -> None:
        socket.create_connection((self._host, PORT)).close()

    def push_layer(self, layer: str, name: str = "", files: Mapping[str, bytes] | None = None) -> str:
        """Makes an image of one of the rig's layers, with executable files on top, and gives its name."""
        repository, _, tag = (name or layer).partition(":")
        contents = [(RIG_HOME / "layers" / layer / "layer.tar").read_bytes(), *([_packed(files)] if files else [])]
        blobs = [self._upload(repository, content, "layer.v1.tar") for content in contents]
        architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
        config = {
            "architecture": architecture,
            "os": "linux",
            "config": {"Env": ["PATH=/bin" if layer == "busybox" else "PATH=/usr/bin:/bin"]},
            "rootfs": {"type": "layers", "diff_ids": [blob["digest"] for blob in blobs]},
            "history": [{"created": "2000-01-01T00:00:00Z"}] * len(blobs),
        }
        described = self._upload(repository, json.dumps(config).encode(), "config.v1+json")
        manifest = json.dumps({"schemaVersion": 2, "config": described, "layers": blobs})
        place, headers = f"{repository}/manifests/{tag or 'latest'}", {"Content-Type": f"{OCI}.manifest.v1+json"}
        self._client.put(place, content=manifest, headers=headers).raise_for_status()
        return f"{self.address}/{name or layer}"

    def has(self, image: str) -> bool:
        repository, digest = image.removeprefix(f"{self.address}/").split("@")
        accepted = {"Accept": f"{OCI}.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json"}
        return self._client.head(f"{repository}/manifests/{digest}", headers=accepted).is_success

    def _upload(self, repository: str, content: bytes, kind: str) -> dict[str, str | int]:
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        place = self._client.post(f"{repository}/blobs/uploads/").headers["Location"]
        self._client.put(f"{place}&digest={digest}", content=content).raise_for_status()
        return {"mediaType": f"{OCI}.{kind}", "digest": digest, "size": len(content)}


def _packed(files: Mapping[str, bytes]) -> bytes:
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(path)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()
