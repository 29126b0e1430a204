import contextlib
import subprocess

import pytest

from tests.helm.release import Release
from tests.rig.fixtures import CLUSTER_SCRIPT
from tests.rig.services import RIG_HOME


@pytest.fixture(scope="session")
def server_image(cluster):
    archive = RIG_HOME / "server-image.tar"
    if not archive.exists():
        pytest.fail("The server's image is not built; run `tests/rig/server-image`")
    subprocess.run([CLUSTER_SCRIPT, "load", archive], check=True)


@pytest.fixture
def release(tmp_path, cluster, server_image):
    with contextlib.closing(Release(tmp_path, cluster)) as made:
        yield made
