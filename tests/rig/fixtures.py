"""A pytest plugin for the real things that marked tests need. A missing one fails the test; it never skips it."""

import os
import subprocess
import tempfile
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pytest

from tests.rig.services import RIG_HOME, Postgres, Redis, SeaweedS3, Service
from tests.rig.waiting import wait_until

CLUSTER_SCRIPT = Path(__file__).with_name("cluster")

S = TypeVar("S", bound=Service)


@dataclass(frozen=True)
class Cluster:
    kubeconfig: Path
    gateway: str = "10.200.0.1"
    """The address at which pods reach the tests."""

    def kubectl(self, *args: str, input: str | None = None) -> str:
        return _output_of(RIG_HOME / "tools/bin/kubectl", "--kubeconfig", self.kubeconfig, *args, input=input)

    def cut(self, node: str) -> None:
        _output_of(CLUSTER_SCRIPT, "cut", node)

    def heal(self, node: str) -> None:
        _output_of(CLUSTER_SCRIPT, "heal", node)


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    yield from _running(Postgres)


@pytest.fixture(scope="session")
def redis() -> Iterator[Redis]:
    yield from _running(Redis)


@pytest.fixture(scope="session")
def s3() -> Iterator[SeaweedS3]:
    """From here on, neither the tests nor what they start can find the developer's own AWS account."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        yield from _running(SeaweedS3)


@pytest.fixture(scope="session")
def cluster() -> Cluster:
    # Never KUBECONFIG or ~/.kube, which may name a cluster that matters.
    kubeconfig = os.environ.get("POLYAXON_TEST_KUBECONFIG")
    if not kubeconfig:
        pytest.fail("This test needs the test cluster: `tests/rig/cluster up`, then `tests/rig/cluster exec pytest`")
    return Cluster(Path(kubeconfig))


@pytest.fixture
def namespace(cluster: Cluster) -> Iterator[str]:
    name = f"test-{uuid.uuid4().hex[:8]}"
    cluster.kubectl("create", "namespace", name)
    # Pods are refused until it exists.
    wait_until(lambda: cluster.kubectl("get", "serviceaccounts", "-n", name), "the default service account")
    yield name
    cluster.kubectl("delete", "namespace", name, "--wait=false", "--ignore-not-found")


@pytest.fixture(scope="session")
def framework_path(cluster: Cluster) -> Callable[[str], str]:
    """Gives a PATH with a framework's Python first. Frameworks listen on every interface, hence the cluster's walls."""

    def path_of(framework: str) -> str:
        programs = RIG_HOME / "frameworks" / framework / "bin"
        if not (programs / "python").exists():
            pytest.fail(f"{framework} is not installed; run `tests/rig/install all`")
        return f"{programs}{os.pathsep}{os.environ['PATH']}"

    return path_of


def _running(kind: type[S]) -> Iterator[S]:
    # Not under pytest's own temporary folder, which PostgreSQL's user may not enter.
    with tempfile.TemporaryDirectory(prefix="polyaxon-test-") as folder:
        service = kind(Path(folder))
        try:
            service.start()
            yield service
        finally:
            service.stop()


def _output_of(*command: str | Path, input: str | None = None) -> str:
    result = subprocess.run(command, input=input, capture_output=True, text=True)
    if result.returncode:
        pytest.fail(f"`{' '.join(map(str, command))}` failed:\n{result.stderr}")
    return result.stdout
